"""Axes that several arrays share, and the loops and tasks that walk them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ....compile.terms import Formula
from .code import Code, Pointer, Vector
from .functions import evaluate

# Tasks depend on sizes alone, so that results never depend on the number of threads.
MOST_TASKS = 64
SMALLEST_TASK = 8_000  # in vector instructions: a few microseconds


class Axis(NamedTuple):
    """`strides` has an entry for each array, in floats."""

    size: int
    strides: tuple[int, ...]


def merged(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    """The same walk in as few axes as can make it."""
    kept: list[Axis] = []
    for size, strides in axes:
        if kept and kept[-1].strides == tuple(size * stride for stride in strides):
            kept[-1] = Axis(kept[-1].size * size, strides)
        elif size > 1:
            kept.append(Axis(size, strides))
    return tuple(kept)


def points(axes: Iterable[Axis]) -> int:
    return math.prod(axis.size for axis in axes)


def pieces(size: int, each: int) -> int:
    return -(-size // each)


def unravel(flat: Any, sizes: Sequence[int]) -> list[Any]:
    indices = []
    for size in sizes[:0:-1]:
        indices.append(flat % size)
        flat //= size
    return [flat if sizes[0] > 1 else 0, *indices[::-1]] if sizes else []


def moved(places: Sequence[Any], axes: Iterable[Axis], indices: Iterable[Any]) -> list[Any]:
    """Pointers or offsets, after `indices` steps along `axes`."""
    steps = list(zip(axes, indices))
    return [
        place + sum(index * axis.strides[array] for axis, index in steps)
        for array, place in enumerate(places)
    ]


def walk(code: Code, sizes: Sequence[int]) -> Iterator[list[Any]]:
    """Nested loops."""
    if not sizes:
        yield []
        return
    for index in code.loop(0, sizes[0]):
        for rest in walk(code, sizes[1:]):
            yield [index, *rest]


class Tasks:
    """Nested loops, cut into tasks. `work` is that of one turn of the innermost."""

    def __init__(self, sizes: Sequence[int], work: float) -> None:
        wanted = max(1, min(MOST_TASKS, int(math.prod(sizes) * work / SMALLEST_TASK)))
        self._rank, sizes, cut = len(sizes), [*sizes, 1], 0
        while cut < self._rank and math.prod(sizes[: cut + 1]) < wanted:
            cut += 1
        self._outer, self._size, self._inner = sizes[:cut], sizes[cut], sizes[cut + 1 :]
        self._chunk = pieces(self._size, pieces(wanted, math.prod(self._outer)))
        self._chunks = pieces(self._size, self._chunk)
        self.count = math.prod(self._outer) * self._chunks

    def walk(self, code: Code) -> Iterator[list[Any]]:
        *outer, chunk = unravel(code.task, [*self._outer, self._chunks])
        start = chunk * self._chunk
        for index in (
            [start] if self._chunk == 1 else code.loop(start, code.least(start + self._chunk, self._size))
        ):
            for inner in walk(code, self._inner):
                yield [*outer, index, *inner][: self._rank]


class Epilogue(NamedTuple):
    """What a kernel does to each result as it stores it. `strides` are its operands', from lane to lane."""

    formula: Formula
    strides: tuple[int, ...]

    def store(self, value: Vector, places: Sequence[Pointer], column: Any, count: Any) -> None:
        """`places` are where the row starts in the result, and then in each operand."""
        code, (out, *operands) = value.code, places
        loaded = [code.load(at + column * step, step, count) for at, step in zip(operands, self.strides)]
        code.store(evaluate(code, self.formula, loaded, value)[0], out + column, 1, count)
