"""The single lines around the panes: the status, what has just happened, and the keys."""

from __future__ import annotations

import os
import signal
from bisect import bisect_right
from collections.abc import Sequence

from textual.events import Click

from ..schema import events
from .canvas import Canvas
from .state.debugger import Debugger
from .state.index import position_of
from .styled_text import Line, fit, spread, width_of, wrap

Hint = tuple[str, str, str]  # a key, what it does, and its action
MAX_LABEL = 32


class Bar(Canvas):
    """A widget of one line. A subclass gives `line`."""

    def line(self, width: int) -> Line:
        raise NotImplementedError

    def draw(self) -> Sequence[Line]:
        return [[(" ", ""), *self.line(self.columns - 2)]]


class Caption(Canvas):
    """The line that says what happened at the cursor. A message may take a few."""

    def __init__(self) -> None:
        super().__init__()
        self.line: Line = []
        self._rows: list[Line] = [[]]

    def show(self, line: Line, most_rows: int = 1) -> None:
        self.line = line
        rows = wrap(line, self.app.size.width - 2)[:most_rows] if most_rows > 1 else [line]
        if len(rows) != len(self._rows):
            self.styles.height = len(rows)
        self._rows = rows
        self.redraw()

    def draw(self) -> Sequence[Line]:
        return [[(" ", ""), *fit(row, self.columns - 2)] for row in self._rows]


class Status(Bar):
    """The top line: the target, the cursor's place and the state of the run."""

    def __init__(self, debugger: Debugger) -> None:
        super().__init__()
        self._debugger = debugger

    def line(self, width: int) -> Line:
        moment = self._debugger.moment
        index, started = moment.index, moment.log.started
        call = bisect_right(index.top_calls, moment.position, key=position_of)
        phase, state = index.phase_at(moment.position), run_state(self._debugger)
        pause = self._debugger.live.pause if self._debugger.live else None
        # Only the first call with each signature is on the record.
        made = max(sum(moment.log.call_counts.values()), pause.calls if pause else 0)
        calls: Line = [(f"call {call}/{len(index.top_calls)}", "")]
        calls += [(f" recorded, of {made:,}", "dim")] * (made > len(index.top_calls))
        is_training = moment.log.history.is_training
        parts: list[tuple[int, Line]] = [
            (4, [("hybridviz", "key")]),
            (0, [(os.path.basename(started.target), "strong")]),
            (3, [(f"MXNet {started.mxnet} rules" + ", strict" * started.strict, "dim")]),
            (0, _step_line(self._debugger) if is_training else []),
            (2 + 2 * is_training, calls * bool(index.top_calls)),
            (2 * is_training, [(f"event {moment.position}/{index.last}", "")]),
            (1 + 2 * is_training, [(phase, phase)]),
        ]
        for dispensable in range(5, 0, -1):
            left = [
                piece for rank, part in parts if part and rank < dispensable for piece in (*part, ("   ", ""))
            ]
            if width_of(left) + width_of(state) < width:
                break
        return spread(left[:-1], state, width)


def _step_line(debugger: Debugger) -> Line:
    log, step = debugger.index.log, max(debugger.moment.step, 1)
    is_whole = log.is_finished or step < log.history.last_step
    name, comma, epoch = log.history.when(step).partition(",")
    return [(name, "strong"), (f" of {log.history.last_step}" * is_whole, "dim"), (comma + epoch, "")]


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
        call = f" in call {pause.calls}" * (pause.calls > 1 and not log.history.is_training)
        where = where if len(where) <= MAX_LABEL else where[: MAX_LABEL - 1] + "…"
        return [(f"‖ PAUSED{where}", "warning"), (call, "dim")]
    if live and live.status is not None and live.status < 0:
        return [(f"x KILLED by {_signal_name(-live.status)}", "error")]
    alive: Line = [(" · live", "dim")] * bool(pause)
    if failures := log.events_of(events.RunFailed):
        phase = debugger.index.phase_at(log.position_of(log.errors[failures[0].error]))
        return [(f"x FAILED in {phase}", "error"), *alive]
    if live and live.status:
        return [(f"x EXITED with status {live.status}", "error")]
    return [("✓ FINISHED", "ok"), *alive] if log.is_finished or live else [("! INCOMPLETE", "warning")]


def _signal_name(number: int) -> str:
    return {each.value: each.name for each in signal.Signals}.get(number, f"signal {number}")


def ending_text(status: int) -> str:
    return f"was killed by {_signal_name(-status)}" if status < 0 else f"exited with status {status}"


class KeyBar(Bar):
    """The last line: as many key hints as fit, and always the last two. Each can be clicked."""

    hints: Sequence[Hint] = ()

    def show(self, hints: Sequence[Hint]) -> None:
        if hints != self.hints:
            self.hints = hints
            self.redraw()

    def _fitting(self, width: int) -> list[Hint]:
        hints = list(self.hints)
        while len(hints) > 2 and sum(len(key) + len(text) + 3 for key, text, _ in hints) > width + 2:
            del hints[-3]
        return hints

    def line(self, width: int) -> Line:
        return [
            piece for key, text, _ in self._fitting(width) for piece in ((key, "key"), (f" {text}  ", "dim"))
        ]

    async def on_click(self, event: Click) -> None:
        column = 1
        for key, text, action in self._fitting(self.size.width - 2):
            column += len(key) + len(text) + 3
            if event.x < column:
                await self.app.run_action(action)
                return
