"""Normalization."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._common import FLOAT32, Array, Env, Functional, Op, Operand, Relations, Type, op


def per_channel(vector: Any, axis: int, rank: int) -> Any:
    """A vector shaped to broadcast along `axis`."""
    return vector.reshape((-1,) + (1,) * (rank - 1 - axis % rank))


def standardize(
    F: Functional, data: Operand, axes: Sequence[int], eps: float
) -> tuple[Operand, Operand, Operand]:
    """`data` with zero mean and unit variance over `axes`, with that mean and 1 / deviation."""
    wide = data.astype(np.promote_types(data.dtype, FLOAT32))
    mean = wide.mean(axes, keepdims=True)
    centred = wide - mean
    inverse = F.rsqrt(F.square(centred).mean(axes, keepdims=True) + eps)
    return (centred * inverse).astype(data.dtype), mean, inverse


@op("BatchNorm", "BatchNorm_v1", "CuDNNBatchNorm", npx="batch_norm")
class BatchNorm(Op):
    """Normalize each channel: by the batch in training, updating the moving statistics; else by those."""

    inputs = ("data", "gamma", "beta", "moving_mean", "moving_var")
    auxiliary = ("moving_mean", "moving_var")
    reads_train_mode = True
    ignored = Op.ignored | {"min_calib_range", "max_calib_range"}
    eps: float = 1e-3
    momentum: float = 0.9
    fix_gamma: bool = True
    use_global_stats: bool = False
    output_mean_var: bool = False
    axis: int = 1

    @property
    def output_count(self) -> int:
        return 3 if self.output_mean_var else 1

    @property
    def saved_count(self) -> int:
        return 3 - self.output_count

    def output_names(self) -> Sequence[str]:
        return ("output", "mean", "var")[: self.output_count]

    def relate(self, s: Relations, data: Type, *vectors: Type) -> list[Type]:
        s.check_dtype(data, "f")
        # The vectors of a float16 layer are float32.
        wide = s.like(data, s.derived_dtype(lambda dtype: np.promote_types(dtype, FLOAT32), data))
        channels = data.shape[s.axis(data, self.axis)]
        for each in vectors:
            s.same_dtype(each, wide)
            s.expect(each, [channels])
        statistic = s.tensor([channels], wide.dtype)
        return [data, statistic, statistic]

    def _other_axes(self, rank: int) -> tuple[int, ...]:
        return tuple(axis for axis in range(rank) if axis != self.axis % rank)

    def compute(self, env: Env, data: Array, gamma: Array, beta: Array, *moving: Array) -> Any:
        mean, variance = moving
        if env.training and not self.use_global_stats:
            axes = self._other_axes(data.ndim)
            mean, variance = data.mean(axes, dtype=mean.dtype), data.var(axes, dtype=mean.dtype)
            for average, latest in zip(moving, (mean, variance)):
                average[...] = average * self.momentum + latest * (1 - self.momentum)
        inverse = 1 / env.xp.sqrt(variance + self.eps)
        scale = inverse if self.fix_gamma else inverse * gamma
        out = data - per_channel(mean, self.axis, data.ndim)
        out *= per_channel(scale, self.axis, data.ndim)
        out += per_channel(beta, self.axis, data.ndim)
        return out, mean, inverse

    def gradient(self, F: Functional, grad: Any, inputs: list[Operand], out: Any) -> Any:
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
            slope = grad
            if by_batch:
                slope = (
                    grad - grad.mean(axes, keepdims=True) - normal * (grad * normal).mean(axes, keepdims=True)
                )
            return slope * (inverse if self.fix_gamma else inverse * per_channel(gamma, self.axis, data.ndim))

        return for_data, None if self.fix_gamma else lambda: (grad * normal).sum(axes), lambda: grad.sum(axes)


@op("LayerNorm", npx="layer_norm")
class LayerNorm(Op):
    """Normalize along one axis, then scale and shift along it."""

    inputs = ("data", "gamma", "beta")
    axis: int = -1
    eps: float = 1e-5
    output_mean_var: bool = False

    @property
    def output_count(self) -> int:
        return 3 if self.output_mean_var else 1

    def output_names(self) -> Sequence[str]:
        return ("output", "mean", "std")[: self.output_count]

    def relate(self, s: Relations, data: Type, gamma: Type, beta: Type) -> list[Type]:
        dtype, axis = s.same_dtype(data, gamma, beta), s.axis(data, self.axis)
        s.expect(gamma, [data.shape[axis]])
        s.expect(beta, [data.shape[axis]])
        if not self.output_mean_var:
            return [data]
        return [data, *[s.tensor([*data.shape[:axis], 1, *data.shape[axis + 1 :]], dtype)] * 2]

    def expand(self, F: Functional, data: Operand, gamma: Operand, beta: Operand) -> Any:
        normal, mean, inverse = standardize(F, data, [self.axis], self.eps)
        out = normal * per_channel(gamma, self.axis, data.ndim) + per_channel(beta, self.axis, data.ndim)
        return (
            [out, mean.astype(data.dtype), (1 / inverse).astype(data.dtype)] if self.output_mean_var else out
        )
