"""What the live script has printed."""

from __future__ import annotations

from collections.abc import Sequence

from rich.cells import chop_cells

from ..styled_text import Line, cell_len, one_line
from .base import Pane


class OutputPane(Pane[tuple[int, str]]):
    """The script's output, following its end. Long lines wrap, so a row is (line number, part)."""

    TITLE = "Output"
    SHORT_TITLE = "Out"
    KEY = "8"
    SLOT = "lower-right"
    _lines: Sequence[str] | None = None
    _folded: tuple[Sequence[str] | None, int, list[tuple[int, str]]] = None, 0, []

    def set_lines(self, lines: Sequence[str] | None) -> None:
        self._lines = None if lines is None else list(lines)
        self.show(self.moment)

    def build(self, follow: bool) -> tuple[Sequence[tuple[int, str]], int | None]:
        was_at_end, width = self.selected >= len(self.rows) - 1, self.text_width
        if self._folded[:2] != (self._lines, width):
            lines = enumerate(self._lines or ())
            rows = [(number, part) for number, text in lines for part in _parts(text, width)]
            self._folded = self._lines, width, rows
        return self._folded[2], len(self._folded[2]) - 1 if was_at_end else None

    def placeholder(self) -> list[Line]:
        if self._lines is None:
            return [
                [("A trace does not hold what the script printed. Debug the script itself to see it.", "dim")]
            ]
        return [[("The script has printed nothing.", "dim")]]

    def line(self, row: tuple[int, str], width: int) -> Line:
        return [(row[1], "")]

    def words(self, row: tuple[int, str]) -> str:
        lines = self._folded[0] or ()
        return lines[row[0]] if row[0] < len(lines) else ""


def _parts(text: str, width: int) -> list[str]:
    if text.isascii():
        return [text[start : start + width] for start in range(0, len(text) or 1, width)]
    return [text] if cell_len(text) <= width else chop_cells(one_line(text), width)
