"""Gluon: layers, parameters and training. The submodules other than `nn` load on first use."""

from typing import TYPE_CHECKING

from ..core.errors import DeferredInitializationError
from ..core.support.lazy_imports import lazy_members
from . import nn
from .block import Block, HybridBlock, SymbolBlock
from .constant import Constant
from .parameter import Parameter, tensor_types
from .parameter_dict import ParameterDict

if TYPE_CHECKING:
    from . import contrib, data, loss, model_zoo, rnn, trainer, utils
    from .trainer import Trainer

__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "SymbolBlock",
    "nn",
    "tensor_types",
]
__all__ += [
    "Trainer",
    "block",
    "contrib",
    "data",
    "loss",
    "model_zoo",
    "parameter",
    "rnn",
    "trainer",
    "utils",
]

__getattr__, __dir__ = lazy_members(globals(), {"Trainer": "trainer"})
