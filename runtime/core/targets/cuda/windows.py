"""One sliding-window kernel, for patches, their gradient, depthwise convolution and pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...compile.builder import Builder, Destination, Producer
from ...compile.terms import Term, formula_of, produced, read
from ...compile.views import Shape, View, last_order
from ...ops.convolution import Convolution
from ...ops.pooling import Pooling
from .code import NEUTRAL, Code, axes_of


class Window(NamedTuple):
    """A window's geometry. One that `is_backwards` goes from each pixel to the windows that meet it."""

    kernel: Shape
    strides: Shape
    dilations: Shape
    pads: Shape
    is_backwards: bool = False

    @classmethod
    def of(cls, op: Convolution | Pooling, is_backwards: bool = False) -> Window:
        return cls(op.kernel, op.strides, op.dilations, op.pads, is_backwards)


class Taps(NamedTuple):
    """The operands of a sliding-window reduction: `term` reads `moving` and then `still` by their numbers.

    Views are indexed [others…, position…, tap…]. Outside the `moving` ones lies `padding`.
    """

    moving: Sequence[View]
    still: Sequence[View] = ()
    term: Term = read(0)
    reduction: str = "add"
    padding: float = 0.0


def slide(b: Builder, window: Window, taps: Taps, into: Destination, keeps_taps: bool = False) -> None:
    """With `keeps_taps` nothing is reduced: the result has the taps as its last axes."""
    out, rank, views = into.out, len(window.kernel), [*into.views, *taps.moving, *taps.still]
    shape = out.shape if keeps_taps else (*out.shape, *window.kernel)
    code, axes, first = Code(views, taps.moving[0].dtype), axes_of(shape, views), len(shape) - 2 * rank
    order = [at for at in out.order if shape[at] > 1] or [0]
    axes = code.in_lanes(axes, order[-1]) if order[-1] < first else axes
    names, blocks = code.each([axes[at] for at in order])
    indices = [names[order.index(at)] if at in order else "0" for at in range(len(out.shape))]
    code.add(f"Lanes total = spread({code.number(NEUTRAL[taps.reduction].hex())});")
    for at in range(len(out.shape), len(shape)):
        indices.append(f"k{at}")
        code.add(f"for (int k{at} = 0; k{at} < {shape[at]}; k{at}++)")
    code.add("{ bool inside = true;")
    moved = indices.copy()
    for at, (stride, dilation, pad) in enumerate(zip(window.strides, window.dilations, window.pads), first):
        moved[at], reach = f"j{at}", f"({indices[at + rank]} * {dilation} - {pad})"
        if window.is_backwards:
            code.add(
                f"int j{at} = {indices[at]} - {reach}; inside &= j{at} % {stride} == 0; j{at} /= {stride};"
            )
        else:
            code.add(f"int j{at} = {indices[at]} * {stride} + {reach};")
        code.add(f"inside &= j{at} >= 0 && j{at} < {code.number(taps.moving[0].shape[at])};")
    if window.is_backwards:
        code.add("if (!inside) continue;")
    moving, loads = range(len(into.views), len(into.views) + len(taps.moving)), []
    for at in moving:
        padding = code.number(taps.padding.hex())
        code.add(f"Lanes in{at} = inside ? get({code.place(at, moved, axes)}) : spread({padding});")
        loads.append(f"in{at}.at[l]")
    loads += code.load(range(moving.stop, len(views)), indices, axes)
    formula, numbers = formula_of([taps.term])
    code.accumulate(formula, [loads[each] for each in numbers], taps.reduction)
    code.add("}")
    code.store(into.formula, len(into.views), indices[: len(out.shape)], axes)
    code.add("}")
    b.call(code.launch("patches" if keeps_taps else "window", blocks), views, out)


def slid(b: Builder, window: Window, taps: Taps, shape: Shape) -> Term:
    """An image that takes an epilogue. It lies in memory as the one that it is made from."""
    data = taps.moving[0]
    order = last_order(len(shape)) if data.strides[1] == 1 else range(len(shape))
    is_fixed = all(view.is_fixed for view in (*taps.moving, *taps.still))
    return produced(Producer(shape, order, is_fixed, lambda into: slide(b, window, taps, into), data.dtype))


def over_taps(view: View) -> View:
    """[channel, tap…] as the same for each image and position."""
    channel, *taps = view.axes
    return view.with_axes([(1, 0), channel, *[(1, 0)] * len(taps), *taps])
