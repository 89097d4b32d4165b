"""Reshaping, reordering, repeating and padding one array."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.errors import BadArgument
from ..facade import Facade, SameFacade, binary, is_number
from ..namespace import Namespace
from ..type_aliases import ArrayData, Axes, Number, ShapeLike, Value
from .arguments import as_array, as_numbers, as_sizes, device_of, is_sequence, outputs, require

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_to", "diag", "diagflat",
    "diagonal", "expand_dims", "flip", "fliplr", "flipud", "moveaxis", "ndim", "pad", "permute_dims",
    "ravel", "repeat", "reshape", "resize", "roll", "rollaxis", "rot90", "shape", "size", "squeeze",
    "swapaxes", "tile", "trace", "transpose", "tril", "triu",
]  # fmt: skip


def shape(ns: Namespace, a: ArrayData) -> tuple[int, ...]:
    return a.shape if isinstance(a, Facade) else np.shape(a)


def ndim(ns: Namespace, a: ArrayData) -> int:
    return a.ndim if isinstance(a, Facade) else np.ndim(a)


def size(ns: Namespace, a: ArrayData, axis: int | None = None) -> int:
    return math.prod(shape(ns, a)) if axis is None else shape(ns, a)[axis]


def reshape(ns: Namespace, a: SameFacade, newshape: ShapeLike, order: str = "C") -> SameFacade:
    require("reshape", "order", order, "C", "A", "F")
    if order == "F":
        return reshape(ns, transpose(ns, a), as_sizes(newshape)[::-1]).T
    return ns.call("_np_reshape", a, newshape=as_sizes(newshape))


def ravel(ns: Namespace, x: SameFacade | Number, order: str = "C") -> SameFacade:
    array: Any = as_array(ns, x) if is_number(x) else x
    return reshape(ns, array, -1, "C" if order == "K" else order)


def transpose(ns: Namespace, a: SameFacade, axes: Axes = None) -> SameFacade:
    return ns.call("_np_transpose", a, axes=axes)


permute_dims = transpose


def swapaxes(ns: Namespace, a: SameFacade, axis1: int, axis2: int) -> SameFacade:
    return ns.call("swapaxes", a, dim1=axis1, dim2=axis2)


def moveaxis(ns: Namespace, a: Facade, source: ShapeLike, destination: ShapeLike) -> Facade:
    return ns.call("_np_moveaxis", a, source=source, destination=destination)


def rollaxis(ns: Namespace, a: Facade, axis: int, start: int = 0) -> Facade:
    return ns.call("_npi_rollaxis", a, axis=axis, start=start)


def expand_dims(ns: Namespace, a: Facade, axis: ShapeLike) -> Facade:
    if not is_sequence(axis):
        return ns.call("expand_dims", a, axis=axis)
    axes = as_sizes(axis)
    rank = a.ndim + len(axes)
    places = sorted({each % rank for each in axes if -rank <= each < rank})
    if len(places) < len(axes):
        raise BadArgument(f"expand_dims: {axis} are not distinct axes of a result that has {rank}")
    return functools.reduce(functools.partial(expand_dims, ns), places, a)


def squeeze(ns: Namespace, a: Facade, axis: Axes = None, out: Facade | None = None) -> Facade:
    return ns.call("_np_squeeze", a, axis=axis, out=out)


def _at_least(op_name: str) -> Callable[..., Facade | list[Facade]]:
    def function(ns: Namespace, *arys: ArrayData) -> Facade | list[Facade]:
        found = outputs(ns.call(op_name, *(as_array(ns, each) for each in arys), num_args=len(arys)))
        return found[0] if len(found) == 1 else found

    return function


atleast_1d, atleast_2d, atleast_3d = (_at_least(f"_np_atleast_{rank}d") for rank in (1, 2, 3))


def broadcast_to(ns: Namespace, array: ArrayData, shape: ShapeLike) -> Facade:
    """Broadcast to `shape`, where -2 keeps an axis."""
    return ns.call("_npi_broadcast_to", as_array(ns, array), shape=as_sizes(shape))


def broadcast_arrays(ns: Namespace, *args: Facade) -> list[Facade]:
    # A mask of the common shape does it without reading any size.
    masks = [ns.call("_npi_full_like", each, fill_value=1, dtype=bool) for each in args]
    everywhere = functools.reduce(functools.partial(binary, ns, "multiply"), masks)
    return [ns.call("_npi_where_rscalar", everywhere, each, scalar=0) for each in args]


def flip(ns: Namespace, m: Value, axis: Axes = None, out: Facade | None = None) -> Value:
    return m if is_number(m) else ns.call("_npi_flip", m, axis=axis, out=out)


def fliplr(ns: Namespace, m: Facade) -> Value:
    return flip(ns, m, 1)


def flipud(ns: Namespace, m: Facade) -> Value:
    return flip(ns, m, 0)


def roll(ns: Namespace, a: Facade, shift: ShapeLike, axis: Axes = None) -> Facade:
    return ns.call("_np_roll", a, shift=shift, axis=axis)


def rot90(ns: Namespace, m: Facade, k: int = 1, axes: Sequence[int] = (0, 1)) -> Facade:
    return ns.call("_npi_rot90", m, k=k, axes=axes)


def tile(ns: Namespace, A: ArrayData, reps: ShapeLike) -> Facade:
    return ns.call("tile", as_array(ns, A), reps=as_sizes(reps))


def repeat(ns: Namespace, a: ArrayData, repeats: ArrayData, axis: int | None = None) -> Facade:
    """Repeat each slice along `axis`: all as often, or each as often as its entry in `repeats` says."""
    if is_number(repeats):
        return ns.call("repeat", as_array(ns, a), repeats=repeats, axis=axis)
    counts = as_numbers(repeats)
    return ns.call("_npi_repeats", as_array(ns, a), repeats=counts, axis=axis)


def resize(ns: Namespace, a: Facade, new_shape: ShapeLike) -> Facade:
    """Fill `new_shape` with the elements, over and over."""
    count = math.prod(as_sizes(new_shape))
    positions = ns.call("_npi_arange", start=0, stop=count, dtype="int64", ctx=device_of(a))
    return reshape(ns, ns.call("take", ravel(ns, a), positions, mode="wrap"), new_shape)


def pad(
    ns: Namespace,
    x: Facade,
    pad_width: ArrayLike,
    mode: str = "constant",
    constant_values: ArrayLike = 0,
    reflect_type: str = "even",
    stat_length: object = None,
) -> Facade:
    """Extend each axis. `pad_width` is a count, a (before, after) pair, or a pair for each axis."""
    require("pad", "stat_length", stat_length, None)
    widths = as_sizes(pad_width)
    pairs = [as_sizes(each) for each in widths] if widths and is_sequence(widths[0]) else [widths]
    pairs = [pair * 2 if len(pair) == 1 else pair for pair in pairs]
    if not is_number(constant_values):
        values = np.unique(constant_values)
        if len(values) != 1:
            require("pad", "different constant_values", constant_values)
        constant_values = values[0]
    options = {"constant_value": constant_values} if mode == "constant" else {"reflect_type": reflect_type}
    return ns.call("_npi_pad", x, pad_width=pairs, mode=mode, **options)


def tril(ns: Namespace, m: Facade, k: int = 0) -> Facade:
    return ns.call("_npi_tril", m, k=k)


def triu(ns: Namespace, m: Facade, k: int = 0) -> Facade:
    return ns.call("_npi_triu", m, k=k)


def diag(ns: Namespace, v: Facade, k: int = 0) -> Facade:
    return ns.call("_np_diag", v, k=k)


def diagflat(ns: Namespace, v: Facade, k: int = 0) -> Facade:
    return ns.call("_np_diagflat", v, k=k)


def diagonal(ns: Namespace, a: Facade, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Facade:
    return ns.call("_np_diagonal", a, offset=offset, axis1=axis1, axis2=axis2)


def trace(
    ns: Namespace, a: Facade, offset: int = 0, axis1: int = 0, axis2: int = 1, out: Facade | None = None
) -> Facade:
    return ns.call("_np_trace", a, offset=offset, axis1=axis1, axis2=axis2, out=out)
