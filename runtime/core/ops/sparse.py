"""Ops that exist for sparse arrays, as they work on dense ones. `core/sparse` has their sparse kernels."""

from __future__ import annotations

from ._bases import MaybeSparse
from ._common import Array, Env, Functional, Gradients, Op, Operand, Relations, ResultDType, Type, op
from .gather import Embedding
from .reduce import LegacyReduction, Reduction
from .unary import Cast


class CastStored(Cast):
    """`astype` of a sparse array. The op `cast` gives a dense one."""

    name = "_cast_stored"


@op("_sparse_retain")
class Retain(MaybeSparse):
    """Keep the rows `indices`, as a row_sparse array."""

    inputs = ("data", "indices")
    asked_stype = "row_sparse"

    def relate(self, s: Relations, data: Type, indices: Type) -> Type:
        s.min_rank(data, 1)
        return data

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F(self, grad, inputs[1])


@op("_contrib_SparseEmbedding")
class SparseEmbedding(Embedding):
    """An `Embedding` whose gradient is always row_sparse."""

    @property
    def is_sparse(self) -> bool:
        return True

    def expand(self, F: Functional, data: Operand, weight: Operand) -> Operand:
        return F.Embedding(data, weight, **self.given | {"sparse_grad": True})


@op("_square_sum")
class SquareSum(LegacyReduction):
    """The sum of squares. Along the rows of a row_sparse array, with `keepdims`, it is row_sparse."""

    function = "sum"

    def expand(self, F: Functional, data: Operand) -> Operand:
        return F.sum(F.square(data), **self.given)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F(_SquareSumGradient(), grad.reshape(self.kept(inputs[0].shape)), inputs[0])


class _SquareSumGradient(Op):
    name = "_square_sum_gradient"
    inputs = ("grad", "data")

    def relate(self, s: Relations, grad: Type, data: Type) -> Type:
        return data

    def compute(self, env: Env, grad: Array, data: Array) -> Array:
        slope: Array = 2 * grad * data
        return slope


@op("_contrib_getnnz")
class CountStored(Reduction):
    """How many elements a csr array stores, in all or along `axis`. Of a dense one, all but zeros."""

    function, scalar_rank, differentiable = "sum", 1, False

    def result_dtype(self, s: Relations, data: Type) -> ResultDType:
        return "int64"

    def compute(self, env: Env, data: Array) -> Array:
        return super().compute(env, data != 0)
