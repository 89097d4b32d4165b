"""Infers the batch axis of each array in the lineage."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...replay import Lineage
from .evidence import Evidence
from .lineage_walks import REDUCTIONS, RESHAPES, axis_of, kind, reduced_axes, shape_of, takes_a_weight

# Ops that keep the first axis of their first input, and mix the others.
_KEEPING_THE_FIRST = frozenset(
    {"convolution", "deconvolution", "pooling", "upsampling", "batchdot", "dot", "matmul"}
)
_KEEPING_ALL = frozenset({"embedding", "onehot", "rnn", "sequencemask", "sequencereverse"})
_CUTTING_OR_JOINING = frozenset({"index", "sliceaxis", "split", "concat"})
_NOT_FOLLOWED = frozenset(
    {"take", "gathernd", "einsum", "tensordot", "moveaxis", "foreach", "custom", "sequencelast"}
)


class Batch(NamedTuple):
    """An array's batch axis.

    `size` samples lie along `axis`, each with `inner` entries in a row. `is_sure` if a loader said so.
    """

    axis: int
    size: int
    inner: int = 1
    is_sure: bool = False

    def fills(self, record: Lineage) -> bool:
        """Whether the axis holds the samples and nothing else."""
        shape = shape_of(record)
        return bool(shape) and shape[self.axis] == self.size


class BatchAxes:
    """The batch axes of a run's arrays.

    `of` has the batch of each array that has one. `mixed` are the reshapes that cut samples apart.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.of: dict[Lineage, Batch] = {}
        self.mixed: set[Lineage] = set()
        self._batch_sizes = _lengths_of_labels(evidence)
        for record in evidence.used:
            has_shapes = all(shape_of(each) for each in (record, *record.parents[:1]))
            if has_shapes and (found := self._follow(record)):
                self.of[record] = found

    def _follow(self, record: Lineage) -> Batch | None:
        shape, name = shape_of(record), kind(record)
        if name == "batch":
            axis = record.attrs.get("axis", 0)
            return Batch(axis, shape[axis], is_sure=True) if shape[axis] > 1 else None
        carrier = next((each for each in record.parents if each in self.of), None)
        if carrier is None:
            is_fed = not record.is_learned and record.samples and shape[0] in self._batch_sizes
            return Batch(0, shape[0]) if is_fed else None
        batch = self.of[carrier]
        if name in RESHAPES:
            return self._reshaped(record, batch) if carrier is record.parents[0] else None
        axis = _moved(record, carrier, batch.axis)
        if axis is None or not 0 <= axis < len(shape):
            return None
        if shape[axis] == shape_of(carrier)[batch.axis]:
            return batch._replace(axis=axis)
        is_resized = name in _CUTTING_OR_JOINING and batch.fills(carrier) and shape[axis] > 1
        return batch._replace(axis=axis, size=shape[axis]) if is_resized else None

    def _reshaped(self, record: Lineage, batch: Batch) -> Batch | None:
        before, after = (tuple(filter(None, shape_of(each))) for each in (record.parents[0], record))
        stride = batch.inner * math.prod(before[batch.axis + 1 :])  # from one sample to the next
        for axis in range(len(after)):
            below = math.prod(after[axis + 1 :])
            if stride % below == 0 and below * after[axis] % (stride * batch.size) == 0:
                return batch._replace(axis=axis, inner=stride // below)
        if batch.fills(record.parents[0]) and not _only_groups(after, stride):
            self.mixed.add(record)
        return None


def _only_groups(shape: tuple[int, ...], stride: int) -> bool:
    """Splitting the samples into groups, such as the pairs of an episode, leaves each whole."""
    edges = [math.prod(shape[axis:]) for axis in range(len(shape))]
    return stride in [*edges, 1] and all(edge % stride == 0 or stride % edge == 0 for edge in edges)


def _lengths_of_labels(evidence: Evidence) -> set[int]:
    """Without a loader, the batch size is the length of a label that has one value for each sample."""
    lengths = set()
    for record in evidence.trained:
        if record.samples and (shape := shape_of(record)):
            is_input = any(takes_a_weight(use) for use in record.uses)
            if math.prod(shape) == shape[0] > 1 and not is_input:
                lengths.add(shape[0])
    return lengths


def _moved(record: Lineage, carrier: Lineage, axis: int) -> int | None:
    """Where `axis` of the input `carrier` lies in the output."""
    name, attrs, is_first = kind(record), record.attrs, carrier is record.parents[0]
    rank, new_rank = len(shape_of(carrier)), len(shape_of(record))
    if name == "transpose":
        order = [each % rank for each in attrs.get("axes") or range(rank)[::-1]]
        return order.index(axis) if axis in order else None
    if name == "swapaxes":
        one, other = attrs.get("dim1", 0) % rank, attrs.get("dim2", 0) % rank
        swapped: dict[int, int] = {one: other, other: one}
        return swapped.get(axis, axis)
    if name in REDUCTIONS:
        if not is_first or axis in (gone := reduced_axes(record)):
            return None
        return axis - sum(each < axis for each in gone) if new_rank < rank else axis
    if name == "index":
        return _indexed(attrs.get("key") or [], axis, rank) if is_first else None
    if name == "fullyconnected":
        return axis if axis == 0 or (not attrs.get("flatten") and axis < rank - 1) else None
    if name in _KEEPING_ALL:
        return axis if is_first else None
    if name == "stack":
        return axis + 1 if attrs.get("axis", 0) % new_rank <= axis else axis
    if name in _KEEPING_THE_FIRST:
        return 0 if axis == 0 and is_first and not attrs.get("transpose_a") else None
    if name == "split" and new_rank < rank:
        if (squeezed := axis_of(record, 1)) == axis:
            return None
        return axis - 1 if (squeezed or 0) < axis else axis
    if name in _NOT_FOLLOWED or new_rank < rank:
        return None
    return axis + new_rank - rank  # Broadcasting adds axes in front.


def _indexed(key: list[object], axis: int, rank: int) -> int | None:
    """A part of `key` is a slice (as a list), an integer, None for a new axis, "Ellipsis" or "array"."""
    if "array" in key:
        return None
    given = sum(part is not None and part != "Ellipsis" for part in key)
    whole = [[None, None, None]] * (rank - given)
    at = key.index("Ellipsis") if "Ellipsis" in key else len(key)
    old = new = 0
    for part in (*key[:at], *whole, *key[at + 1 :]):
        if part is not None and old == axis:
            return new if isinstance(part, list) else None
        old += part is not None
        new += not isinstance(part, int)
    return None
