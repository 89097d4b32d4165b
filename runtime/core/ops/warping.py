"""Ops that sample images at computed positions: warps, deformable convolution and correlation."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal, cast

from ._common import (
    Array,
    ArrayModule,
    Dim,
    DimLike,
    Env,
    Functional,
    Op,
    Operand,
    Relations,
    Shape,
    Type,
    op,
)
from ._network import has_pixels, spaced
from .windows import Filtering


@op("_sample_points")
class SamplePoints(Op):
    """Interpolate images at (batch, point) pixel positions, giving (batch, channel, point). Outside is 0."""

    inputs = ("data", "y", "x")
    is_internal = True

    def relate(self, s: Relations, data: Type, y: Type, x: Type) -> Type:
        batch, channels, *space = s.rank(data, 4)
        has_pixels(s, space)
        return s.tensor([batch, channels, s.rank(s.same_shape(y, x), 2)[1]], data.dtype)

    def _corners(
        self, xp: ArrayModule, data: Array, y: Array, x: Array
    ) -> Iterator[tuple[Array, Array, Array, Array]]:
        """For each of the four nearest pixels: its flat index, its weight, and that weight's two slopes."""
        sides = []
        for place, size in zip((y, x), data.shape[2:]):
            low, side = xp.floor(place), []
            for pixel, share, slope in ((low, 1 - (place - low), -1), (low + 1, place - low, 1)):
                inside = (pixel >= 0) & (pixel < size)
                side.append(
                    (
                        xp.where(inside, pixel, 0).astype("int64"),
                        share * inside,
                        inside.astype(place.dtype) * slope,
                    )
                )
            sides.append(side)
        for (row, down, by_y), (column, across, by_x) in itertools.product(*sides):
            yield row * data.shape[3] + column, down * across, by_y * across, down * by_x

    def _read(self, xp: ArrayModule, data: Array, index: Array) -> Array:
        planes = data.reshape(*data.shape[:2], math.prod(data.shape[2:]))
        out = xp.empty((*data.shape[:2], index.shape[1]), data.dtype)
        for image, chosen in enumerate(index):
            out[image] = planes[image].take(chosen, axis=1)
        return out

    def compute(self, env: Env, data: Array, y: Array, x: Array) -> Array:
        corners = self._corners(env.xp, data, y, x)
        parts = (self._read(env.xp, data, index) * weight[:, None] for index, weight, *_ in corners)
        return cast(Array, sum(parts))

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Sequence[Array]:
        xp, data = env.xp, inputs[0]
        planes = xp.arange(math.prod(data.shape[:2])).reshape(*data.shape[:2], 1) * math.prod(data.shape[2:])
        for_data = for_y = for_x = xp.zeros(())
        for index, weight, by_y, by_x in self._corners(xp, *inputs):
            shares = (grad * weight[:, None]).ravel()
            for_data = for_data + xp.bincount((planes + index[:, None]).ravel(), shares, data.size)
            pull = (grad * self._read(xp, data, index)).sum(axis=1)
            for_y, for_x = for_y + pull * by_y, for_x + pull * by_x
        return for_data.reshape(data.shape), for_y, for_x


def _counting(F: Functional, count: int, like: Operand) -> Operand:
    return F._arange(start=0, stop=count, dtype=like.dtype)


@op("BilinearSampler")
class BilinearSampler(Op):
    """Interpolate images at the (x, y) in the two channels of `grid`, where -1 and 1 are the edges."""

    inputs = ("data", "grid")

    def relate(self, s: Relations, data: Type, grid: Type) -> Type:
        s.same_dtype(data, grid)
        (batch, channels, _, _), space = s.rank(data, 4), s.rank(grid, 4)[2:]
        has_pixels(s, data.shape[2:])
        s.expect(grid, [batch, 2, *space])
        return s.tensor([batch, channels, *space], s.check_dtype(data, "f"))

    def expand(self, F: Functional, data: Operand, grid: Operand) -> Operand:
        points = grid.reshape((grid.shape[0], 2, math.prod(grid.shape[2:]))) + 1
        y, x = (points[:, axis] * ((size - 1) / 2) for axis, size in zip((1, 0), data.shape[2:]))
        return F._sample_points(data, y, x).reshape((*data.shape[:2], *grid.shape[2:]))


def _target(op: Op, s: Relations, shape: Shape) -> list[Dim]:
    if len(shape) != 2 or min(shape) < 1:
        raise op.invalid(f"target_shape={shape} must be a positive height and width")
    return [s.size(size, "target_shape") for size in shape]


@op("GridGenerator")
class GridGenerator(Op):
    """A grid for `BilinearSampler`: from 2x3 "affine" matrices, or by "warp" from a flow in pixels."""

    transform_type: Literal["affine", "warp"]
    target_shape: Shape = (0, 0)

    def relate(self, s: Relations, data: Type) -> Type:
        s.check_dtype(data, "f")
        if self.transform_type == "warp":
            s.equal(s.rank(data, 4)[1], 2)
            return data
        batch, numbers = s.rank(data, 2)
        s.equal(numbers, 6)
        return s.tensor([batch, 2, *_target(self, s, self.target_shape)], data.dtype)

    def expand(self, F: Functional, data: Operand) -> Operand:
        height, width = data.shape[2:] or self.target_shape
        y, x = _counting(F, height, data)[:, None], _counting(F, width, data)
        if self.transform_type == "warp":
            y, x = y + data[:, 1], x + data[:, 0]
        y, x = y / ((height - 1) / 2) - 1, x / ((width - 1) / 2) - 1
        if self.transform_type == "warp":
            return F.stack(x, y, axis=1)
        matrices = data.reshape((data.shape[0], 2, 3, 1, 1))
        return matrices[:, :, 0] * x + matrices[:, :, 1] * y + matrices[:, :, 2]


@op("SpatialTransformer")
class SpatialTransformer(Op):
    """Resample each image through the 2x3 affine matrix in its row of `loc`."""

    inputs = ("data", "loc")
    target_shape: Shape = (0, 0)
    transform_type: Literal["affine"]
    sampler_type: Literal["bilinear"]

    def relate(self, s: Relations, data: Type, loc: Type) -> Type:
        batch, channels, _, _ = s.rank(data, 4)
        s.expect(loc, [batch, 6])
        return s.tensor([batch, channels, *_target(self, s, self.target_shape)], s.same_dtype(data, loc))

    def expand(self, F: Functional, data: Operand, loc: Operand) -> Operand:
        return F.BilinearSampler(
            data, F.GridGenerator(loc, transform_type="affine", target_shape=self.target_shape)
        )


@op("_contrib_DeformableConvolution", npx="deformable_convolution")
class DeformableConvolution(Filtering):
    """A 2-D convolution whose every tap is moved by its own (y, x) in `offset`."""

    inputs: ClassVar[tuple[str, ...]] = ("data", "offset", "weight", "bias")
    signature = spaced("kernel stride dilate pad num_filter num_group num_deformable_group workspace no_bias")
    ignored = Op.ignored | {"im2col_step"}
    num_deformable_group: int = 1
    layout: Literal["NCHW"] | None = None

    def validate(self) -> None:
        super().validate()
        if len(self.kernel) != 2 or self.num_deformable_group < 1:
            raise self.invalid("kernel must have two sizes, and num_deformable_group must be positive")

    def relate(self, s: Relations, data: Type, *others: Type) -> Type:
        s.same_dtype(data, *others)
        (batch, channels, *space), filters = s.rank(data, 4), s.size(self.num_filter, "num_filter")
        s.quotient(channels, self.num_deformable_group)
        positions, taps = self.slide(s, space), math.prod(self.kernel) * self.num_deformable_group
        wanted: dict[str, Sequence[DimLike]] = {
            "offset": [batch, s.size(2 * taps, "kernel"), *positions],
            "mask": [batch, s.size(taps, "kernel"), *positions],
            "weight": [filters, s.quotient(channels, self.num_group), *self.kernel],
            "bias": [filters],
        }
        for name, each in zip(self.input_names()[1:], others):
            s.expect(each, wanted[name])
        return s.tensor([batch, filters, *positions], s.check_dtype(data, "f"))

    def _points(self, F: Functional, offset: Operand) -> Iterator[Operand]:
        """y and then x of every tap of every window: (batch·deformable group, tap·position)."""
        batch, positions = offset.shape[0] * self.num_deformable_group, offset.shape[2:]
        moves = offset.reshape((batch, *self.kernel, 2, *positions))
        for axis in range(2):
            taps = _counting(F, self.kernel[axis], offset) * self.dilations[axis] - self.pads[axis]
            starts = _counting(F, positions[axis], offset) * self.strides[axis]
            fixed = taps[:, None, None, None] + starts[:, None] if axis == 0 else taps[:, None, None] + starts
            yield (moves[:, :, :, axis] + fixed).reshape((batch, math.prod(self.kernel + positions)))

    def _columns(self, F: Functional, images: Operand, y: Operand, x: Operand) -> Operand:
        # Nothing is read before the first pixel, and the last pixel reaches one further.
        height, width = images.shape[2:]
        inside = (y >= 0) * (x >= 0) * (y < height) * (x < width)
        # From the last pixel on there is no slope. That matters, since offsets start at exactly 0.
        y, x = (
            place * (place < last) + (place >= last) * last
            for place, last in ((y, height - 1), (x, width - 1))
        )
        return F._sample_points(images, y, x) * inside[:, None]

    def expand(self, F: Functional, data: Operand, offset: Operand, *others: Operand) -> Operand:
        given, (batch, channels, *space) = dict(zip(self.input_names()[2:], others)), data.shape
        images = data.reshape(
            (batch * self.num_deformable_group, channels // self.num_deformable_group, *space)
        )
        columns = self._columns(F, images, *self._points(F, offset))
        if "mask" in given:
            columns = columns * given["mask"].reshape((columns.shape[0], 1, columns.shape[2]))
        rows, positions = math.prod(given["weight"].shape[1:]), offset.shape[2:]
        filters = given["weight"].reshape((self.num_group, self.num_filter // self.num_group, rows))
        out = filters @ columns.reshape((batch, self.num_group, rows, math.prod(positions)))
        out = out.reshape((batch, self.num_filter, *positions))
        return out if self.no_bias else out + given["bias"][:, None, None]


@op("_contrib_ModulatedDeformableConvolution", npx="modulated_deformable_convolution")
class ModulatedDeformableConvolution(DeformableConvolution):
    """A deformable convolution whose every tap is also weighted by `mask`."""

    inputs = ("data", "offset", "mask", "weight", "bias")

    def _columns(self, F: Functional, images: Operand, y: Operand, x: Operand) -> Operand:
        return F._sample_points(images, y, x)


@op("Correlation")
class Correlation(Op):
    """Compare patches of two images, with one channel for each displacement: by product, or by distance."""

    inputs = ("data1", "data2")
    kernel_size: int = 1
    max_displacement: int = 1
    stride1: int = 1
    stride2: int = 1
    pad_size: int = 0
    is_multiply: bool = True

    def validate(self) -> None:
        if self.kernel_size % 2 == 0 or min(self.kernel_size, self.stride1, self.stride2) < 1:
            raise self.invalid("kernel_size must be odd, and it and the strides positive")
        if min(self.max_displacement, self.pad_size) < 0:
            raise self.invalid("max_displacement and pad_size must be at least 0")

    @property
    def _shifts(self) -> range:
        reach = self.max_displacement // self.stride2 * self.stride2
        return range(-reach, reach + 1, self.stride2)

    def relate(self, s: Relations, data1: Type, data2: Type) -> Type:
        batch, _, *space = s.rank(s.same_shape(data1, data2), 4)
        extent = self.kernel_size + 2 * self.max_displacement
        positions = [s.window(dim, extent, self.stride1, self.pad_size) for dim in space]
        return s.tensor(
            [batch, s.size(len(self._shifts) ** 2, "max_displacement"), *positions],
            s.same_dtype(data1, data2),
        )

    def expand(self, F: Functional, *images: Operand) -> Operand:
        widths, margin = (0,) * 4 + (self.pad_size,) * 4, self.max_displacement
        first, second = (F.Pad(each, mode="constant", pad_width=widths) for each in images)

        def moved(image: Operand, *shift: int) -> Operand:
            return image[
                (..., *(slice(margin + by, size - margin + by) for by, size in zip(shift, image.shape[2:])))
            ]

        still = moved(first, 0, 0)
        others = (moved(second, *shift) for shift in itertools.product(self._shifts, repeat=2))
        planes = F.stack(
            *((still * each if self.is_multiply else F.abs(still - each)).mean(1) for each in others), axis=1
        )
        window = {"kernel": (self.kernel_size,) * 2, "stride": (self.stride1,) * 2}
        return F.Pooling(planes, pool_type="avg", **window).astype(first.dtype)
