"""Max, average and sum pooling, and their gradients."""

from __future__ import annotations

import math

import numpy as np

from ...compile.builder import Builder, Destination
from ...compile.terms import UNCHANGED, Term, read, select
from ...compile.views import Shape, View
from ...ir.dtypes import FLOAT32
from ...ops.pooling import Pooling
from .windows import Taps, Window, over_taps, slid, slide


def _lowest(data: View) -> float:
    return float(np.finfo(data.dtype).min)


def _counts(b: Builder, op: Pooling, data: View, positions: Shape, is_fixed: bool) -> View:
    counts = op._counts(np, np.broadcast_to(np.float32(0), data.shape), positions)
    return b.constant(counts[None, None], is_fixed)


def pooling(b: Builder, op: Pooling, data: View, shape: Shape) -> Term:
    if op.pool_type == "max":
        return slid(b, Window.of(op), Taps([data], reduction="max", padding=_lowest(data)), shape)
    total = slid(b, Window.of(op), Taps([data]), shape)
    return total / read(_counts(b, op, data, shape[2:], data.is_fixed)) if op.pool_type == "avg" else total


def pooling_gradient(b: Builder, op: Pooling, grad: View, data: View, out: View, shape: Shape) -> Term:
    """Each pixel gathers its shares from the windows that meet it."""
    taps = Taps([grad])
    if op.pool_type == "avg":
        taps = Taps([grad, _counts(b, op, data, out.shape[2:], False)], (), read(0) / read(1))
    elif op.pool_type == "max":  # Of equal maxima, the first takes the gradient.
        numbers = over_taps(b.constant(np.arange(math.prod(op.kernel)).reshape(1, *op.kernel)))
        winners, claim = b.new(out.shape, out.order, dtype=FLOAT32), Term("eq", read(0), read(1))
        claims = Taps([data], [out, numbers], select(claim, read(2), math.inf), "min", _lowest(data))
        slide(b, Window.of(op), claims, Destination(winners, UNCHANGED, []))
        taps = Taps([grad, winners], [numbers], read(0) * select(Term("eq", read(1), read(2)), 1, 0))
    return slid(b, Window.of(op, True), taps, shape)
