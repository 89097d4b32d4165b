"""`NDArray`, the array class of `mx.nd`."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Self

from ..core.dispatch import Handle
from ..core.errors import BadArgument, Unsupported
from ..core.ir.op import interned, lookup
from ..core.support.lazy_imports import members_of_package
from ..frontend import nd_sym_functions
from ..frontend.array import Array
from ..frontend.facade import Facade
from ..frontend.monitoring import lent_tensor
from ..frontend.namespace import ND
from ..frontend.type_aliases import ArrayData, Axes

Bounds = Sequence[int | None]  # the starts, stops or steps of a slice, one for each axis


class NDArray(Array):
    """An array on a device, with at least one axis. Comparisons give 0 or 1 in its own dtype."""

    _namespace, _kind = ND, "NDArray"

    reshape = nd_sym_functions.reshape_method

    def __init__(self, handle: Handle | ctypes.c_void_p | None, writable: bool = True) -> None:
        """Another array on the `handle` of one. To make an array from data, use `mx.nd.array`."""
        if handle is None:  # MXNet's pickles make it so, and then give it its state.
            return
        if copy := lent_tensor(handle):
            handle, writable = copy, True
        if not isinstance(handle, Handle):
            raise BadArgument(
                f"NDArray takes an array's handle; use mx.nd.array for a {type(handle).__name__}"
            )
        if not writable:
            raise Unsupported("read-only arrays are not supported")
        self._handle = handle

    def __repr__(self) -> str:
        if self._is_traced:
            return f"<{self._kind} being traced>"
        return f"\n{self.asnumpy()}\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self.context}>"

    def _reshaped(self, op_name: str, inplace: bool, **attributes: object) -> Self:
        return ND.run(interned(lookup(op_name), attributes), (self,), op_name, view=inplace)

    def expand_dims(self, axis: int, inplace: bool = False) -> Self:
        """Insert an axis of size 1. With `inplace`, the result is a view."""
        return self._reshaped("expand_dims", inplace, axis=axis)

    def squeeze(self, axis: Axes = None, inplace: bool = False) -> Self:
        """Remove axes of size 1. With `inplace`, the result is a view."""
        return self._reshaped("squeeze", inplace, axis=axis)

    def flatten(self, inplace: bool = False) -> Self:
        """Merge every axis after the first. With `inplace`, the result is a view."""
        return self._reshaped("flatten", inplace)

    def _with_rank(self, rank: int) -> Self:
        return self if self.ndim >= rank else self[(None,) * (rank - self.ndim)]

    def broadcast_to(self, shape: Sequence[int]) -> Self:
        """Broadcast to `shape`. Unlike the function, the method adds leading axes."""
        return ND.call("broadcast_to", self._with_rank(len(shape)), shape=shape)

    def broadcast_like(self, other: Facade, *axes: Axes, **named_axes: object) -> Self:
        """Broadcast to the shape of `other`. Unlike the function, the method adds leading axes."""
        named_axes.update(zip(("lhs_axes", "rhs_axes"), axes))
        return ND.call(
            "broadcast_like", self if named_axes else self._with_rank(other.ndim), other, **named_axes
        )

    def slice_assign(self, rhs: Facade, begin: Bounds, end: Bounds, step: Bounds) -> Self:
        """Write `rhs` into a range of each leading axis."""
        return ND.call("_slice_assign", self, rhs, begin=begin, end=end, step=step, out=self)

    def slice_assign_scalar(self, value: float, begin: Bounds, end: Bounds, step: Bounds) -> Self:
        """Write `value` into a range of each leading axis."""
        return ND.call("_slice_assign_scalar", self, scalar=value, begin=begin, end=end, step=step, out=self)

    # Private in MXNet, but used by published packages.

    def _at(self, index: int) -> Self:
        return self[index]

    def _slice(self, start: int | None, stop: int | None) -> Self:
        return self[start:stop]

    def _sync_copyfrom(self, source_array: ArrayData) -> None:
        self[:] = source_array


__getattr__ = members_of_package(
    globals(),
    """NDArray _DTYPE_MX_TO_NP _DTYPE_NP_TO_MX add arange array concatenate divide empty equal eye from_dlpack
    from_numpy full greater greater_equal histogram lesser lesser_equal linspace logical_and logical_or
    logical_xor maximum minimum modulo moveaxis multiply not_equal onehot_encode ones power split_v2 subtract
    to_dlpack_for_read to_dlpack_for_write true_divide waitall zeros""",
)
