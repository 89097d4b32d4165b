"""`mx.nd.linalg`: products, solvers and factorizations of the matrices in the last two axes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ..compat.dialect import dialect
from ..errors import MXNetError
from ._common import Array, Dim, Env, Functional, Gradients, Op, Operand, Relations, Type, op
from .diagonals import square, triangle


def _t(matrices: Operand, transpose: bool = True) -> Operand:
    return matrices.swapaxes(-1, -2) if transpose else matrices


def _mirrored(matrices: Operand) -> Operand:
    """The symmetric matrices that have these lower triangles."""
    F, lower = matrices.F, triangle(matrices)
    return lower + _t(lower) - F._linalg_makediag(F._linalg_extractdiag(matrices))


def _identity_like(matrices: Operand) -> Operand:
    return matrices.F._eye(N=matrices.shape[-1], dtype=matrices.dtype).broadcast_to(matrices.shape)


def _per_matrix(s: Relations, batch: Sequence[Dim], matrices: Type) -> Type:
    return s.tensor(batch or ([] if dialect.np_shape else [1]), matrices.dtype)


class OnMatrices(Op):
    """The base of ops that call LAPACK on each matrix of a stack."""

    inputs: ClassVar[tuple[str, ...]] = ("A",)

    def lapack(self, env: Env, routine: str, problem: str, *arrays: Array) -> Array:
        # LAPACK has no float16.
        widened = [each.astype(np.promote_types(each.dtype, "float32"), copy=False) for each in arrays]
        try:
            found: Array = getattr(env.xp.linalg, routine)(*widened)
            return found
        except np.linalg.LinAlgError:
            raise MXNetError(f"{self.name.removeprefix('_')}: {problem}", op=self.name) from None

    def relate(self, s: Relations, matrices: Type, /) -> Type | list[Type]:
        s.check_dtype(matrices, "f")
        s.same_rank(matrices)
        square(s, matrices)
        return matrices


@op("_linalg_gemm2", "linalg_gemm2")
class Gemm2(Op):
    """`alpha · A · B`. Rows are on `axis`, and columns on the last axis."""

    inputs: ClassVar[tuple[str, ...]] = ("A", "B")
    transpose_a: bool = False
    transpose_b: bool = False
    alpha: float = 1.0
    axis: int = -2

    def relate(self, s: Relations, a: Type, b: Type, *added: Type) -> Type:
        dtype, rank = s.same_dtype(a, b, *added), s.same_rank(a, b, *added)
        axis = s.axis(a, self.axis)
        if axis == rank - 1:
            s.fail(f"axis={self.axis} cannot hold the rows, as it holds the columns")
        dims = [
            None if i in (axis, rank - 1) else s.equal(*pair) for i, pair in enumerate(zip(a.shape, b.shape))
        ]
        dims[axis], inner = (a.shape[axis], a.shape[-1])[:: -1 if self.transpose_a else 1]
        other, dims[-1] = (b.shape[axis], b.shape[-1])[:: -1 if self.transpose_b else 1]
        s.equal(inner, other)
        return s.same_shape(s.tensor(filter(None, dims), dtype), *added)

    def expand(self, F: Functional, a: Operand, b: Operand, /) -> Operand:
        def rows_last(matrices: Operand) -> Operand:
            return matrices if self.axis in (-2, a.ndim - 2) else matrices.swapaxes(self.axis, -2)

        product = rows_last(_t(rows_last(a), self.transpose_a) @ _t(rows_last(b), self.transpose_b))
        return product if self.alpha == 1 else product * self.alpha


@op("_linalg_gemm", "linalg_gemm")
class Gemm(Gemm2):
    """`alpha · A · B + beta · C`. Rows are on `axis`, and columns on the last axis."""

    inputs = ("A", "B", "C")
    signature = ("transpose_a", "transpose_b", "alpha", "beta", "axis")
    beta: float = 1.0

    def expand(self, F: Functional, *operands: Operand) -> Operand:
        a, b, c = operands
        return super().expand(F, a, b) + c * self.beta


@op("_linalg_syrk", "linalg_syrk")
class Syrk(Op):
    """`alpha · A · Aᵀ` or, with `transpose`, `alpha · Aᵀ · A`."""

    inputs = ("A",)
    transpose: bool = False
    alpha: float = 1.0

    def relate(self, s: Relations, a: Type) -> Type:
        *batch, rows, columns = s.min_rank(a, 2)
        return s.tensor([*batch, *[columns if self.transpose else rows] * 2], a.dtype)

    def expand(self, F: Functional, a: Operand) -> Operand:
        return (_t(a, self.transpose) @ _t(a, not self.transpose)) * self.alpha


class WithTriangle(OnMatrices):
    """The base of ops on a triangular matrix `A` and another matrix `B`."""

    inputs = ("A", "B")
    transpose: bool = False
    rightside: bool = False
    lower: bool = True
    alpha: float = 1.0

    def relate(self, s: Relations, *operands: Type) -> Type:
        a, b = operands
        s.same_dtype(a, b)
        s.same_rank(a, b)
        batch, side = square(s, a)
        s.expect(b, [*batch, s.unknown(), side] if self.rightside else [*batch, side, s.unknown()])
        return b


@op("_linalg_trmm", "linalg_trmm")
class TriangularProduct(WithTriangle):
    """`alpha · A · B` for triangular `A` or, with `rightside`, `alpha · B · A`."""

    def expand(self, F: Functional, a: Operand, b: Operand) -> Operand:
        factor = _t(triangle(a, self.lower), self.transpose)
        return (b @ factor if self.rightside else factor @ b) * self.alpha


@op("_linalg_trsm", "linalg_trsm")
class TriangularSolve(WithTriangle):
    """Solve `A · X = alpha · B` for triangular `A` or, with `rightside`, `X · A = alpha · B`."""

    def compute(self, env: Env, a: Array, b: Array) -> Array:
        a = env.xp.tril(a) if self.lower else env.xp.triu(a)
        a = a.swapaxes(-1, -2) if self.transpose != self.rightside else a
        b = b.swapaxes(-1, -2) if self.rightside else b
        solved = self.lapack(env, "solve", "the triangle has a zero on its diagonal", a, b * self.alpha)
        return solved.swapaxes(-1, -2) if self.rightside else solved

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        back = F(self.replace(transpose=not self.transpose, alpha=1), inputs[0], grad)
        outer = _t(out) @ back if self.rightside else back @ _t(out)
        return lambda: -triangle(_t(outer, self.transpose), self.lower), lambda: back * self.alpha


@op("_linalg_potrf", "linalg_potrf")
class Cholesky(OnMatrices):
    """The lower triangular `L` for which `A = L · Lᵀ`."""

    def compute(self, env: Env, a: Array) -> Array:
        return self.lapack(env, "cholesky", "the matrix is not positive definite", a)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        half = F._linalg_trsm(out, _mirrored(_t(out) @ grad), transpose=True, alpha=0.5)
        return F._linalg_trsm(out, half, rightside=True)


@op("_linalg_potri", "linalg_potri")
class InverseFromCholesky(OnMatrices):
    """The inverse of `L · Lᵀ`, from the lower triangular `L`."""

    def expand(self, F: Functional, factor: Operand) -> Operand:
        return F._linalg_syrk(F._linalg_trsm(factor, _identity_like(factor)), transpose=True)


@op("_linalg_inverse", "linalg_inverse")
class Inverse(OnMatrices):
    """The inverse of each matrix."""

    def compute(self, env: Env, a: Array) -> Array:
        return self.lapack(env, "inv", "the matrix is singular", a)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return -(_t(out) @ grad @ _t(out))


@op("_linalg_sumlogdiag", "linalg_sumlogdiag")
class SumLogDiagonal(OnMatrices):
    """The sum of the logarithms of each matrix's diagonal."""

    def relate(self, s: Relations, a: Type) -> Type:
        return s.tensor(square(s, a)[0] or [1], a.dtype)

    def expand(self, F: Functional, a: Operand) -> Operand:
        return F.sum(F.log(F._linalg_extractdiag(a)), axis=-1)


def _log_determinant_gradient(grad: Operand, a: Operand, is_singular: Operand) -> Operand:
    """Zero for a singular matrix, as in MXNet."""
    grad, is_singular = (each.reshape((*a.shape[:-2], 1, 1)) for each in (grad, is_singular))
    is_regular = 1 - is_singular
    return grad * is_regular * _t(a.F._linalg_inverse(a * is_regular + _identity_like(a) * is_singular))


@op("_linalg_det", "linalg_det")
class Determinant(OnMatrices):
    """The determinant of each matrix."""

    def relate(self, s: Relations, a: Type) -> list[Type]:
        s.check_dtype(a, "f")
        return [_per_matrix(s, square(s, a)[0], a)] * self.output_count

    def compute(self, env: Env, a: Array) -> Array:
        return self.lapack(env, "det", "the factorization failed", a)

    def gradient(self, F: Functional, grad: Any, inputs: list[Operand], out: Any) -> Gradients:
        return _log_determinant_gradient(grad * out, inputs[0], out.equals(0))


@op("_linalg_slogdet", "linalg_slogdet")
class LogDeterminant(Determinant):
    """The sign of each matrix's determinant, and the logarithm of its magnitude."""

    output_count = 2

    def compute(self, env: Env, a: Array) -> Array:
        return self.lapack(env, "slogdet", "the factorization failed", a)

    def gradient(self, F: Functional, grad: Any, inputs: list[Operand], out: Any) -> Gradients:
        return _log_determinant_gradient(grad[1], inputs[0], out[0].equals(0))


@op("_linalg_gelqf", "linalg_gelqf")
class LQ(OnMatrices):
    """`Q` with orthonormal rows and the lower triangular `L`, for which `A = L · Q`."""

    output_count = 2

    def relate(self, s: Relations, a: Type) -> list[Type]:
        *batch, rows, columns = s.min_rank(a, 2)
        s.check(lambda m, n: m <= n, [rows, columns], "there must be no more rows than columns")
        return [a, s.tensor([*batch, rows, rows], s.check_dtype(a, "f"))]

    def compute(self, env: Env, a: Array) -> list[Array]:
        factors = self.lapack(env, "qr", "the factorization failed", a.swapaxes(-1, -2))
        return [each.swapaxes(-1, -2) for each in factors]

    def gradient(
        self, F: Functional, grad: Sequence[Operand], inputs: list[Operand], out: Sequence[Operand]
    ) -> Gradients:
        (q, lower), (q_grad, lower_grad) = out, grad
        mixing = _mirrored(_t(lower) @ lower_grad - q_grad @ _t(q))
        return F._linalg_trsm(lower, q_grad + mixing @ q, transpose=True)


@op("_linalg_syevd")
class SymmetricEigen(OnMatrices):
    """The eigenvectors of a symmetric matrix, as rows, and its eigenvalues, ascending."""

    output_count = 2

    def relate(self, s: Relations, a: Type) -> list[Type]:
        batch, side = square(s, a)
        return [a, s.tensor([*batch, side], s.check_dtype(a, "f"))]

    def compute(self, env: Env, a: Array) -> tuple[Array, Array]:
        values, columns = self.lapack(env, "eigh", "the eigenvalues did not converge", a)
        rows = columns.swapaxes(-1, -2)
        # As in MXNet, the largest element of each vector is positive.
        largest = env.xp.take_along_axis(rows, env.xp.abs(rows).argmax(-1, keepdims=True), -1)
        return rows * env.xp.sign(largest), values

    def gradient(
        self, F: Functional, grad: Sequence[Operand], inputs: list[Operand], out: Sequence[Operand]
    ) -> Gradients:
        vectors, values = out
        gaps = values[..., None, :] - values[..., None]
        is_tied = gaps.equals(0)
        turning = (vectors @ _t(grad[0])) * (1 - is_tied) / (gaps + is_tied)
        return _t(vectors) @ (F._linalg_makediag(grad[1]) + (turning + _t(turning)) * 0.5) @ vectors


@op("khatri_rao")
class KhatriRao(Op):
    """The Kronecker products of the matching columns of some matrices."""

    variadic = True

    def relate(self, s: Relations, *parts: Type) -> Type:
        rows, columns = zip(*(s.rank(part, 2) for part in parts))
        return s.tensor([s.product(rows), s.equal(*columns)], s.same_dtype(*parts))

    def expand(self, F: Functional, *parts: Operand) -> Operand:
        def pair(a: Operand, b: Operand) -> Operand:
            return (a[:, None] * b).reshape((a.shape[0] * b.shape[0], b.shape[1]))

        return functools.reduce(pair, parts)
