"""Indexing rewritten as ops that MXNet has, for export. Only ranks are used, so it suits any size."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from types import EllipsisType
from typing import Any

from ._common import Functional, Operand

KeyPart = int | str | tuple[int | None, ...] | EllipsisType | None  # See `indexing`.
Key = Sequence[KeyPart]

ARRAY = "array"
EVERYTHING = (None, None, None)


def selection(F: Functional, data: Operand, key: Key, indices: Sequence[Operand], legacy: bool) -> Operand:
    """`data[key]`, for a key as `indexing` has it."""
    written = list(key) if ... in key else [*key, ...]
    at, skipped = written.index(...), data.ndim - sum(part not in (None, ...) for part in written)
    parts = [*written[:at], *[EVERYTHING] * skipped, *written[at + 1 :]]
    data = _without_arrays(F, data, parts, legacy)
    if not indices:
        return data
    remaining = [part for part in parts if not isinstance(part, int)]
    axes = [axis for axis, part in enumerate(remaining) if part == ARRAY]
    # As in NumPy, what the arrays select goes first unless they and the ints all stand together.
    advanced = [position for position, part in enumerate(written) if isinstance(part, int | str)]
    place = axes[0] if advanced[-1] - advanced[0] == len(advanced) - 1 else 0
    if axes == [place]:
        return F.take(data, indices[0], axis=place, mode="wrap")
    others = [axis for axis in range(data.ndim) if axis not in axes]
    gathered = _gather(F, _permuted(F, data, [*axes, *others]), indices)
    count = gathered.ndim - len(others)
    rest = range(count, gathered.ndim)
    return _permuted(F, gathered, [*rest[:place], *range(count), *rest[place:]])


def _without_arrays(F: Functional, data: Operand, parts: Sequence[Any], legacy: bool) -> Operand:
    """Apply the ranges, ints and new axes, leaving whole each axis that an array indexes."""
    ranges = [
        (part, part + 1 or None, None) if isinstance(part, int) else EVERYTHING if part == ARRAY else part
        for part in parts
        if part is not None
    ]
    while ranges and ranges[-1] == EVERYTHING:
        ranges.pop()
    if ranges:
        begin, end, step = zip(*ranges)
        data = F.slice(data, begin=begin, end=end, step=step if any(step) else None)
    for axis, part in enumerate(parts):
        if part is None:
            data = F.expand_dims(data, axis=axis)
    if dropped := [axis for axis, part in enumerate(parts) if isinstance(part, int)]:
        gives_scalar = len(dropped) == data.ndim and not legacy
        data = F._np_squeeze(data, axis=dropped) if gives_scalar else F.squeeze(data, axis=dropped)
    return data


def _permuted(F: Functional, data: Operand, axes: list[int]) -> Operand:
    return data if axes == sorted(axes) else F.transpose(data, axes=axes)


def _gather(F: Functional, data: Operand, indices: Sequence[Operand]) -> Operand:
    if len(indices) == 1:
        return F.take(data, indices[0], axis=0, mode="wrap")
    whole = [each.astype("int64") for each in indices]
    zeros = functools.reduce(operator.add, [F.zeros_like(each) for each in whole])
    return F.gather_nd(data, F.stack(*[each + zeros for each in whole], axis=0))


def assignment(
    F: Functional, data: Operand, key: Key, indices: Sequence[Operand], value: Operand | float
) -> Operand:
    """A copy of `data` with `data[key] = value`, by numbering the elements and selecting numbers."""
    numbers = F._contrib_arange_like(F.zeros_like(data).astype("int64"))
    chosen = selection(F, numbers, key, indices, legacy=True)
    filled = F.zeros_like(chosen).astype(data.dtype) + (
        value.astype(data.dtype) if isinstance(value, Operand) else value
    )
    flat = [F.reshape(each, shape=-1) for each in (data, chosen, filled)]
    return F.reshape_like(F._contrib_index_copy(*flat), data)
