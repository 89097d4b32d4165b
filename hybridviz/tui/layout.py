"""Which panes show. A large terminal has six at once; a small one has one, with a second pinned below."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from textual import events
from textual.containers import Container

from .frame import Tab
from .panes import PANES, Pane, ProblemsPane, SourcePane
from .state.moment import Moment

WIDE = 110, 26
_SHARING = (("parameters", "partitions"), ("problems", "output"))
_GRID_ORDER = ("steps", "graph", "why", "parameters", "partitions", "source", "problems", "output")
_NUMBERS = {name: number for number, name in enumerate(PANES, 1)}
_SHORT = {"parameters": "Params", "partitions": "Parts", "output": "Out"}


class Panes(Container):
    def __init__(self, moment: Moment, is_live: bool) -> None:
        self.panes = {name: kind(moment) for name, kind in PANES.items()}
        super().__init__(*(self.panes[name] for name in _GRID_ORDER))
        self.moment, self.active, self.previous = moment, "graph", "graph"
        self.is_live = cast(SourcePane, self.panes["source"]).is_live = is_live
        self._arranged: list[str] = []
        self.is_zoomed = self.has_output = self.script_runs = False
        self._fronts: dict[tuple[str, str], str] = {}  # which of two panes that share a place the user chose
        for name, pane in self.panes.items():
            pane.id = name

    @property
    def current(self) -> Pane:
        return self.panes[self.active]

    @property
    def is_wide(self) -> bool:
        return self.size.width >= WIDE[0] and self.size.height >= WIDE[1]

    def show(self, moment: Moment, sender: object = None) -> None:
        has_new_problem = moment.finding is not None and moment.finding is not self.moment.finding
        self.moment = moment
        if has_new_problem and self.active != "output":
            self._fronts.pop(_SHARING[1], None)
        self.rearrange()
        for pane in self.panes.values():
            pane.show(moment, follow=pane is not sender)

    def activate(self, name: str) -> None:
        if name != self.active:
            self.previous, self.active = self.active, name
        self._fronts |= {pair: name for pair in _SHARING if name in pair}
        self.rearrange()
        self.screen.set_focus(self.current)

    def _shown(self) -> list[str]:
        """In a small terminal, the last is the pinned one."""
        if self.is_zoomed or self.size.height < 12:
            return [self.active]
        if self.is_wide:
            is_quiet = self.has_output and not self.moment.finding
            is_quiet &= all(each.severity == "note" for each in self.moment.findings)
            defaults = "parameters", "output" if is_quiet else "problems"
            side, below = map(self._fronts.get, _SHARING, defaults)
            # A model file has no source, and often no problem: the graph takes their room.
            has_source = self.is_live or self.moment.log.sources.files or self.active == "source"
            has_below = has_source or self.moment.findings or self.active == below
            return ["steps", "graph", "why", side, *["source"] * bool(has_source), *[below] * bool(has_below)]
        wishes = {
            "problems": self.moment.finding,
            "output": self.script_runs and self.has_output,
            "source": self.moment.log.sources.files and (self.moment.finding or not self.moment.graph),
            "why": True,
            "graph": True,
        }
        return [self.active, next(name for name, holds in wishes.items() if holds and name != self.active)]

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
        problems, is_grid, is_cramped = (
            len(self.moment.findings),
            self.has_class("grid"),
            self.size.width < 100,
        )
        for name, pane in self.panes.items():
            names: Sequence[str] = tuple(self.panes) if name == self.active else (name,)
            if is_grid:
                names = next((pair for pair in _SHARING if name in pair), (name,))
            tabs = []
            for each in names:
                word = _SHORT.get(each, each.title()) if len(names) > 2 and is_cramped else each.title()
                word += f"({problems})" * bool(problems and each == "problems")
                tabs.append(Tab(f"{_NUMBERS[each]} {word}", f"pane('{each}')" * (each != name)))
            if (tabs, name == self.active) != (pane.tabs, pane.is_active):
                pane.tabs, pane.is_active = tabs, name == self.active
                pane.redraw()

    def on_resize(self) -> None:
        self.rearrange()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget.id in self.panes and event.widget.has_focus and event.widget.id != self.active:
            self.activate(event.widget.id)
