"""Matrix products: which side is packed, and how."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ....compile.builder import Builder, Destination, Producer
from ....compile.terms import Term, produced, read
from ....compile.views import Axis, View, merged, pieces
from ..native.products import CACHED_FLOATS, panel_width, product
from ..native.windows import Slide
from .loops import divisor_near, epilogue_of, machine_of, padding


def multiply(
    b: Builder,
    left: View,
    right: View,
    into: Destination,
    batch: int,
    slides: Sequence[Slide] = (),
    panel_stride: int = 0,
) -> None:
    """[batch…, rows…, depth…] times [batch…, depth…, column] into [batch…, rows…, column].

    `slides` pair the last rows with the first depths, where `left` is a window that leaves its array.
    With a `panel_stride`, `right` is the first of its panels.
    """
    rows, columns = len(into.out.shape) - batch - 1, into.out.shape[-1]
    depth = math.prod(right.shape[batch:-1])
    width = panel_width(machine_of(b), columns, depth)
    if not panel_stride and _needs_packing(right, batch, width, math.prod(left.shape[batch : batch + rows])):
        right, panel_stride = packed(b, right, batch, width), depth * width

    def axis(index: int) -> Axis:
        is_row, is_depth = batch <= index < batch + rows, index >= batch + rows
        place = index - batch - rows
        coordinates = [
            slide.stride if place == each - len(slides) else slide.dilation if place == each else 0
            for each, slide in enumerate(slides)
        ]
        of_right = 0 if is_row else right.strides[index - rows * is_depth]
        of_result = [0 if is_depth else view.strides[index] for view in into.views]
        return Axis(left.shape[index], (left.strides[index], of_right, 0, *of_result, *coordinates))

    axes = [axis(index) for index in range(len(left.shape))]
    depths = merged(axes[batch + rows :]) or (axes[-1],)
    limits = tuple((-slide.pad, slide.size) for slide in slides)
    groups = merged(axes[:batch]), merged(axes[batch : batch + rows]), depths
    kernel = product(
        machine_of(b), groups, columns, width, panel_stride or width, limits, epilogue_of(into, -1)
    )
    b.call(kernel, [left, right, padding(b, depths[-1].size if slides else 1), *into.views], into.out)


def _needs_packing(right: View, batch: int, width: int, rows: int) -> bool:
    if right.strides[-1] != 1 or right.shape[-1] % width:
        return True
    reach = max(size * abs(stride) for size, stride in right.axes[batch:])
    if reach <= math.prod(right.shape[batch:-1]) * width:
        return False
    return right.is_fixed or (rows > 24 and reach > CACHED_FLOATS) or rows > 512


def _panels_for(b: Builder, like: View, batch: int, width: int) -> View:
    """Room for `like` as [panel, batch…, depth…, width]. What lies past the last column is zero."""
    rank, columns = len(like.shape), like.shape[-1]
    order = [*range(1, batch + 1), 0, *range(batch + 1, rank + 1)]
    panels = b.new([pieces(columns, width), *like.shape[:-1], width], order, like.is_fixed)
    if columns % width:
        b.fill(panels.sliced(-1))
    return panels


def _panel_parts(view: View, width: int) -> list[View]:
    """The whole panels of `view`, and what is left, each with the panel as its first axis."""
    whole, rest = divmod(view.shape[-1], width)
    *others, (_, step) = view.axes
    spans = [(whole, width, 0), (1, rest, whole * width)]
    return [
        view.with_axes([(count, width * step), *others, (size, step)], first * step)
        for count, size, first in spans
        if count * size
    ]


def packed(b: Builder, right: View, batch: int, width: int) -> View:
    """The first panel."""
    repeats = [slice(None) if stride else slice(1) for stride in right.strides[:batch]]
    distinct = right.sliced(*repeats)

    def pack() -> View:
        panels, first = _panels_for(b, distinct, batch, width), 0
        for part in _panel_parts(distinct, width):
            b.store(
                read(part), panels.sliced(slice(first, first + part.shape[0]), *map(slice, part.shape[1:]))
            )
            first += part.shape[0]
        return panels

    return b.once((distinct, width), pack).sliced(0).broadcast((*right.shape[:-1], width))


def matrix_product(b: Builder, left: View, right: View, batch: int = 0) -> Term:
    """[batch…, rows…, depth] times [batch…, depth, column]."""
    *outer, depth = left.shape
    rank, columns, rows = len(left.shape), right.shape[-1], math.prod(outer[batch:])
    shape, is_fixed, lanes = (*outer, columns), left.is_fixed and right.is_fixed, machine_of(b).lanes
    is_ready = right.is_fixed or right.strides[-1] == 1
    if (rows <= 2 and not is_ready) or columns == 1:  # Packing would cost more than the product.
        spread = right.with_axes([*right.axes[:batch], *[(1, 0)] * (rank - batch - 1), *right.axes[batch:]])
        sums = b.reduced(read(left.with_axes([*left.axes, (1, 0)])) * read(spread), "add", [rank - 1])
        return read(sums.sliced(*[slice(None)] * (rank - 1), 0))
    is_reused = right in b.multiplied
    b.multiplied.add(right)
    if not is_ready and not is_reused and rank == batch + 2 and lanes <= rows and 2 * rows <= columns:
        # The transposed product packs the smaller side. In a recurrence, packing the larger once is cheaper.
        flip = (*range(batch), batch + 1, batch)

        def emit_flipped(into: Destination) -> None:
            flipped = into.each(lambda view: view.transposed(*flip))
            multiply(b, right.transposed(*flip), left.transposed(*flip), flipped, batch)

        return produced(Producer(shape, flip, is_fixed, emit_flipped))
    if depth > 4096 and rows * columns < 16 * depth and (parts := depth // divisor_near(depth, 1024)) > 1:
        return sum_of_products(
            b, left.split(-1, parts).moved(-2, 0), right.split(-2, parts).moved(-3, 0), batch, 1
        )
    return produced(
        Producer(shape, range(rank), is_fixed, lambda into: multiply(b, left, right, into, batch))
    )


def sum_of_products(b: Builder, left: View, right: View, batch: int, depths: int) -> Term:
    """The sum over the first axis of both sides, each of whose parts has a depth that fits the cache."""
    shape = (*left.shape[:-depths], right.shape[-1])
    is_fixed = left.is_fixed and right.is_fixed
    parts = Producer(
        shape, range(len(shape)), is_fixed, lambda into: multiply(b, left, right, into, batch + 1)
    )
    stored = b.stored(produced(parts))
    return read((b.reduced(read(stored), "add", [0]) if shape[0] > 1 else stored).sliced(0))
