"""Pooling and its gradient, on views that are indexed channels first."""

from __future__ import annotations

import itertools
import math

import numpy as np

from ....compile.builder import Builder, Destination, Producer
from ....compile.terms import Term, number, produced, read, select
from ....compile.views import Shape, View, last_order
from ....ops.pooling import Pooling
from ..native.windows import LOWEST
from .convolution import MOST_TAPS, padded, patches, slide_over, slides_of
from .loops import padding

_MOST_GRADIENT_TAPS = 25  # Each is a pass over the gradient.


def _covers(op: Pooling, most_taps: int) -> bool:
    return len(op.kernel) <= 2 and math.prod(op.kernel) <= most_taps


def _averaged(b: Builder, op: Pooling, term: Term, data: View, positions: Shape) -> Term:
    if op.pool_type != "avg":
        return term
    counts = op._counts(np, np.broadcast_to(np.float32(0), data.shape), positions)
    return term / (
        counts.flat[0] if counts.min() == counts.max() else read(b.constant(counts, term.is_fixed))
    )


def pooling(b: Builder, op: Pooling, data: View, shape: Shape) -> Term | None:
    if not _covers(op, MOST_TAPS):
        return None

    def emit(into: Destination) -> None:
        combine = "max" if op.pool_type == "max" else "add"
        slide_over(b, combine, data, padding(b, 1), slides_of(op, data.shape[2:]), into)

    return _averaged(
        b, op, produced(Producer(shape, last_order(len(shape)), data.is_fixed, emit)), data, shape[2:]
    )


def pooling_gradient(b: Builder, op: Pooling, grad: View, data: View, out: View, shape: Shape) -> Term | None:
    """Each tap in turn adds its share to a padded array."""
    if not _covers(op, _MOST_GRADIENT_TAPS):
        return None
    slides, positions = slides_of(op, data.shape[2:]), out.shape[2:]
    taps = list(itertools.product(*map(range, op.kernel)))

    def met(view: View, tap: Shape) -> View:
        return (
            patches(view, slides, positions, 1)
            .sliced(0, *[slice(None)] * (1 + len(slides)), *tap)
            .moved(-1, 1)
        )

    if op.pool_type == "max":
        seen, winner = padded(b, data, slides, positions, LOWEST), number(-1)
        for index, tap in reversed(list(enumerate(taps))):  # Of equal maxima, the first takes the gradient.
            winner = select(Term("eq", read(met(seen, tap)), read(out)), index, winner)
        winners = read(b.stored(winner))
        shares = [read(grad) * select(Term("eq", winners, index), 1, 0) for index in range(len(taps))]
    else:
        shares = [read(b.stored(_averaged(b, op, read(grad), data, positions)))] * len(taps)
    shape = op.padded_shape(data.shape, positions)
    room = b.fill(b.new(shape, last_order(len(shape))))
    total = room.sliced(slice(None), slice(None), *op.interior(data.shape)[1:])
    for tap, share in zip(taps, shares):
        b.store(read(met(total, tap)) + share, met(total, tap))
    return read(total)
