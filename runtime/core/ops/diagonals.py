"""Ops that read and build the diagonals and triangles of matrices."""

from __future__ import annotations

import math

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
    Subscript,
    Type,
    op,
)
from .indexing import ARRAY


def square(s: Relations, matrices: Type) -> tuple[list[Dim], Dim]:
    """The batch axes of a stack of square matrices, and their side."""
    *batch, rows, columns = s.min_rank(matrices, 2)
    return batch, s.equal(rows, columns)


def _diagonal(F: Functional, length: int, offset: int) -> list[Operand]:
    """The rows and the columns of a diagonal's elements."""
    starts = max(-offset, 0), max(offset, 0)
    return [F._arange(start=start, stop=start + length, dtype="int64") for start in starts]


_IN_MATRICES = (..., ARRAY, ARRAY)


@op("_linalg_extractdiag", "linalg_extractdiag")
class ExtractDiagonal(Op):
    """A diagonal of each square matrix."""

    inputs = ("A",)
    offset: int = 0

    def relate(self, s: Relations, matrices: Type) -> Type:
        batch, side = square(s, matrices)
        return s.tensor([*batch, s.sum([side], -abs(self.offset))], matrices.dtype)

    def compute(self, env: Env, matrices: Array) -> Array:
        return matrices.diagonal(self.offset, -2, -1)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F._linalg_makediag(grad, offset=self.offset)


@op("_linalg_makediag", "linalg_makediag")
class MakeDiagonal(Op):
    """Square matrices that hold the last axis of the input on a diagonal."""

    inputs = ("A",)
    offset: int = 0

    def relate(self, s: Relations, vectors: Type) -> Type:
        *batch, length = s.min_rank(vectors, 1)
        return s.tensor([*batch, *[s.sum([length], abs(self.offset))] * 2], vectors.dtype)

    def expand(self, F: Functional, vectors: Operand) -> Operand:
        ((shape, _),) = F.result_types(self, vectors)
        places = _diagonal(F, vectors.shape[-1], self.offset)
        return F._index_gradient(vectors, *places, key=_IN_MATRICES, shape=shape)


@op("diag")
class Diag(Op):
    """Diagonal `k` between two axes, as the last axis. Of a vector: the matrix with that diagonal."""

    k: int = 0
    axis1: int = 0
    axis2: int = 1

    def _length(self, rows: int, columns: int) -> int:
        return min(rows - max(-self.k, 0), columns - max(self.k, 0))

    def relate(self, s: Relations, data: Type) -> Type:
        if data.rank == 1:
            return MakeDiagonal(offset=self.k).relate(s, data)
        axes = s.axis(data, self.axis1), s.axis(data, self.axis2)
        if axes[0] == axes[1]:
            s.fail("axis1 and axis2 must differ")
        sides = [data.shape[axis] for axis in axes]
        s.check(lambda *sizes: self._length(*sizes) > 0, sides, f"that leaves no diagonal k={self.k}")
        length = s.derived(lambda *sizes: max(self._length(*sizes), 0), sides, "the diagonal of {} by {}")
        return s.tensor(
            [*(dim for axis, dim in enumerate(data.shape) if axis not in axes), length], data.dtype
        )

    def expand(self, F: Functional, data: Operand) -> Operand:
        if data.ndim == 1:
            return F._linalg_makediag(data, offset=self.k)
        axes = self.axis1 % data.ndim, self.axis2 % data.ndim
        matrices = data.transpose([*(axis for axis in range(data.ndim) if axis not in axes), *axes])
        return F._index(matrices, *_diagonal(F, self._length(*matrices.shape[-2:]), self.k), key=_IN_MATRICES)


class Triangular(Op):
    """An op on a triangle: above the diagonal for a positive `offset`, and below for a negative one."""

    inputs = ("A",)
    offset: int = 0
    lower: bool = True

    def places(self, xp: ArrayModule, side: int) -> Subscript:
        """A lower triangle goes row by row, and an upper one column by column."""
        rows, columns = xp.tril_indices(side, -abs(self.offset))
        is_lower = self.offset < 0 or (self.offset == 0 and self.lower)
        return (..., rows, columns) if is_lower else (..., columns, rows)


def _triangle_count(side: int) -> int:
    return side * (side + 1) // 2


@op("_linalg_extracttrian", "linalg_extracttrian")
class ExtractTriangle(Triangular):
    """The elements of a triangle of each square matrix."""

    def relate(self, s: Relations, matrices: Type) -> Type:
        batch, side = square(s, matrices)
        count = s.derived(_triangle_count, [s.sum([side], -abs(self.offset))], "a triangle with a side of {}")
        return s.tensor([*batch, count], matrices.dtype)

    def compute(self, env: Env, matrices: Array) -> Array:
        return matrices[self.places(env.xp, matrices.shape[-1])]

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F(MakeTriangle(**self.given), grad)


@op("_linalg_maketrian", "linalg_maketrian")
class MakeTriangle(Triangular):
    """Triangular matrices whose elements are the last axis of the input."""

    def relate(self, s: Relations, vectors: Type) -> Type:
        *batch, count = s.min_rank(vectors, 1)
        s.check(
            lambda n: _triangle_count(math.isqrt(2 * n)) == n, [count], "no triangle has that many elements"
        )
        side = s.derived(lambda n: math.isqrt(2 * n) + abs(self.offset), [count], "the side for {} elements")
        return s.tensor([*batch, side, side], vectors.dtype)

    def compute(self, env: Env, vectors: Array) -> Array:
        out = env.xp.zeros(env.shape, env.dtype)
        out[self.places(env.xp, env.shape[-1])] = vectors
        return out

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F(ExtractTriangle(**self.given), grad)


def triangle(matrices: Operand, lower: bool = True) -> Operand:
    """Square `matrices` with zeros outside one triangle."""
    F = matrices.F
    return F(MakeTriangle(lower=lower), F(ExtractTriangle(lower=lower), matrices))
