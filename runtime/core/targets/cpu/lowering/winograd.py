"""When a 3×3 convolution is worth Winograd's transforms, and the steps of it and of its weights' gradient."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ....compile.builder import Builder, Destination
from ....compile.terms import UNCHANGED, formula_of, produced, read
from ....compile.views import Shape, View, pieces
from ..native.products import panel_width
from ..native.windows import Slide
from ..native.winograd import Matrix, Tiles, gather, spread, transforms, transposed, watch
from .loops import axes_of, divisor_near, epilogue_of, machine_of, padding
from .products import multiply, packed

_ADDED = formula_of([produced(None) + read(0)])[0]
_MOST_TRANSFORMED = 2**20  # floats in flight, so that they stay in the last cache


def best_tile(b: Builder, slides: Sequence[Slide], shape: Shape, channels: int, is_fixed: bool) -> int:
    """4, 2, or 0 for the direct method, for results of `shape`. Costs are counted in multiplications."""
    if b.is_direct or [each[1:4] for each in slides] != [(3, 1, 1)] * 2 or min(shape[1], channels) < 16:
        return 0
    (images, filters, height, width), lanes = shape, machine_of(b).lanes
    per_weight = lanes * (1.0 if is_fixed else 3.5)  # from memory; in training, computed and written first
    per_transformed = 1.5 * lanes * (1 / filters + 1 / channels)

    def cost(m: int) -> float:
        if m == 0:
            return 9 * (images * height * width + per_weight * is_fixed)
        tiles = images * pieces(height, m) * pieces(width, m)
        return (m + 2) ** 2 * (tiles * (1.05 + per_transformed) + per_weight)

    return min((0, 2, 4), key=cost)


def _mix(b: Builder, matrix: Matrix, given: View, out: View) -> None:
    """matrix·X·matrixᵀ for each X in a column of [batch, point, column], as one product."""
    both = b.once(str(matrix), lambda: b.constant(np.kron(matrix, matrix)))
    left = both.broadcast((given.shape[0], *both.shape))
    width = panel_width(machine_of(b), given.shape[-1], given.shape[1])
    multiply(b, left, given, Destination(out, UNCHANGED, []), 1, (), 0 if given.shape[-1] % width else width)


def _transformed(b: Builder, m: int, weights: View, width: int) -> View:
    """The first panel of [point, channel, filter], from [filter, channel, 3, 3]."""
    (filters, channels), points = weights.shape[:2], (m + 2) ** 2
    taps, count = packed(b, weights.transposed(2, 3, 1, 0), 0, width), pieces(filters, width)
    out = b.new((count, points, channels * width), fixed=weights.is_fixed)
    _mix(b, transforms(m).filters, View.of(taps.buffer, (count, 9, channels * width)), out)
    return out.sliced(0).split(1, channels)


class _Tiling:
    """Results of `shape` in tiles of m×m, a few images at a time."""

    def __init__(self, b: Builder, m: int, shape: Shape, channels: int, is_fixed: bool) -> None:
        self._builder, self._is_fixed, self.m = b, is_fixed, m
        self.tiles, self.points = (pieces(shape[2], m), pieces(shape[3], m)), (m + 2) ** 2
        fitting = _MOST_TRANSFORMED / (self.points * (channels + shape[1]))
        together = divisor_near(shape[0], max(fitting, 128) / math.prod(self.tiles))
        self.rows = together * math.prod(self.tiles)
        self.parts = [slice(first, first + together) for first in range(0, shape[0], together)]

    def room(self, rows: int, columns: int) -> View:
        """[point, row, column]. An odd number of cache lines apart, points keep out of each other's sets."""
        stride = 16 * (pieces(rows * columns, 16) | 1)
        memory = self._builder.new([self.points * stride], fixed=self._is_fixed)
        return memory.with_axes([(self.points, stride), (rows, columns), (columns, 1)])

    def spread(self, data: View, slides: Sequence[Slide] = ()) -> View:
        """Without `slides`, `data` is the gradient of results."""
        channels, pads = data.shape[1], (slides[0].pad, slides[1].pad) if slides else (0, 0)
        out, axes = self.room(self.rows, channels), tuple(axes_of([data], (0, 2, 3)))
        b, tiles = self._builder, Tiles(self.m, axes, channels, self.tiles, out.strides[0])
        b.call(spread(machine_of(b), tiles, pads, not slides), [data, padding(b, channels), out], out)
        return out


def correlate(
    b: Builder, m: int, data: View, weights: View, slides: Sequence[Slide], into: Destination
) -> None:
    filters, channels = weights.shape[:2]
    tiling = _Tiling(b, m, into.out.shape, channels, into.out.is_fixed)
    width = panel_width(machine_of(b), filters, channels)
    right = b.once((weights, m), lambda: _transformed(b, m, weights, width))
    for images in tiling.parts:
        left, sums = tiling.spread(data.sliced(images), slides), tiling.room(tiling.rows, filters)
        multiply(
            b, left, right, Destination(sums, UNCHANGED, []), 1, panel_stride=tiling.points * channels * width
        )
        part = into.sliced(images)
        axes = tuple(axes_of(part.views, (0, 2, 3)))
        kernel = gather(
            machine_of(b), Tiles(m, axes, filters, tiling.tiles, sums.strides[0]), epilogue_of(part, 1)
        )
        b.call(kernel, [sums, *part.views], part.out)


def weight_gradient(b: Builder, m: int, grad: View, data: View, slides: Sequence[Slide]) -> View:
    """The same three transforms, each transposed but that of the data."""
    filters, channels = grad.shape[1], data.shape[1]
    tiling = _Tiling(b, m, grad.shape, channels, False)
    earlier: list[View] = []
    for images in tiling.parts:
        left, right = tiling.spread(grad.sliced(images)), tiling.spread(data.sliced(images), slides)
        sums = tiling.room(filters, channels)
        multiply(
            b,
            left.transposed(0, 2, 1),
            right,
            Destination(sums, _ADDED if earlier else UNCHANGED, earlier),
            1,
        )
        earlier = [sums]
    out = b.new((filters, channels, 3, 3), (2, 3, 0, 1))
    flat = [
        view.with_axes([(1, 0), view.axes[0], (filters * channels, 1)])
        for view in (sums, View.of(out.buffer, (9, filters * channels)))
    ]
    _mix(b, transposed(transforms(m).filters), *flat)
    b.call(watch(out.size), [out], out)
    return out
