"""Loop nests over the axes that several arrays share, and their division into tasks for threads."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ....compile.terms import Formula
from ....compile.views import Axis, pieces
from .code import Code, Index, Int, Numbers, Pointer, Vector
from .functions import evaluate, opened

# Tasks depend on sizes alone, so that results never depend on the number of threads.
MOST_TASKS = 64
SMALLEST_TASK = 8_000  # in vector instructions: a few microseconds


def points(axes: Iterable[Axis]) -> int:
    return math.prod(axis.size for axis in axes)


def at_least(rank: int, axes: Sequence[Axis], arrays: int) -> list[Axis]:
    """With axes of size 1 in front, so that one kernel serves every rank up to `rank`."""
    return [Axis(1, (0,) * arrays)] * (rank - len(axes)) + list(axes)


def open_axes(axes: Iterable[Axis], numbers: Numbers, moving: Sequence[int] = ()) -> tuple[Axis, ...]:
    """With sizes and strides left open. Arrays that are false in `moving` keep their stride of 0."""
    return tuple(
        Axis(
            numbers.open(size),
            tuple([numbers.open(each) if moves else 0 for each, moves in zip(strides, moving)])
            if moving
            else numbers.all(strides),
        )
        for size, strides in axes
    )


def unravel(flat: Int, sizes: Sequence[Int]) -> list[Int]:
    indices = []
    for size in sizes[:0:-1]:
        flat, index = divmod(flat, size)
        indices.append(index)
    return [flat, *indices[::-1]]


def moved(places: Sequence[Any], axes: Iterable[Axis], indices: Iterable[Index]) -> list[Any]:
    """Pointers or offsets, after `indices` steps along `axes`."""
    steps = list(zip(axes, indices))
    return [
        place + sum(index * axis.strides[array] for axis, index in steps)
        for array, place in enumerate(places)
    ]


def walk(code: Code, ranges: Sequence[Sequence[Index]]) -> Iterator[list[Int]]:
    """Nested loops, each from (start, stop) or (start, stop, step)."""
    if not ranges:
        yield []
        return
    for index in code.loop(*ranges[0]):
        for rest in walk(code, ranges[1:]):
            yield [index, *rest]


class Tasks(NamedTuple):
    """Nested loops, cut into tasks. Each has a size, a step, a task's share of it and a number of shares."""

    loops: tuple[tuple[Any, ...], ...]

    @classmethod
    def cut(
        cls, sizes: Sequence[int], steps: Sequence[int], work: float, numbers: Numbers
    ) -> tuple[Tasks, int]:
        """The tasks and their count. `work` is that of one turn of the innermost loop."""
        turns = list(map(pieces, sizes, steps))
        wanted, count, loops = max(1, min(MOST_TASKS, int(math.prod(turns) * work / SMALLEST_TASK))), 1, []
        for size, step, turn in zip(sizes, steps, turns):
            share = pieces(turn, pieces(wanted, count) if 2 * count <= wanted else 1)
            loops.append((numbers.open(size), step, *numbers.all((share * step, pieces(turn, share)))))
            count *= pieces(turn, share)
        return cls(tuple(loops)), count

    def ranges(self, code: Code) -> list[tuple[Index, Int, int]]:
        """Those of the running task."""
        indices = unravel(code.task, [each[3] for each in self.loops])
        starts = [index * each[2] for index, each in zip(indices, self.loops)]
        return [
            (start, code.least(start + share, size), step)
            for start, (size, step, share, _) in zip(starts, self.loops)
        ]


class Epilogue(NamedTuple):
    """What a kernel does to each result as it stores it. `strides` are its operands', from lane to lane."""

    formula: Formula
    strides: tuple[int, ...]

    def opened(self, numbers: Numbers) -> Epilogue:
        return Epilogue(opened(self.formula, numbers), self.strides)

    def store(self, value: Vector, places: Sequence[Pointer], column: Index, count: Index) -> None:
        """`places` are where the row starts in the result, and then in each operand."""
        code, (out, *operands) = value.code, places
        loaded = [code.load(at + column * step, step, count) for at, step in zip(operands, self.strides)]
        code.store(evaluate(code, self.formula, loaded, value)[0], out + column, 1, count)
