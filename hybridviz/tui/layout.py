"""The layout of the panes. A large terminal has six slots; a small one shows one pane, and pins a second."""

from __future__ import annotations

import math
from typing import TypeVar

from textual import events
from textual.containers import Container

from .frame import Tab
from .keys import key_text
from .panes import PANES, Pane
from .panes.base import SLOTS, Slot
from .panes.problems import ProblemsPane
from .state.moment import Moment

WIDE = 110, 26
SomePane = TypeVar("SomePane")


class Panes(Container):
    """Holds every pane, and decides which show."""

    def __init__(self, moment: Moment, is_live: bool) -> None:
        self.panes = {name: kind(moment, is_live) for name, kind in PANES.items()}
        super().__init__(*sorted(self.panes.values(), key=lambda pane: SLOTS.index(pane.SLOT)))
        self.moment, self.active, self.previous, self.is_live = moment, "graph", "graph", is_live
        self._arranged: list[str] = []
        self.is_zoomed = self.has_output = self.script_runs = self.is_stepping = self._is_at_line = False
        self._suited = "graph"
        self._fronts: dict[Slot, str] = {}  # the pane that the user chose in each slot
        for name, pane in self.panes.items():
            pane.id = name
            pane.add_class(pane.SLOT)

    def of(self, kind: type[SomePane]) -> SomePane:
        return next(pane for pane in self.panes.values() if isinstance(pane, kind))

    @property
    def current(self) -> Pane[object]:
        return self.panes[self.active]

    @property
    def is_wide(self) -> bool:
        return self.size.width >= WIDE[0] and self.size.height >= WIDE[1]

    @property
    def offered(self) -> list[str]:
        return [
            name for name, pane in self.panes.items() if pane.is_offered(self.moment) or name == self.active
        ]

    def show(self, moment: Moment, sender: object = None) -> None:
        has_new_problem = moment.finding is not None and moment.finding is not self.moment.finding
        self.moment = moment
        if has_new_problem and self.current.SLOT != "lower-right":
            self._fronts.pop("lower-right", None)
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
            self._suited = suited
            if self.active in ("graph", "history"):
                self.activate(suited, has_focus=self.screen.focused in (None, self.current))
            elif self.current.SLOT != "middle":
                self._fronts["middle"] = suited

    def activate(self, name: str, has_focus: bool = True) -> None:
        if name != self.active:
            self.previous, self.active = self.active, name
        self._fronts[self.current.SLOT] = name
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
            firsts = {pane.SLOT: name for name, pane in reversed(self.panes.items())}
            fronts: dict[Slot, str] = {**firsts, "lower-right": lower, **self._fronts}
            # A model file has no source, and often no problem: the graph takes their room.
            has_left = self.is_live or self.moment.log.sources.files or self.current.SLOT == "lower-left"
            has_right = has_left or self.moment.findings or self.current.SLOT == "lower-right"
            is_used = {"lower-left": has_left, "lower-right": has_right}
            return [fronts[slot] for slot in SLOTS if is_used.get(slot, True)]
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
        self.of(ProblemsPane).is_beside_source = "source" in shown
        self.set_class(len(shown) == 5, "sourceless")
        self.set_class(len(shown) == 4, "tall")
        for name, pane in self.panes.items():
            pane.display = name in shown
            pane.set_class(not is_grid and name in shown[1:], "pinned")

    def _retitle(self) -> None:
        is_grid, offered = self.has_class("grid"), self.offered
        for name, pane in self.panes.items():
            names = offered if name == self.active else [name]
            if is_grid:
                names = [each for each in offered if self.panes[each].SLOT == pane.SLOT]
            room = math.inf if is_grid or len(names) == 1 else self.size.width / len(names)
            tabs = [Tab(self._label(each, room), f"pane('{each}')" * (each != name)) for each in names]
            if (tabs, name == self.active) != (pane.tabs, pane.is_active):
                pane.tabs, pane.is_active = tabs, name == self.active
                pane.redraw()

    def _label(self, name: str, room: float) -> str:
        """The text of a pane's tab, where each tab has `room` columns."""
        pane = self.panes[name]
        title = (room < 9.5 and pane.SHORTEST_TITLE) or (room < 12.5 and pane.SHORT_TITLE) or pane.TITLE
        return f"{key_text(pane.KEY)} {title}{pane.badge(self.moment)}"

    def on_resize(self) -> None:
        self.rearrange()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget.id in self.panes and event.widget.has_focus and event.widget.id != self.active:
            self.activate(event.widget.id)
