"""A widget made of `Line`s, which repaints only those that have changed.

Textual's own borders and scrolling lay the screen out again, and write all of it, on nearly every step.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.cache import LRUCache
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from .styled_text import Line, Piece, one_line, width_of

_ROLES = (
    "dim shape changed site key ok error warning note selected rested frame focus "
    "keyword string number comment name build trace infer initialize partition execute"
)
_EFFECTS = {"strong": Style(bold=True), "underline": Style(underline=True), "reverse": Style(reverse=True)}


class Canvas(Widget, inherit_bindings=False):
    """A widget of styled lines. A subclass gives `draw`, and calls `redraw` when that changes."""

    COMPONENT_CLASSES = {f"ink--{role}" for role in _ROLES.split()}
    ALLOW_SELECT = False
    auto_links = False

    def __init__(self) -> None:
        super().__init__()
        self.columns = self.lines = 0
        self._inks: dict[str | Style, Style] = {}
        self._strips: LRUCache[tuple[Piece, ...], Strip] = LRUCache(512)
        self._drawn: list[Strip] = []
        self._is_due = True
        self._colours: object = None

    def draw(self) -> Sequence[Line]:
        raise NotImplementedError

    def resized(self) -> None:
        """`columns` and `lines` have been set."""

    def redraw(self) -> None:
        self._is_due = True
        self.check_idle()

    def on_resize(self, event: events.Resize) -> None:
        self.columns, self.lines = event.size
        self._strips.clear()
        self.resized()
        self.redraw()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        if self._colours != (colours := (self.styles.color, self.styles.background)):
            self._colours = colours
            self._inks.clear()
            self._strips.clear()
            self.redraw()

    def on_idle(self) -> None:
        if not (self._is_due and self.columns and self.display):
            return
        before, self._drawn, self._is_due = self._drawn, [self._strip(line) for line in self.draw()], False
        pairs = enumerate(itertools.zip_longest(before, self._drawn))
        if changed := [Region(0, y, self.columns, 1) for y, (old, new) in pairs if old is not new]:
            self.refresh(*changed)

    def render_lines(self, crop: Region) -> list[Strip]:
        strips = (self._drawn[y] if y < len(self._drawn) else self._strip([]) for y in crop.line_range)
        return [
            each if crop.column_span == (0, each.cell_length) else each.crop_extend(*crop.column_span, None)
            for each in strips
        ]

    def _strip(self, line: Line) -> Strip:
        if (strip := self._strips.get(key := tuple(line))) is None:
            runs = itertools.groupby((piece for piece in line if piece[0]), lambda piece: piece[1])
            segments = [
                Segment(one_line("".join(text for text, _ in run)), self._ink(role)) for role, run in runs
            ]
            strip = Strip(segments, width_of(line)).adjust_cell_length(self.columns, self._ink(""))
            self._strips[key] = strip
        return strip

    def _ink(self, role: str | Style) -> Style:
        if role not in self._inks:
            parts = map(self._style_of, role.split()) if isinstance(role, str) else [role]
            segments = [Segment("", Style.combine([self.rich_style, *parts]))]
            for line_filter in self.get_line_filters():
                segments = line_filter.apply(segments, self.background_colors[1])
            self._inks[role] = segments[0].style or Style()
        return self._inks[role]

    def _style_of(self, role: str) -> Style:
        if role in _EFFECTS:
            return _EFFECTS[role]
        if role in ("dim", "comment", "frame") and self.app.no_color:
            return Style(dim=True)
        style = self.get_component_rich_style(f"ink--{role}")
        has_ground = style.bgcolor != self.rich_style.bgcolor
        return style if has_ground else style.without_color + Style(color=style.color)
