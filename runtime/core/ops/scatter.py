"""Ops that read or write at coordinates held in an array."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ._common import FLOAT32, Array, Dim, DType, Env, Functional, Op, Operand, Relations, Shape, Type, op
from .indexing import ARRAY


def _gathered_dims(s: Relations, source: Sequence[Dim], indices: Type) -> list[Dim]:
    """Axis 0 of `indices` runs over the leading axes of `source`."""
    count, *positions = s.min_rank(indices, 2)
    s.check(lambda n: 0 < n <= len(source), [count], f"the indexed array has {len(source)} axes")
    return [*positions, *source[s.known(count) :]]


def _coordinates(indices: Operand) -> tuple[list[Operand], tuple[str, ...]]:
    """The index arrays and the key that say the same as `indices` in a subscript."""
    count = indices.shape[0]
    return [indices[axis] for axis in range(count)], (ARRAY,) * count


@op("gather_nd", npx="gather_nd")
class GatherNd(Op):
    """`data[indices[0], indices[1], ...]`."""

    inputs = ("data", "indices")

    def relate(self, s: Relations, data: Type, indices: Type) -> Type:
        return s.tensor(_gathered_dims(s, data.shape, indices), data.dtype)

    def expand(self, F: Functional, data: Operand, indices: Operand) -> Operand:
        arrays, key = _coordinates(indices)
        return F._index(data, *arrays, key=key)


@op("_scatter_set_nd")
class ScatterSetNd(Op):
    """A copy of `lhs`, which has `shape`, with `lhs[indices[0], indices[1], ...] = rhs`."""

    inputs = ("lhs", "rhs", "indices")
    shape: Shape

    def relate(self, s: Relations, lhs: Type, rhs: Type, indices: Type) -> Type:
        s.same_dtype(lhs, rhs)
        s.expect(lhs, [s.size(size, "shape") for size in self.shape])
        s.expect(rhs, _gathered_dims(s, lhs.shape, indices))
        return lhs

    def expand(self, F: Functional, lhs: Operand, rhs: Operand, indices: Operand) -> Operand:
        arrays, key = _coordinates(indices)
        return F._index_assign(lhs, *arrays, rhs, key=key)


@op("scatter_nd")
class ScatterNd(Op):
    """Zeros of `shape`, with `data` at `indices`. Where indices repeat, the last one stays."""

    inputs = ("data", "indices")
    shape: Shape

    def relate(self, s: Relations, data: Type, indices: Type) -> Type:
        dims = [s.size(size, "shape") for size in self.shape]
        s.expect(data, _gathered_dims(s, dims, indices))
        return s.tensor(dims, data.dtype)

    def expand(self, F: Functional, data: Operand, indices: Operand) -> Operand:
        zeros = F._npi_zeros(shape=self.shape, dtype=data.dtype)
        return F._scatter_set_nd(zeros, data, indices, shape=self.shape)


@op("_contrib_index_copy")
class IndexCopy(Op):
    """A copy of `old_tensor` with the rows of `new_tensor` at the positions in `index_vector`."""

    inputs = ("old_tensor", "index_vector", "new_tensor")

    def relate(self, s: Relations, old: Type, index: Type, new: Type) -> Type:
        s.same_dtype(old, new)
        s.same_rank(old, new)
        s.expect(new, [*s.rank(index, 1), *s.min_rank(old, 1)[1:]])
        return old

    def expand(self, F: Functional, old: Operand, index: Operand, new: Operand) -> Operand:
        return F._index_assign(old, index, new, key=(ARRAY,))


@op("fill_element_0index")
class FillRows(Op):
    """A copy of the matrix `lhs` with `lhs[i, rhs[i]] = mhs[i]`."""

    inputs = ("lhs", "mhs", "rhs")

    def relate(self, s: Relations, lhs: Type, values: Type, columns: Type) -> Type:
        s.same_dtype(lhs, values)
        s.expect(s.same_shape(values, columns), s.rank(lhs, 2)[:1])
        return lhs

    def expand(self, F: Functional, lhs: Operand, values: Operand, columns: Operand) -> Operand:
        rows = F._arange(start=lhs.shape[0], dtype="int64")
        return F._index_assign(lhs, rows, columns, values, key=(ARRAY, ARRAY))


@op("one_hot", npx="one_hot")
class OneHot(Op):
    """A new last axis of `depth` with `on_value` at each index. One out of range leaves it all off."""

    inputs = ("indices",)
    differentiable = False
    depth: int
    on_value: float = 1.0
    off_value: float = 0.0
    dtype: DType = FLOAT32

    def relate(self, s: Relations, indices: Type) -> Type:
        if s.outputs and s.outputs[0].dims:
            s.rank(indices, s.outputs[0].rank - 1)
        return s.tensor([*indices.shape, s.size(self.depth, "depth")], self.dtype)

    def compute(self, env: Env, indices: Array) -> Array:
        on, off = env.xp.asarray(np.asarray([self.on_value, self.off_value]), env.dtype)
        return env.xp.where(indices.astype("int64")[..., None] == env.xp.arange(self.depth), on, off)
