"""A page of text over the panes, such as the help."""

from __future__ import annotations

from collections.abc import Sequence

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from ..frame import Frame, Tab
from ..styled_text import Line, fit, width_of, wrap


class Page(Frame, can_focus=True):
    """Scrolling text in a frame. A wrapped line is indented to its second piece."""

    BINDINGS = [
        Binding("j,down", "move(1)"),
        Binding("k,up", "move(-1)"),
        Binding("ctrl+d,space,pagedown", "page(1)"),
        Binding("ctrl+u,pageup", "page(-1)"),
        Binding("g,home", "edge(-1)"),
        Binding("G,end", "edge(1)"),
    ]

    def __init__(self, title: str, heading: str, text: Sequence[Line] = (), wraps: bool = True) -> None:
        super().__init__()
        self.tabs, self.heading = [Tab(title)], heading
        self._text, self._wraps = text, wraps
        self._rows: Sequence[Line] = ()

    @property
    def length(self) -> int:
        return len(self._rows)

    def window(self) -> Sequence[Line]:
        rows = self._rows[self.top : self.top + self.page_height]
        return [fit([(" ", ""), *row], self.page_width) for row in rows]

    def show(self, text: Sequence[Line]) -> None:
        self._text = self._rows = text
        if self._wraps:
            width = max(self.page_width - 2, 20)
            hang = (min(width_of(line[:1]), width // 3) * (len(line) > 1) for line in text)
            self._rows = [row for line, indent in zip(text, hang) for row in wrap(line, width, indent)]
        self.move_top(self.top)

    def resized(self) -> None:
        self.show(self._text)

    def action_move(self, rows: int) -> None:
        self.move_top(self.top + rows)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.page_height // 2, 1))

    def action_edge(self, direction: int) -> None:
        self.action_move(direction * self.length)


class PageScreen(ModalScreen[None]):
    """A Page as a dialog."""

    AUTO_FOCUS = "Page"
    BINDINGS = [Binding("escape,q,question_mark,enter,ctrl+c", "dismiss")]

    def __init__(self, title: str, lines: Sequence[Line]) -> None:
        super().__init__()
        self._page = Page(title, "j/k scroll · Esc close", lines)
        self._page.styles.max_height = 2 * len(lines) + 2

    def compose(self) -> ComposeResult:
        yield self._page

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.dismiss()
