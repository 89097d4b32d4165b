"""Gluon: layers, parameters and training."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any

from ..core.errors import DeferredInitializationError, UnknownOperator
from . import nn
from .block import Block, HybridBlock, SymbolBlock
from .parameter import Constant, Parameter
from .parameter_dict import ParameterDict

__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "SymbolBlock",
    "nn",
]


def __getattr__(name: str) -> Any:
    """The other submodules load on first use."""
    if name.startswith("_") or not importlib.util.find_spec(f".{name}", __name__):
        raise UnknownOperator(f"mx.gluon.{name} is not supported", op=name)
    return importlib.import_module(f".{name}", __name__)
