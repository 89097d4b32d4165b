"""Windows that keep channels apart: depthwise convolution and pooling, on channels-last images."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .code import Code, Pointer, Variable, Vector
from .functions import OPERATIONS, length
from .nests import Axis, Epilogue, Tasks, moved, pieces

LOWEST = float(np.finfo("float32").min)  # what max pooling pads with


class Slide(NamedTuple):
    """Along one axis, tap t of window i meets element i·stride + t·dilation - pad of `size`."""

    size: int
    taps: int
    stride: int
    dilation: int
    pad: int

    def meets(self, window: Any, tap: Any) -> Any:
        return window * self.stride + tap * self.dilation - self.pad

    def overhangs(self, windows: int) -> bool:
        return self.pad > 0 or self.meets(windows - 1, self.taps - 1) >= self.size


@dataclass(frozen=True)
class Window:
    """The arrays are the data, the weights as (row, column, channel), the result and the epilogue's operands.

    `axes` are the result's images, rows and columns, with the strides of all but the weights.
    """

    combine: str  # "fma" with weights; "add" or "max" without
    axes: tuple[Axis, ...]
    channels: int
    down: Slide
    across: Slide
    epilogue: Epilogue

    def write(self, code: Code) -> int:
        images, rows, columns = self.axes
        data, weights, *others = code.arrays(3 + len(self.epilogue.strides))
        work = self.down.taps * self.across.taps + length(self.epilogue.formula) + 8
        tasks = Tasks([images.size, rows.size], columns.size * pieces(self.channels, code.lanes) * work)
        for image, row in tasks.walk(code):
            for column, met in self._blocks(code):
                places = moved([0, *others], self.axes, [image, row, column])[1:]
                start = data + image * images.strides[0] + column * (self.across.stride * columns.strides[0])
                for channel, count in code.vectors(self.channels):
                    totals = self._totals(code, start + channel, weights + channel, row, met, count)
                    for index, total in enumerate(totals):
                        at = moved([0, *places], [columns], [index])[1:]
                        self.epilogue.store(total, at, channel, count)
        return tasks.count

    def _blocks(self, code: Code) -> Iterator[tuple[Any, list[dict[int, int]]]]:
        """Neighbouring windows share loads. For each of a block: where its taps fall, if inside the row."""
        count, slide = self.axes[2].size, self.across
        block = pieces(count, pieces(count, 7 if code.machine.registers > 16 else 4))

        def met(first: int) -> list[dict[int, int]]:
            return [
                {
                    tap: slide.meets(window, tap)
                    for tap in range(slide.taps)
                    if 0 <= slide.meets(first + window, tap) < slide.size
                }
                for window in range(min(block, count - first))
            ]

        for pattern, run in itertools.groupby(range(0, count, block), key=met):
            firsts = list(run)
            for first in code.loop(firsts[0], firsts[-1] + 1, block):
                yield first, pattern

    def _totals(
        self, code: Code, start: Pointer, weights: Pointer, row: Any, met: list[dict[int, int]], count: int
    ) -> list[Vector]:
        down, across = self.down, self.across
        totals = [Variable(self._initial(code, row, len(taps) == across.taps)) for taps in met]
        for tap_row in range(down.taps) if down.taps <= 3 else code.loop(0, down.taps):
            y = down.meets(row, tap_row)
            with code.when(code.within(y, down.size)):
                line, first = (
                    start + y * self.axes[1].strides[0],
                    weights + tap_row * across.taps * self.channels,
                )
                pixel = functools.cache(
                    lambda x, at=line: code.load(at + x * self.axes[2].strides[0], 1, count)
                )
                weight = functools.cache(lambda tap, at=first: code.load(at + tap * self.channels, 1, count))
                for total, taps in zip(totals, met):
                    for tap, x in taps.items():
                        if self.combine == "fma":
                            total.value = pixel(x).fma(weight(tap), total.value)
                        else:
                            total.value = OPERATIONS[self.combine](total.value, pixel(x))
        return [total.value for total in totals]

    def _initial(self, code: Code, row: Any, is_whole: bool) -> Vector:
        if self.combine != "max":
            return code.number(0)
        room = max(0, self.down.size - (self.down.taps - 1) * self.down.dilation)
        is_inside = is_whole and code.within(self.down.meets(row, 0), room)
        return code.select(is_inside, code.number(-math.inf), code.number(LOWEST))
