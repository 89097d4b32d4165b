"""Reshaping, reordering, repeating and padding one array."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.errors import BadArgument
from ..facade import Facade, binary, is_number
from ..namespace import Namespace
from .arguments import as_array, as_numbers, as_sizes, device_of, is_sequence, outputs, require

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_to", "diag", "diagflat",
    "diagonal", "expand_dims", "flip", "fliplr", "flipud", "moveaxis", "ndim", "pad", "permute_dims",
    "ravel", "repeat", "reshape", "resize", "roll", "rollaxis", "rot90", "shape", "size", "squeeze",
    "swapaxes", "tile", "trace", "transpose", "tril", "triu",
]  # fmt: skip


def shape(ns: Namespace, a: Any) -> tuple[Any, ...]:
    return a.shape if isinstance(a, Facade) else np.shape(a)


def ndim(ns: Namespace, a: Any) -> int:
    return a.ndim if isinstance(a, Facade) else np.ndim(a)


def size(ns: Namespace, a: Any, axis: Any = None) -> Any:
    return math.prod(shape(ns, a)) if axis is None else shape(ns, a)[axis]


def reshape(ns: Namespace, a: Any, newshape: Any, order: str = "C") -> Any:
    require("reshape", "order", order, "C", "A", "F")
    if order == "F":
        return reshape(ns, transpose(ns, a), as_sizes(newshape)[::-1]).T
    return ns.call("_np_reshape", a, newshape=as_sizes(newshape))


def ravel(ns: Namespace, x: Any, order: str = "C") -> Any:
    return reshape(ns, as_array(ns, x) if is_number(x) else x, -1, "C" if order == "K" else order)


def transpose(ns: Namespace, a: Any, axes: Any = None) -> Any:
    return ns.call("_np_transpose", a, axes=axes)


permute_dims = transpose


def swapaxes(ns: Namespace, a: Any, axis1: int, axis2: int) -> Any:
    return ns.call("swapaxes", a, dim1=axis1, dim2=axis2)


def moveaxis(ns: Namespace, a: Any, source: Any, destination: Any) -> Any:
    return ns.call("_np_moveaxis", a, source=source, destination=destination)


def rollaxis(ns: Namespace, a: Any, axis: int, start: int = 0) -> Any:
    return ns.call("_npi_rollaxis", a, axis=axis, start=start)


def expand_dims(ns: Namespace, a: Any, axis: Any) -> Any:
    if not is_sequence(axis):
        return ns.call("expand_dims", a, axis=axis)
    rank = a.ndim + len(axis)
    places = sorted({each % rank for each in axis if -rank <= each < rank})
    if len(places) < len(axis):
        raise BadArgument(f"expand_dims: {axis} are not distinct axes of a result that has {rank}")
    return functools.reduce(functools.partial(expand_dims, ns), places, a)


def squeeze(ns: Namespace, a: Any, axis: Any = None, out: Any = None) -> Any:
    return ns.call("_np_squeeze", a, axis=axis, out=out)


def _at_least(op_name: str) -> Callable[..., Any]:
    def function(ns: Namespace, *arys: Any) -> Any:
        found = outputs(ns.call(op_name, *(as_array(ns, each) for each in arys), num_args=len(arys)))
        return found[0] if len(found) == 1 else found

    return function


atleast_1d, atleast_2d, atleast_3d = (_at_least(f"_np_atleast_{rank}d") for rank in (1, 2, 3))


def broadcast_to(ns: Namespace, array: Any, shape: Any) -> Any:
    """Broadcast to `shape`, where -2 keeps an axis."""
    return ns.call("_npi_broadcast_to", as_array(ns, array), shape=as_sizes(shape))


def broadcast_arrays(ns: Namespace, *args: Any) -> list[Any]:
    # A mask of the common shape does it without reading any size.
    masks = [ns.call("_npi_full_like", each, fill_value=1, dtype=bool) for each in args]
    everywhere = functools.reduce(functools.partial(binary, ns, "multiply"), masks)
    return [ns.call("_npi_where_rscalar", everywhere, each, scalar=0) for each in args]


def flip(ns: Namespace, m: Any, axis: Any = None, out: Any = None) -> Any:
    return m if is_number(m) else ns.call("_npi_flip", m, axis=axis, out=out)


def fliplr(ns: Namespace, m: Any) -> Any:
    return flip(ns, m, 1)


def flipud(ns: Namespace, m: Any) -> Any:
    return flip(ns, m, 0)


def roll(ns: Namespace, a: Any, shift: Any, axis: Any = None) -> Any:
    return ns.call("_np_roll", a, shift=shift, axis=axis)


def rot90(ns: Namespace, m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    return ns.call("_npi_rot90", m, k=k, axes=axes)


def tile(ns: Namespace, A: Any, reps: Any) -> Any:
    return ns.call("tile", as_array(ns, A), reps=as_sizes(reps))


def repeat(ns: Namespace, a: Any, repeats: Any, axis: Any = None) -> Any:
    """Repeat each slice along `axis`: all as often, or each as often as its entry in `repeats` says."""
    if is_number(repeats):
        return ns.call("repeat", as_array(ns, a), repeats=repeats, axis=axis)
    counts = as_numbers(repeats)
    return ns.call("_npi_repeats", as_array(ns, a), repeats=counts, axis=axis)


def resize(ns: Namespace, a: Any, new_shape: Any) -> Any:
    """Fill `new_shape` with the elements, over and over."""
    count = math.prod(as_sizes(new_shape))
    positions = ns.call("_npi_arange", start=0, stop=count, dtype="int64", ctx=device_of(a))
    return reshape(ns, ns.call("take", ravel(ns, a), positions, mode="wrap"), new_shape)


def pad(
    ns: Namespace,
    x: Any,
    pad_width: Any,
    mode: str = "constant",
    constant_values: Any = 0,
    reflect_type: str = "even",
    stat_length: Any = None,
) -> Any:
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


def tril(ns: Namespace, m: Any, k: int = 0) -> Any:
    return ns.call("_npi_tril", m, k=k)


def triu(ns: Namespace, m: Any, k: int = 0) -> Any:
    return ns.call("_npi_triu", m, k=k)


def diag(ns: Namespace, v: Any, k: int = 0) -> Any:
    return ns.call("_np_diag", v, k=k)


def diagflat(ns: Namespace, v: Any, k: int = 0) -> Any:
    return ns.call("_np_diagflat", v, k=k)


def diagonal(ns: Namespace, a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return ns.call("_np_diagonal", a, offset=offset, axis1=axis1, axis2=axis2)


def trace(ns: Namespace, a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, out: Any = None) -> Any:
    return ns.call("_np_trace", a, offset=offset, axis1=axis1, axis2=axis2, out=out)
