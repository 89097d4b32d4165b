"""Convolution and its gradients: directly if depthwise, and else as patches and a product for each group.

Images lie in memory channels last. A patch is then a row, and the product is the result as it stands.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator

from ...compile.builder import Builder, Destination, Producer
from ...compile.terms import UNCHANGED, Term, produced, read
from ...compile.views import Shape, View, last_order
from ...ops.convolution import Convolution
from .blas import multiply
from .windows import Taps, Window, over_taps, slid, slide

MOST_PATCH_ELEMENTS = 1 << 28
_FEW_CHANNELS = 4  # Patches of so few are read from any layout.


def _is_depthwise(op: Convolution, weight: Shape) -> bool:
    return op.num_group == weight[0] > 1 == weight[1]


def _is_pointwise(op: Convolution) -> bool:
    return max(*op.kernel, *op.strides) == 1 and not any(op.pads)


def _last(b: Builder, view: View) -> View:
    """Dense, with its channels last. Such a copy of a weight is made only when the weight changes."""
    return view if view.moved(1, -1).is_contiguous else b.copy(view, last_order(len(view.shape)))


def _new(b: Builder, shape: Shape, left: View, right: View) -> View:
    return b.new(shape, last_order(len(shape)), left.is_fixed and right.is_fixed, left.dtype)


def _pixels(b: Builder, op: Convolution, image: View) -> View:
    """[group, pixel, channel]."""
    shape = image.size // image.shape[1], op.num_group, image.shape[1] // op.num_group
    return b.reshaped(_last(b, image).moved(1, -1), shape).moved(1, 0)


def _filters(b: Builder, op: Convolution, weight: View) -> View:
    """[group, filter, tap and channel]."""
    shape = op.num_group, op.num_filter // op.num_group, weight.size // op.num_filter
    return b.reshaped(_last(b, weight).moved(1, -1), shape)


def _parts(op: Convolution, data: Shape, out: Shape) -> Iterator[slice]:
    """Runs of the batch whose patches fit in a bounded buffer."""
    step = max(MOST_PATCH_ELEMENTS // math.prod((data[1], *op.kernel, *out[2:])), 1)
    return (slice(start, start + step) for start in range(0, data[0], step))


def _room(
    b: Builder, op: Convolution, like: View, channels: int, positions: Shape, is_fixed: bool
) -> tuple[View, View]:
    """For patches: [group, pixel, tap and channel], and the same as `slide` indexes it."""
    images, groups, rank = like.shape[0], op.num_group, len(positions)
    room = b.new((images, *positions, groups, *op.kernel, channels // groups), None, is_fixed, like.dtype)
    pixels = images * math.prod(positions)
    rows = b.reshaped(room, (pixels, groups, room.size // pixels // groups))
    return rows.moved(1, 0), room.moved(1 + rank, 1).moved(-1, 2)


def _patches(b: Builder, op: Convolution, data: View, positions: Shape) -> View:
    if _is_pointwise(op):
        return _pixels(b, op, data)
    data = data if data.shape[1] <= _FEW_CHANNELS or data.is_dense_along(1) else _last(b, data)
    rows, room = _room(b, op, data, data.shape[1], positions, data.is_fixed)
    slide(b, Window.of(op), Taps([data.split(1, op.num_group)]), Destination(room, UNCHANGED, []), True)
    return rows


def _depthwise(b: Builder, window: Window, image: View, weight: View, shape: Shape) -> Term:
    weight = weight.sliced(slice(None), 0)
    weight = b.copy(weight, [*range(1, len(weight.shape)), 0]) if image.strides[1] == 1 else weight
    return slid(b, window, Taps([image], [over_taps(weight)], read(0) * read(1)), shape)


def convolution(b: Builder, op: Convolution, data: View, weight: View, shape: Shape) -> Term:
    if _is_depthwise(op, weight.shape):
        return _depthwise(b, Window.of(op), data, weight, shape)
    out, filters = _new(b, shape, data, weight), _filters(b, op, weight).moved(1, 2)
    for part in _parts(op, data.shape, shape):
        multiply(b, _patches(b, op, data.sliced(part), shape[2:]), filters, _pixels(b, op, out.sliced(part)))
    return read(out)


def data_gradient(b: Builder, op: Convolution, grad: View, weight: View, shape: Shape) -> Term:
    if _is_depthwise(op, weight.shape):
        return _depthwise(b, Window.of(op, True), grad, weight, shape)
    filters, is_fixed = _filters(b, op, weight), grad.is_fixed and weight.is_fixed
    if _is_pointwise(op):
        multiply(b, _pixels(b, op, grad), filters, _pixels(b, op, out := _new(b, shape, grad, weight)))
        return read(out)

    def emit(into: Destination) -> None:
        for part in _parts(op, shape, grad.shape):
            rows, room = _room(b, op, grad.sliced(part), shape[1], grad.shape[2:], is_fixed)
            multiply(b, _pixels(b, op, grad.sliced(part)), filters, rows)
            grouped = into.each(lambda view: view.split(1, op.num_group))
            slide(b, Window.of(op, True), Taps([room]), grouped.sliced(part))

    return produced(Producer(shape, last_order(len(shape)), is_fixed, emit, grad.dtype))


def weight_gradient(b: Builder, op: Convolution, grad: View, data: View, shape: Shape) -> Term:
    if _is_depthwise(op, shape):
        return read(b.reshaped(_depthwise_sums(b, op, grad, data), shape))
    out = _new(b, shape, grad, data)
    for part in _parts(op, data.shape, grad.shape):
        slopes, patches = (
            _pixels(b, op, grad.sliced(part)),
            _patches(b, op, data.sliced(part), grad.shape[2:]),
        )
        multiply(b, slopes.moved(1, 2), patches, _filters(b, op, out), accumulates=part.start > 0)
    return read(out)


def _depthwise_sums(b: Builder, op: Convolution, grad: View, data: View) -> View:
    """A reduction over overlapping views of the padded data."""
    rank, ones = len(op.kernel), (1,) * len(op.kernel)
    if any(op.pads):
        shape = (*data.shape[:2], *(size + 2 * pad for size, pad in zip(data.shape[2:], op.pads)))
        data = b.stored(slid(b, Window(ones, ones, ones, op.pads), Taps([data]), shape))
    windows = zip(grad.shape[2:], map(operator.mul, op.strides, data.strides[2:]))
    taps = zip(op.kernel, map(operator.mul, op.dilations, data.strides[2:]))
    seen, slopes = (
        data.with_axes([*data.axes[:2], *windows, *taps]),
        grad.with_axes(grad.axes + [(1, 0)] * rank),
    )
    return b.reduced(read(seen) * read(slopes), "add", [0, *range(2, 2 + rank)])
