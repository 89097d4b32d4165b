"""Linear systems and Cholesky factors, which ONNX lacks, as loops over columns in float64.

Where we raise for a singular or indefinite matrix, these give infinities or NaNs.
"""

from __future__ import annotations

import math

from ...export.sizes import Extent
from ...ir.op import Op
from ...ops.linalg import Cholesky, TriangularProduct, TriangularSolve
from ...ops.numpy_linalg import Cholesky as NumpyCholesky
from ...ops.numpy_linalg import Solve
from ..terms import FLOAT64, Term
from ..translator import Translator
from .layout import swapped
from .table import rule


def _eliminated(b: Translator, rows: Term, size: Extent) -> list[Term]:
    """Gauss-Jordan with partial pivoting: the rows after it, then the sign and log of the determinant."""
    places = b.arange(size).unsqueeze(1)

    def step(index: Term, rows: Term, sign: Term, log: Term) -> list[Term]:
        column, is_own = index.flat(), places.equals(index)
        best = b.ArgMax(b.Where(places < index, -1, abs(rows.at(-1, column))), axis=-2)
        chosen = b.Where(places.equals(best), rows, 0).reduce("Sum", [-2], True)
        rows, pivot = b.Where(places.equals(best), rows.at(-2, column), rows), chosen.at(-1, column)
        # A singular matrix keeps its sign of 0, whatever the later pivots are.
        sign = b.Where(sign.equals(0), sign, b.Where(best.equals(index), sign, -sign) * b.Sign(pivot))
        log = b.Where(sign.equals(0), -math.inf, log + b.Log(abs(pivot)))
        return [b.Where(is_own, chosen / pivot, rows - rows.at(-1, column) * (chosen / pivot)), sign, log]

    each = b.Shape(rows.cut(-1, 0, 1).cut(-2, 0, 1))
    return b.loop(size, step, rows, b.full(each, 1, FLOAT64), b.full(each, 0, FLOAT64))


def _solved(b: Translator, matrices: Term, sides: Term, size: Extent) -> Term:
    """The two may broadcast."""
    pair = matrices.astype(FLOAT64), sides.astype(FLOAT64)
    common = b.Shape(pair[0].cut(-1, 0, 1) + pair[1].cut(-1, 0, 1))
    return _eliminated(b, b.Concat(*(each.expand(common) for each in pair), axis=-1), size)[0].cut(-1, size)


@rule("_linalg_inverse _npi_inv")
def inverse(b: Translator, op: Op, x: Term) -> Term:
    places = b.arange(x.shape[-1])
    return _solved(b, x, places.unsqueeze(1).equals(places), x.shape[-1])


@rule("_npi_solve")
def solve(b: Translator, op: Solve, x: Term, sides: Term) -> Term:
    if sides.ndim in (1, x.ndim - 1):
        return _solved(b, x, sides.unsqueeze(-1), x.shape[-1]).squeeze(-1)
    return _solved(b, x, sides, x.shape[-1])


@rule("_linalg_trsm")
def triangular_solve(b: Translator, op: TriangularSolve, x: Term, sides: Term) -> Term:
    def turned(matrices: Term, turns: bool) -> Term:
        return swapped(matrices, -1, -2, x.ndim) if turns else matrices

    matrices = turned(b.Trilu(x, upper=not op.lower), op.transpose != op.rightside)
    return turned(_solved(b, matrices, turned(sides * op.alpha, op.rightside), x.shape[-1]), op.rightside)


@rule("_linalg_trmm")
def triangular_product(b: Translator, op: TriangularProduct, x: Term, other: Term) -> Term:
    factor = b.Trilu(x, upper=not op.lower)
    factor = swapped(factor, -1, -2, x.ndim) if op.transpose else factor
    return (other @ factor if op.rightside else factor @ other) * op.alpha


@rule("_linalg_slogdet _npi_slogdet")
def log_determinant(b: Translator, op: Op, x: Term) -> list[Term]:
    return [each.squeeze(-2, -1) for each in _eliminated(b, x.astype(FLOAT64), x.shape[-1])[1:]]


@rule("_linalg_potrf _npi_cholesky")
def cholesky(b: Translator, op: Cholesky | NumpyCholesky, x: Term) -> Term:
    places = b.arange(x.shape[-1])

    def step(index: Term, rest: Term, factor: Term) -> list[Term]:
        column = rest.at(-1, index.flat())
        column = b.Where(places.unsqueeze(1) < index, 0, column / b.Sqrt(column.at(-2, index.flat())))
        return [
            rest - column * swapped(column, -1, -2, x.ndim),
            b.Where(places.equals(index), column, factor),
        ]

    factor = b.loop(x.shape[-1], step, x.astype(FLOAT64), x.astype(FLOAT64))[1]
    return swapped(factor, -1, -2, x.ndim) if isinstance(op, NumpyCholesky) and not op.lower else factor
