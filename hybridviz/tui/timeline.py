"""The phases of the run on one line. It is heavy up to the cursor, and a click moves that."""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from textual import events

from .bars import Bar
from .messages import Seek
from .state.index import Index
from .state.moment import Moment
from .styled_text import SEVERITY_GLYPHS, Line

Section = tuple[int, str]  # where it starts, and its label
_PAST, _AHEAD = "━", "─"
_MIN_TRACK = 2


class Timeline(Bar):
    """A bar of the run's phases, which marks the cursor."""

    def __init__(self, moment: Moment) -> None:
        super().__init__()
        self.moment = moment
        self._positions: list[int] = []

    def show(self, moment: Moment) -> None:
        self.moment = moment
        self.redraw()

    def line(self, width: int) -> Line:
        moment, index = self.moment, self.moment.index
        text, self._positions = _track(index, moment.position, width)
        track = [column for column, glyph in enumerate(text) if glyph == _PAST]
        if not track:
            return []

        def column_of(position: int) -> int:
            first = bisect_left(track, position, key=self._positions.__getitem__)
            is_exact = first < len(track) and self._positions[track[first]] == position
            return track[-1] if position == index.last else track[first if is_exact else first - 1]

        cursor = column_of(moment.position)
        text = text[:cursor] + text[cursor:].replace(_PAST, _AHEAD)
        cells = [(glyph, index.phase_at(position)) for glyph, position in zip(text, self._positions)]
        cells[cursor] = "●", "strong"
        marks = [(each.culprit.position, "!", "warning") for each in moment.findings if each.culprit]
        marks += [(e.position, SEVERITY_GLYPHS[e.severity], e.severity) for e in reversed(moment.findings)]
        for position, glyph, role in marks:
            column = column_of(position)
            cells[column] = glyph, f"{role} strong" + " reverse" * (column == cursor)
        runs = itertools.groupby(cells, lambda cell: cell[1])
        return [("".join(glyph for glyph, _ in run), role) for role, run in runs]

    def on_click(self, event: events.Click) -> None:
        if self._positions:
            is_past_end = event.x >= len(self._positions)
            position = self.moment.index.last if is_past_end else self._positions[max(event.x - 1, 0)]
            self.post_message(Seek(position, jump=True))


def _labellings(index: Index, position: int, most: int) -> Iterator[list[Section]]:
    """Ever coarser: each phase; each call, with the phases of the one at the cursor; each call; none."""
    yield index.phases[:most]
    calls = [(0, "build"), *((c.position, f"call {n}") for n, c in enumerate(index.top_calls[:most], 1))]
    here = bisect_right(calls, (position, "~")) - 1
    start, end = calls[here][0], calls[here + 1][0] if here + 1 < len(calls) else index.last + 1
    first, last = (bisect_left(index.phases, (each, "")) for each in (start, end))
    if phases := index.phases[first : min(last, first + most)]:
        named = f"{calls[here][1]}: {phases[0][1]}" if here else phases[0][1]
        yield [*calls[:here], (start, named), *phases[1:], *calls[here + 1 :]]
    yield calls


def _track(index: Index, position: int, width: int) -> tuple[str, list[int]]:
    """The line, and the position that each of its columns stands for."""
    length = index.last + 1
    for sections in _labellings(index, position, width):
        spare = width + 1 - sum(len(label) + 2 + _MIN_TRACK for _, label in sections)
        if spare >= 0:
            break
    else:
        return _PAST * width, [length * column // width for column in range(width)]
    text, positions = "", []
    ends = [start for start, _ in sections[1:]] + [length]
    # By square roots, so that a short phase is not crowded out by a long one.
    weights = [
        0,
        *itertools.accumulate(math.isqrt(end - start) + 1 for (start, _), end in zip(sections, ends)),
    ]
    for (start, label), end, before, after in zip(sections, ends, weights, weights[1:]):
        size = _MIN_TRACK + spare * after // weights[-1] - spare * before // weights[-1]
        text += f"{label} {_PAST * size} "
        positions += [start] * (len(label) + 1) + [start + (end - start) * n // size for n in range(size)]
        positions.append(max(end - 1, start))
    return text[:-1], positions[:-1]
