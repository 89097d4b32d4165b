"""Transposed convolution, and the ops that lay windows out as columns."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ._common import Array, Dim, Env, Functional, Gradients, Operand, Relations, Shape, Type, op
from ._network import spaced
from .convolution import Convolution, DataGradient
from .windows import Dilated, Filtering, Windowed


@op("Deconvolution", npx="deconvolution")
class Deconvolution(Filtering):
    """Transposed convolution, which spreads each element over a window.

    `target_shape` chooses `pad` and `adj` to reach that size.
    """

    signature = spaced(
        "kernel stride dilate pad adj target_shape num_filter num_group workspace no_bias "
        "cudnn_tune cudnn_off layout"
    )
    adj: Shape = ()
    target_shape: Shape = ()
    no_bias: bool = True

    def validate(self) -> None:
        super().validate()
        for name, sizes in (("adj", self.adj), ("target_shape", self.target_shape)):
            if any(sizes) and len(sizes) != len(self.kernel):
                raise self.invalid(f"{name}={sizes} must be as long as kernel={self.kernel}")
        if not any(self.target_shape) and not all(0 <= a < step for a, step in zip(self.adj, self.strides)):
            raise self.invalid(f"adj={self.adj} must be at least 0 and less than stride={self.strides}")

    def _grown(self, s: Relations, dim: Dim, axis: int) -> Dim:
        step, extent = self.strides[axis], self.extents[axis]
        if any(self.target_shape):
            target = self.target_shape[axis]

            def reaches(size: int) -> bool:
                excess = (size - 1) * step + extent - target
                return excess >= 0 and excess % 2 < step

            s.check(reaches, [dim], f"no padding turns that into {target}")
            return s.size(target, "target_shape")
        extra = self.adj[axis] if any(self.adj) else 0
        return s.scaled(dim, step, extent - step - 2 * self.pads[axis] + extra)

    def relate(self, s: Relations, data: Type, weight: Type, *bias: Type) -> Type:
        dtype, filters = s.same_dtype(data, weight, *bias), s.size(self.num_filter, "num_filter")
        s.check_dtype(data, "f")
        batch, channels, space = self.split_axes(s.rank(data, len(self.kernel) + 2))
        s.quotient(channels, self.num_group)
        kernel = [s.size(size, "kernel") for size in self.kernel]
        s.expect(weight, self.join_axes(channels, s.quotient(filters, self.num_group), kernel))
        for each in bias:
            s.expect(each, [filters])
        grown = [self._grown(s, dim, axis) for axis, dim in enumerate(space)]
        return s.tensor(self.join_axes(batch, filters, grown), dtype)

    def expand(self, F: Functional, data: Operand, weight: Operand, *bias: Operand) -> Operand:
        shape, pads = F.result_types(self, data, weight, *bias)[0][0], self.pads
        _, channels, space = self.split_axes(data.shape)
        if any(self.target_shape):
            spans = zip(space, self.strides, self.extents, self.target_shape)
            pads = tuple(
                ((size - 1) * step + extent - target + 1) // 2 for size, step, extent, target in spans
            )
        window = {"kernel": self.kernel, "stride": self.stride, "dilate": self.dilate, "pad": pads}
        undone = Convolution(
            **window, num_filter=channels, num_group=self.num_group, no_bias=True, layout=self.layout
        )
        out = F(DataGradient(of=undone, shape=shape), data, weight)
        return out + bias[0].reshape(self.join_axes(1, -1, [1] * len(space))) if bias else out


@op("im2col")
class ImageToColumns(Dilated):
    """Lay out what each window sees as a column: (batch, channel·tap, position)."""

    def relate(self, s: Relations, data: Type) -> Type:
        batch, channels, *space = s.rank(data, len(self.kernel) + 2)
        rows = s.scaled(channels, math.prod(self.kernel))
        return s.tensor([batch, rows, s.product(self.slide(s, space))], data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return self.unfold(env.xp, data, self.positions(data.shape[2:])).reshape(env.shape)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F.col2im(grad, output_size=inputs[0].shape[2:], **self.given)


@op("col2im")
class ColumnsToImage(Windowed):
    """Add columns back into the windows that `im2col` would take them from."""

    output_size: Shape
    kernel: Shape
    stride: Shape = ()
    dilate: Shape = ()
    pad: Shape = ()

    def validate(self) -> None:
        super().validate()
        if len(self.output_size) != len(self.kernel):
            raise self.invalid(f"output_size={self.output_size} must be as long as kernel={self.kernel}")

    def relate(self, s: Relations, data: Type) -> Type:
        batch, rows, columns = s.rank(data, 3)
        space: Sequence[Dim] = [s.size(size, "output_size") for size in self.output_size]
        s.equal(columns, s.product(self.slide(s, space)))
        return s.tensor([batch, s.quotient(rows, math.prod(self.kernel)), *space], data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        patches = data.reshape(*env.shape[:2], math.prod(self.kernel), *self.positions(self.output_size))
        return self.fold(env.xp, patches, env.shape)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F.im2col(grad, kernel=self.kernel, stride=self.stride, dilate=self.dilate, pad=self.pad)
