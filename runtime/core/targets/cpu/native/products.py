"""The matrix product behind dense layers, convolutions and their gradients.

A tile of results stays in registers while the depth is walked. The left side is read where it lies, one
number at a time, so the patches of a convolution are never copied out. The right side is read in panels
that are as wide as a tile.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from .code import Code, Launch, Machine, Numbers, Pointer, Variable, Vector
from .functions import length
from .nests import (
    MOST_TASKS,
    SMALLEST_TASK,
    Axis,
    Epilogue,
    at_least,
    moved,
    open_axes,
    pieces,
    points,
    unravel,
    walk,
)

CACHED_FLOATS = 96 * 1024  # what may stay in a core's second cache while other data streams through
_LINE = 16  # floats
_LONGEST_UNROLLED = 12  # instructions of an epilogue
_MOST_POINTERS = 8  # rows, each with an address of its own
_WORTH_A_KERNEL = 100_000  # instructions that a tile of unusual height must save in each call


@functools.lru_cache(maxsize=1024)
def panel_width(machine: Machine, columns: int, depth: int) -> int:
    """The width that wastes least. It does not depend on the rows, so batch sizes share packed weights."""

    def cost(vectors: int) -> float:
        width = vectors * machine.lanes
        rows = _most_rows(machine, vectors)
        loads = max(1.0, 1.4 * (rows + vectors) / (rows * vectors)) + 0.02 / vectors
        return pieces(columns, width) * width * loads * (1.1 if depth * width > 2 * CACHED_FLOATS else 1)

    return machine.lanes * min(range(1, 5 if machine.registers > 16 else 4), key=cost)


def _most_rows(machine: Machine, vectors: int) -> int:
    return min((machine.registers - vectors - 1) // vectors, _MOST_POINTERS)


def _height(machine: Machine, rows: int, vectors: int, turns: int) -> int:
    """The rows of a tile, whose loop over the depth takes `turns` in all."""
    most = _most_rows(machine, vectors)

    def cost(height: int) -> float:
        # Fewer than ten sums in flight leave the multipliers waiting.
        each = max(height * vectors, 10) + 0.25 * (height + vectors)
        return turns * pieces(rows, height) * each + _WORTH_A_KERNEL * (height != most)

    return 1 if rows == 1 else min(range(most, 1, -1), key=cost)


@functools.lru_cache(maxsize=1024)
def product(
    machine: Machine,
    groups: tuple[tuple[Axis, ...], ...],
    columns: int,
    width: int,
    panel_stride: int,
    limits: tuple[tuple[int, int], ...],
    epilogue: Epilogue,
) -> Launch:
    """`groups` are the axes of the batch, of the rows and of the depth."""
    numbers, (batches, rows, depth), panels = Numbers(), map(points, groups), pieces(columns, width)
    height = _height(machine, rows, width // machine.lanes, batches * panels * depth)
    tiles, work = pieces(rows, height), height * width // machine.lanes * (depth + length(epilogue.formula))
    cuts = pieces(max(1, min(2 * MOST_TASKS, batches * tiles * panels * work // SMALLEST_TASK)), batches)
    # Each thread takes a run of tasks, so the outer cut decides which side the threads do not share.
    by_rows = rows > columns
    if depth * columns <= CACHED_FLOATS and by_rows:
        block, group = min(pieces(tiles, cuts), max(1, 4096 // (height * depth))), panels
    else:
        distinct = groups[2][-1].size if limits else depth
        blocks = max(pieces(tiles * height * distinct, CACHED_FLOATS), pieces(min(cuts, 16), panels))
        block, group = pieces(tiles, blocks), max(1, panels // cuts)
    counts = pieces(tiles, block), pieces(panels, group)
    together = max(1, SMALLEST_TASK // (tiles * panels * work)) if counts == (1, 1) else 1
    shares = (
        (batches, together, counts[0] * counts[1], pieces(batches, together)),
        (rows, block * height, counts[1] if by_rows else 1, counts[0]),
        (panels, group, 1 if by_rows else counts[0], counts[1]),
    )
    streams = not by_rows and panel_stride == depth * width
    varying = [
        any(axis.strides[4 + at] for axes in groups for axis in axes) for at in range(len(epilogue.strides))
    ]
    moving = (
        [1, 1, 0, 1, *varying, *[0] * len(limits)],
        [1, 0, 0, 1, *varying, *[1] * len(limits)],
        [1, 1, 0, 0, *[0] * len(varying), *[1] * len(limits)],
    )
    opened = [
        open_axes(at_least(1 if len(axes) <= 1 else 3, axes, len(moves)), numbers, moves)
        for axes, moves in zip(groups, moving)
    ]
    kernel = Product(
        height,
        width,
        machine.is_whole(columns) and columns % width == 0,
        (opened[0], opened[1], opened[2]),
        tuple(map(numbers.all, shares)),
        numbers.all((columns, panel_stride, depth, _LINE * streams)),
        tuple(map(numbers.all, limits)),
        epilogue.opened(numbers),
    )
    return Launch("product", kernel, tuple(numbers), shares[0][3] * counts[0] * counts[1])


class Product(NamedTuple):
    """The arrays are the left side, the right side, zeros, the result, and the epilogue's operands.

    Each of `limits` is (start, stop) of a coordinate, whose strides follow those of the arrays. The left
    side reads as 0 where one falls outside 0 to stop. The last axis of the depth moves no coordinate.
    """

    height: int
    width: int
    is_whole: bool
    groups: tuple[tuple[Axis, ...], tuple[Axis, ...], tuple[Axis, ...]]
    # For batches, rows and panels: their number, a task's share, the tasks from share to share, the shares.
    shares: tuple[tuple[Any, ...], ...]
    sizes: tuple[Any, ...]  # the columns, the stride of panels, the depth, and the step of prefetching
    limits: tuple[tuple[Any, ...], ...]
    epilogue: Epilogue

    def write(self, code: Code) -> None:
        ranges = []
        for total, share, between, count in self.shares:
            first = divmod(divmod(code.task, between)[0], count)[1] * share
            ranges.append((first, code.least(first + share, total)))
        batches, (top, bottom), panels = ranges
        columns, panel_stride, depth, line = self.sizes
        arrays = [*code.arrays(4 + len(self.epilogue.strides)), *(start for start, _ in self.limits)]
        for batch in code.loop(*batches):
            starts = _at(arrays, self.groups[0], batch)
            for panel in code.loop(*panels):
                right = starts[1] + panel * panel_stride
                # While a panel is in use, its tiles fetch the next one from memory, a line for each turn.
                fetching = Variable(code.select(code.within(0, line), right + panel_stride, right))
                end = fetching.value + depth * (self.width - _LINE)
                for row in code.loop(top, bottom, self.height):
                    # The last tile repeats a row, and so needs no code of its own.
                    rows = [code.least(row + each, bottom - 1) for each in range(self.height)]
                    fetching.value = code.select(
                        fetching.value.apply("icmp ult", end, "i1"), fetching.value, end
                    )
                    sums = self._sums(
                        code, [_at(starts, self.groups[1], each) for each in rows], right, fetching
                    )
                    first = panel * self.width
                    self._store(
                        code,
                        sums,
                        starts,
                        (row, code.least(row + self.height, bottom)),
                        first,
                        columns - first,
                    )

    def _sums(
        self, code: Code, rows: list[list[Any]], right: Pointer, fetching: Variable
    ) -> list[list[Vector]]:
        *outer, (size, (left_step, right_step, *_)) = self.groups[2]
        columns = range(0, self.width, code.lanes)
        sums = [[Variable(code.number(0)) for _ in columns] for _ in rows]
        for indices in walk(code, [(0, axis.size) for axis in outer]):
            lefts = [self._left(code, moved(row, outer, indices)) for row in rows]
            start = moved([0, right], outer, indices)[1]
            for k in code.loop(0, size):
                factors = [code.load(start + k * right_step + column) for column in columns]
                code.prefetch(fetching.value)
                fetching.value += self.sizes[3]
                offset = k * left_step
                for left, totals in zip(lefts, sums):
                    number = code.load(left + offset, 0)
                    for total, factor in zip(totals, factors):
                        total.value = number.fma(factor, total.value)
        return [[total.value for total in totals] for totals in sums]

    def _left(self, code: Code, places: Sequence[Any]) -> Pointer:
        exists: Any = True
        for coordinate, (_, stop) in zip(places[len(places) - len(self.limits) :], self.limits):
            exists &= code.within(coordinate, stop)
        return code.select(exists, places[0], places[2])

    def _store(
        self,
        code: Code,
        sums: list[list[Vector]],
        starts: Sequence[Any],
        rows: Sequence[Any],
        first: Any,
        left: Any,
    ) -> None:
        """Through the stack, so that the epilogue is written once for all rows. `left` columns remain."""
        kept, offsets = (
            code.reserve(f"[{self.height * self.width} x float]"),
            range(0, self.width, code.lanes),
        )
        for row, values in enumerate(sums):
            for value, offset in zip(values, offsets):
                code.store(value, kept + (row * self.width + offset))
        is_short, left = length(self.epilogue.formula) <= _LONGEST_UNROLLED, code.least(left, self.width)
        for row in code.loop(*rows):
            places = _at(starts, self.groups[1], row)[3 : 4 + len(self.epilogue.strides)]
            line = kept + (row - rows[0]) * self.width
            vectors: Any = code.vectors(left, self.is_whole)
            if is_short and self.is_whole:
                vectors = [(offset, code.lanes) for offset in offsets]
            for offset, count in vectors:
                self.epilogue.store(code.load(line + offset), places, first + offset, count)


def _at(starts: Sequence[Any], axes: Sequence[Axis], flat: Any) -> list[Any]:
    return moved(starts, axes, unravel(flat, [axis.size for axis in axes]))
