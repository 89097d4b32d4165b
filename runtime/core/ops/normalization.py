"""Normalization layers: by batch, layer, instance, group, L2 norm and neighbouring channels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from ..compat.dialect import dialect
from ..errors import Unsupported
from ._averaging import Averaging
from ._common import (
    FLOAT32,
    Array,
    ArrayOrOperand,
    Env,
    Functional,
    Gradients,
    Op,
    Operand,
    Relations,
    Type,
    op,
)
from ._network import like_output, spaced

_Result = TypeVar("_Result", covariant=True)


class Functions(Protocol[_Result]):
    """What normalizing needs of `F`, so that the same code serves operands and arrays."""

    @property
    def square(self) -> Callable[..., _Result]: ...

    @property
    def rsqrt(self) -> Callable[..., _Result]: ...

    @property
    def relu(self) -> Callable[..., _Result]: ...


def per_channel(vector: ArrayOrOperand, axis: int, rank: int) -> ArrayOrOperand:
    """A vector shaped to broadcast along `axis`."""
    return vector.reshape((-1,) + (1,) * (rank - 1 - axis % rank))


def moments(
    F: Functions[ArrayOrOperand], data: ArrayOrOperand, axes: Sequence[int], eps: float
) -> tuple[ArrayOrOperand, ArrayOrOperand, ArrayOrOperand]:
    """`data` less its mean over `axes`, that mean, and 1 / deviation; all in float32 at least."""
    wide = data if data.dtype.itemsize > 2 else data.astype(FLOAT32)
    mean = wide.mean(tuple(axes), keepdims=True)
    centred = wide - mean
    return centred, mean, F.rsqrt(F.square(centred).mean(tuple(axes), keepdims=True) + eps)


def standardize(
    F: Functional, data: Operand, axes: Sequence[int], eps: float
) -> tuple[Operand, Operand, Operand]:
    """`data` with zero mean and unit variance over `axes`, with that mean and 1 / deviation."""
    centred, mean, inverse = moments(F, data.astype(np.promote_types(data.dtype, FLOAT32)), axes, eps)
    return (centred * inverse).astype(data.dtype), mean, inverse


class _WithStatistics(Op):
    """With `output_mean_var`, the mean and the spread follow the result."""

    outputs = ("output", "mean", "std")

    @property
    def output_count(self) -> int:
        return 3 if self.given.get("output_mean_var") else 1


@op("BatchNorm", "BatchNorm_v1", "CuDNNBatchNorm", npx="batch_norm")
class BatchNorm(Averaging, _WithStatistics):
    """Normalize each channel: by the batch in training, updating the moving statistics; else by those."""

    signature = spaced("eps momentum fix_gamma use_global_stats output_mean_var axis cudnn_off")
    inputs = ("data", "gamma", "beta", "moving_mean", "moving_var")
    outputs = ("output", "mean", "var")
    auxiliary = ("moving_mean", "moving_var")
    ignored = Op.ignored | {"min_calib_range", "max_calib_range"}
    eps: float = 1e-3
    momentum: float = 0.9
    fix_gamma: bool = True
    use_global_stats: bool = False
    output_mean_var: bool = False
    axis: int = 1

    @property
    def saved_count(self) -> int:
        return 3 - self.output_count

    def relate(self, s: Relations, data: Type, *vectors: Type) -> list[Type]:
        like_output(s, data)
        s.check_dtype(data, "f")
        # The vectors of a float16 layer are float32.
        wide = s.like(data, s.derived_dtype(lambda dtype: np.promote_types(dtype, FLOAT32), data))
        channels = data.shape[s.axis(data, self.axis)]
        for each in vectors:
            s.same_dtype(each, wide)
            s.expect(each, [channels])
        statistic = s.tensor([channels], wide.dtype)
        return [data, statistic, statistic]

    @property
    def keeps_averages(self) -> bool:
        return not self.use_global_stats

    def shares(
        self, inputs: Sequence[ArrayOrOperand], outputs: Sequence[ArrayOrOperand]
    ) -> Sequence[ArrayOrOperand]:
        _, mean, inverse = outputs
        variance = 1 / (inverse * inverse) - self.eps  # Rounding can take that of a constant below zero.
        return mean * (1 - self.momentum), variance * (variance > 0) * (1 - self.momentum)

    def _other_axes(self, rank: int) -> tuple[int, ...]:
        return tuple(axis for axis in range(rank) if axis != self.axis % rank)

    def normalized(
        self, F: Functions[ArrayOrOperand], training: bool, data: ArrayOrOperand, *vectors: ArrayOrOperand
    ) -> tuple[ArrayOrOperand, ...]:
        """The result, the mean and 1 / deviation. It serves arrays, as the reference, and the compiler."""
        gamma, beta, mean, variance = (per_channel(each, self.axis, data.ndim) for each in vectors)
        if training and not self.use_global_stats and all(data.shape):
            centred, mean, inverse = moments(F, data, self._other_axes(data.ndim), self.eps)
        else:
            centred, inverse = data - mean, F.rsqrt(variance + self.eps)
        out = centred * (inverse if self.fix_gamma else inverse * gamma)
        out += beta
        return out, mean.reshape(vectors[0].shape), inverse.reshape(vectors[0].shape)

    def compute(self, env: Env, *inputs: Array) -> Sequence[Array]:
        xp = env.xp
        F = SimpleNamespace(square=xp.square, rsqrt=lambda x: 1 / xp.sqrt(x), relu=lambda x: xp.maximum(x, 0))
        return self.normalized(F, env.training, *inputs)

    def gradient(self, F: Functional, grad: Any, inputs: list[Operand], out: Sequence[Operand]) -> Gradients:
        gamma, axes = inputs[1], self._other_axes(inputs[0].ndim)
        data, grad = (
            inputs[0].astype(gamma.dtype),
            (grad[0] if self.output_mean_var else grad).astype(gamma.dtype),
        )
        by_batch = F.training and not self.use_global_stats
        if by_batch:
            normal, _, inverse = standardize(F, data, axes, self.eps)
        else:
            mean, inverse = (per_channel(F.BlockGrad(each), self.axis, data.ndim) for each in out[1:])
            normal = (data - mean) * inverse

        def for_data() -> Operand:
            slope: Operand = grad
            if by_batch:
                slope = (
                    grad - grad.mean(axes, keepdims=True) - normal * (grad * normal).mean(axes, keepdims=True)
                )
            return slope * (inverse if self.fix_gamma else inverse * per_channel(gamma, self.axis, data.ndim))

        return for_data, None if self.fix_gamma else lambda: (grad * normal).sum(axes), lambda: grad.sum(axes)


@op("_contrib_BatchNormWithReLU", npx="batch_norm_with_relu")
class BatchNormWithReLU(BatchNorm):
    """`BatchNorm`, then ReLU."""

    def normalized(
        self, F: Functions[ArrayOrOperand], training: bool, data: ArrayOrOperand, *vectors: ArrayOrOperand
    ) -> tuple[ArrayOrOperand, ...]:
        out, *statistics = super().normalized(F, training, data, *vectors)
        return F.relu(out), *statistics

    def gradient(self, F: Functional, grad: Any, inputs: list[Operand], out: Sequence[Operand]) -> Gradients:
        passed = (grad[0] if self.output_mean_var else grad) * (out[0] > 0)
        return super().gradient(F, (passed,) if self.output_mean_var else passed, inputs, out)


@op("_contrib_SyncBatchNorm", npx="sync_batch_norm")
class SyncBatchNorm(BatchNorm):
    """`BatchNorm` whose batch MXNet gathers from `ndev` devices. Training needs `ndev=1`."""

    always_spelled = ("key",)
    signature = spaced("eps momentum fix_gamma use_global_stats output_mean_var ndev key")
    ndev: int = 1
    key: str = ""

    def normalized(
        self, F: Functions[ArrayOrOperand], training: bool, data: ArrayOrOperand, *vectors: ArrayOrOperand
    ) -> tuple[ArrayOrOperand, ...]:
        if self.ndev > 1 and training and not self.use_global_stats:
            raise Unsupported(
                f"training SyncBatchNorm across {self.ndev} devices is not supported, as devices take turns; "
                "use num_devices=1, with the whole batch on one device",
                op=self.name,
            )
        return super().normalized(F, training, data, *vectors)


@op("LayerNorm", npx="layer_norm")
class LayerNorm(_WithStatistics):
    """Normalize along one axis, then scale and shift along it."""

    inputs = ("data", "gamma", "beta")
    axis: int = -1
    eps: float = 1e-5
    output_mean_var: bool = False

    def relate(self, s: Relations, data: Type, gamma: Type, beta: Type) -> list[Type]:
        like_output(s, data)
        dtype, axis = s.same_dtype(data, gamma, beta), s.axis(data, self.axis)
        s.expect(gamma, [data.shape[axis]])
        s.expect(beta, [data.shape[axis]])
        if not self.output_mean_var:
            return [data]
        return [data, *[s.tensor([*data.shape[:axis], 1, *data.shape[axis + 1 :]], dtype)] * 2]

    def expand(self, F: Functional, data: Operand, gamma: Operand, beta: Operand) -> Operand | list[Operand]:
        normal, mean, inverse = standardize(F, data, [self.axis], self.eps)
        out = normal * per_channel(gamma, self.axis, data.ndim) + per_channel(beta, self.axis, data.ndim)
        return (
            [out, mean.astype(data.dtype), (1 / inverse).astype(data.dtype)] if self.output_mean_var else out
        )


@op("InstanceNorm", npx="instance_norm")
class InstanceNorm(Op):
    """Normalize each channel of each instance over space, then scale and shift by channel."""

    inputs = ("data", "gamma", "beta")
    eps: float = 1e-3

    def relate(self, s: Relations, data: Type, gamma: Type, beta: Type) -> Type:
        like_output(s, data)
        s.same_dtype(data, gamma, beta)
        s.expect(s.same_shape(gamma, beta), [s.min_rank(data, 3)[1]])
        return data

    def expand(self, F: Functional, data: Operand, gamma: Operand, beta: Operand) -> Operand:
        normal = standardize(F, data, range(2, data.ndim), self.eps)[0]
        return normal * per_channel(gamma, 1, data.ndim) + per_channel(beta, 1, data.ndim)


@op("GroupNorm", npx="group_norm")
class GroupNorm(_WithStatistics):
    """Normalize groups of channels, then scale and shift: by group in 1.x, and by channel in 2.0."""

    inputs = ("data", "gamma", "beta")
    num_groups: int = 1
    eps: float = 1e-5
    output_mean_var: bool = False

    def validate(self) -> None:
        if self.num_groups < 1:
            raise self.invalid(f"num_groups={self.num_groups} must be positive")

    def relate(self, s: Relations, data: Type, gamma: Type, beta: Type) -> list[Type]:
        like_output(s, data)
        dtype, (batch, channels, *_) = s.same_dtype(data, gamma, beta), s.min_rank(data, 3)
        s.quotient(channels, self.num_groups)
        groups, (size,) = s.size(self.num_groups, "num_groups"), s.rank(s.same_shape(gamma, beta), 1)
        # Weights that have a size say which version made them, so either version's files run.
        by_group = not dialect.gluon2 if size.value is None else size.value == self.num_groups
        s.equal(size, groups if by_group else channels)
        return [data, *[s.tensor([batch, groups], dtype)] * 2][: self.output_count]

    def expand(self, F: Functional, data: Operand, gamma: Operand, beta: Operand) -> Operand | list[Operand]:
        batch, count = data.shape[0], math.prod(data.shape[1:])
        normal, mean, inverse = standardize(
            F, data.reshape((batch, self.num_groups, count // self.num_groups)), [2], self.eps
        )
        normal = normal.reshape((batch, gamma.shape[0], count // gamma.shape[0]))
        out = (normal * gamma[:, None] + beta[:, None]).reshape(data.shape)
        return (
            [out, *(each[..., 0].astype(data.dtype) for each in (mean, 1 / inverse))]
            if self.output_mean_var
            else out
        )


@op("L2Normalization")
class L2Normalization(Op):
    """Divide by the length of each instance, of the channels at each position, or of each channel's plane."""

    eps: float = 1e-10
    mode: Literal["instance", "channel", "spatial"] = "instance"

    def relate(self, s: Relations, data: Type) -> Type:
        like_output(s, data)
        s.min_rank(data, {"instance": 1, "channel": 2, "spatial": 3}[self.mode])
        s.check_dtype(data, "f")
        return data

    def expand(self, F: Functional, data: Operand) -> Operand:
        axes = {"instance": range(1, data.ndim), "channel": [1], "spatial": range(2, data.ndim)}[self.mode]
        wide = data.astype(np.promote_types(data.dtype, FLOAT32))
        squares = F.square(wide).sum(axes, keepdims=True) if axes else F.square(wide)
        return (wide / F.sqrt(squares + self.eps)).astype(data.dtype)


@op("LRN")
class LocalResponseNorm(Op):
    """Divide by `(knorm + alpha * m) ** beta`, where m is the mean square of `nsize` nearby channels."""

    alpha: float = 1e-4
    beta: float = 0.75
    knorm: float = 2.0
    nsize: int

    def validate(self) -> None:
        if self.nsize < 1 or self.nsize % 2 == 0:
            raise self.invalid(f"nsize={self.nsize} must be odd and positive")

    def relate(self, s: Relations, data: Type) -> Type:
        s.rank(data, 4)
        s.check_dtype(data, "f")
        return data

    def expand(self, F: Functional, data: Operand) -> Operand:
        window = {"kernel": (self.nsize, 1, 1), "pad": (self.nsize // 2, 0, 0)}
        nearby = F.Pooling(F.square(data)[:, None], pool_type="avg", **window).reshape(data.shape)
        return data * (self.knorm + self.alpha * nearby) ** -self.beta
