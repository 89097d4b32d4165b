"""A framed window on a long list, with tabs above, a heading below, and a scroll bar in its right edge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from textual import events

from .canvas import Canvas
from .styled_text import Line, fit, width_of

WHEEL_ROWS = 3
_QUIET, _FOCUSED = tuple("╭╮╰╯─│"), tuple("┏┓┗┛━┃")


class Tab(NamedTuple):
    """A label in a frame's top edge, and what a click on it runs. The frame's own tab has no `action`."""

    text: str
    action: str = ""


class Frame(Canvas):
    """A scrolling list in a frame. A subclass gives `length` and `window`."""

    def __init__(self) -> None:
        super().__init__()
        self.top = 0
        self.is_active = True  # It stays so while the prompt has the focus.
        self.tabs: Sequence[Tab] = ()
        self.heading = ""

    @property
    def length(self) -> int:
        raise NotImplementedError

    def window(self) -> Sequence[Line]:
        """The lines from `top` on, each as wide as the inside of the frame."""
        raise NotImplementedError

    @property
    def header_height(self) -> int:
        return 0

    def header(self) -> Sequence[Line]:
        """`header_height` lines that stay above the list."""
        return ()

    def header_clicked(self, event: events.Click) -> None:
        """Its coordinates are the frame's."""

    def footing(self) -> str:
        return self.heading

    @property
    def page_height(self) -> int:
        return max(self.lines - 2 - self.header_height, 0)

    @property
    def page_width(self) -> int:
        return max(self.columns - 2, 0)

    def move_top(self, top: int) -> None:
        self.top = max(min(top, self.length - self.page_height), 0)
        self.redraw()

    def draw(self) -> Sequence[Line]:
        *corners, flat, upright = _FOCUSED if self.is_active else _QUIET
        role, width, height = "focus" if self.is_active else "frame", self.page_width, self.page_height

        def edge(left: str, words: Line, right: str) -> Line:
            words = [(" ", ""), *fit(words, min(width_of(words), width - 3)), (" ", "")] if words else []
            return [(left + flat, role), *words, (flat * (width - 1 - width_of(words)) + right, role)]

        inside, thumb = list(self.window()), self._thumb()
        inside += [fit([], width)] * (height - len(inside))
        footing: Line = [(text, "dim")] if (text := self.footing()) else []
        return [
            edge(corners[0], self._tab_line(), corners[1]),
            *([(upright, role), *line, (upright, role)] for line in self.header()),
            *([(upright, role), *inside[y], ("▐" if y in thumb else upright, role)] for y in range(height)),
            edge(corners[2], footing, corners[3]),
        ]

    def _tab_line(self) -> Line:
        own = "key" if self.is_active else "strong"
        tabs = ((tab.text, "dim") if tab.action else (f"[{tab.text}]", own) for tab in self.tabs)
        line: Line = [piece for tab in tabs for piece in ((" ", ""), tab)]
        return line[1:]

    def _thumb(self) -> range:
        height, hidden = self.page_height, self.length - self.page_height
        if hidden <= 0:
            return range(0)
        size = max(height * height // self.length, 1)
        start = round((height - size) * self.top / hidden)
        return range(start, start + size)

    def clicked(self, number: int, count: int) -> None:
        """On that line of the list, that many times in a row."""

    async def on_click(self, event: events.Click) -> None:
        if event.y == 0:
            column = 3
            for tab in self.tabs:
                start, column = column, column + len(tab.text) + (1 if tab.action else 3)
                if tab.action and start <= event.x < column:
                    await self.app.run_action(tab.action)
        elif (y := event.y - 1 - self.header_height) < 0:
            self.header_clicked(event)
        elif y < self.page_height and event.x == self.columns - 1:
            self.move_top((self.length - self.page_height) * y // max(self.page_height - 1, 1))
        elif y < self.page_height:
            self.clicked(self.top + y, event.chain)

    def on_mouse_scroll_down(self) -> None:
        self.move_top(self.top + WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self.move_top(self.top - WHEEL_ROWS)
