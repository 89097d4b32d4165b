"""`mx.np`: NumPy's functions on our arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as _host
from numpy import bool_, e, float16, float32, float64, inf, int8, int32, int64, nan, newaxis, pi, uint8  # noqa: F401

from ..core.dialect import dialect as _dialect
from ..frontend import generated as _generated
from ..frontend import numpy_functions as _functions
from ..frontend.array import Array as _Array
from ..frontend.array import from_host as _from_host
from ..frontend.namespace import NP as _NP
from .multiarray import ndarray as ndarray

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


def array(object: Any, dtype: Any = None, ctx: Any = None) -> Any:
    """A copy of `object`. Lists give float32; in 1.x a NumPy array keeps its dtype."""
    if isinstance(object, _Array):
        made = object.as_np_ndarray().astype(object.dtype if dtype is None else dtype)
        return made if ctx is None else made.as_in_context(ctx)
    if dtype is None and isinstance(object, _host.ndarray) and not _dialect.gluon2:
        dtype = object.dtype
    return _from_host(_NP, object, ctx, dtype)


globals().update(_generated.bound_functions(_NP, _functions))
_generated.add_methods(ndarray, globals(), _functions.METHODS)
_generated.explain_missing(globals())
