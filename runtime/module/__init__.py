"""`mx.mod`: training and running a Symbol on batches."""

from .base_module import BaseModule
from .bucketing_module import BucketingModule
from .module import Module
from .python_module import PythonLossModule, PythonModule
from .sequential_module import SequentialModule

__all__ = ["BaseModule", "BucketingModule", "Module", "PythonLossModule", "PythonModule", "SequentialModule"]
__all__ += ["base_module", "bucketing_module", "module", "python_module", "sequential_module"]
