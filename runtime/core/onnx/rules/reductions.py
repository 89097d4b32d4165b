"""Reductions, running totals and ordering."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from ...export.sizes import Extent, all_known, varies
from ...ops.numpy_statistics import Percentile, Truth, Variance
from ...ops.reduce import ArgmaxChannel, ArgReduction, Norm, Reduction
from ...ops.sort import TopK
from ...ops.statistics import AllClose, AllFinite, CumulativeSum, Histogram, SumsOfSquares
from ..terms import BOOL, FLOAT32, FLOAT64, INT32, INT64, Term
from ..translator import Translator
from .elementwise import is_finite, is_nan
from .table import rule


def _axes(axis: Sequence[int] | None, rank: int) -> list[int]:
    return list(range(rank)) if axis is None else [each % rank for each in axis]


@rule("sum _np_sum mean _npi_mean max _np_max min _np_min prod _np_prod nansum nanprod")
def reduce(b: Translator, op: Reduction, x: Term) -> Term:
    axes, function, x = op.axes(x.ndim), op.function, x.widened()
    if function.startswith("nan"):
        function = function.removeprefix("nan")
        x = b.Where(is_nan(b, x), int(function == "prod"), x)
    if not x.is_float and function in ("mean", "sum", "prod"):
        x = x.astype(FLOAT64 if function == "mean" else INT64)
    return x.reduce(function.title(), axes, op.keepdims)


@rule("norm")
def norm(b: Translator, op: Norm, x: Term) -> Term:
    return x.floating().widened().reduce(f"L{op.ord}", op.axes(x.ndim), op.keepdims) if x.ndim else abs(x)


@rule("_np_all _np_any")
def truth(b: Translator, op: Truth, x: Term) -> Term:
    axes, truths = _axes(op.axis, x.ndim), x.astype(BOOL)
    count = (~truths if op.function == "all" else truths).astype(INT64).reduce("Sum", axes, op.keepdims)
    return count.equals(0) if op.function == "all" else count > 0


@rule("_npi_var _npi_std")
def variance(b: Translator, op: Variance, x: Term) -> Term:
    axes, wide = _axes(op.axis, x.ndim), x.floating().widened()
    centred, count = wide - wide.reduce("Mean", axes, True), math.prod(x.shape[axis] for axis in axes)
    out = (centred * centred).reduce("Sum", axes, op.keepdims) / np.maximum(count - op.ddof, 0)
    return out if op.function == "var" else b.Sqrt(out)


@rule("argmax argmin _npi_argmax _npi_argmin")
def arg_extreme(b: Translator, op: ArgReduction, x: Term) -> Term:
    kind = "ArgMax" if op.function == "argmax" else "ArgMin"
    if op.axis is None:
        return b.emit(kind, x.flat(), axis=0).reshape(all_known(b.result.shape))
    return b.emit(kind, x, axis=op.axis, keepdims=op.keepdims)


@rule("argmax_channel")
def argmax_channel(b: Translator, op: ArgmaxChannel, x: Term) -> Term:
    return b.ArgMax(x, axis=1, keepdims=0)


@rule("cumsum _np_cumsum")
def cumsum(b: Translator, op: CumulativeSum, x: Term) -> Term:
    x = x.astype(b.result.dtype).widened()
    return b.CumSum(x.flat() if op.axis is None else x, b.constant(op.axis or 0, INT64))


def ordered(b: Translator, x: Term, count: Extent, axis: int, ascending: bool = False) -> list[Term]:
    """The first values and their places. ONNX, too, keeps equal elements in order."""
    x = x.widened()
    return b.emit_all("TopK", [x.dtype, INT64], x, [count], axis=axis, largest=not ascending)


@rule("topk")
def topk(b: Translator, op: TopK, x: Term) -> Term | list[Term]:
    source, axis, size = (
        (x.flat(), 0, math.prod(x.shape)) if op.axis is None else (x, op.axis, x.shape[op.axis])
    )
    values, places = ordered(b, source, op.k if varies(op.k) or op.k >= 1 else size, axis, op.is_ascend)
    if op.ret_typ != "mask":
        return [values, places] if op.ret_typ == "both" else values if op.ret_typ == "value" else places
    zeros, ones = b.full(b.Shape(source), 0, INT32), b.full(b.Shape(places), 1, INT32)
    return b.ScatterElements(zeros, places, ones, axis=axis).reshape(x.shape)


@rule("_npi_percentile")
def percentile(b: Translator, op: Percentile, x: Term, *given: Term) -> Term:
    axes = _axes(op.axis, x.ndim)
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    count = math.prod(x.shape[axis] for axis in axes)
    rows = x.astype(FLOAT64).transpose([*axes, *kept]).reshape([count, *(x.shape[axis] for axis in kept)])
    rows = ordered(b, rows, count, 0, ascending=True)[0]
    place = b.lift(given[0] if op.q_scalar is None else op.q_scalar, FLOAT64) / 100 * (count - 1)
    low, high, rank = rows.at(0, b.Floor(place)), rows.at(0, b.Ceil(place)), given[0].ndim if given else 0
    share = (place - b.Floor(place)).unsqueeze(*range(rank, rank + len(kept)))
    choices = {
        "lower": low,
        "higher": high,
        "midpoint": (low + high) / 2,
        "linear": low + (high - low) * share,
    }
    out = rows.at(0, b.Round(place)) if op.interpolation == "nearest" else choices[op.interpolation]
    return out.unsqueeze(*(rank + axis for axis in axes)) if op.keepdims else out


@rule("_histogram")
def histogram(b: Translator, op: Histogram, x: Term, *bins: Term) -> list[Term]:
    if op.bin_cnt is None:
        edges = bins[0].astype(FLOAT64)
    else:
        assert op.range
        edges = b.constant(np.linspace(op.range[0], op.range[1], op.bin_cnt + 1), FLOAT64)
    values = x.astype(FLOAT64).flat().unsqueeze(1)
    below = b.Concat(values < edges.cut(0, 0, -1), values <= edges.cut(0, -1), axis=1)
    totals = below.astype(INT64).reduce("Sum", [0])
    return [totals.cut(0, 1) - totals.cut(0, 0, -1), edges]


def _all(truths: Term) -> Term:
    return (~truths).astype(INT64).flat().reduce("Sum", [0]).equals(0)


@rule("all_finite multi_all_finite")
def all_finite(b: Translator, op: AllFinite, *parts: Term) -> Term:
    return functools.reduce(Term.__and__, [_all(is_finite(b, part)) for part in parts])


@rule("multi_sum_sq")
def sums_of_squares(b: Translator, op: SumsOfSquares, *parts: Term) -> Term:
    return b.Concat(*(part.astype(FLOAT32).flat().reduce("SumSquare", [0], True) for part in parts), axis=0)


@rule("_contrib_allclose")
def allclose(b: Translator, op: AllClose, x: Term, y: Term) -> Term:
    x, y = x.astype(FLOAT64), y.astype(FLOAT64)
    close = ((abs(x - y) <= abs(y) * op.rtol + op.atol) & is_finite(b, y)) | x.equals(y)
    return _all(close | (b.IsNaN(x) & b.IsNaN(y)) if op.equal_nan else close)
