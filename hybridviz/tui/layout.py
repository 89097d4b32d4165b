"""Which panes show. A large terminal has six at once; a small one has one, with a second pinned below."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from textual import events
from textual.containers import Container

from .frame import Tab
from .panes import PANE_KEYS, PANES, Pane, ProblemsPane, SourcePane
from .state.moment import Moment

WIDE = 110, 26
_SIDE, _BELOW, _MIDDLE = ("parameters", "partitions"), ("problems", "output", "python"), ("graph", "history")
_SHARING = _MIDDLE, _SIDE, _BELOW
_GRID_ORDER = ("steps", *_MIDDLE, "why", *_SIDE, "source", *_BELOW)
_SHORT = {"parameters": "Params", "partitions": "Parts", "output": "Out"}
_SHORTER = {"source": "Src", "problems": "Probs", "parameters": "Par", "history": "Hist", "python": "Py"}


class Panes(Container):
    def __init__(self, moment: Moment, is_live: bool) -> None:
        self.panes = {name: kind(moment) for name, kind in PANES.items()}
        super().__init__(*(self.panes[name] for name in _GRID_ORDER))
        self.moment, self.active, self.previous = moment, "graph", "graph"
        self.is_live = cast(SourcePane, self.panes["source"]).is_live = is_live
        self._arranged: list[str] = []
        self.is_zoomed = self.has_output = self.script_runs = self.is_stepping = self._is_at_line = False
        self._suited = "graph"
        self._fronts: dict[tuple[str, ...], str] = {}  # which of the panes that share a place the user chose
        for name, pane in self.panes.items():
            pane.id = name

    @property
    def current(self) -> Pane:
        return self.panes[self.active]

    @property
    def is_wide(self) -> bool:
        return self.size.width >= WIDE[0] and self.size.height >= WIDE[1]

    @property
    def offered(self) -> list[str]:
        """History needs a run that trains, and Python a live script."""
        applies = {"history": self.moment.log.history.is_training, "python": self.is_live}
        return [name for name in self.panes if applies.get(name, True) or name == self.active]

    def show(self, moment: Moment, sender: object = None) -> None:
        has_new_problem = moment.finding is not None and moment.finding is not self.moment.finding
        self.moment = moment
        if has_new_problem and self.active not in _BELOW:
            self._fronts.pop(_BELOW, None)
        if not self.is_stepping:  # Or the panes would change places for the instant between two pauses.
            self.suit(moment)
        self.rearrange()
        for pane in self.panes.values():
            pane.show(moment, follow=pane is not sender)

    def suit(self, moment: Moment) -> None:
        """History comes forward when the cursor turns to whole steps, and Graph when it turns to events."""
        self._is_at_line = moment.pause is not None and moment.pause.is_at_line
        has_diverged = moment.finding is not None and moment.finding.code == "diverged"
        is_about_steps = moment.log.history.is_training and (moment.is_at_step or has_diverged)
        if (suited := "history" if is_about_steps else "graph") != self._suited:
            self._suited = self._fronts[_MIDDLE] = suited
            if self.active in _MIDDLE:
                self.activate(suited, has_focus=self.screen.focused in (None, self.current))

    def activate(self, name: str, has_focus: bool = True) -> None:
        if name != self.active:
            self.previous, self.active = self.active, name
        self._fronts |= {each: name for each in _SHARING if name in each}
        self.rearrange()
        if has_focus:
            self.screen.set_focus(self.current)

    def _shown(self) -> list[str]:
        """In a small terminal, the last is the pinned one."""
        if self.is_zoomed or self.size.height < 12:
            return [self.active]
        if self.is_wide:
            is_quiet = self.has_output and not self.moment.finding
            is_quiet &= all(each.severity == "note" for each in self.moment.findings)
            lower = "python" if self._is_at_line else "output" if is_quiet else "problems"
            middle, side, below = map(self._fronts.get, _SHARING, ("graph", "parameters", lower))
            # A model file has no source, and often no problem: the graph takes their room.
            has_source = self.is_live or self.moment.log.sources.files or self.active == "source"
            has_below = has_source or self.moment.findings or self.active == below
            return ["steps", middle, "why", side, *["source"] * bool(has_source), *[below] * bool(has_below)]
        has_source = bool(self.moment.log.sources.files)
        wishes = [
            ("source", has_source and (self._is_at_line or self.active == "python")),
            ("python", self._is_at_line),
            ("problems", self.moment.finding),
            ("output", self.script_runs and self.has_output),
            (
                "source",
                has_source and (self.moment.finding or not self.moment.graph or self.active == "history"),
            ),
            ("why", True),
            ("graph", True),
        ]
        return [self.active, next(name for name, holds in wishes if holds and name != self.active)]

    def rearrange(self) -> None:
        shown = self._shown()
        if shown != self._arranged:
            self._arranged = shown
            self._place(shown)
        self._retitle()

    def _place(self, shown: list[str]) -> None:
        is_grid = len(shown) > 2
        self.set_class(is_grid, "grid")
        cast(ProblemsPane, self.panes["problems"]).is_beside_source = "source" in shown
        self.set_class(len(shown) == 5, "sourceless")
        self.set_class(len(shown) == 4, "tall")
        for name, pane in self.panes.items():
            pane.display = name in shown
            pane.set_class(not is_grid and name in shown[1:], "pinned")

    def _retitle(self) -> None:
        problems, is_grid, offered = len(self.moment.findings), self.has_class("grid"), self.offered
        room = self.size.width / len(offered)
        words = _SHORT | _SHORTER if room < 9.5 else _SHORT if room < 12.5 else {}
        for name, pane in self.panes.items():
            names: Sequence[str] = offered if name == self.active else (name,)
            if is_grid:
                names = next(
                    ([x for x in each if x in offered] for each in _SHARING if name in each), (name,)
                )
            tabs = []
            for each in names:
                word = words.get(each, each.title()) if not is_grid and len(names) > 1 else each.title()
                word += f"({problems})" * bool(problems and each == "problems")
                tabs.append(Tab(f"{PANE_KEYS[each]} {word}", f"pane('{each}')" * (each != name)))
            if (tabs, name == self.active) != (pane.tabs, pane.is_active):
                pane.tabs, pane.is_active = tabs, name == self.active
                pane.redraw()

    def on_resize(self) -> None:
        self.rearrange()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget.id in self.panes and event.widget.has_focus and event.widget.id != self.active:
            self.activate(event.widget.id)
