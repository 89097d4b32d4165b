"""Scratch memory: where each buffer lies in an arena, and the arenas that all programs share."""

from __future__ import annotations

import bisect
import contextlib
from collections import defaultdict
from collections.abc import Sequence

from ..ir.env import Array
from .builder import Step
from .target import Generator
from .views import Buffer

ALIGNMENT = 64
_MOST_IDLE = 3
_idle: defaultdict[Generator, list[list[Array]]] = defaultdict(list)


def bytes_for(buffer: Buffer) -> int:
    return -(-buffer.size * buffer.dtype.itemsize // ALIGNMENT) * ALIGNMENT


def plan(steps: Sequence[Step], outside: Sequence[Buffer]) -> tuple[dict[Buffer, tuple[int, int]], int]:
    """The places of all buffers, and the size of the arena, which comes before the arrays `outside` it.

    Each of the others takes the lowest gap in the arena, for as long as it is used.
    """
    places = {buffer: (position, 0) for position, buffer in enumerate(outside, 1)}
    last = {view[0]: step for step in steps for view in step.views if view[0] not in places}
    gaps: list[tuple[int, float]] = [(0, float("inf"))]
    size = 0
    for step in steps:
        for view in step.views:
            if (buffer := view[0]) not in places:
                needed = bytes_for(buffer)
                place = next(each for each, (start, end) in enumerate(gaps) if end - start >= needed)
                start, end = gaps[place]
                gaps[place : place + 1] = [(start + needed, end)] if end > start + needed else []
                places[buffer], size = (0, start), max(size, start + needed)
        for view in step.views:
            if last.get(buffer := view[0]) is step:
                del last[buffer]
                _free(gaps, places[buffer][1], places[buffer][1] + bytes_for(buffer))
    return places, size


def _free(gaps: list[tuple[int, float]], start: int, end: float) -> None:
    place = bisect.bisect(gaps, (start, end))
    if gaps[place][0] == end:
        end = gaps.pop(place)[1]
    if place and gaps[place - 1][1] == start:
        place -= 1
        start = gaps.pop(place)[0]
    gaps.insert(place, (start, end))


def take(generator: Generator, size: int) -> Array:
    """An arena that is the caller's alone. One far too large is left for the program that needs it."""
    idle = _idle[generator]
    for holder in idle[::-1]:
        with contextlib.suppress(IndexError):  # Another thread was quicker.
            if size <= len(holder[0]) <= 4 * size + 2**22:
                return holder.pop()
    idle[:] = [
        holder for holder in idle if any(len(each) > size or 4 * len(each) < size for each in holder[:])
    ]
    return generator.allocate(size + size // 4)  # Room to grow spares a rising length new pages at each step.


def release(generator: Generator) -> None:
    _idle.pop(generator, None)


def give_back(generator: Generator, arena: Array) -> None:
    idle = _idle[generator]
    idle[:] = [*filter(None, idle), [arena]][-_MOST_IDLE:]
