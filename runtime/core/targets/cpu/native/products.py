"""The matrix product behind dense layers, convolutions and their gradients.

A tile of results stays in registers while the depth is walked. The left side is read where it lies, one
number at a time, so the patches of a convolution are never copied out. The right side is read in panels
that are as wide as a tile.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from ....compile.views import Axis, merged, pieces
from .code import Code, Index, Int, Launch, Machine, Numbers, Pointer, Register, Variable
from .functions import evaluate, length
from .loop_nests import MOST_TASKS, SMALLEST_TASK, Epilogue, at_least, moved, open_axes, points, unravel, walk

CACHED_FLOATS = 96 * 1024  # what may stay in a core's second cache while other data streams through
_LINE = 16  # floats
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
    streams = not by_rows and panel_stride >= depth * width
    sizes = numbers.all((columns, width, height, panel_stride, depth * _LINE * streams))
    varying = [any(axis.strides[3 + at] for axis in groups[1]) for at in range(len(epilogue.strides) + 1)]
    written = merged([Axis(size, strides[3 : 3 + len(varying)]) for size, strides in groups[1]])
    kernel = Product(
        machine.is_whole(columns),
        _opened(
            [Axis(size, strides[: 3 + len(varying)]) for size, strides in groups[0]],
            [1, 1, 0, *[1] * len(varying)],
            numbers,
        ),
        _opened(written, [1, *varying[1:]], numbers),
        tuple(map(numbers.all, shares)),
        sizes,
        epilogue.opened(numbers),
        len(numbers),
    )
    # The tile's own numbers follow, so that it is the same kernel whatever comes before them.
    own, coordinates = Numbers(), 3 + len(varying)
    read = [
        [Axis(size, (*strides[:2], *strides[coordinates:])) for size, strides in axes] for axes in groups[1:]
    ]
    tile = Tile(
        height,
        width,
        _opened(merged(read[0]), [1, 0, *[1] * len(limits)], own),
        _opened(read[1], [1, 1, *[1] * len(limits)], own),
        tuple(map(own.all, limits)),
        own.all((rows - 1, _LINE * streams)),
    )
    tasks = shares[0][3] * counts[0] * counts[1]
    return Launch("product", kernel, (*numbers, 0, *own), tasks, (len(numbers), tile))


def _opened(axes: Sequence[Axis], moving: Sequence[int], numbers: Numbers) -> tuple[Axis, ...]:
    return open_axes(at_least(1 if len(axes) <= 1 else 3, axes, len(moving)), numbers, moving)


class Product(NamedTuple):
    """The outer kernel of a matrix product, which walks the tiles and applies the epilogue.

    It calls `tile` for the sums, so few kernels serve all.

    The arrays are the left side, the right side, zeros, the result, and the epilogue's operands.
    """

    is_whole: bool
    batch: tuple[Axis, ...]
    rows: tuple[Axis, ...]  # of the result and the operands
    # For batches, rows and panels: their number, a task's share, the tasks from share to share, the shares.
    shares: tuple[tuple[Any, ...], ...]
    sizes: tuple[Any, ...]
    epilogue: Epilogue
    tile: int  # which of its numbers is the address of a `Tile`

    def write(self, code: Code) -> None:
        ranges = []
        for total, share, between, count in self.shares:
            first = divmod(divmod(code.task, between)[0], count)[1] * share
            ranges.append((first, code.least(first + share, total)))
        columns, width, height, panel_stride, stretch = self.sizes
        arrays, sums = code.arrays(4 + len(self.epilogue.strides)), code.reserve(f"[32 x {code.vector_type}]")
        for batch in code.loop(*ranges[0]):
            left, first_panel, zeros, *results = _at(arrays, self.batch, batch)
            for panel in code.loop(*ranges[2]):
                right, fetched = first_panel + panel * panel_stride, Variable(code.index(0))
                for row in code.loop(*ranges[1], height):
                    # While a panel is in use, its tiles fetch the next one from memory, a line for each turn.
                    ahead = code.select(
                        code.within(0, stretch), right + (panel_stride + fetched.value), right
                    )
                    fetched.value = code.least(fetched.value + stretch, panel_stride - stretch)
                    code.call_kernel(self.tile, [left, right, zeros, sums, ahead], row)
                    rows = row, code.least(row + height, ranges[1][1])
                    self._store(
                        code, sums, results, rows, panel * width, code.least(columns - panel * width, width)
                    )

    def _store(
        self,
        code: Code,
        sums: Pointer,
        starts: Sequence[Pointer],
        rows: tuple[Int, Int],
        first: Index,
        columns: Int,
    ) -> None:
        (formula, steps), moves = self.epilogue, self.rows[0].strides[1:]
        for offset, count in code.vectors(columns, self.is_whole):
            column = first + offset
            places = [starts[0] + column, *(at + column * step for at, step in zip(starts[1:], steps))]
            same = [
                None if each != 0 else code.load(at, step, count)
                for at, step, each in zip(places[1:], steps, moves)
            ]
            source = Variable(sums + offset)
            for row in code.loop(*rows):
                out, *operands = _at(places, self.rows, row)
                loaded = [each or code.load(at, step, count) for each, at, step in zip(same, operands, steps)]
                code.store(evaluate(code, formula, loaded, code.load(source.value))[0], out, 1, count)
                source.value += self.sizes[1]


class Tile(NamedTuple):
    """The micro-kernel of a matrix product, for the rows from its task on.

    The arrays are both sides, zeros, sums and a prefetch.

    Each of `limits` is (start, stop) of a coordinate, whose strides follow those of the sides. The left side
    reads as 0 where one falls outside 0 to stop. The last axis of the depth moves no coordinate.
    """

    height: int
    width: int
    rows: tuple[Axis, ...]
    depth: tuple[Axis, ...]
    limits: tuple[tuple[Any, ...], ...]
    sizes: tuple[Any, ...]  # the last row, and the step of prefetching

    def write(self, code: Code) -> None:
        (left, right, zeros, out, ahead), (last, line) = code.arrays(5), self.sizes
        starts = [left, 0, *(start for start, _ in self.limits)]
        # The last tile repeats a row, and so needs no code of its own.
        rows = [_at(starts, self.rows, code.least(code.task + each, last)) for each in range(self.height)]
        *outer, (size, (left_step, right_step, *_)) = self.depth
        columns, fetching = range(0, self.width, code.lanes), Variable(ahead)
        sums = [[Variable(code.number(0)) for _ in columns] for _ in rows]
        for indices in walk(code, [(0, axis.size) for axis in outer]):
            shifts = moved([0] * len(starts), outer, indices)
            lefts = [self._left(code, [a + b for a, b in zip(row, shifts)], zeros) for row in rows]
            offset, panel = Variable(code.index(0)), Variable(right + shifts[1])
            for _ in code.loop(0, size):
                factors = [code.load(panel.value + column) for column in columns]
                code.prefetch(fetching.value)
                for at, totals in zip(lefts, sums):
                    number = code.load(at + offset.value, 0)
                    for total, factor in zip(totals, factors):
                        total.value = number.fma(factor, total.value)
                fetching.value += line
                offset.value += left_step
                panel.value += right_step
        for index, total in enumerate(itertools.chain(*sums)):
            code.store(total.value, out + index * code.lanes)

    def _left(self, code: Code, places: Sequence[Any], zeros: Pointer) -> Pointer:
        exists: Register | bool = True
        for coordinate, (_, stop) in zip(places[2:], self.limits):
            exists &= code.within(coordinate, stop)
        return code.select(exists, places[0], zeros)


def _at(starts: Sequence[Any], axes: Sequence[Axis], flat: Int) -> list[Any]:
    return moved(starts, axes, unravel(flat, [axis.size for axis in axes]))
