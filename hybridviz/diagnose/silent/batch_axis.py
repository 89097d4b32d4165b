"""Which axis of each array counts the samples."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...replay import Lineage
from .evidence import Evidence, axis_of, kind

REDUCTIONS = frozenset(
    {"sum", "mean", "max", "min", "prod", "norm", "argmax", "argmin", "pick", "std", "var"}
)
RESHAPES = frozenset({"reshape", "reshapelike", "flatten", "expanddims", "squeeze"})
_KEEPING_THE_FIRST = frozenset(
    {"convolution", "deconvolution", "pooling", "upsampling", "batchdot", "dot", "matmul"}
)


class Batch(NamedTuple):
    """`size` samples lie along `axis`, each with `inner` entries in a row. `is_sure` if a loader said so."""

    axis: int
    size: int
    inner: int = 1
    is_sure: bool = False

    def fills(self, record: Lineage) -> bool:
        return bool(record.shape) and record.shape[self.axis] == self.size  # type: ignore[index]


class BatchAxes:
    """`mixed` are the reshapes after which no axis does."""

    def __init__(self, evidence: Evidence) -> None:
        self.of: dict[Lineage, Batch] = {}
        self.mixed: list[Lineage] = []
        self._counts = _counts_of_samples(evidence)
        for record in evidence.used:
            shapes = [each.shape for each in (record, *record.parents[:1])]
            if all(shape and None not in shape for shape in shapes) and (found := self._follow(record)):
                self.of[record] = found

    def _follow(self, record: Lineage) -> Batch | None:
        shape, name = record.shape or (), kind(record)
        if name == "batch":
            axis = record.attrs.get("axis", 0)
            return Batch(axis, shape[axis] or 0, 1, True) if (shape[axis] or 0) > 1 else None
        carriers = [each for each in record.parents if each in self.of]
        if not carriers:
            is_fed = not record.is_learned and record.samples and shape[0] in self._counts
            return Batch(0, shape[0] or 0) if is_fed else None
        first, batch = carriers[0], self.of[carriers[0]]
        before = first.shape or ()
        if name in RESHAPES:
            return self._reshaped(record, batch) if first is record.parents[0] else None
        axis = _moved(record, name, batch.axis, len(before), first is record.parents[0])
        if axis is None or not 0 <= axis < len(shape):
            return None
        if shape[axis] == before[batch.axis]:
            return batch._replace(axis=axis)
        is_part = (
            name in ("index", "sliceaxis", "split", "concat")
            and batch.fills(first)
            and (shape[axis] or 0) > 1
        )
        return batch._replace(axis=axis, size=shape[axis] or 0) if is_part else None

    def _reshaped(self, record: Lineage, batch: Batch) -> Batch | None:
        before, after = (tuple(filter(None, each.shape or ())) for each in (record.parents[0], record))
        stride = batch.inner * math.prod(before[batch.axis + 1 :])
        for axis in range(len(after)):
            below = math.prod(after[axis + 1 :])
            if stride % below == 0 and below * after[axis] % (stride * batch.size) == 0:
                return batch._replace(axis=axis, inner=stride // below)
        # Splitting the samples into groups, such as the pairs of an episode, leaves each whole.
        edges = [math.prod(after[axis:]) for axis in range(len(after))]
        is_grouped = all(edge % stride == 0 or stride % edge == 0 for edge in edges) and stride in [*edges, 1]
        if not is_grouped and batch.fills(record.parents[0]):
            self.mixed.append(record)
        return None


def _counts_of_samples(evidence: Evidence) -> set[int | None]:
    """Without a loader, the length of a label that has one value for each sample."""
    labels = [
        x
        for x in evidence.trained
        if x.samples and x.shape and math.prod(filter(None, x.shape)) == x.shape[0]
    ]
    meeting = [x for x in labels if not any(parent.is_weight for use in x.uses for parent in use.parents)]
    return {each.shape[0] for each in meeting if each.shape and each.shape[0] != 1}


def _moved(record: Lineage, name: str, axis: int, rank: int, is_first: bool) -> int | None:
    attrs, new_rank = record.attrs, len(record.shape or ())
    if name == "transpose":
        order = [each % rank for each in attrs.get("axes") or range(rank)[::-1]]
        return order.index(axis) if axis in order else None
    if name == "swapaxes":
        pair = [attrs.get("dim1", 0) % rank, attrs.get("dim2", 0) % rank]
        return pair[1 - pair.index(axis)] if axis in pair else axis
    if name in REDUCTIONS:
        gone = reduced_axes(record) if is_first else []
        return (
            None if axis in gone or not is_first else axis - sum(x < axis for x in gone) * (new_rank < rank)
        )
    if name == "index":
        return _indexed(attrs.get("key") or [], axis, rank) if is_first else None
    if name == "fullyconnected":
        return axis if axis == 0 or (not attrs.get("flatten") and axis < rank - 1) else None
    if name in ("embedding", "onehot", "rnn", "sequencemask", "sequencereverse"):
        return axis if is_first else None
    if name == "stack":
        return axis + (attrs.get("axis", 0) % new_rank <= axis)
    if name in _KEEPING_THE_FIRST:
        return 0 if axis == 0 and is_first and not attrs.get("transpose_a") else None
    if name == "split" and new_rank < rank:
        return None if axis == axis_of(record, 1) else axis - ((axis_of(record, 1) or 0) < axis)
    if name in ("take", "gathernd", "einsum", "tensordot", "moveaxis", "foreach", "custom", "sequencelast"):
        return None
    return axis + new_rank - rank if new_rank >= rank else None


def reduced_axes(record: Lineage) -> list[int]:
    rank, given = len(record.parents[0].shape or ()), record.attrs.get("axis")
    if given is None or given == [] or not rank:
        return list(range(rank))
    named = [each % rank for each in (given if isinstance(given, list) else [given])]
    return [each for each in range(rank) if (each in named) != bool(record.attrs.get("exclude"))]


def _indexed(key: list[object], axis: int, rank: int) -> int | None:
    if "array" in key:
        return None
    whole = [[None, None, None]] * (rank - sum(each is not None and each != "Ellipsis" for each in key))
    at = key.index("Ellipsis") if "Ellipsis" in key else len(key)
    old = new = 0
    for part in (*key[:at], *whole, *key[at + 1 :]):
        if part is not None and old == axis:
            return new if isinstance(part, list) else None
        old, new = old + (part is not None), new + (not isinstance(part, int))
    return None
