"""The key hints of the last line, most useful first."""

from __future__ import annotations

from . import keys
from .bars import Hint
from .layout import Panes
from .state.debugger import Debugger


def hints_for(debugger: Debugger, panes: Panes) -> list[Hint]:
    live, pane = debugger.live, panes.current
    hints: list[Hint] = [("s/S", "step", "move('event', 1)"), ("n/N", "over", "move('over', 1)")]
    hints += [("^c", "pause", "interrupt")] if live and live.is_running else [("c", "continue", "proceed(1)")]
    python: list[Hint] = [("!", "Python", "python")] * bool(live and live.pause)
    is_in_python = bool(live and live.pause and live.pause.is_in_python)
    hints += python * is_in_python
    hints += [("Esc", "back", "escape")] * (pane.is_filtered or panes.is_zoomed)
    hints += (
        [("</>", "axis", "axis(1)")] if pane.id == "why" else [("w", "why", "why")] * (pane.id != "history")
    )
    own = [each for each in pane.own_bindings() if each.show]
    mine = [(keys.key_text(each.key), each.description, f"focused.{each.action}") for each in own]
    hints += mine[: 3 if pane.id == "history" else 1] * (pane.id != "graph")
    hints += [("v", "overlay", "overlay")] * (pane.id == "graph")
    hints += [("F", "fix", "fix")] * bool(live and any(x.severity != "note" for x in debugger.findings))
    hints += python * (not is_in_python)
    hints += [("i/I", "training step", "iterate(1)")] * debugger.index.log.history.is_training
    hints += [("p", "arrays", "arrays")] * bool(live and live.pause or debugger.kind == "model")
    hints += [("]", "problem", "problem(1)")] * (len(debugger.findings) > bool(debugger.moment.finding))
    hints += [
        ("b", "break", "toggle_breakpoint"),
        ("/", "search", "prompt('/')"),
        (":", "command", "prompt(':')"),
    ]
    hints += [each for each in mine if each not in hints]
    hints += [("r/R", "out", "move('out', 1)"), ("e", "edit", "edit"), ("+", "zoom", "zoom")]
    hints += [("^r", "run again", "restart")] * bool(live)
    return [*hints, ("?", "help", "help"), ("q", "quit", "quit")]
