"""Ops that every target runs as several simpler ones. Each keeps its own gradient."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence

from ..ir.env import Array, Env
from ..ir.functional import Functional, Operand
from ..ir.op import Op
from ..ops.activation import Dropout, LeakyReLU
from ..ops.binary import AddN
from ..ops.convolution import Convolution
from ..ops.dense import FullyConnected
from ..ops.normalization import BatchNorm, per_channel
from ..ops.pooling import Pooling
from ..ops.reduce import Reduction
from ..ops.softmax import MaskedSoftmax, Softmax
from ..shapes.cells import Type
from ..shapes.relations import Relations
from ..support.memo import by_class

Parts = Operand | Sequence[Operand] | None  # an op's outputs, or None to leave it as it is
Decomposer = Callable[..., Parts]  # from (F, op, env, *operands)


def _widened(decompose: Decomposer) -> Decomposer:
    """For ops that sum. Like the reference, they keep the partial results of float16 in float32."""

    def in_float32(F: Functional, op: Op, env: Env, data: Operand, *rest: Operand) -> Parts:
        if env.dtype != data.dtype:
            return None
        if env.dtype.itemsize > 2:
            return decompose(F, op, env, data, *rest)
        found = decompose(F, op, env, data.astype("float32"), *rest)
        parts = [found] if isinstance(found, Operand) else found
        return parts and [part.astype(dtype) for part, dtype in zip(parts, env.dtypes)]

    return in_float32


def _with_bias(
    F: Functional, op: Convolution | FullyConnected, env: Env, data: Operand, weight: Operand, *bias: Operand
) -> Parts:
    if not bias:
        return None
    is_last = isinstance(op, FullyConnected) or op.channels_last
    return F(op.replace(no_bias=True), data, weight) + per_channel(
        bias[0], -1 if is_last else 1, len(env.shape)
    )


def _reduction(F: Functional, op: Reduction, env: Env, data: Operand) -> Parts:
    """In one spelling, so that a mean and a sum of the same array share their pass."""
    if op.function not in ("sum", "mean", "max", "min"):
        return None
    axes = tuple(sorted(op.axes(data.ndim)))
    plain = getattr(F, "_np_sum" if op.function == "mean" else f"_np_{op.function}")
    if op.name.startswith("_np_") and op.given == {"axis": axes, "keepdims": True}:
        return None
    total = (plain(data, axis=axes, keepdims=True) if axes else data).reshape(env.shape)
    return total / math.prod(data.shape[axis] for axis in axes) if op.function == "mean" else total


def _normalized(
    F: Functional, op: Softmax | MaskedSoftmax, data: Operand, valid: Operand | None = None, fill: float = 0
) -> Operand:
    def masked(values: Operand, others: float) -> Operand:
        if valid is None:
            return values
        return F.where(
            valid.broadcast_to(data.shape),
            values,
            (F._npi_zeros(shape=(1,), dtype=data.dtype) + others).broadcast_to(data.shape),
        )

    scaled = masked(op._scaled(data), -math.inf)
    shifted = scaled - F._np_max(scaled, axis=op.axis, keepdims=True)
    total = F.exp(shifted).sum(op.axis, keepdims=True)
    return masked(shifted - F.log(total) if op.is_log else F.exp(shifted) * (1 / total), fill)


def _softmax(F: Functional, op: Softmax, env: Env, data: Operand, *length: Operand) -> Parts:
    if not length:
        return _normalized(F, op, data) if data.ndim else None
    axis, shape = op.axis % data.ndim, data.shape
    lengths = F.trunc(length[0].astype(data.dtype)).reshape((*shape[:axis], 1, *shape[axis + 1 :]))
    return _normalized(
        F,
        op,
        data,
        per_channel(F._arange(start=0, stop=shape[axis], dtype=data.dtype), axis, data.ndim) < lengths,
    )


def _masked_softmax(F: Functional, op: MaskedSoftmax, env: Env, data: Operand, mask: Operand) -> Operand:
    return _normalized(F, op, data, mask.astype(data.dtype), -math.inf if op.is_log else 0)


def _pooling(F: Functional, op: Pooling, env: Env, data: Operand) -> Parts:
    if not op.global_pool or op.pool_type == "lp":
        return None
    reduce = getattr(F, "mean" if op.pool_type == "avg" else op.pool_type)
    pooled: Operand = reduce(data, axis=tuple(op.split_axes(range(data.ndim))[2]), keepdims=True)
    return pooled


def _dropout(F: Functional, op: Dropout, env: Env, data: Operand) -> Parts:
    shared = {axis % data.ndim for axis in op.axes}
    ones = F._npi_ones(
        shape=[1 if axis in shared else size for axis, size in enumerate(data.shape)], dtype=data.dtype
    )
    if op.p == 0 or not (F.training or op.mode == "always"):
        return data, ones
    mask = F(DrawnMask(of=op), ones)
    return data * mask, mask


class DrawnMask(Op):
    """The mask of the dropout `of`, from the same random numbers as the reference takes."""

    name, is_random, differentiable = "Dropout", True, False
    of: Dropout

    def relate(self, s: Relations, ones: Type) -> Type:
        return ones

    def compute(self, env: Env, ones: Array) -> Array:
        mask = env.random.random(ones.shape, dtype="float32") >= self.of.p
        scaled: Array = mask / ones.dtype.type(1 - self.of.p or 1)
        return scaled


def _prelu(F: Functional, op: LeakyReLU, env: Env, data: Operand, *gamma: Operand) -> Parts:
    return F.where(data > 0, data, data * op._per_channel(gamma[0], data.ndim)) if gamma else None


def _batch_norm(F: Functional, op: BatchNorm, env: Env, *inputs: Operand) -> Parts:
    return op.normalized(F, F.training, *inputs)


_DECOMPOSITIONS: dict[type[Op], Decomposer] = {
    Convolution: _with_bias,
    FullyConnected: _with_bias,
    Reduction: _widened(_reduction),
    Softmax: _widened(_softmax),
    MaskedSoftmax: _widened(_masked_softmax),
    Pooling: _widened(_pooling),
    BatchNorm: _widened(_batch_norm),
    Dropout: _widened(_dropout),
    LeakyReLU: _prelu,
    AddN: lambda F, op, env, *parts: functools.reduce(operator.add, parts),
}
decomposition_of = by_class(_DECOMPOSITIONS)
