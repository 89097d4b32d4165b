"""The functions that `mx.nd` has and `mx.sym` lacks, or has in another form."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.devices import wait_for_all
from ..core.errors import BadArgument
from ..frontend import nd_sym_functions
from ..frontend.facade import is_facade
from ..frontend.namespace import ND
from ..frontend.type_aliases import ShapeLike
from .ndarray import NDArray

__all__ = [
    "all_finite",
    "concatenate",
    "histogram",
    "moveaxis",
    "multi_all_finite",
    "onehot_encode",
    "reset_arrays",
    "split_v2",
    "waitall",
]


def waitall() -> None:
    """Wait until every GPU has finished what it was given. On the CPU, ops finish when called."""
    wait_for_all()


def concatenate(arrays: Sequence[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    """Join a list of arrays along `axis`."""
    if len(arrays) == 0:
        raise BadArgument("concatenate needs at least one array")
    if len(arrays) == 1 and not always_copy:
        return arrays[0]
    return ND.call("concat", *(each.as_in_context(arrays[0].context) for each in arrays), dim=axis)


def moveaxis(tensor: NDArray, source: ShapeLike, destination: ShapeLike) -> NDArray:
    """Move axes to new positions, keeping the others in order."""
    # An empty array whose axis i has size i shows where each axis goes.
    order = np.moveaxis(np.empty(range(tensor.ndim)), source, destination).shape
    return ND.call("transpose", tensor, axes=order)


def split_v2(
    ary: NDArray, indices_or_sections: int | Sequence[int], axis: int = 0, squeeze_axis: bool = False
) -> Any:
    """Split an axis into so many equal parts, or at these positions."""
    if isinstance(indices_or_sections, int) and indices_or_sections > 0:  # noqa: SIM102
        if not ary._is_traced and ary.shape[axis] % indices_or_sections:
            raise BadArgument(
                f"a size of {ary.shape[axis]} does not split into {indices_or_sections} equal parts"
            )
    return nd_sym_functions.split_v2(ND, ary, indices_or_sections, axis, squeeze_axis)


def histogram(
    a: NDArray, bins: int | NDArray = 10, range: Sequence[float] | None = None
) -> Sequence[NDArray]:
    """Counts and bin edges. Without a range or edges, both are float32, as in MXNet."""
    if is_facade(bins) or range is not None:
        return nd_sym_functions.histogram(ND, a, bins, range)
    found = nd_sym_functions.histogram(ND, a, bins, (a.min().asscalar(), a.max().asscalar()))
    return tuple(each.astype("float32") for each in found)


def onehot_encode(indices: NDArray, out: NDArray) -> NDArray:
    """Write the one-hot rows of `indices` into `out`."""
    return ND.call("one_hot", indices, depth=out.shape[1], dtype=out.dtype, out=out)


def multi_all_finite(
    *data: NDArray, init_output: bool = True, out: NDArray | None = None, **keywords: object
) -> NDArray:
    """1 if no array holds an infinity or a NaN, else 0. Without `init_output`, a 0 in `out` stays."""
    return _flag("multi_all_finite", data, init_output, out, **keywords)


def all_finite(
    data: NDArray, init_output: bool = True, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """`multi_all_finite` of one array."""
    return _flag("all_finite", [data], init_output, out, name=name)


def _flag(
    op_name: str, data: Sequence[NDArray], init_output: bool, out: NDArray | None, **keywords: object
) -> NDArray:
    if init_output or out is None:
        return ND.call(op_name, *data, out=out, **keywords)
    out *= ND.call(op_name, *data, **keywords)
    return out


def reset_arrays(*data: NDArray, num_arrays: int | None = None) -> list[NDArray]:
    """Fill each array with zeros."""
    if num_arrays not in (None, len(data)):
        raise BadArgument(f"num_arrays is {num_arrays}, but there are {len(data)} arrays")
    for each in data:
        each[:] = 0
    return []
