"""Variances, quantiles, counts and checks over whole arrays."""

from __future__ import annotations

import functools
import operator
from typing import cast

import numpy as np

from ...ops.numpy_search import Bincount, Unique
from ...ops.numpy_statistics import Diff, Interpolate, Percentile, Polynomial, Truth, Variance
from ...ops.reduce import Moments, Reduction
from ...ops.statistics import AllClose, AllFinite, Histogram, SumsOfSquares
from ..code import Code, Default, attribute, named, torch
from ..tensors import Tensor, converted
from ..translator import Translator
from .table import by_support, detached, legacy_shaped, one_or_each, rule, support, with_settings

by_support({"_npx_constraint_check": "check_constraint"}, takes_integers=True)


def _axes(op: Truth | Variance | Percentile, x: Tensor) -> tuple[int, ...]:
    return tuple(range(x.rank)) if op.axis is None else tuple(axis % x.rank for axis in op.axis)


def _over(op: Truth | Variance, x: Tensor, data: Code, **settings: Default) -> Code:
    """A reduction by the method that the op names."""
    if not (axes := _axes(op, x)):  # To PyTorch, no axes means all.
        return attribute(data.unsqueeze(-1), op.function)(-1, **settings)
    dims = [] if len(axes) == x.rank and not op.keepdims else [named(one_or_each(axes), "dim")]
    return attribute(data, op.function)(*dims, **settings, keepdim=Default(op.keepdims, False))


@rule("_np_all _np_any")
def truth(b: Translator, op: Truth, x: Tensor) -> Code:
    return _over(op, x, x.truth())


@rule("_npi_var _npi_std")
def variance(b: Translator, op: Variance, x: Tensor) -> Code:
    dtype = x.numpy_dtype if x.is_float else np.promote_types(x.numpy_dtype, "float32")
    return b.cast(_over(op, x, x.astype(dtype), correction=Default(op.ddof, 1)), dtype)


@rule("moments")
def moments(b: Translator, op: Moments, x: Tensor) -> list[Code] | None:
    if not x.is_float or not (axes := cast(Reduction, op._mean).axes(x.rank)):
        return None
    both = torch.var_mean(
        x, named(one_or_each(axes), "dim"), correction=0, keepdim=Default(op.keepdims, False)
    )
    rank = x.rank - len(axes) * (not op.keepdims)
    return [legacy_shaped(b, each, rank) for each in reversed(b.unpack(both, 2))]


@rule("_npi_percentile")
def percentile(b: Translator, op: Percentile, x: Tensor, q: Tensor | None = None) -> Code:
    percent = named(op.q_scalar, "percent") if q is None else q
    return b.cast(with_settings("percentile", op, x, percent, dims=_axes(op, x)), "float64")


@rule("_npi_interp")
def interpolate(
    b: Translator, op: Interpolate, points: Tensor, values: Tensor, x: Tensor | None = None
) -> Code:
    where = torch.tensor(named(op.x_scalar, "x"), **b.placed()) if x is None else x
    return with_settings("piecewise_linear", op, points, values, where)


@rule("_npi_polyval")
def polyval(b: Translator, op: Polynomial, *inputs: Tensor) -> Code:
    return support("polyval")(*(each.astype(b.result.dtype) for each in inputs))


@rule("_npi_diff")
def diff(b: Translator, op: Diff, x: Tensor) -> Code:
    return x.diff(n=Default(op.n, 1), dim=Default(op.axis, -1))


@rule("_npi_unique")
def unique(b: Translator, op: Unique, x: Tensor) -> list[Code]:
    if len(b.results) == 1:
        return [detached(x).unique(dim=Default(op.axis, None))]
    found = b.unpack(support("unique_slices")(x.flatten() if op.axis is None else x, dim=op.axis or 0), 4)
    wanted = True, op.return_index, op.return_inverse, op.return_counts
    return [each for each, is_wanted in zip(found, wanted) if is_wanted]


@rule("_npi_bincount")
def bincount(b: Translator, op: Bincount, x: Tensor, *weights: Tensor) -> Code:
    counts = x.bincount(*map(detached, weights), minlength=Default(op.minlength, 0))
    return converted(counts, b.result.dtype) if weights else b.cast(counts, "int64")


@rule("_histogram")
def histogram(b: Translator, op: Histogram, x: Tensor, bins: Tensor | None = None) -> list[Code]:
    if bins is not None:
        return [support("count_in_bins")(x, bins), detached(bins)]
    assert op.range and op.bin_cnt
    low, high = op.range if op.range[0] < op.range[1] else (op.range[0] - 0.5, op.range[1] + 0.5)
    edges = b.let(torch.linspace(low, high, op.bin_cnt + 1, **b.placed("float64")), "edges")
    return [support("count_in_bins")(x.astype("float64"), edges), converted(edges, x.numpy_dtype)]


@rule("all_finite multi_all_finite")
def all_finite(b: Translator, op: AllFinite, *parts: Tensor) -> Code:
    return functools.reduce(operator.and_, (part.isfinite().all() for part in parts)).float().reshape(1)


@rule("multi_sum_sq")
def sums_of_squares(b: Translator, op: SumsOfSquares, *parts: Tensor) -> Code:
    return torch.stack([part.astype("float32").square().sum() for part in parts]).detach()


@rule("_contrib_allclose")
def all_close(b: Translator, op: AllClose, x: Tensor, y: Tensor) -> Code:
    limits = {"rtol": Default(op.rtol, 1e-5), "atol": Default(op.atol, 1e-8)}
    close = torch.isclose(x, y.astype(x.numpy_dtype), **limits, equal_nan=Default(op.equal_nan, False))
    return legacy_shaped(b, b.cast(close.all(), "bool"), 0)
