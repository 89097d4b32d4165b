"""Convolution, and the two ops that are its gradients. Each of the three differentiates into the others."""

from __future__ import annotations

import math

import numpy as np

from ._common import (
    FLOAT32,
    Array,
    ArrayModule,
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
from ._network import spaced
from .windows import Filtering


def _widened(array: Array) -> Array:
    return array.astype(FLOAT32) if array.dtype == np.float16 else array


@op("Convolution", "Convolution_v1", npx="convolution")
class Convolution(Filtering):
    """Correlate 1-D to 3-D data with a bank of filters."""

    signature = spaced(
        "kernel stride dilate pad num_filter num_group workspace no_bias cudnn_tune cudnn_off layout"
    )

    def relate(self, s: Relations, data: Type, weight: Type, *bias: Type) -> Type:
        dtype, filters = s.same_dtype(data, weight, *bias), s.size(self.num_filter, "num_filter")
        batch, channels, space = self.split_axes(s.rank(data, len(self.kernel) + 2))
        kernel = [s.size(size, "kernel") for size in self.kernel]
        s.expect(weight, self.join_axes(filters, s.quotient(channels, self.num_group), kernel))
        for each in bias:
            s.expect(each, [filters])
        s.check_dtype(data, "f")
        return s.tensor(self.join_axes(batch, filters, self.slide(s, space)), dtype)

    def patches(self, xp: ArrayModule, data: Array, positions: Shape) -> Array:
        """(batch, group, channel·tap, position): what each window sees."""
        stacked = self.unfold(xp, _widened(self.to_channels_first(xp, data)), positions)
        rows = stacked.shape[1] // self.num_group * stacked.shape[2]
        return stacked.reshape(len(data), self.num_group, rows, math.prod(positions))

    def grouped_filters(self, xp: ArrayModule, weight: Array) -> Array:
        """(group, filter, channel·tap)."""
        weight = _widened(self.to_channels_first(xp, weight))
        return weight.reshape(self.num_group, len(weight) // self.num_group, math.prod(weight.shape[1:]))

    def grouped_outputs(self, xp: ArrayModule, out: Array) -> Array:
        """(batch, group, filter, position)."""
        out = _widened(self.to_channels_first(xp, out))
        return out.reshape(len(out), self.num_group, out.shape[1] // self.num_group, math.prod(out.shape[2:]))

    def compute(self, env: Env, data: Array, weight: Array, *bias: Array) -> Array:
        batch, filters, positions = self.split_axes(env.shape)
        out = self.grouped_filters(env.xp, weight) @ self.patches(env.xp, data, tuple(positions))
        out = out.reshape(batch, filters, *positions)
        if bias:
            out += bias[0].reshape(-1, *[1] * len(positions))
        return self.from_channels_first(env.xp, out)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        data, weight, linear = inputs[0], inputs[1], self.replace(no_bias=True)
        batch, _, space = self.split_axes(range(grad.ndim))
        return (
            lambda: F._convolution_data_gradient(grad, weight, of=linear, shape=data.shape),
            lambda: F._convolution_weight_gradient(grad, data, of=linear, shape=weight.shape),
            lambda: grad.sum([batch, *space]),
        )


class _ConvolutionGradient(Op):
    """A gradient, of `shape`, of the bias-free convolution `of`."""

    is_internal = True
    of: Convolution
    shape: Shape

    def relate(self, s: Relations, grad: Type, other: Type) -> Type:
        return s.tensor(self.shape, s.same_dtype(grad, other))


@op("_convolution_data_gradient")
class DataGradient(_ConvolutionGradient):
    """The gradient of a convolution with respect to its data."""

    inputs = ("grad", "weight")

    def compute(self, env: Env, grad: Array, weight: Array) -> Array:
        xp, conv = env.xp, self.of
        batch, channels, space = conv.split_axes(self.shape)
        positions, shape = conv.split_axes(grad.shape)[2], (batch, channels, *space)
        patches = conv.grouped_filters(xp, weight).swapaxes(1, 2) @ conv.grouped_outputs(xp, grad)
        patches = patches.reshape(batch, channels, math.prod(conv.kernel), *positions)
        return conv.from_channels_first(xp, conv.fold(xp, patches, shape))

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        upstream, weight = inputs
        return (
            lambda: F(self.of, grad, weight),
            lambda: F._convolution_weight_gradient(upstream, grad, of=self.of, shape=weight.shape),
        )


@op("_convolution_weight_gradient")
class WeightGradient(_ConvolutionGradient):
    """The gradient of a convolution with respect to its weight."""

    inputs = ("grad", "data")

    def compute(self, env: Env, grad: Array, data: Array) -> Array:
        xp, conv = env.xp, self.of
        filters, channels, kernel = conv.split_axes(self.shape)
        patches = conv.patches(xp, data, tuple(conv.split_axes(grad.shape)[2]))
        total = (conv.grouped_outputs(xp, grad) @ patches.swapaxes(2, 3)).sum(axis=0)
        return conv.from_channels_first(xp, total.reshape(filters, channels, *kernel))

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        upstream, data = inputs
        return (
            lambda: F(self.of, data, grad),
            lambda: F._convolution_data_gradient(upstream, grad, of=self.of, shape=data.shape),
        )
