"""Edges as lanes beside a list, as `git log --graph` draws them. Sets of lanes are bit masks."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple


class Lanes(NamedTuple):
    """One row's edges, as bit masks of the lanes `passing` into it, that it `reads`, and `ending` there."""

    own: int | None
    passing: int
    reads: int
    ending: int


def lay_out(sources: Sequence[Collection[int] | None]) -> list[Lanes]:
    """`sources` holds, for each row, the earlier rows that it reads. A heading has None."""
    last_reader = {source: row for row, each in enumerate(sources) for source in each or ()}
    rows: list[Lanes] = []
    passing = 0
    for row, each in enumerate(sources):
        if each is None:
            rows.append(Lanes(None, passing, 0, 0))
            continue
        reads = ending = 0
        for source in each:
            bit = 1 << (rows[source].own or 0)
            reads |= bit
            if last_reader[source] == row:
                ending |= bit
        free = ending or ~passing
        own = (free & -free).bit_length() - 1
        rows.append(Lanes(own, passing, reads, ending))
        passing = passing & ~ending | (row in last_reader) << own
    return rows


def draw(lanes: Lanes, count: int) -> str:
    """The first `count` lanes. The last of them stands for any beyond."""
    own, last = lanes.own, count - 1
    passing, reads, ending = (mask & ((1 << last) - 1) | bool(mask >> last) << last for mask in lanes[1:])
    if lanes.passing >> last != lanes.ending >> last:
        ending &= ~(1 << last)
    own = None if own is None else min(own, last)
    touched = reads | (0 if own is None else 1 << own)
    left, right = (touched & -touched).bit_length() - 1, touched.bit_length() - 1
    cells = []
    for lane in range(count):
        bit, is_between = 1 << lane, left < lane < right
        if lane == own:
            glyph = "»" if own != lanes.own else "○" if reads and not lanes.ending else "●"
        elif ending & bit:
            glyph = "┴" if is_between else "╯" if lane == right else "╰"
        elif reads & bit:
            glyph = "┼" if is_between else "┤" if lane == right else "├"
        elif passing & bit:
            glyph = "┊" if lane == last and lanes.passing >> count else "│"
        else:
            glyph = "─" if is_between else " "
        cells.append(glyph + ("─" if left <= lane < right else " "))
    return "".join(cells)
