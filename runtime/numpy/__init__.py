"""`mx.np`: NumPy's functions on our arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy import set_printoptions  # noqa: F401

from ..frontend import numpy_functions as _functions
from ..frontend.namespace import NP as _NP
from ..numpy_extension.utils import from_dlpack  # noqa: F401
from . import fallback as _fallback
from .multiarray import array, asarray, may_share_memory, ndarray, shares_memory  # noqa: F401

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


globals().update(_fallback.FUNCTIONS)
_functions.populate(globals(), _NP, ndarray)

__all__ = [
    name for name in globals() if name[0] != "_" and name not in ("annotations", "Any", "TYPE_CHECKING")
]
