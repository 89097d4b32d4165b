"""The gamma functions and the inverse error function, which ONNX lacks, as series in float64."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ops.unary import Unary
from ..terms import FLOAT64, Term
from ..translator import Translator
from .table import rule

SHIFT = 10  # Stirling's series is accurate from here on, and the recurrence leads there.
LARGEST_ROOT = 6.1  # of -log(1 - x²), for a float64 below 1


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    """The highest power first."""
    total = x * coefficients[0] + coefficients[1]
    for each in coefficients[2:]:
        total = total * x + each
    return total


def _reflected(b: Translator, x: Term) -> tuple[Term, Term, Term]:
    """Where `x` is below a half; `x`, or there `1 - x`; and π times its distance from a whole number."""
    is_low = x < 0.5
    return is_low, b.Where(is_low, 1 - x, x), (x - b.Round(x)) * math.pi


@rule("gammaln gamma")
def gamma(b: Translator, op: Unary, x: Term) -> Term:
    x = x.astype(FLOAT64)
    is_low, y, angle = _reflected(b, x)
    z = y + SHIFT
    series = _polynomial(1 / (z * z), [-1 / 1680, 1 / 1260, -1 / 360, 1 / 12]) / z
    steps = b.Log(y.unsqueeze(-1) + np.arange(SHIFT)).reduce("Sum", [-1])
    log = (z - 0.5) * b.Log(z) - z + math.log(2 * math.pi) / 2 + series - steps
    log = b.Where(is_low, b.Log(math.pi / abs(b.Sin(angle))) - log, log)
    log = b.Where(x.equals(math.inf), x, log)
    if op.name == "gammaln":
        return log
    size = b.Where((x < 0) & angle.equals(0), math.nan, b.Exp(log))
    return b.Where((x < 0) & (b.Floor(x) % 2).equals(1), -size, size)


@rule("digamma")
def digamma(b: Translator, op: Unary, x: Term) -> Term:
    x = x.astype(FLOAT64)
    is_low, y, angle = _reflected(b, x)
    z = y + SHIFT
    series = _polynomial(1 / (z * z), [1 / 240, -1 / 252, 1 / 120, -1 / 12, 0]) - 0.5 / z
    value = b.Log(z) + series - (1 / (y.unsqueeze(-1) + np.arange(SHIFT))).reduce("Sum", [-1])
    value = b.Where(is_low, value - math.pi * b.Sin(math.pi / 2 - angle) / b.Sin(angle), value)
    return b.Where((x < 0) & angle.equals(0), math.nan, value)


@functools.cache
def _erfinv_series() -> list[float]:
    """erfinv(x) / x is smooth in the root of -log(1 - x²). This is a fit to it, with that root on -1 to 1."""
    from scipy.special import erfcinv

    def ratio(place: np.ndarray) -> Any:
        square = ((place + 1) * LARGEST_ROOT / 2) ** 2
        x = np.sqrt(-np.expm1(-square))
        return erfcinv(np.exp(-square) / (1 + x)) / x

    powers = np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.chebinterpolate(ratio, 28))
    return [float(each) for each in powers[::-1]]


@rule("erfinv")
def erfinv(b: Translator, op: Unary, x: Term) -> Term:
    x = x.astype(FLOAT64)
    root = b.Sqrt(abs(b.Log((1 - x) * (1 + x))))
    return b.Where(
        abs(x).equals(1), x * math.inf, _polynomial(root * (2 / LARGEST_ROOT) - 1, _erfinv_series()) * x
    )
