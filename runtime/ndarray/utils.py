"""`mx.nd.utils`: making, loading and exchanging arrays."""

from __future__ import annotations

from contextlib import suppress
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.devices import CPU, Context
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.formats import params
from ..core.formats.files import PathLike
from ..core.ir.dtypes import as_dtype
from ..frontend import array_files, nd_sym_functions
from ..frontend.array import Array, from_host
from ..frontend.array_files import save
from ..frontend.namespace import ND
from ..frontend.type_aliases import DTypeLike, ShapeLike
from . import sparse
from .ndarray import NDArray

if TYPE_CHECKING:
    from typing_extensions import CapsuleType

__all__ = [
    "array",
    "empty",
    "from_dlpack",
    "from_numpy",
    "load",
    "load_frombuffer",
    "save",
    "to_dlpack_for_read",
    "to_dlpack_for_write",
    "zeros",
]


def zeros(
    shape: ShapeLike,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    stype: str | None = None,
    **keywords: object,
) -> NDArray:
    """An array of zeros, whose storage type is `stype`."""
    if stype is None:
        return nd_sym_functions.zeros(ND, shape, ctx=ctx, dtype=dtype, **keywords)
    return sparse.zeros(stype, shape, ctx, dtype, **keywords)


def array(source_array: object, ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    """A copy of `source_array`. The dtype is float32 unless the source is an NDArray or SciPy's."""
    if isinstance(source_array, Array):
        made = source_array.as_nd_ndarray().astype(source_array.dtype if dtype is None else dtype)
        return made if made._is_traced else made.detach().as_in_context(ctx or made.context)
    if sparse.is_scipy(source_array):
        return sparse.csr_matrix(source_array, ctx=ctx, dtype=dtype)
    return from_host(ND, source_array, ctx, dtype)


def empty(
    shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike | None = None, stype: str | None = None
) -> NDArray:
    """An array whose elements are not meant to be read. They are zeros."""
    return zeros(shape, ctx=ctx, dtype=dtype, stype=stype)


def load(fname: PathLike) -> Any:
    """The list or the dict of arrays in a parameter file of any MXNet version."""
    return array_files.wrap_loaded(ND, params.load_stored(fname))


def load_frombuffer(buf: bytes) -> Any:
    return array_files.wrap_loaded(ND, params.parse(bytes(buf), "the buffer", sparse=True))


def from_numpy(ndarray: np.ndarray, zero_copy: bool = True) -> NDArray:
    """An array of the same dtype. With `zero_copy` it takes the memory, and `ndarray` turns read-only."""
    if not zero_copy:
        return from_host(ND, ndarray, None, ndarray.dtype)
    shared = _sharing(_writable_view(ndarray))
    ndarray.flags.writeable = False
    return shared


def _writable_view(host: np.ndarray) -> np.ndarray:
    """An earlier `from_numpy` may have locked `host`, or the array that it is a view of.

    Memory that cannot be written at all, such as that of bytes, stays read-only.
    """
    chain = [host]
    while isinstance(chain[0].base, np.ndarray):
        chain.insert(0, chain[0].base)
    locked = [each for each in chain if not each.flags.writeable]
    try:
        with suppress(ValueError):
            for each in locked:
                each.flags.writeable = True
        return host.view()
    finally:
        for each in locked:
            each.flags.writeable = False


def _sharing(host: np.ndarray) -> NDArray:
    if not host.flags.c_contiguous:
        raise BadArgument("only a C-contiguous array can share its memory; copy it first")
    as_dtype(host.dtype)
    # NumPy may be told that memory is read-only, and then there is no writing to it through this array.
    return ND.wrap(Tensor(host.view() if host.flags.writeable else host.copy(), CPU).lent())


class _Capsule:
    """Wraps a DLPack capsule in the `__dlpack__` method that `numpy.from_dlpack` expects."""

    def __init__(self, capsule: CapsuleType) -> None:
        self._capsule = capsule

    def __dlpack__(self, **unused: object) -> CapsuleType:
        return self._capsule


def from_dlpack(dlpack: Any) -> NDArray:
    """An array with the elements of a DLPack capsule, or of an object that offers one."""
    if hasattr(dlpack, "__dlpack__"):
        return _sharing(np.from_dlpack(dlpack))
    is_plain, host = '"dltensor"' in repr(dlpack), np.from_dlpack(_Capsule(dlpack))
    if is_plain:  # Such a capsule cannot say that its memory is read-only, but NumPy assumes so.
        layout = host.__array_interface__ | {"data": (host.ctypes.data, False)}
        host = np.asarray(SimpleNamespace(__array_interface__=layout, owner=host))
    return _sharing(host)


def to_dlpack_for_read(data: Array) -> CapsuleType:
    """A DLPack capsule that shares the memory of `data`."""
    return data.to_dlpack_for_read()


to_dlpack_for_write = to_dlpack_for_read
