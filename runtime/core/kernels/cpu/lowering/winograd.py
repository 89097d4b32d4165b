"""When a 3×3 convolution is worth Winograd's transforms, and its three steps."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from ...elementwise import fma
from ...terms import formula_of, produced, read
from ..native.nests import pieces
from ..native.products import panel_width
from ..native.windows import Slide
from ..native.winograd import Gather, Spread, sandwich, transforms
from .builder import Builder, Target, axes_of, divisor_near
from .products import multiply, panel_parts, panels_for
from .views import Shape, View

_AS_IS = formula_of([produced(None)])[0]
_MOST_TRANSFORMED = 2**20  # floats in flight, so that they stay in the last cache


def best_tile(b: Builder, weights: View, slides: Sequence[Slide], shape: Shape) -> int:
    """4, 2, or 0 for the direct method. Costs are in the time of one multiplication."""
    _, filters, channels, *taps = weights.shape
    if (
        taps != [3, 3]
        or any(each.stride != 1 or each.dilation != 1 for each in slides)
        or min(filters, channels) < 16
    ):
        return 0
    (images, _, height, width), lanes = shape, b.machine.lanes
    per_weight = lanes * (1.0 if weights.is_fixed else 3.0)  # from memory; in training, written first
    per_transformed = 2.0 * lanes * (1 / filters + 1 / channels)

    def cost(m: int) -> float:
        if m == 0:
            return 9 * (images * height * width + per_weight)
        return (m + 2) ** 2 * (
            images * pieces(height, m) * pieces(width, m) * (1.1 + per_transformed) + per_weight
        )

    return min((0, 2, 4), key=cost)


def _transformed(b: Builder, m: int, weights: View, width: int) -> View:
    """[panel, point, channel, width], from [filter, channel, 3, 3]."""
    side, taps = m + 2, weights.transposed(2, 3, 1, 0)
    panels, first = panels_for(b, taps.sliced(0, 0).broadcast((side * side, *taps.shape[2:])), 1, width), 0
    for part in panel_parts(taps, width):
        room = panels.sliced(
            slice(first, first + part.shape[0]), slice(None), slice(None), slice(part.shape[-1])
        )
        column = [[read(part.sliced(slice(None), y, x)) for y in range(3)] for x in range(3)].__getitem__
        formula, operands = formula_of(list(itertools.chain(*sandwich(transforms(m).filters, column, fma))))
        b.loop(formula, [room.sliced(slice(None), point) for point in range(side * side)], operands)
        first += part.shape[0]
    return panels


def correlate(b: Builder, m: int, data: View, weights: View, slides: Sequence[Slide], target: Target) -> None:
    (images, filters, *space), channels = target.out.shape, data.shape[1]
    tiles, count = (pieces(space[0], m), pieces(space[1], m)), (m + 2) ** 2
    width = panel_width(b.machine, filters, channels)
    right = b.once((weights, m), lambda: _transformed(b, m, weights, width)).sliced(0)
    fitting = _MOST_TRANSFORMED / (count * (channels + filters))
    together = divisor_near(images, max(fitting, 128) / math.prod(tiles))
    rows = together * math.prod(tiles)

    def room(columns: int) -> View:
        # An odd number of cache lines from point to point keeps them out of each other's sets.
        stride = 16 * (pieces(rows * columns, 16) | 1)
        return b.new([count * stride], fixed=target.out.is_fixed).with_axes(
            [(count, stride), (rows, columns), (columns, 1)]
        )

    for first in range(0, images, together):
        some = slice(first, first + together)
        given, part = data.sliced(some), target.each(lambda view, some=some: view.sliced(some))  # type: ignore[misc]
        left, sums, zeros = room(channels), room(filters), b.zeros(channels)
        pads = slides[0].pad, slides[1].pad
        spread = Spread(m, tuple(axes_of([given], (0, 2, 3))), channels, tiles, left.strides[0], pads)
        b.call(spread, [given, zeros, left], left)
        multiply(b, left, right, Target(sums, _AS_IS, []), 1, is_packed=True)
        gather = Gather(
            m, tuple(axes_of(part.views, (0, 2, 3))), filters, tiles, sums.strides[0], part.epilogue(1)
        )
        b.call(gather, [sums, *part.views], part.out)
