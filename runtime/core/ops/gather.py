"""Ops that choose elements by the values of another array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ..errors import IndexOutOfRange
from ..shapes.constraints import WhenKnown
from ..shapes.solver import Default
from ._bases import MaybeSparse
from ._common import (
    FLOAT32,
    Array,
    ArrayModule,
    Dim,
    DType,
    Env,
    Functional,
    Gradients,
    Op,
    Operand,
    Relations,
    Type,
    op,
)
from .indexing import ARRAY, EVERYTHING


def bounded(xp: ArrayModule, indices: Array, size: int, mode: str) -> Array:
    """`indices` as integers within 0..size, by clipping or wrapping, or else checked."""
    indices = indices.astype("int64", copy=False)
    if indices.size and not size:
        raise IndexOutOfRange("there is nothing to take from an empty axis")
    if mode == "clip":
        return xp.minimum(xp.maximum(indices, 0), size - 1)  # `clip` takes longer to start than to run.
    if mode == "raise" and indices.size and not -size <= indices.min() <= indices.max() < size:
        raise IndexOutOfRange(f"indices from {indices.min()} to {indices.max()} do not fit a size of {size}")
    wrapped: Array = indices % max(size, 1)
    return wrapped


def _expect_either(s: Relations, source: Type, usual: Sequence[Dim], other: Sequence[Dim]) -> None:
    """`source` has one of two shapes, which its rank tells apart. If nothing gives it one, assume `usual`."""

    def conclude(dims: Sequence[Dim]) -> None:
        s.expect(source, other if len(dims) == len(other) else usual)

    def assume() -> None:
        if source.cell.value is None:
            s.rank(source, len(usual))

    if source.cell.value is not None:
        conclude(source.shape)
    else:
        s.solver.post(WhenKnown(s.node, [source.cell], conclude))
        s.solver.offer_default(Default.BROADCAST, assume)


@op("_bounded_index")
class BoundedIndex(Op):
    """Indices as `take` reads them, for gradients to scatter with."""

    is_internal, differentiable = True, False
    size: int
    mode: str

    def relate(self, s: Relations, data: Type) -> Type:
        return s.like(data, "int64")

    def compute(self, env: Env, data: Array) -> Array:
        return bounded(env.xp, data, self.size, self.mode)


def _scatter_along(
    F: Functional, grad: Operand, data: Operand, indices: Operand, axis: int, mode: str
) -> Operand:
    places = F._bounded_index(indices, size=data.shape[axis], mode=mode)
    return F._index_gradient(
        grad, places, key=(EVERYTHING,) * (axis % data.ndim) + (ARRAY,), shape=data.shape
    )


@op("take", "_npi_take")
class Take(Op):
    """Take slices along an axis."""

    inputs = ("a", "indices")
    axis: int = 0
    mode: Literal["clip", "wrap", "raise"] = "clip"

    def relate(self, s: Relations, a: Type, indices: Type) -> Type:
        axis = s.axis(a, self.axis)
        return s.tensor([*a.shape[:axis], *indices.shape, *a.shape[axis + 1 :]], a.dtype)

    def compute(self, env: Env, a: Array, indices: Array) -> Array:
        return a.take(bounded(env.xp, indices, a.shape[self.axis], self.mode), axis=self.axis)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return _scatter_along(F, grad, inputs[0], inputs[1], self.axis, self.mode)


@op("Embedding", npx="embedding")
class Embedding(MaybeSparse):
    """Look up rows of `weight`. Indices out of range are clipped.

    With `sparse_grad`, the gradient is row_sparse, and stores the rows that were looked up.
    """

    inputs = ("data", "weight")
    input_dim: int
    output_dim: int
    dtype: DType = FLOAT32
    sparse_grad: bool = False

    @property
    def is_sparse(self) -> bool:
        return self.sparse_grad

    def relate(self, s: Relations, data: Type, weight: Type) -> Type:
        width = s.size(self.output_dim, "output_dim")
        s.expect(weight, [s.size(self.input_dim, "input_dim"), width])
        return s.tensor([*data.shape, width], weight.dtype)

    def compute(self, env: Env, data: Array, weight: Array) -> Array:
        rows: Array = weight[bounded(env.xp, data, self.input_dim, "clip")]
        return rows

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        if self.is_sparse:
            return None, lambda: F(EmbeddingGradient(rows=self.input_dim), grad, inputs[0])
        return None, _scatter_along(F, grad, inputs[1], inputs[0], 0, "clip")


class EmbeddingGradient(MaybeSparse):
    """The row_sparse gradient of an embedding's table, which has `rows` rows."""

    name, inputs, asked_stype = "_embedding_gradient", ("grad", "data"), "row_sparse"
    rows: int

    def relate(self, s: Relations, grad: Type, data: Type) -> Type:
        return s.tensor([self.rows, grad.shape[-1]], grad.dtype)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F.take(grad, inputs[1])


@op("pick", "choose_element_0index", npx="pick")
class Pick(Op):
    """Take one element along `axis` for each position of `index`."""

    inputs = ("data", "index")
    axis: int = -1
    keepdims: bool = False
    mode: Literal["clip", "wrap"] = "clip"

    def relate(self, s: Relations, data: Type, index: Type) -> Type:
        axis = s.axis(data, self.axis)
        before, after = data.shape[:axis], data.shape[axis + 1 :]
        kept, dropped = (
            [*before, s.size(1, "one index per position"), *after],
            [*before, *after] or [s.size(1)],
        )
        _expect_either(s, index, dropped, kept)
        return s.tensor(kept if self.keepdims else dropped, data.dtype)

    def _places(self, env: Env, data: Array, index: Array) -> Array:
        shape = list(data.shape)
        size, shape[self.axis] = shape[self.axis], 1
        return bounded(env.xp, index, size, self.mode).reshape(shape)

    def compute(self, env: Env, data: Array, index: Array) -> Array:
        return env.xp.take_along_axis(data, self._places(env, data, index), self.axis).reshape(env.shape)

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Array:
        places, spread = self._places(env, *inputs), env.xp.zeros_like(inputs[0])
        env.xp.put_along_axis(spread, places, grad.reshape(places.shape), self.axis)
        return spread


@op("where")
class Where(Op):
    """Choose from `x` where `condition` is not zero, else from `y`. A 1-D condition chooses rows."""

    inputs = ("condition", "x", "y")

    def relate(self, s: Relations, condition: Type, x: Type, y: Type) -> Type:
        s.same_dtype(x, y)
        s.same_shape(x, y)
        if x.cell.value is None and len(condition.dims) > 1:
            s.same_shape(x, condition)
        _expect_either(s, condition, x.shape, x.shape[:1])
        return x

    def compute(self, env: Env, condition: Array, x: Array, y: Array) -> Array:
        return env.xp.where(condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim)), x, y)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        zeros = F.zeros_like(grad)
        return None, lambda: F(self, inputs[0], grad, zeros), lambda: F(self, inputs[0], zeros, grad)


@op("batch_take")
class BatchTake(Pick):
    """Take one element from each row of a matrix."""

    inputs = ("a", "indices")

    def relate(self, s: Relations, data: Type, index: Type) -> Type:
        rows, _ = s.rank(data, 2)
        s.expect(index, [rows])
        return s.tensor([rows], data.dtype)


@op("_contrib_boolean_mask")
class BooleanMask(Op):
    """The slices along `axis` where `index` is not zero. How many there are depends on its values."""

    inputs = ("data", "index")
    is_dynamic = True
    axis: int = 0

    def relate(self, s: Relations, data: Type, index: Type) -> Type:
        axis, dims = s.axis(data, self.axis), list(data.shape)
        s.expect(index, [dims[axis]])
        dims[axis] = s.dynamic()
        return s.tensor(dims, data.dtype)

    def compute(self, env: Env, data: Array, index: Array) -> Array:
        return env.xp.compress(index != 0, data, self.axis)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        data, index = inputs
        places = F._contrib_boolean_mask(F._arange(start=index.shape[0], dtype="int64"), index)
        return _scatter_along(F, grad, data, places, self.axis, "clip")
