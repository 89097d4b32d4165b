"""The matrix product behind dense layers, convolutions and their gradients.

A tile of results stays in registers while the depth is walked. The left side is read where it lies, one
number at a time, so the patches of a convolution are never copied out. The right side is read in panels
that are as wide as a tile.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .code import Code, Machine, Pointer, Variable, Vector
from .functions import length
from .nests import MOST_TASKS, SMALLEST_TASK, Axis, Epilogue, moved, pieces, points, unravel, walk

CACHED_FLOATS = 96 * 1024  # what may stay in a core's second cache while other data streams through
_LINE = 16  # floats
_LONGEST_UNROLLED = 12  # instructions of an epilogue
_MOST_POINTERS = 8  # rows with addresses of their own


def panel_width(machine: Machine, columns: int, depth: int) -> int:
    """The width that wastes least. It does not depend on the rows, so batch sizes share packed weights."""

    def cost(vectors: int) -> float:
        width = vectors * machine.lanes
        rows = min(_most_rows(machine, vectors), _MOST_POINTERS)
        loads = max(1.0, 1.4 * (rows + vectors) / (rows * vectors)) + 0.02 / vectors
        return pieces(columns, width) * width * loads * (1.1 if depth * width > 2 * CACHED_FLOATS else 1)

    return machine.lanes * min(range(1, 5 if machine.registers > 16 else 4), key=cost)


def _most_rows(machine: Machine, vectors: int) -> int:
    return (machine.registers - vectors - 1) // vectors


@dataclass(frozen=True)
class Product:
    """The arrays are the left side, the right side, zeros, the result, and the epilogue's operands.

    Each of `limits` is (start, stop) of a coordinate, whose strides follow those of the arrays. The left
    side reads as 0 where one falls outside 0 to stop. The last of `depth` moves no coordinate.
    """

    batch: tuple[Axis, ...]
    rows: tuple[Axis, ...]
    depth: tuple[Axis, ...]
    columns: int
    width: int
    panel_stride: int
    limits: tuple[tuple[int, int], ...]
    epilogue: Epilogue

    def _height(self, machine: Machine) -> int:
        rows, vectors = points(self.rows), self.width // machine.lanes
        most = min(_most_rows(machine, vectors), 12 if self._is_regular else _MOST_POINTERS, rows)

        def cost(height: int) -> float:
            # Fewer than ten sums in flight leave the multipliers waiting.
            return pieces(rows, height) * (max(height * vectors, 10) + 0.25 * (height + vectors))

        return min(range(most, 0, -1), key=cost)

    @property
    def _is_regular(self) -> bool:
        return len(self.rows) <= 1 and not self.limits

    def write(self, code: Code) -> int:
        height, depth = self._height(code.machine), points(self.depth)
        tiles, panels = pieces(points(self.rows), height), pieces(self.columns, self.width)
        work = height * self.width // code.lanes * (depth + length(self.epilogue.formula))
        wanted = max(1, min(2 * MOST_TASKS, points(self.batch) * tiles * panels * work // SMALLEST_TASK))
        cuts = pieces(wanted, points(self.batch))
        # Each thread takes a run of tasks, so the outer cut decides which side the threads do not share.
        by_rows = points(self.rows) > self.columns
        if depth * self.columns <= CACHED_FLOATS and by_rows:
            block, group = min(pieces(tiles, cuts), max(1, 4096 // (height * depth))), panels
        else:
            distinct = self.depth[-1].size if self.limits else depth
            blocks = max(pieces(tiles * height * distinct, CACHED_FLOATS), pieces(min(cuts, 16), panels))
            block, group = pieces(tiles, blocks), max(1, panels // cuts)
        counts = [pieces(tiles, block), pieces(panels, group)][:: 1 if by_rows else -1]
        *outer, first, second = unravel(code.task, [*(axis.size for axis in self.batch), *counts])
        first_tile, first_panel = (
            (first * block, second * group) if by_rows else (second * block, first * group)
        )
        starts = [*code.arrays(4 + len(self.epilogue.strides)), *(start for start, _ in self.limits)]
        starts = moved(starts, self.batch, outer)
        streams = not by_rows and self.panel_stride == depth * self.width
        for panel in code.loop(first_panel, code.least(first_panel + group, panels)):
            right = starts[1] + panel * self.panel_stride
            for tile in code.loop(first_tile, code.least(first_tile + block, tiles)):
                # While a panel is in use, each tile fetches its share of the next one from memory.
                lines = pieces(self.width // _LINE or 1, block) if streams else 0
                ahead = self.panel_stride + code.least(
                    (tile - first_tile) * (depth * lines * _LINE), self.panel_stride - depth * lines * _LINE
                )
                sums = self._sums(code, self._rows(code, starts, tile, height), right, right + ahead, lines)
                self._store(code, sums, starts, tile, panel * self.width)
        return points(self.batch) * counts[0] * counts[1]

    def _row(self, code: Code, starts: Sequence[Any], tile: Any, height: int, row: Any) -> list[Any]:
        """The last tile repeats rows, and so needs no code of its own."""
        count = points(self.rows)
        if self._is_regular:
            first = code.least(tile * height, count - height) if count % height else tile * height
            return moved(moved(starts, self.rows, [first]), self.rows, [row])
        flat = code.least(tile * height + row, count - 1)
        return moved(starts, self.rows, unravel(flat, [axis.size for axis in self.rows]))

    def _rows(self, code: Code, starts: Sequence[Any], tile: Any, height: int) -> list[list[Any]]:
        return [self._row(code, starts, tile, height, row) for row in range(height)]

    def _sums(
        self, code: Code, rows: list[list[Any]], right: Pointer, ahead: Pointer, lines: int
    ) -> list[list[Vector]]:
        *outer, (size, (left_step, right_step, *_)) = self.depth
        columns = range(0, self.width, code.lanes)
        sums = [[Variable(code.number(0)) for _ in columns] for _ in rows]
        fetching = Variable(ahead)
        for indices in walk(code, [axis.size for axis in outer]):
            lefts = [self._left(code, moved(row, outer, indices)) for row in rows]
            start = moved([0, right], outer, indices)[1]
            for k in code.loop(0, size):
                factors = [code.load(start + k * right_step + column) for column in columns]
                for line in range(lines):
                    code.prefetch(fetching.value + line * _LINE)
                fetching.value += lines * _LINE
                for left, totals in zip(lefts, sums):
                    number = code.load(left + k * left_step, 0)
                    for total, factor in zip(totals, factors):
                        total.value = number.fma(factor, total.value)
        return [[total.value for total in totals] for totals in sums]

    def _left(self, code: Code, places: Sequence[Any]) -> Pointer:
        exists: Any = True
        for coordinate, (_, stop) in zip(places[len(places) - len(self.limits) :], self.limits):
            inside = code.within(coordinate, stop)
            exists = False if inside is False or exists is False else exists & inside
        return code.select(exists, places[0], places[2])

    def _store(
        self, code: Code, sums: list[list[Vector]], starts: Sequence[Any], tile: Any, first: Any
    ) -> None:
        height, offsets = len(sums), range(0, self.width, code.lanes)
        counts = [
            code.lanes
            if offset + code.lanes <= (self.columns % self.width or self.width)
            else max(0, self.columns - offset)
            if self.columns <= self.width
            else code.index(self.columns - offset) - first
            for offset in offsets
        ]

        def store(row: Any, values: Sequence[Vector]) -> None:
            places = self._row(code, starts, tile, height, row)[3 : 4 + len(self.epilogue.strides)]
            for value, offset, count in zip(values, offsets, counts):
                self.epilogue.store(value, places, first + offset, count)

        if length(self.epilogue.formula) <= _LONGEST_UNROLLED:
            for row, values in enumerate(sums):
                store(row, values)
            return
        spilled = code.reserve(f"[{height * self.width} x float]")
        for row, values in enumerate(sums):
            for value, offset in zip(values, offsets):
                code.store(value, spilled + (row * self.width + offset))
        for row in code.loop(0, height):
            store(row, [code.load(spilled + (row * self.width + offset)) for offset in offsets])
