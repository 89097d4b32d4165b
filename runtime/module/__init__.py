"""`mx.mod`: training and running a Symbol on batches."""

from __future__ import annotations

from typing import Any

from ..core.errors import Unsupported
from .base_module import BaseModule
from .bucketing_module import BucketingModule
from .module import Module

__all__ = ["BaseModule", "BucketingModule", "Module"]


class _LeftOut(BaseModule):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        name = next(cls.__name__ for cls in type(self).__mro__ if cls.__module__ == __name__)
        raise Unsupported(f"mx.mod.{name} is not supported. Compose one Symbol for one Module.", op=name)


class SequentialModule(_LeftOut):
    pass


class PythonModule(_LeftOut):
    pass


class PythonLossModule(_LeftOut):
    pass
