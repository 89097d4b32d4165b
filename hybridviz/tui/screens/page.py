"""A page of text over the panes, such as the help."""

from __future__ import annotations

from collections.abc import Sequence

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.strip import Strip

from ..ink import Inked, Line, width_of, wrap


class Page(Inked, can_focus=True):
    """A long line hangs below its second piece."""

    BINDINGS = [
        Binding("j,down", "scroll_down"),
        Binding("k,up", "scroll_up"),
        Binding("ctrl+d,space,pagedown", "page_down"),
        Binding("ctrl+u,pageup", "page_up"),
        Binding("g", "scroll_home"),
        Binding("G", "scroll_end"),
    ]

    def __init__(self, lines: Sequence[Line] = (), wraps: bool = True) -> None:
        super().__init__()
        self._lines, self._wraps = lines, wraps
        self._rows: Sequence[Line] = ()

    def show(self, lines: Sequence[Line]) -> None:
        self._lines = self._rows = lines
        if self._wraps:
            width = max(self.size.width - 1, 20)
            hang = (min(width_of(line[:1]), width // 3) * (len(line) > 1) for line in lines)
            self._rows = [row for line, indent in zip(lines, hang) for row in wrap(line, width, indent)]
        self.virtual_size = Size(0, len(self._rows))
        self.refresh()

    def on_resize(self) -> None:
        self.show(self._lines)

    def render_line(self, y: int) -> Strip:
        number = y + int(self.scroll_y)
        return self.paint(self._rows[number] if number < len(self._rows) else [], self.size.width)


class PageScreen(ModalScreen[None]):
    AUTO_FOCUS = "Page"
    BINDINGS = [Binding("escape,q,question_mark,enter", "dismiss")]

    def __init__(self, title: str, lines: Sequence[Line]) -> None:
        super().__init__()
        self._page = Page(lines)
        self._page.border_title, self._page.border_subtitle = Content(title), "j/k scroll · Esc close"
        self._page.styles.max_height = 2 * len(lines) + 2

    def compose(self) -> ComposeResult:
        yield self._page

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.dismiss()
