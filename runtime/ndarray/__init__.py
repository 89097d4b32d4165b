"""`mx.nd`: operators that run at once on NDArrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..core.devices import Context
from ..core.formats import params as _params
from ..core.formats.files import PathLike
from ..frontend import control_flow as _control_flow
from ..frontend import generated as _generated
from ..frontend import legacy as _legacy
from ..frontend import legacy_random as _legacy_random
from ..frontend import storage as _storage
from ..frontend.array import Array as _Array
from ..frontend.array import from_host as _from_host
from ..frontend.namespace import ND as _ND
from ..frontend.storage import save as save
from .ndarray import NDArray as NDArray

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> Any:
    """A copy of `source_array`. The dtype is float32 unless the source is an NDArray."""
    if isinstance(source_array, _Array):
        made = source_array.as_nd_ndarray().astype(source_array.dtype if dtype is None else dtype)
        return made.detach().as_in_context(ctx or made.context) if not made._is_traced else made
    return _from_host(_ND, source_array, ctx, dtype)


def empty(shape: Any, ctx: Context | None = None, dtype: Any = None, stype: str | None = None) -> Any:
    """An array whose elements are not meant to be read. They are zeros."""
    return _legacy.zeros(_ND, shape, ctx=ctx, dtype=dtype, stype=stype)


def load(fname: PathLike) -> Any:
    """The list or the dict of arrays in a parameter file of any MXNet version."""
    return _storage.wrap_loaded(_ND, _params.load(fname))


def load_frombuffer(buf: bytes) -> Any:
    return _storage.wrap_loaded(_ND, _params.parse(bytes(buf), "the buffer"))


def waitall() -> None:
    """Ops run to completion when called, so there is nothing to wait for."""


globals().update(_generated.bound_functions(_ND, _legacy))
_generated.submodule(globals(), "contrib", _generated.bound_functions(_ND, _control_flow))
_generated.submodule(globals(), "random", _generated.bound_functions(_ND, _legacy_random))
_generated.populate(globals(), _ND)
_generated.add_methods(NDArray, globals(), _legacy.METHODS)

# In `hybrid_forward`, F is this module, and F.np and F.npx must be there.
from .. import numpy as np  # noqa: E402, F401
from .. import numpy_extension as npx  # noqa: E402, F401
