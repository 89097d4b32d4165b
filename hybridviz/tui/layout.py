"""Which panes show. A large terminal has six at once; a small one has one, with a second pinned below."""

from __future__ import annotations

from typing import cast

from textual import events
from textual.containers import Container
from textual.content import Content

from ..render.terminal import printable
from .messages import Retitle
from .panes import PANES, Pane, ProblemsPane
from .state.moment import Moment

WIDE = 110, 26
_SHARING = (("parameters", "partitions"), ("problems", "output"))
_GRID_ORDER = ("steps", "graph", "why", "parameters", "partitions", "source", "problems", "output")
_SHORT = {"parameters": "Params", "partitions": "Parts", "output": "Out"}


class Panes(Container):
    def __init__(self, moment: Moment, is_live: bool) -> None:
        self.panes = {name: kind(moment) for name, kind in PANES.items()}
        super().__init__(*(self.panes[name] for name in _GRID_ORDER))
        self.moment, self.active, self.previous = moment, "graph", "graph"
        self.is_live = is_live
        self.is_zoomed = self.has_output = False
        self._fronts: dict[tuple[str, str], str] = {}  # which of two panes that share a place the user chose
        self._titles: dict[str, object] = {}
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
        pinned = "problems" if self.moment.finding else "why"
        return [
            self.active,
            pinned if pinned != self.active else "source" if pinned == "problems" else "graph",
        ]

    def rearrange(self) -> None:
        shown = self._shown()
        is_grid = len(shown) > 2
        self.set_class(is_grid, "grid")
        cast(ProblemsPane, self.panes["problems"]).is_beside_source = "source" in shown
        self.set_class(len(shown) == 5, "sourceless")
        self.set_class(len(shown) == 4, "tall")
        for name, pane in self.panes.items():
            pane.display = name in shown
            pane.set_class(not is_grid and name in shown[1:], "pinned")
        self.retitle()

    def retitle(self) -> None:
        numbers = {name: number for number, name in enumerate(self.panes, 1)}
        problems = len(self.moment.findings)
        for name, pane in self.panes.items():
            if self.has_class("grid"):
                tabs = next((pair for pair in _SHARING if name in pair), (name,))
            else:
                tabs = tuple(self.panes) if name == self.active else (name,)  # type: ignore[assignment]
            heading = f"/{pane.pattern}: {len(pane.rows)} found" if pane.is_filtered else pane.heading
            if self._titles.get(name) == (state := (tabs, heading, self.size.width, problems)):
                continue
            self._titles[name] = state
            words = {
                each: _SHORT.get(each, each.title())
                if len(tabs) > 2 and self.size.width < 100
                else each.title()
                for each in tabs
            }
            if problems and "problems" in words:
                words["problems"] += f"({problems})"
            titles = [
                Content.styled(f"[{numbers[each]} {words[each]}]", "bold")
                if each == name
                else Content(f"{numbers[each]} {words[each]}").stylize(f"@click=app.pane('{each}')")
                for each in tabs
            ]
            pane.border_title = Content(" ").join(titles)
            pane.border_subtitle = Content(printable(heading)) if heading else None

    def on_retitle(self, message: Retitle) -> None:
        message.stop()
        self.retitle()

    def on_resize(self) -> None:
        self.rearrange()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget.id in self.panes and event.widget.has_focus and event.widget.id != self.active:
            self.activate(event.widget.id)
