"""The ops of `mx.np.linalg`. Matrices are the last two axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from ..errors import MXNetError
from ._common import (
    Array,
    ArrayModule,
    Dim,
    Env,
    Functional,
    Gradients,
    Op,
    Operand,
    Relations,
    Shape,
    Type,
    op,
)
from .diagonals import square
from .linalg import _t
from .numpy_base import distinct_axes


class LinAlgError(MXNetError, np.linalg.LinAlgError):
    """A matrix is singular, not positive definite or otherwise unfit."""


class OnMatrices(Op):
    """The base of ops that call `numpy.linalg` on each matrix of a stack."""

    inputs: ClassVar[tuple[str, ...]] = ("A",)

    def run(self, *arguments: Any) -> Array | Sequence[Array]:
        """`run(xp, *arrays)`, with arrays of a dtype that LAPACK has. By default, NumPy's namesake."""
        xp, *arrays = arguments
        found: Array | Sequence[Array] = getattr(xp.linalg, self.name.removeprefix("_npi_"))(*arrays)
        return found

    def compute(self, env: Env, *arrays: Array) -> Array | Sequence[Array]:
        wide = [each.astype(env.xp.promote_types(each.dtype, "float32"), copy=False) for each in arrays]
        try:
            return self.run(env.xp, *wide)
        except np.linalg.LinAlgError as error:
            raise LinAlgError(f"linalg.{self.name.removeprefix('_npi_')}: {error}", op=self.name) from None


def _matrices(s: Relations, a: Type) -> tuple[list[Dim], Dim, Dim, Dim]:
    """The batch, the rows, the columns and the fewer of the two."""
    s.check_dtype(a, "f")
    *batch, rows, columns = s.min_rank(a, 2)
    return batch, rows, columns, s.derived(min, [rows, columns], "min({}, {})")


def _square(s: Relations, a: Type) -> tuple[list[Dim], Dim]:
    s.check_dtype(a, "f")
    return square(s, a)


def _eye(F: Functional, like: Operand, axis: int = -1) -> Operand:
    return F._npi_eye(N=like.shape[axis], dtype=like.dtype)


def _inverse_gaps(F: Functional, values: Operand) -> Operand:
    """1 / (values[j] - values[i]) at (i, j), and 0 where they are equal."""
    gaps = values[..., None, :] - values[..., None]
    return (1 - gaps.equals(0)) / (gaps + gaps.equals(0))


def _signs(xp: ArrayModule, vectors: Array, axis: int) -> Array:
    """The factors that make the largest entry of each vector positive, as MXNet has it."""
    if not vectors.size:
        return xp.ones_like(vectors.sum(axis, keepdims=True))
    return xp.sign(xp.take_along_axis(vectors, abs(vectors).argmax(axis, keepdims=True), axis))


@op("_npi_inv")
class Inverse(OnMatrices):
    """The inverse."""

    def relate(self, s: Relations, a: Type) -> Type:
        s.same_rank(a)
        _square(s, a)
        return a

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return -(_t(out) @ grad @ _t(out))


@op("_npi_det")
class Determinant(OnMatrices):
    """The determinant."""

    def relate(self, s: Relations, a: Type) -> Type:
        return s.tensor(_square(s, a)[0], a.dtype)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        # MXNet gives a singular matrix no gradient; the identity stands in for it.
        is_singular = out.equals(0)[..., None, None]
        invertible = F._npi_where(is_singular, _eye(F, inputs[0]), inputs[0])
        return (grad * out)[..., None, None] * _t(F._npi_inv(invertible))


@op("_npi_slogdet")
class LogDeterminant(OnMatrices):
    """The sign of the determinant, and the logarithm of its size."""

    output_count = 2

    def relate(self, s: Relations, a: Type) -> list[Type]:
        return [s.tensor(_square(s, a)[0], a.dtype)] * 2

    def gradient(
        self, F: Functional, grad: Sequence[Operand], inputs: list[Operand], out: Sequence[Operand]
    ) -> Gradients:
        return grad[1][..., None, None] * _t(F._npi_inv(inputs[0]))


@op("_npi_cholesky")
class Cholesky(Inverse):
    """The triangular factor of a symmetric, positive definite matrix."""

    lower: bool = True

    def run(self, xp: ArrayModule, a: Array) -> Array:
        factor = xp.linalg.cholesky(a)
        return factor if self.lower else factor.swapaxes(-1, -2)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        factor, grad = (out, grad) if self.lower else (_t(out), _t(grad))
        inverse, middle = F._npi_inv(factor), F._npi_tril(_t(factor) @ grad) * (1 - 0.5 * _eye(F, out))
        found = _t(inverse) @ middle @ inverse
        return 0.5 * (found + _t(found))


@op("_npi_solve")
class Solve(OnMatrices):
    """The `x` of `A @ x = B`. `B` holds vectors if it has one axis fewer than `A`."""

    inputs = ("A", "B")

    def relate(self, s: Relations, a: Type, b: Type) -> Type:
        dtype, (batch, size) = s.same_dtype(a, b), _square(s, a)
        own = 1 if b.rank in (1, a.rank - 1) else 2
        s.equal(size, s.min_rank(b, own)[-own])
        return s.tensor([*s.broadcast_dims(batch, b.shape[:-own]), *b.shape[-own:]], dtype)

    def run(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return (
            xp.linalg.solve(a, b[..., None])[..., 0] if b.ndim in (1, a.ndim - 1) else xp.linalg.solve(a, b)
        )

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        a, b = inputs
        back = F(self, _t(a), grad)
        outer = back[..., None] * out[..., None, :] if b.ndim in (1, a.ndim - 1) else back @ _t(out)
        return -outer.sum_to(a.shape), back.sum_to(b.shape)


@op("_npi_pinv_scalar_rcond")
class PseudoInverse(OnMatrices):
    """The pseudo-inverse. Singular values below `rcond` times the largest count as 0."""

    rcond: float = 1e-15
    hermitian: bool = False

    def relate(self, s: Relations, a: Type, *rcond: Type) -> Type:
        batch, rows, columns, _ = _matrices(s, a)
        return s.tensor([*batch, columns, rows], a.dtype)

    def run(self, xp: ArrayModule, a: Array, *rcond: Array) -> Array:
        return xp.linalg.pinv(a, rcond[0] if rcond else self.rcond, self.hermitian)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        a, back = inputs[0], _t(out)
        beyond_columns, beyond_rows = _eye(F, a, -2) - a @ out, _eye(F, a) - out @ a
        return (
            beyond_columns @ _t(grad) @ out @ back + back @ out @ _t(grad) @ beyond_rows - back @ grad @ back
        )


@op("_npi_pinv")
class PseudoInverseEach(PseudoInverse):
    """The pseudo-inverse, with a cut-off for each matrix."""

    inputs = ("A", "rcond")


@op("_npi_svd")
class SingularValues(OnMatrices):
    """The reduced singular value decomposition: `A = (u * s) @ v`."""

    output_count = 3

    def relate(self, s: Relations, a: Type) -> list[Type]:
        batch, rows, columns, fewer = _matrices(s, a)
        return [s.tensor([*batch, *dims], a.dtype) for dims in ((rows, fewer), (fewer,), (fewer, columns))]

    def run(self, xp: ArrayModule, a: Array) -> Array | Sequence[Array]:
        u, values, v = xp.linalg.svd(a, full_matrices=False)
        signs = _signs(xp, v, -1)
        return u * signs.swapaxes(-1, -2), values, v * signs

    def gradient(
        self, F: Functional, grad: Sequence[Operand], inputs: list[Operand], out: Sequence[Operand]
    ) -> Gradients:
        (u, values, v), (du, dvalues, dv) = out, grad
        across, down, gaps = values[..., None, :], values[..., None], _inverse_gaps(F, values * values)
        left, right = _t(u) @ du, v @ _t(dv)
        core = gaps * ((left - _t(left)) * across + down * (right - _t(right)))
        core += _eye(F, values) * dvalues[..., None]
        inverse = 1 / (values + values.equals(0))
        outside_u, outside_v = (
            (du - u @ left) * inverse[..., None, :],
            inverse[..., None] * (dv - _t(right) @ v),
        )
        return (u @ core + outside_u) @ v + u @ outside_v


@op("_npi_qr")
class QR(OnMatrices):
    """The QR decomposition: orthonormal columns and an upper triangle whose product is the input."""

    output_count = 2

    def relate(self, s: Relations, a: Type) -> list[Type]:
        batch, rows, columns, fewer = _matrices(s, a)
        return [s.tensor([*batch, *dims], a.dtype) for dims in ((rows, fewer), (fewer, columns))]

    def gradient(
        self, F: Functional, grad: Sequence[Operand], inputs: list[Operand], out: Sequence[Operand]
    ) -> Gradients:
        # The columns of a wide matrix beyond its square part only pass through q.
        (q, r), (dq, dr), size = out, grad, out[0].shape[-1]
        dq = dq + inputs[0][..., size:] @ _t(dr[..., size:])
        mixed = r[..., :size] @ _t(dr[..., :size]) - _t(dq) @ q
        symmetric = F._npi_tril(mixed) + _t(F._npi_tril(mixed, k=-1))
        leading = (dq + q @ symmetric) @ _t(F._npi_inv(r[..., :size]))
        return F.concat(leading, q @ dr[..., size:], dim=q.ndim - 1)


@op("_npi_eigh")
class SymmetricEigen(OnMatrices):
    """The rising eigenvalues, and the eigenvectors, of the symmetric matrix that one triangle gives."""

    output_count = 2
    UPLO: Literal["L", "U"] = "L"

    def relate(self, s: Relations, a: Type) -> list[Type]:
        batch, size = _square(s, a)
        return [s.tensor([*batch, size], a.dtype), a][: self.output_count]

    def run(self, xp: ArrayModule, a: Array) -> Array | Sequence[Array]:
        values, vectors = xp.linalg.eigh(a, self.UPLO)
        return values, vectors * _signs(xp, vectors, -2)

    def gradient(
        self, F: Functional, grad: Sequence[Operand], inputs: list[Operand], out: Sequence[Operand]
    ) -> Gradients:
        values, vectors = out
        core = _eye(F, values) * grad[0][..., None] + _inverse_gaps(F, values) * (_t(vectors) @ grad[1])
        full = vectors @ core @ _t(vectors)
        triangle = F._npi_tril if self.UPLO == "L" else F._npi_triu
        return triangle(full + _t(full)) * (1 - 0.5 * _eye(F, values))


@op("_npi_eigvalsh")
class SymmetricEigenvalues(SymmetricEigen):
    """The rising eigenvalues of the symmetric matrix that one triangle gives."""

    output_count = 1

    def run(self, xp: ArrayModule, a: Array) -> Array:
        return xp.linalg.eigvalsh(a, self.UPLO)

    def gradient(self, F: Functional, grad: Any, inputs: list[Operand], out: object) -> Gradients:
        return super().gradient(
            F, (grad, F.zeros_like(inputs[0])), inputs, F.all(SymmetricEigen(**self.given), *inputs)
        )


@op("_npi_eig")
class Eigen(OnMatrices):
    """The eigenvalues and eigenvectors, which must be real."""

    output_count, differentiable = 2, False
    relate = SymmetricEigen.relate

    def run(self, xp: ArrayModule, a: Array) -> Array | Sequence[Array]:
        values, vectors = xp.linalg.eig(a)
        if values.imag.any():
            raise np.linalg.LinAlgError("the eigenvalues are complex, and arrays hold only real numbers")
        return [values.real, vectors.real][: self.output_count]


@op("_npi_eigvals")
class Eigenvalues(Eigen):
    """The eigenvalues, which must be real."""

    output_count = 1


@op("_npi_lstsq")
class LeastSquares(OnMatrices):
    """The least-squares solution of `A @ x = B`, the residuals, the rank and the singular values."""

    inputs, ignored = ("A", "B"), frozenset({"finfoEps32", "finfoEps64"})
    output_count, differentiable, is_dynamic = 4, False, True
    rcond: float = -1.0
    new_default: bool = False

    def relate(self, s: Relations, a: Type, b: Type) -> list[Type]:
        s.rank(a, 2)
        dtype, (_, rows, columns, fewer) = s.same_dtype(a, b), _matrices(s, a)
        s.equal(rows, s.rank(b, 1 if b.rank == 1 else 2)[0])
        solution, residuals = s.tensor([columns, *b.shape[1:]], dtype), s.tensor([s.dynamic()], dtype)
        return [solution, residuals, s.tensor([], "int64"), s.tensor([fewer], dtype)]

    def run(self, xp: ArrayModule, a: Array, b: Array) -> Array | Sequence[Array]:
        return xp.linalg.lstsq(a, b, None if self.new_default else self.rcond)


@op("_npi_matrix_rank_none_tol")
class Rank(OnMatrices):
    """How many singular values are more than rounding error."""

    differentiable, ignored = False, frozenset({"finfoEps32", "finfoEps64"})
    hermitian: bool = False

    def spelled(self) -> dict[str, str]:
        # MXNet's operator reads the machine precision from the file.
        precision = {f"finfoEps{bits}": str(np.finfo(f"float{bits}").eps) for bits in (32, 64)}
        return super().spelled() | (precision if len(self.inputs) == 1 else {})

    def relate(self, s: Relations, a: Type, *tolerance: Type) -> Type:
        return s.tensor(s.broadcast_dims(a.shape[:-2], *(each.shape for each in tolerance)), "int64")

    def run(self, xp: ArrayModule, a: Array, *tolerance: Array) -> Array:
        return xp.linalg.matrix_rank(a, *tolerance, hermitian=self.hermitian)


@op("_npi_matrix_rank")
class RankAbove(Rank):
    """How many singular values are above `tol`."""

    inputs = ("M", "tol")


@op("_npi_tensorinv")
class TensorInverse(Op):
    """The inverse under `tensordot` over `ind` axes."""

    at_least = {"ind": 1}
    ind: int = 2

    def relate(self, s: Relations, a: Type) -> Type:
        before, after = a.shape[: self.ind], a.shape[self.ind :]
        s.equal(s.product(before), s.product(after))
        return s.tensor([*after, *before], s.check_dtype(a, "f"))

    def expand(self, F: Functional, a: Operand) -> Operand:
        size = math.prod(a.shape[: self.ind])
        return F._npi_inv(a.reshape((size, size))).reshape(a.shape[self.ind :] + a.shape[: self.ind])


@op("_npi_tensorsolve")
class TensorSolve(Op):
    """The `x` of `tensordot(a, x, x.ndim) = b`, after moving `a_axes` to the end."""

    inputs = ("a", "b")
    a_axes: Shape = ()

    def _order(self, rank: int) -> list[int]:
        last = [axis % rank for axis in self.a_axes]
        return [axis for axis in range(rank) if axis not in last] + last

    def relate(self, s: Relations, a: Type, b: Type) -> Type:
        distinct_axes(s, a, self.a_axes)
        dims = [s.min_rank(a, b.rank)[axis] for axis in self._order(a.rank)]
        s.expect(b, dims[: b.rank])
        s.equal(s.product(b.shape), s.product(dims[b.rank :]))
        return s.tensor(dims[b.rank :], s.same_dtype(a, b))

    def expand(self, F: Functional, a: Operand, b: Operand) -> Operand:
        a, size = a.transpose(self._order(a.ndim)), math.prod(b.shape)
        return F._npi_solve(a.reshape((size, size)), b.reshape((size,))).reshape(a.shape[b.ndim :])
