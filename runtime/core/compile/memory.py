"""Scratch memory: where each buffer lies in an arena, and the arenas that all programs share."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Iterable, Sequence

import numpy as np

from .builder import Step
from .views import Buffer

ALIGNMENT = 64
_MOST_IDLE = 3
_idle: list[list[np.ndarray]] = []


def bytes_for(buffer: Buffer) -> int:
    return -(-buffer.size * buffer.dtype.itemsize // ALIGNMENT) * ALIGNMENT


def aligned(size: int) -> np.ndarray:
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size]


def plan(steps: Sequence[Step], elsewhere: Iterable[Buffer]) -> tuple[dict[Buffer, int], int]:
    """Each buffer's offset, and the arena's size. Each takes the lowest gap, for as long as it is used."""
    last = {view.buffer: index for index, step in enumerate(steps) for view in step.views}
    offsets: dict[Buffer, int] = {}
    gaps: list[tuple[int, float]] = [(0, float("inf"))]
    size, skipped = 0, set(elsewhere)
    for index, step in enumerate(steps):
        buffers = [each for each in dict.fromkeys(view.buffer for view in step.views) if each not in skipped]
        for buffer in buffers:
            if buffer not in offsets:
                needed = bytes_for(buffer)
                place = next(each for each, (start, end) in enumerate(gaps) if end - start >= needed)
                start, end = gaps[place]
                gaps[place : place + 1] = [(start + needed, end)] if end > start + needed else []
                offsets[buffer], size = start, max(size, start + needed)
        for buffer in buffers:
            if last[buffer] == index:
                _free(gaps, offsets[buffer], offsets[buffer] + bytes_for(buffer))
    return offsets, size


def _free(gaps: list[tuple[int, float]], start: int, end: float) -> None:
    place = bisect.bisect(gaps, (start, end))
    if gaps[place][0] == end:
        end = gaps.pop(place)[1]
    if place and gaps[place - 1][1] == start:
        place -= 1
        start = gaps.pop(place)[0]
    gaps.insert(place, (start, end))


def take(size: int) -> np.ndarray:
    """An arena that is the caller's alone. One far too large is left for the program that needs it."""
    for holder in reversed(_idle[:]):
        with contextlib.suppress(IndexError):  # Another thread was quicker.
            if size <= len(holder[0]) <= 4 * size + 2**20:
                return holder.pop()
    _idle[:] = [
        holder for holder in _idle if any(len(each) > size or 4 * len(each) < size for each in holder[:])
    ]
    return aligned(size)


def give_back(arena: np.ndarray) -> None:
    _idle[:] = [*filter(None, _idle), [arena]][-_MOST_IDLE:]
