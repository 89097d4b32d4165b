"""Matrix products."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Literal

from ._bases import MaybeSparse
from ._common import (
    FLOAT32,
    Array,
    ArrayOrOperand,
    Env,
    Functional,
    Gradients,
    Item,
    Op,
    Operand,
    Relations,
    Slopes,
    Type,
    op,
)
from .binary import common_dtype


def matmul(a: Array, b: Array) -> Array:
    """BLAS has no float16, and NumPy's own loop is a hundred times slower than converting."""
    if a.dtype.char == "e" and b.dtype.char == "e":
        return a.astype(FLOAT32) @ b.astype(FLOAT32)
    product: Array = a @ b
    return product


@op("FullyConnected", npx="fully_connected")
class FullyConnected(Op):
    """`data · weightᵀ + bias`, over the last axis or, with `flatten`, over all but the first."""

    inputs = ("data", "weight", "bias")
    num_hidden: int
    no_bias: bool = False
    flatten: bool = True

    def input_names(self) -> tuple[str, ...]:
        return self.inputs[:2] if self.no_bias else self.inputs

    def relate(self, s: Relations, data: Type, weight: Type, *bias: Type) -> Type:
        dtype, units = s.same_dtype(data, weight, *bias), s.size(self.num_hidden, "num_hidden")
        dims = s.min_rank(data, 1)
        batch, features = (dims[:1], s.product(dims[1:])) if self.flatten else (dims[:-1], dims[-1])
        s.expect(weight, [units, features])
        for each in bias:
            s.expect(each, [units])
        return s.tensor([*batch, units], dtype)

    def compute(self, env: Env, data: Array, weight: Array, *bias: Array) -> Array:
        out = matmul(data.reshape(math.prod(env.shape[:-1]), weight.shape[1]), weight.T)
        if bias:
            out += bias[0]
        return out.reshape(env.shape)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        data, weight, rows = inputs[0], inputs[1], math.prod(grad.shape[:-1])
        grad = grad.reshape((rows, self.num_hidden))
        return (
            lambda: F.dot(grad, weight).reshape(data.shape),
            lambda: F.dot(grad, data.reshape((rows, weight.shape[1])), transpose_a=True),
            lambda: grad.sum(0),
        )


@op("dot")
class Dot(MaybeSparse):
    """Contract the last axis of `lhs` with the first of `rhs`; a transposed operand uses its other end."""

    inputs = ("lhs", "rhs")
    transpose_a: bool = False
    transpose_b: bool = False
    forward_stype: Literal["default", "csr", "row_sparse"] | None = None

    @property
    def asked_stype(self) -> str | None:
        return self.forward_stype

    def _split(
        self, lhs: Sequence[Item], rhs: Sequence[Item]
    ) -> tuple[Sequence[Item], Item, Sequence[Item], Item]:
        """Of both shapes: the axes that are kept, and the one that is contracted."""
        left = (lhs[1:], lhs[0]) if self.transpose_a else (lhs[:-1], lhs[-1])
        right = (rhs[:-1], rhs[-1]) if self.transpose_b else (rhs[1:], rhs[0])
        return *left, *right

    def relate(self, s: Relations, lhs: Type, rhs: Type) -> Type:
        dtype = s.same_dtype(lhs, rhs)
        rows, inner, columns, other = self._split(s.min_rank(lhs, 1), s.min_rank(rhs, 1))
        s.equal(inner, other)
        return s.tensor([*rows, *columns] or [1], dtype)

    def _matrices(self, lhs: ArrayOrOperand, rhs: ArrayOrOperand) -> tuple[ArrayOrOperand, ArrayOrOperand]:
        rows, inner, columns, _ = self._split(lhs.shape, rhs.shape)
        left, right = (math.prod(rows), inner), (inner, math.prod(columns))
        return lhs.reshape(left[::-1] if self.transpose_a else left), rhs.reshape(
            right[::-1] if self.transpose_b else right
        )

    def compute(self, env: Env, lhs: Array, rhs: Array) -> Array:
        a, b = self._matrices(lhs, rhs)
        return matmul(a.T if self.transpose_a else a, b.T if self.transpose_b else b).reshape(env.shape)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        if inputs[0].is_csr and not self.transpose_b:  # Reshaping would copy a table.
            return (
                lambda: self._slopes(F, grad, inputs)[0](),
                lambda: F.dot(inputs[0], grad, transpose_a=not self.transpose_a),
            )
        return self._slopes(F, grad, inputs)

    def _slopes(self, F: Functional, grad: Operand, inputs: list[Operand]) -> Sequence[Callable[[], Operand]]:
        a, b = self._matrices(*inputs)
        grad = grad.reshape((a.shape[self.transpose_a], b.shape[not self.transpose_b]))
        slopes = product_gradients(F.dot, grad, a, b, self.transpose_a, self.transpose_b)
        return [lambda slope=slope, x=x: slope().reshape(x.shape) for slope, x in zip(slopes, inputs)]


def product_gradients(
    product: Callable[..., Operand], grad: Operand, a: Operand, b: Operand, flip_a: bool, flip_b: bool
) -> Slopes:
    def times(left: Operand, right: Operand, flip_left: bool, flip_right: bool) -> Operand:
        return product(left, right, transpose_a=flip_left, transpose_b=flip_right)

    return (
        lambda: times(b, grad, flip_b, True) if flip_a else times(grad, b, False, not flip_b),
        lambda: times(grad, a, True, flip_a) if flip_b else times(a, grad, not flip_a, False),
    )


@op("batch_dot", npx="batch_dot")
class BatchDot(Dot):
    """Multiply the matrices in the last two axes, pair by pair."""

    def validate(self) -> None:
        if self.is_sparse:
            raise self.invalid(f"forward_stype={self.forward_stype!r} is not supported: results are dense")

    def relate(self, s: Relations, lhs: Type, rhs: Type) -> Type:
        dtype = s.same_dtype(lhs, rhs)
        s.same_rank(lhs, rhs)
        batch = [s.equal(*pair) for pair in zip(s.min_rank(lhs, 3)[:-2], rhs.shape)]
        rows, inner, columns, other = self._split(lhs.shape[-2:], rhs.shape[-2:])
        s.equal(inner, other)
        return s.tensor([*batch, *rows, *columns], dtype)

    def compute(self, env: Env, lhs: Array, rhs: Array) -> Array:
        lhs = lhs.swapaxes(-1, -2) if self.transpose_a else lhs
        return matmul(lhs, rhs.swapaxes(-1, -2) if self.transpose_b else rhs)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return product_gradients(F.batch_dot, grad, inputs[0], inputs[1], self.transpose_a, self.transpose_b)


@op("_npi_matmul")
class Matmul(Op):
    """NumPy's `@`."""

    inputs = ("a", "b")

    def relate(self, s: Relations, a: Type, b: Type) -> Type:
        dtype, left, right = s.derived_dtype(common_dtype, a, b), s.min_rank(a, 1), s.min_rank(b, 1)
        s.equal(left[-1], right[-min(len(right), 2)])
        columns = right[-1:] if len(right) > 1 else ()
        return s.tensor([*s.broadcast_dims(left[:-2], right[:-2]), *left[-2:-1], *columns], dtype)

    def compute(self, env: Env, a: Array, b: Array) -> Array:
        return matmul(a, b)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        a, b = inputs
        if b.ndim == 1:
            b, grad = b[:, None], grad[..., None]
        if a.ndim == 1:
            a, grad = a[None], grad[..., None, :]
        return (
            lambda: (grad @ b.swapaxes(-1, -2)).sum_to(a.shape).reshape(inputs[0].shape),
            lambda: (a.swapaxes(-1, -2) @ grad).sum_to(b.shape).reshape(inputs[1].shape),
        )
