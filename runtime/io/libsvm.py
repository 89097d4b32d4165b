"""Batches from a LibSVM text file."""

from __future__ import annotations

from typing import Any

from ..core.errors import Unsupported
from .batches import DataIter


class LibSVMIter(DataIter):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        raise Unsupported("mx.io.LibSVMIter is not supported: this runtime leaves out sparse arrays")
