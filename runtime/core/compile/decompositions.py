"""Ops that the tuned path runs as several simpler ones. Each keeps its own gradient."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from ..ir.functional import Functional, Operand
from ..ir.op import Op
from ..ops.activation import Dropout, LeakyReLU
from ..ops.binary import AddN
from ..ops.convolution import Convolution
from ..ops.dense import FullyConnected
from ..ops.normalization import BatchNorm, BatchNormWithReLU, per_channel, standardize
from ..ops.pooling import Pooling
from ..ops.reduce import Reduction
from ..ops.softmax import MaskedSoftmax, Softmax

# From (F, op, the shape of its first output, *operands) to its outputs, or None to leave it as it is.
Restatement = Callable[..., Any]


def _with_bias(F: Functional, op: Any, shape: Any, data: Operand, weight: Operand, *bias: Operand) -> Any:
    if not bias:
        return None
    is_last = isinstance(op, FullyConnected) or op.channels_last
    return F(op.replace(no_bias=True), data, weight) + per_channel(bias[0], -1 if is_last else 1, len(shape))


def _reduction(F: Functional, op: Reduction, shape: Any, data: Operand) -> Any:
    """In one spelling, so that a mean and a sum of the same array share their pass."""
    if op.function not in ("sum", "mean", "max", "min"):
        return None
    axes = tuple(sorted(op.axes(data.ndim)))
    plain = getattr(F, "_np_sum" if op.function == "mean" else f"_np_{op.function}")
    if op.name.startswith("_np_") and op.given == {"axis": axes, "keepdims": True}:
        return None
    total = (plain(data, axis=axes, keepdims=True) if axes else data).reshape(shape)
    return total / math.prod(data.shape[axis] for axis in axes) if op.function == "mean" else total


def _normalized(
    F: Functional, op: Any, data: Operand, valid: Operand | None = None, fill: float = 0
) -> Operand:
    def masked(values: Operand, others: float) -> Operand:
        if valid is None:
            return values
        return F.where(
            valid.broadcast_to(data.shape),
            values,
            (F._npi_zeros(shape=(1,)) + others).broadcast_to(data.shape),
        )

    scaled = masked(op._scaled(data), -math.inf)
    shifted = scaled - F._np_max(scaled, axis=op.axis, keepdims=True)
    total = F.exp(shifted).sum(op.axis, keepdims=True)
    return masked(shifted - F.log(total) if op.is_log else F.exp(shifted) * (1 / total), fill)


def _softmax(F: Functional, op: Softmax, shape: Any, data: Operand, *length: Operand) -> Any:
    if not length:
        return _normalized(F, op, data) if data.ndim else None
    axis = op.axis % data.ndim
    lengths = F.trunc(length[0].astype("float32")).reshape((*shape[:axis], 1, *shape[axis + 1 :]))
    return _normalized(
        F, op, data, per_channel(F._arange(start=0, stop=shape[axis]), axis, data.ndim) < lengths
    )


def _masked_softmax(F: Functional, op: MaskedSoftmax, shape: Any, data: Operand, mask: Operand) -> Operand:
    return _normalized(F, op, data, mask.astype("float32"), -math.inf if op.is_log else 0)


def _pooling(F: Functional, op: Pooling, shape: Any, data: Operand) -> Any:
    if not op.global_pool or op.pool_type == "lp":
        return None
    reduce = getattr(F, "mean" if op.pool_type == "avg" else op.pool_type)
    return reduce(data, axis=tuple(op.split_axes(range(data.ndim))[2]), keepdims=True)


def _dropout(F: Functional, op: Dropout, shape: Any, data: Operand) -> Any:
    shared = {axis % data.ndim for axis in op.axes}
    ones = F._npi_ones(
        shape=[1 if axis in shared else size for axis, size in enumerate(shape)], dtype="float32"
    )
    if op.p == 0 or not (F.training or op.mode == "always"):
        return data, ones
    mask = F(DrawnMask(of=op), ones)
    return data * mask, mask


class DrawnMask(Op):
    """The mask of the dropout `of`, from the same random numbers as the reference takes."""

    name, is_random, differentiable = "Dropout", True, False
    of: Dropout

    def relate(self, s: Any, ones: Any) -> Any:
        return ones

    def compute(self, env: Any, ones: Any) -> Any:
        mask = env.random.random(ones.shape, dtype="float32") >= self.of.p
        return mask / ones.dtype.type(1 - self.of.p or 1)


def _prelu(F: Functional, op: LeakyReLU, shape: Any, data: Operand, *gamma: Operand) -> Any:
    return F.where(data > 0, data, data * op._per_channel(gamma[0], data.ndim)) if gamma else None


def _batch_norm(F: Any, op: BatchNorm, shape: Any, data: Operand, *vectors: Operand) -> Any:
    gamma, beta, mean, variance = (per_channel(each, op.axis, data.ndim) for each in vectors)
    if F.training and not op.use_global_stats:
        if getattr(op, "ndev", 1) > 1:
            return None
        normal, mean, inverse = standardize(F, data, op._other_axes(data.ndim), op.eps)
        out = (normal if op.fix_gamma else normal * gamma) + beta
    else:
        inverse = F.rsqrt(variance + op.eps)
        scale = inverse if op.fix_gamma else inverse * gamma
        linear, bias = F.linear_part(data)
        if linear is None:
            out = (data - mean) * scale + beta
        else:  # Folded, with the layer's bias, into one product and one sum in its epilogue.
            out = linear * scale + (beta + scale * (-mean if bias is None else bias - mean))
    out = F.relu(out) if isinstance(op, BatchNormWithReLU) else out
    return out, mean.reshape(vectors[0].shape), inverse.reshape(vectors[0].shape)


RESTATEMENTS: dict[type[Op], Restatement] = {
    Convolution: _with_bias,
    FullyConnected: _with_bias,
    Reduction: _reduction,
    Softmax: _softmax,
    MaskedSoftmax: _masked_softmax,
    Pooling: _pooling,
    Dropout: _dropout,
    LeakyReLU: _prelu,
    BatchNorm: _batch_norm,
    AddN: lambda F, op, shape, *parts: functools.reduce(operator.add, parts),
}
