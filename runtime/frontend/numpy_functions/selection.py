"""Selecting, searching and sorting: `take`, `where`, `sort`, `unique` and the like."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...core.errors import BadArgument
from ..facade import Facade, is_number
from ..namespace import Namespace
from ..type_aliases import ArrayData, ShapeLike, Value
from .arguments import as_array, as_sizes, device_of, one_or_tuple, require
from .manipulation import ravel

__all__ = [
    "argsort", "argwhere", "fill_diagonal", "flatnonzero", "nonzero", "sort", "take", "take_along_axis",
    "unique", "unique_all", "unique_counts", "unique_inverse", "unique_values", "unravel_index", "where",
]  # fmt: skip


def take(
    ns: Namespace,
    a: Facade,
    indices: ArrayData,
    axis: int | None = None,
    mode: str = "raise",
    out: Facade | None = None,
) -> Facade:
    a, axis = (ravel(ns, a), 0) if axis is None else (a, axis)
    return ns.call("take", a, as_array(ns, indices, a, "int64"), axis=axis, mode=mode, out=out)


def take_along_axis(ns: Namespace, arr: Facade, indices: Facade, axis: int | None) -> Facade:
    arr, axis = (ravel(ns, arr), 0) if axis is None else (arr, axis)
    rank = arr.ndim
    if indices.ndim != rank or not -rank <= axis < rank:
        raise BadArgument(f"take_along_axis needs indices with {rank} axes, and one of those as the axis")

    def every(own: int) -> Facade:
        positions = ns.call("_npi_arange", start=0, stop=arr.shape[own], dtype="int64", ctx=device_of(arr))
        return positions.reshape([-1 if each == own else 1 for each in range(rank)])

    return arr[tuple(indices if own == axis % rank else every(own) for own in range(rank))]


def where(
    ns: Namespace, condition: Value, x: Value | None = None, y: Value | None = None
) -> Value | tuple[Facade, ...]:
    """Choose from `x` or `y`, either of which may be a number. Without them, this is `nonzero`."""
    if x is None and y is None:
        return nonzero(ns, condition)  # type: ignore[arg-type]  # A number is refused there.
    if x is None or y is None:
        raise BadArgument("where takes both x and y, or neither", op="where")
    if is_number(condition):
        return x if condition else y
    if is_number(x):
        if is_number(y):
            return ns.call("_npi_where_scalar2", condition, x=x, y=y)
        return ns.call("_npi_where_lscalar", condition, y, scalar=x)
    if is_number(y):
        return ns.call("_npi_where_rscalar", condition, x, scalar=y)
    return ns.call("_npi_where", condition, x, y)


def argwhere(ns: Namespace, a: Facade) -> Facade:
    return ns.call("_npx_nonzero", a)


def nonzero(ns: Namespace, a: Facade) -> tuple[Facade, ...]:
    places = argwhere(ns, a)
    return tuple(places[:, axis] for axis in range(a.ndim or 1))


def flatnonzero(ns: Namespace, a: Facade) -> Facade:
    return ravel(ns, argwhere(ns, ravel(ns, a)))


def unravel_index(
    ns: Namespace, indices: ArrayData, shape: ShapeLike, order: str = "C"
) -> tuple[Facade, ...]:
    require("unravel_index", "order", order, "C")
    table = ns.call("_unravel_index", as_array(ns, indices, dtype="int64"), shape=as_sizes(shape))
    return tuple(table[axis] for axis in range(len(as_sizes(shape))))


def fill_diagonal(ns: Namespace, a: Facade, val: ArrayData, wrap: bool = False) -> None:
    """Write `val`, over and over, along the main diagonal of `a` itself."""
    sizes, device = a.shape, device_of(a)
    if len(sizes) < 2 or (len(sizes) > 2 and len(set(sizes)) > 1):
        raise BadArgument(f"fill_diagonal needs a matrix or equal sizes, but the shape is {sizes}")
    if wrap and len(sizes) == 2:
        flat = ns.call("_npi_arange", start=0, stop=a.size, step=sizes[1] + 1, dtype="int64", ctx=device)
        places = flat // sizes[1], flat % sizes[1]
    else:
        places = (ns.call("_npi_arange", start=0, stop=min(sizes), dtype="int64", ctx=device),) * len(sizes)
    turns = ns.call("_npi_arange", start=0, stop=places[0].size, dtype="int64", ctx=device)
    a[places] = take(ns, as_array(ns, val, a, a.dtype), turns, mode="wrap")


def _is_descending(kind: str | bool | None, order: str | bool | None, descending: bool) -> bool:
    """2.0 has `descending` and `stable` where 1.9 has `kind` and `order`. Sorting is always stable."""
    if not isinstance(order, bool):
        require("sort", "order", order, None)
    return descending or kind is True


def sort(
    ns: Namespace,
    a: Facade,
    axis: int | None = -1,
    kind: str | bool | None = None,
    order: str | bool | None = None,
    descending: bool = False,
    stable: bool = True,
) -> Facade:
    return ns.call("sort", a, axis=axis, is_ascend=not _is_descending(kind, order, descending))


def argsort(
    ns: Namespace,
    a: Facade,
    axis: int | None = -1,
    kind: str | bool | None = None,
    order: str | bool | None = None,
    descending: bool = False,
    stable: bool = True,
) -> Facade:
    return ns.call(
        "argsort", a, axis=axis, is_ascend=not _is_descending(kind, order, descending), dtype="int64"
    )


def unique(
    ns: Namespace,
    ar: Facade,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Any:
    wanted = {"return_index": return_index, "return_inverse": return_inverse, "return_counts": return_counts}
    return one_or_tuple(ns.call("_npi_unique", ar, axis=axis, **wanted))


class UniqueAll(NamedTuple):
    """The result of `unique_all`."""

    values: Facade
    indices: Facade
    inverse_indices: Facade
    counts: Facade


class UniqueCounts(NamedTuple):
    """The result of `unique_counts`."""

    values: Facade
    counts: Facade


class UniqueInverse(NamedTuple):
    """The result of `unique_inverse`."""

    values: Facade
    inverse_indices: Facade


def unique_all(ns: Namespace, x: Facade) -> UniqueAll:
    return UniqueAll(*unique(ns, x, True, True, True))


def unique_counts(ns: Namespace, x: Facade) -> UniqueCounts:
    return UniqueCounts(*unique(ns, x, return_counts=True))


def unique_inverse(ns: Namespace, x: Facade) -> UniqueInverse:
    return UniqueInverse(*unique(ns, x, return_inverse=True))


def unique_values(ns: Namespace, x: Facade) -> Facade:
    return unique(ns, x)
