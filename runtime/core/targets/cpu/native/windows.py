"""Sliding-window kernels that keep channels apart: depthwise convolution and pooling, channels last."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ....compile.views import Axis, pieces
from .code import Code, Index, Int, Launch, Machine, Numbers, Pointer, Variable, Vector
from .functions import OPERATIONS, length
from .loop_nests import Epilogue, Tasks, moved, open_axes, walk

LOWEST = float(np.finfo("float32").min)  # what max pooling pads with


class Slide(NamedTuple):
    """A sliding window's geometry along one axis.

    Tap t of window i meets element i·stride + t·dilation - pad of `size`.
    """

    size: int
    taps: int
    stride: int
    dilation: int
    pad: int

    def meets(self, window: Any, tap: Any) -> Any:
        return window * self.stride + tap * self.dilation - self.pad

    def overhangs(self, windows: int) -> bool:
        return self.pad > 0 or self.meets(windows - 1, self.taps - 1) >= self.size


def window(
    machine: Machine,
    combine: str,
    axes: Sequence[Axis],
    channels: int,
    slides: Sequence[Slide],
    epilogue: Epilogue,
) -> Launch:
    """`axes` are the result's images, rows and columns, with the strides of all arrays but the weights."""
    numbers, (down, across), columns = Numbers(), slides, axes[2].size
    block = 7 if machine.registers > 16 and columns > 4 else 4
    work = block * pieces(channels, machine.lanes) * (down.taps * across.taps + length(epilogue.formula) + 8)
    tasks, count = Tasks.cut([axis.size for axis in axes], (1, 1, block), work, numbers)
    down = Slide(*numbers.all(down))
    across = across._replace(size=numbers.open(across.size), pad=numbers.open(across.pad))
    sizes = open_axes(axes, numbers), numbers.open(channels), machine.is_whole(channels)
    kernel = Window(combine, tasks, *sizes, down, across, epilogue.opened(numbers))
    return Launch("window", kernel, tuple(numbers), count)


class Window(NamedTuple):
    """A depthwise convolution or pooling kernel. A block of neighbouring windows shares its loads.

    The arrays are the data, the weights as (row, column, channel), the padding's value for each channel,
    the result and the epilogue's operands.
    """

    combine: str  # "fma" with weights; "add" or "max" without
    tasks: Tasks
    axes: tuple[Axis, ...]
    channels: Any
    is_whole: bool
    down: Slide
    across: Slide
    epilogue: Epilogue

    def write(self, code: Code) -> None:
        data, weights, padding, *others = code.arrays(4 + len(self.epilogue.strides))
        ranges = self.tasks.ranges(code)
        _, stop, block = ranges[2]
        for image, row, column in walk(code, ranges):
            places = moved([0, *others], self.axes, [image, row, column])
            start = data + image * self.axes[0].strides[0]
            for channel, count in code.vectors(self.channels, self.is_whole):
                sources = start + channel, weights + channel, padding + channel
                for index, total in enumerate(self._totals(code, sources, row, column, block, count)):
                    with code.when(code.within(column + index, stop)):
                        self.epilogue.store(total, moved(places, self.axes[2:], [index])[1:], channel, count)

    def _totals(
        self, code: Code, sources: Sequence[Pointer], row: Index, column: Index, block: int, count: Index
    ) -> list[Vector]:
        (start, weights, padding), down, across = sources, self.down, self.across
        totals = [Variable(code.number(-math.inf if self.combine == "max" else 0)) for _ in range(block)]
        left, step = across.meets(column, 0), self.axes[2].strides[0]
        for tap_row in code.loop(0, down.taps):
            y = down.meets(row, tap_row)
            width = code.select(code.within(y, down.size), code.index(across.size), 0)
            line = start + (y * self.axes[1].strides[0] + left * step)
            first = weights + tap_row * across.taps * self.channels

            @functools.cache
            def pixel(x: int, line: Pointer = line, width: Int = width) -> Vector:
                return code.load(
                    code.select(code.within(left + x, width), line + step * x, padding), 1, count
                )

            weight = functools.cache(lambda tap, at=first: code.load(at + self.channels * tap, 1, count))
            for index, total in enumerate(totals):
                for tap in range(across.taps):
                    seen = pixel(index * across.stride + tap * across.dilation)
                    if self.combine == "fma":
                        total.value = seen.fma(weight(tap), total.value)
                    else:
                        total.value = OPERATIONS[self.combine](total.value, seen)
        return [total.value for total in totals]
