"""Elementwise formulas, transposing copies and reductions, over arrays with any strides."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ....compile.terms import Formula
from ....compile.views import Axis, pieces
from .code import Code, Index, Launch, Machine, Numbers, Pointer, Variable, Vector
from .functions import OPERATIONS, evaluate, length, opened
from .loop_nests import Tasks, at_least, moved, open_axes, points, walk

IDENTITIES = {"add": 0.0, "max": -math.inf, "min": math.inf}
_AHEAD = 48  # floats. A transposition has more streams than the processor follows by itself.


def loop(
    machine: Machine,
    formula: Formula,
    kept: Sequence[Axis],
    vector: Axis,
    reduction: str = "",
    gone: Sequence[Axis] = (),
) -> Launch:
    """Lanes run along `vector`. With a `reduction`, the axes `gone` are combined into the one result, and
    so is `vector` if the result does not move along it."""
    numbers, lanes, (size, strides) = Numbers(), machine.lanes, vector
    kept, is_across = at_least(2, kept, len(strides)), bool(reduction) and not strides[0]
    work = points(gone) * (length(formula) + sum(4 if each in (0, 1) else 2 * lanes for each in strides))
    sizes = [axis.size for axis in kept]
    if is_across:
        tasks, count = Tasks.cut(sizes, [1] * len(kept), work * pieces(size, lanes), numbers)
    else:
        tasks, count = Tasks.cut([*sizes, size], [*[1] * len(kept), lanes], work, numbers)
    along = Axis(
        numbers.open(size), tuple([each if each in (0, 1) else numbers.open(each) for each in strides])
    )
    axes = open_axes(kept, numbers), along, open_axes(gone, numbers)
    kernel = Loop(tasks, *axes, machine.is_whole(size), opened(formula, numbers), reduction)
    return Launch("reduction" if reduction else "loop", kernel, tuple(numbers), count)


class Loop(NamedTuple):
    """An elementwise or reducing kernel. The arrays are the formula's results, and then its operands."""

    tasks: Tasks
    kept: tuple[Axis, ...]
    vector: Axis
    gone: tuple[Axis, ...]
    is_whole: bool
    formula: Formula
    reduction: str

    def write(self, code: Code) -> None:
        arrays, ranges, rank = code.arrays(len(self.vector.strides)), self.tasks.ranges(code), len(self.kept)
        for indices in walk(code, ranges[:rank]):
            row = moved(arrays, self.kept, indices)
            if len(ranges) == rank:
                code.store(across_lanes(self._total(code, row, self.gone), self.reduction), row[0], 1, 1)
                continue
            for position in code.loop(*ranges[rank]):
                places = moved(row, [self.vector], [position])
                for count in code.counts(self.vector.size - position, self.is_whole):
                    if self.reduction:
                        results = [self._total(code, places, self.gone, count)]
                    else:
                        results = self._results(code, places, count)
                    for result, place, stride in zip(results, places, self.vector.strides):
                        code.store(result, place, stride, count)

    def _results(self, code: Code, places: Sequence[Pointer], count: Index) -> list[Vector]:
        operands = list(zip(places, self.vector.strides))[len(self.formula.results) :]
        loaded = [code.load(at, stride, count) for at, stride in operands]
        return evaluate(code, self.formula, loaded, produced=code.number(0))  # as for a sum of nothing

    def _total(
        self, code: Code, places: list[Pointer], axes: Sequence[Axis], count: Index | None = None
    ) -> Vector:
        """Each loop has a total of its own, which keeps long sums accurate."""
        if not axes and count is not None:
            return self._results(code, places, count)[0]
        identity, combine = code.number(IDENTITIES[self.reduction]), OPERATIONS[self.reduction]
        total = Variable(identity)
        for index in code.loop(0, axes[0].size) if axes else ():
            part = self._total(code, moved(places, axes, [index]), axes[1:], count)
            total.value = combine(total.value, part)
        for position, count in () if axes else code.vectors(self.vector.size, self.is_whole):
            (part,) = self._results(code, moved(places, [self.vector], [position]), count)
            exists = count == code.lanes or code.first_lanes(count)
            total.value = combine(total.value, code.select(exists, part, identity))
        return total.value


def across_lanes(value: Vector, reduction: str) -> Vector:
    """All lanes combined, in every lane."""
    lanes = value.code.lanes
    for bit in reversed(range(lanes.bit_length() - 1)):
        swapped = value.code.shuffle(value, value, [lane ^ (1 << bit) for lane in range(lanes)])
        value = OPERATIONS[reduction](value, swapped)
    return value


def transpose(machine: Machine, others: Sequence[Axis], read: Axis, written: Axis) -> Launch:
    """A copy whose source is dense along `read`, and whose result is dense along `written`."""
    numbers, lanes, axes = (
        Numbers(),
        machine.lanes,
        [*at_least(3, sorted(others, key=lambda axis: -abs(axis.strides[1])), 2), read, written],
    )
    steps = [*[1] * (len(axes) - 2), lanes, lanes]
    tasks, count = Tasks.cut([axis.size for axis in axes], steps, 12 * lanes, numbers)
    kernel = Transpose(tasks, open_axes(axes, numbers))
    return Launch("transpose", kernel, tuple(numbers), count)


class Transpose(NamedTuple):
    """A transposing copy, a square of vectors at a time. The arrays are the result and the source."""

    tasks: Tasks
    axes: tuple[Axis, ...]

    def write(self, code: Code) -> None:
        arrays, lanes, (read, written) = code.arrays(2), code.lanes, self.axes[-2:]
        halves = [
            [start + lane // 2 + lanes * (lane % 2) for lane in range(lanes)] for start in (0, lanes // 2)
        ]
        kept = code.reserve(f"[{lanes} x {code.vector_type}]")
        for indices in walk(code, self.tasks.ranges(code)):
            out, source = moved(arrays, self.axes, indices)
            width, height = (
                code.least(axis.size - at, lanes) for axis, at in zip((read, written), indices[-2:])
            )
            for index in code.loop(0, height):
                code.store(
                    code.load(line := source + index * written.strides[1], 1, width), kept + index * lanes
                )
                code.prefetch(line + _AHEAD)
            rows = [Variable(code.load(kept + index * lanes)) for index in range(lanes)]
            for _ in code.loop(0, lanes.bit_length() - 1):
                pairs = [(first.value, second.value) for first, second in zip(rows, rows[lanes // 2 :])]
                for row, (pair, half) in zip(rows, itertools.product(pairs, halves)):
                    row.value = code.shuffle(pair[0], pair[1], half)
            for at, row in enumerate(rows):
                code.store(row.value, kept + at * lanes)
            for index in code.loop(0, width):
                code.store(code.load(kept + index * lanes), line := out + index * read.strides[0], 1, height)
                code.prefetch(line + _AHEAD)
