"""The course of training: one series as a plot, above the list of all."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

from textual import events
from textual.binding import Binding

from ...replay import History, Param, Site
from ...replay.tracks import Track, tracks_of
from ...structure.formatting import number_text
from ..messages import GoToStep
from ..plot import LABEL_WIDTH, Plot, Window, bars
from ..state.moment import Moment
from ..styled_text import SEVERITY_GLYPHS, Line, fit, tail
from .base import Pane

MEASURES = ("gradient", "update")
ZOOM = 4
LEAST_STEPS = 16  # in view


class HistoryPane(Pane[Track]):
    """Plots of training, with a cursor of their own. Enter takes the other panes to its step."""

    TITLE = "History"
    SHORTEST_TITLE = "Hist"
    KEY = "9"
    SLOT = "middle"
    BINDINGS = [
        Binding("enter", "activate", "go to step"),
        Binding("h,left", "travel(-1)", "earlier"),
        Binding("l,right", "travel(1)", "later"),
        Binding("z", "magnify(1)", "closer"),
        Binding("Z", "magnify(-1)", "further", show=False),
        Binding("v", "next_measure", "gradients or updates"),
    ]

    def __init__(self, moment: Moment, is_live: bool) -> None:
        super().__init__(moment, is_live)
        self.reset()

    def reset(self) -> None:
        self.cursor, self.measure_shown, self._followed = 1, MEASURES[0], 0
        self._window: Window | None = None
        self._plot: tuple[Hashable, Plot] | None = None
        self._name_width = 0

    @property
    def history(self) -> History:
        return self.moment.log.history

    @property
    def window_of_steps(self) -> Window:
        return self._window or Window(1, self.history.last_step)

    @property
    def header_height(self) -> int:
        inside = self.lines - 2
        listed = min(len(self.rows), max(inside * 2 // 5, 3))
        return inside - listed if self.rows and inside - listed >= 3 else 0

    def is_offered(self, moment: Moment) -> bool:
        return moment.log.history.is_training

    def build(self, follow: bool) -> tuple[Sequence[Track], int | None]:
        if follow and self.moment.step != self._followed:
            self._followed = self.moment.step
            self._place_cursor(self.moment.step)
        rows = tracks_of(self.history, self.measure_shown) if self.history.is_training else []
        self._name_width = max((len(each.name) for each in rows), default=0)
        kept = next((at for at, each in enumerate(rows) if self.row and each.name == self.row.name), 0)
        self.selected = self.selected if self.is_filtered else kept
        return rows, None

    def placeholder(self) -> list[Line]:
        return [[("The loss, the learning rate and the gradients show here from the second step on.", "dim")]]

    def footing(self) -> str:
        if self.is_filtered or not self.row:
            return super().footing()
        track, sample = self.row, self.row.series.nearest(self.cursor)
        what = {"gradient": "gradient norm of ", "update": "update ratio of "}.get(track.measure, "")
        taken = f" (taken at {sample[0]})" if sample and sample[0] != self.cursor else ""
        return f"{self.history.when(self.cursor)} · {what}{track.name} {self._value(track)}{taken}"

    def header(self) -> list[Line]:
        if not (height := self.header_height):
            return []
        series, window = self.rows[self.selected].series, self.window_of_steps
        key = series, self.history.version, window, self.page_width, height
        if self._plot is None or self._plot[0] != key:
            self._plot = key, Plot(series, window, self.page_width - 1, height - 1)
        findings = [each for each in reversed(self.moment.findings) if each.step and each.severity != "note"]
        marks = {each.step: (SEVERITY_GLYPHS[each.severity], f"{each.severity} strong") for each in findings}
        return [fit(line, self.page_width) for line in self._plot[1].lines(self.cursor, marks)]

    def _value(self, track: Track) -> str:
        sample = track.series.nearest(self.cursor)
        return "not finite" if sample and math.isnan(sample[1]) else number_text(sample and sample[1])

    def line(self, row: Track, width: int) -> Line:
        names = min(self._name_width, width * 3 // 10)
        remark = f" grows from step {row.onset}" if row.onset else f" {row.measure}"
        room = len(f" grows from step {self.history.last_step}")
        columns = max(min(width - names - room - 12, 40), 4)
        return [
            (f"{tail(row.name, names):{names}} ", "" if row.measure else "strong"),
            (bars(row.series, self.window_of_steps, columns), "note"),
            (f" {self._value(row):>10}", "shape"),
            (remark, "warning" if row.onset else "dim"),
        ]

    def words(self, row: Track) -> str:
        return f"{row.name} {self._value(row)}"

    def target(self, row: Track) -> Param | Site | None:
        return row.subject

    def choose(self, row: Track) -> None:
        self._place_cursor(row.onset or self.cursor)

    def activate(self, row: Track) -> None:
        self.post_message(GoToStep(self.cursor))

    def _place_cursor(self, step: int) -> None:
        self.cursor = max(min(step, self.history.last_step), 1)
        if self._window and not self._window.holds(self.cursor):
            self._frame(self._window.last - self._window.first)
        self.redraw()

    def _frame(self, steps: int) -> None:
        """Show that many around the cursor."""
        last, steps = self.history.last_step, max(steps, LEAST_STEPS)
        first = max(min(self.cursor - steps // 2, last - steps), 1)
        self._window = Window(first, first + steps) if steps < last - 1 else None

    def action_travel(self, direction: int) -> None:
        """By a column, or to a finding on the way."""
        window, columns = self.window_of_steps, self._plot[1].columns if self._plot else 1
        goal = self.cursor + direction * max((window.last - window.first) // columns, 1)
        marked = [each.step for each in self.moment.findings if (each.step - self.cursor) * direction > 0]
        self._place_cursor(min([goal, *marked], key=lambda step: step * direction))

    def action_magnify(self, direction: int) -> None:
        window = self.window_of_steps
        self._frame(int((window.last - window.first) * ZOOM**-direction))
        self.redraw()

    def action_next_measure(self) -> None:
        self.measure_shown = MEASURES[1 - MEASURES.index(self.measure_shown)]
        self.rebuild()

    def header_clicked(self, event: events.Click) -> None:
        if self._plot:
            self._place_cursor(self.window_of_steps.step_of(event.x - LABEL_WIDTH - 2, self._plot[1].columns))
            if event.chain > 1:
                self.action_activate()
