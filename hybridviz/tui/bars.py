"""The single lines around the panes: the status, the timeline, what has just happened, and the keys."""

from __future__ import annotations

import itertools
import os
import signal
from bisect import bisect_right
from collections.abc import Sequence

from textual import events
from textual.strip import Strip

from runtime.core.events import RunFailed

from .ink import SEVERITY_GLYPHS, Inked, Line, fit, spread, width_of
from .messages import Seek
from .state.debugger import Debugger
from .state.index import position_of
from .state.moment import Moment

Hint = tuple[str, str, str]  # a key, what it does, and its action


class Bar(Inked):
    ALLOW_SELECT = False
    auto_links = False

    def draw(self, width: int) -> Line:
        raise NotImplementedError

    def render_line(self, y: int) -> Strip:
        return self.paint([(" ", ""), *self.draw(self.size.width - 2)], self.size.width)


class Caption(Bar):
    """Any one line."""

    line: Line = []

    def show(self, line: Line) -> None:
        self.line = line
        self.refresh()

    def draw(self, width: int) -> Line:
        return fit(self.line, width)


class Status(Bar):
    def __init__(self, debugger: Debugger) -> None:
        super().__init__()
        self._debugger = debugger

    def draw(self, width: int) -> Line:
        moment = self._debugger.moment
        index, started = moment.index, moment.log.started
        call = bisect_right(index.top_calls, moment.position, key=position_of)
        phase, state = index.phase_at(moment.position), run_state(self._debugger)
        parts: list[tuple[int, Line]] = [
            (4, [("hybridviz", "key")]),
            (0, [(os.path.basename(started.target), "strong")]),
            (3, [(f"MXNet {started.mxnet} rules" + ", strict" * started.strict, "dim")]),
            (2, [(f"call {call}/{len(index.top_calls)}", "")] * bool(index.top_calls)),
            (0, [(f"event {moment.position}/{index.last}", "")]),
            (1, [(phase, phase)]),
        ]
        for dispensable in range(5, 0, -1):
            left = [
                piece for rank, part in parts if part and rank < dispensable for piece in (*part, ("   ", ""))
            ]
            if width_of(left) + width_of(state) < width:
                break
        return spread(left[:-1], state, width)


def run_state(debugger: Debugger) -> Line:
    """How the run stands, whatever the cursor is on."""
    feed, live, log = debugger.feed, debugger.live, debugger.index.log
    pause = live.pause if live else None
    if feed.trouble:
        return [("x TRACE DAMAGED", "error")]
    if live and live.is_running:
        return (
            [("▶ PAUSING", "warning")]
            if live.is_interrupting
            else [("▶ RUNNING", "ok"), (" ^c pauses", "dim")]
        )
    if not feed.is_caught_up:
        return [(f"indexing {feed.progress:.0%}", "warning")]
    if pause and pause.can_go_on:
        where = f" at {pause.label}" if pause.label else ""
        return [(f"‖ PAUSED{where}", "warning"), (f" in call {pause.calls}" * (pause.calls > 1), "dim")]
    if live and live.status is not None and live.status < 0:
        names = {each.value: each.name for each in signal.Signals}
        return [(f"x KILLED by {names.get(-live.status, f'signal {-live.status}')}", "error")]
    alive: Line = [(" · live", "dim")] * bool(pause)
    if failures := log.events_of(RunFailed):
        phase = debugger.index.phase_at(log.position_of(log.errors[failures[0].error]))
        return [(f"x FAILED in {phase}", "error"), *alive]
    if live and live.status:
        return [(f"x EXITED with status {live.status}", "error")]
    return [("✓ FINISHED", "ok"), *alive] if log.is_finished or live else [("! UNFINISHED", "warning")]


class Timeline(Bar):
    """The phases of the run. It is heavy up to the cursor, and a click moves that."""

    def __init__(self, moment: Moment) -> None:
        super().__init__()
        self.moment = moment
        self._cells: list[int] = []

    def show(self, moment: Moment) -> None:
        self.moment = moment
        self.refresh()

    def draw(self, width: int) -> Line:
        moment, index = self.moment, self.moment.index
        glyphs, self._cells = _phases(index.phases, index.last + 1, width)
        marks = [(each.culprit.position, "!", "warning") for each in moment.findings if each.culprit]
        marks += [(e.position, SEVERITY_GLYPHS[e.severity], e.severity) for e in reversed(moment.findings)]
        track = [column for column, (glyph, _) in enumerate(glyphs) if glyph == "━"]
        if not track:
            return []

        def column_of(position: int) -> int:
            count = bisect_right(track, position, key=self._cells.__getitem__)
            return track[-1] if position == index.last else track[max(count - 1, 0) if position else 0]

        cursor = column_of(moment.position)
        glyphs[cursor + 1 :] = [
            ("─" if glyph == "━" else glyph, role) for glyph, role in glyphs[cursor + 1 :]
        ]
        for position, glyph, role in marks:
            glyphs[column_of(position)] = glyph, f"{role} strong"
        glyphs[cursor] = (
            ("●", "strong")
            if glyphs[cursor][0] == "━"
            else (glyphs[cursor][0], f"{glyphs[cursor][1]} reverse")
        )
        return _joined(glyphs)

    def on_click(self, event: events.Click) -> None:
        if self._cells:
            is_past_end = event.x >= len(self._cells)
            position = self.moment.index.last if is_past_end else self._cells[max(event.x - 1, 0)]
            self.post_message(Seek(position, jump=True))


def _phases(phases: Sequence[tuple[int, str]], length: int, width: int) -> tuple[Line, list[int]]:
    """One piece for each column, and the position that it stands for."""
    glyphs: Line = []
    cells: list[int] = []
    spare = width - sum(len(name) + 5 for _, name in phases[:width])
    if spare >= 0:
        for (start, name), (end, _) in zip(phases, [*phases[1:], (length, "")]):
            size = 3 + spare * end // length - spare * start // length
            glyphs += [(glyph, name) for glyph in f"{name} {'━' * size} "]
            cells += (
                [start] * (len(name) + 1)
                + [start + (end - start) * n // size for n in range(size)]
                + [end - 1]
            )
        return glyphs, cells
    # Too many phases to name each: they keep their proportions, and only long ones are named.
    cells = [length * column // width for column in range(width)]
    names = [phases[bisect_right(phases, (position, "~")) - 1][1] for position in cells]
    for name, run in itertools.groupby(names):
        size = len(list(run))
        label = f" {name} " if size > len(name) + 4 else ""
        glyphs += [(glyph, name) for glyph in f"━{label}".ljust(size, "━")]
    return glyphs, cells


def _joined(glyphs: Line) -> Line:
    runs = itertools.groupby(glyphs, lambda piece: piece[1])
    return [("".join(glyph for glyph, _ in run), role) for role, run in runs]


class KeyBar(Bar):
    """As many hints as fit, and always the last two. Each can be clicked."""

    hints: Sequence[Hint] = ()

    def show(self, hints: Sequence[Hint]) -> None:
        if hints != self.hints:
            self.hints = hints
            self.refresh()

    def _fitting(self, width: int) -> list[Hint]:
        hints = list(self.hints)
        while len(hints) > 2 and sum(len(key) + len(text) + 3 for key, text, _ in hints) > width + 2:
            del hints[-3]
        return hints

    def draw(self, width: int) -> Line:
        return [
            piece for key, text, _ in self._fitting(width) for piece in ((key, "key"), (f" {text}  ", "dim"))
        ]

    async def on_click(self, event: events.Click) -> None:
        column = 1
        for key, text, action in self._fitting(self.size.width - 2):
            column += len(key) + len(text) + 3
            if event.x < column:
                await self.app.run_action(action)
                return
