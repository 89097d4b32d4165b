"""Convolution and its gradients. Views are indexed channels first, and lie in memory channels last."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from ....compile.builder import Builder, Destination, Producer
from ....compile.terms import Term, produced, read
from ....compile.views import Shape, View, last_order, pieces
from ....ops.convolution import Convolution
from ....ops.pooling import Pooling
from ..native.windows import LOWEST, Slide, window
from . import winograd
from .loops import axes_of, divisor_near, epilogue_of, loop, machine_of, padding
from .products import matrix_product, multiply, sum_of_products

MOST_TAPS = 128  # of a window that is unrolled
_FEW_CHANNELS = 16  # With fewer, a padded copy is cheaper than testing each tap.


def slides_of(op: Convolution | Pooling, space: Sequence[int]) -> list[Slide]:
    return [Slide(*each) for each in zip(space, op.kernel, op.strides, op.dilations, op.pads)]


def channels_last(b: Builder, data: View) -> View:
    return data if data.is_dense_along(1) else b.copy(data, last_order(len(data.shape)))


def padded(b: Builder, data: View, slides: Sequence[Slide], positions: Shape, fill: float = 0.0) -> View:
    """Channels-last data in which every window lies, placed so that index 0 is still the first element."""
    if not any(slide.overhangs(count) for slide, count in zip(slides, positions)):
        return channels_last(b, data)
    before = [max(slide.pad, 0) for slide in slides]
    ends = [
        max(each.size, each.meets(count - 1, each.taps - 1) + 1) for each, count in zip(slides, positions)
    ]
    shape = (*data.shape[:2], *(first + end for first, end in zip(before, ends)))

    def make() -> View:
        room = b.fill(b.new(shape, last_order(len(shape)), data.is_fixed), fill)
        inside = [slice(first, first + slide.size) for first, slide in zip(before, slides)]
        return b.store(read(data), room.sliced(slice(None), slice(None), *inside))

    return b.once((data, shape, tuple(before), fill), make)


def patches(data: View, slides: Sequence[Slide], positions: Shape, groups: int) -> View:
    """[group, image, position…, tap…, channel]."""
    image, group, channel, *space = data.split(1, groups).axes
    steps = [(slide, stride) for slide, (_, stride) in zip(slides, space)]
    windows = [(count, slide.stride * stride) for count, (slide, stride) in zip(positions, steps)]
    taps = [(slide.taps, slide.dilation * stride) for slide, stride in steps]
    return data.with_axes(
        [group, image, *windows, *taps, channel], -sum(each.pad * step for each, step in steps)
    )


def slide_over(
    b: Builder, combine: str, data: View, weights: View, slides: Sequence[Slide], into: Destination
) -> None:
    """A window on each channel, in one or two dimensions."""
    data = channels_last(b, data)
    if len(slides) == 1:
        data, into, slides = (
            data.split(2, 1),
            into.each(lambda view: view.split(2, 1)),
            [Slide(1, 1, 1, 1, 0), *slides],
        )
    axes = tuple(axes_of([data._replace(shape=into.out.shape), *into.views], (0, 2, 3)))
    kernel = window(machine_of(b), combine, axes, data.shape[1], slides, epilogue_of(into, 1))
    outside = padding(b, data.shape[1], LOWEST if combine == "max" else 0)
    b.call(kernel, [data, weights, outside, *into.views], into.out)


def _correlate(b: Builder, data: View, weights: View, slides: Sequence[Slide], into: Destination) -> None:
    """`weights` are [group, filter, channel, tap…]."""
    groups, filters, channels, *taps = weights.shape
    positions = into.out.shape[2:]
    if filters == channels == 1 and len(taps) <= 2 and math.prod(taps) <= MOST_TAPS:
        slide_over(b, "fma", data, b.contiguous(weights.sliced(slice(None), 0, 0).moved(0, -1)), slides, into)
    elif groups == 1 and (tile := winograd.best_tile(b, slides, into.out.shape, channels, weights.is_fixed)):
        winograd.correlate(b, tile, channels_last(b, data), weights.sliced(0), slides, into)
    else:
        tests = channels >= _FEW_CHANNELS and any(map(Slide.overhangs, slides, positions))
        data = channels_last(b, data) if tests else padded(b, data, slides, positions)
        grouped = into.each(lambda view: view.split(1, groups).moved(2, -1).moved(1, 0))
        left, right = patches(data, slides, positions, groups), weights.moved(2, -1).moved(1, -1)
        multiply(b, left, right, grouped, 1, slides if tests else ())


def convolution(b: Builder, op: Convolution, data: View, weight: View, shape: Shape) -> Term:
    def emit(into: Destination) -> None:
        _correlate(b, data, weight.split(0, op.num_group), slides_of(op, data.shape[2:]), into)

    return produced(Producer(shape, last_order(len(shape)), data.is_fixed and weight.is_fixed, emit))


def _phase(slide: Slide, first: int, windows: int) -> tuple[slice, Slide]:
    """For every stride-th element from `first`: the taps that meet it, and how they slide over windows."""
    taps = [
        tap for tap in range(slide.taps) if (first + slide.pad - tap * slide.dilation) % slide.stride == 0
    ]
    if not taps:
        return slice(0), slide
    common = math.gcd(slide.stride, slide.dilation)
    pad = (taps[-1] * slide.dilation - first - slide.pad) // slide.stride
    return slice(taps[-1], None, -slide.stride // common), Slide(
        windows, len(taps), 1, slide.dilation // common, pad
    )


def data_gradient(b: Builder, op: Convolution, grad: View, weight: View, shape: Shape) -> Term:
    """One convolution for each phase of the stride, so that no zeros are multiplied."""
    slides, whole = slides_of(op, shape[2:]), [slice(None)] * 2

    def emit(into: Destination) -> None:
        weights = weight.split(0, op.num_group).moved(1, 2)
        for firsts in itertools.product(*[range(min(slide.stride, slide.size)) for slide in slides]):
            taps, inner = zip(*map(_phase, slides, firsts, grad.shape[2:]))
            key = [slice(first, None, slide.stride) for first, slide in zip(firsts, slides)]
            part = into.sliced(*whole, *key)
            if (met := weights.sliced(slice(None), *whole, *taps)).size:
                _correlate(b, grad, met, inner, part)
            else:
                loop(b, part.formula, [part.out], part.operands)

    return produced(Producer(shape, last_order(len(shape)), grad.is_fixed and weight.is_fixed, emit))


def weight_gradient(b: Builder, op: Convolution, grad: View, data: View, shape: Shape) -> Term:
    slides, positions, groups = slides_of(op, data.shape[2:]), grad.shape[2:], op.num_group
    rank, filters, channels = len(slides), shape[0] // groups, shape[1]
    pixels, taps, grad = grad.size // shape[0], math.prod(shape[2:]), channels_last(b, grad)
    if groups == 1 and (tile := winograd.best_tile(b, slides, grad.shape, channels, False)):
        return read(winograd.weight_gradient(b, tile, grad, channels_last(b, data), slides))
    seen = patches(padded(b, data, slides, positions), slides, positions, groups)
    slopes = grad.split(1, groups).moved(2, -1).moved(1, 0)  # [group, image, position…, filter]
    if filters == channels == 1:
        spread = slopes.with_axes([*slopes.axes, *[(1, 0)] * rank])
        return read(b.reshaped(b.reduced(read(seen) * read(spread), "add", range(1, rank + 2)), shape))
    if groups == 1 and (pixels <= filters or (taps == 1 and channels >= machine_of(b).lanes)):
        # The patches are smaller than the weights: copy those, and get the weights in their own order.
        columns = b.reshaped(seen.moved(-1, rank + 2), (pixels, channels * taps))
        product = matrix_product(b, b.reshaped(slopes, (pixels, filters)).transposed(1, 0), columns)
        return read(b.reshaped(b.stored(product), shape))
    # Threads share the pixels in parts of about a thousand, by images and then by rows.
    per_image = math.prod(positions)
    axis = 1 if per_image <= 2048 else 2
    size = seen.shape[axis]
    parts = size // divisor_near(size, 1024 / (per_image // size if axis == 2 else per_image))
    if pieces(pixels, 1024) * taps * channels > 2 * pixels:  # The partial sums would outgrow the data.
        axis, parts = 1, 1
    left, right = (view.split(axis, parts).moved(axis, 0) for view in (seen, slopes))
    left = left.transposed(0, 1, *range(rank + 3, 2 * rank + 4), *range(2, rank + 3))
    total = b.stored(sum_of_products(b, left, right, 1, rank + 1))  # [group, tap…, channel, filter]
    return read(b.reshaped(total.moved(-2, 1).moved(-1, 1), shape))
