"""Styled lines. A role is a class in the stylesheet, so users' text is never parsed as markup."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ..render.terminal import printable

Piece = tuple[str, str | Style]
Line = list[Piece]

SEVERITY_GLYPHS = {"error": "x", "warning": "!", "note": "i"}
_ROLES = (
    "dim shape changed site key ok error warning note selected rested "
    "keyword string number comment name build trace infer initialize partition execute"
)
_WORDS = re.compile(r"\s+|(?:\((?:[\d?]+, ){1,5}[\d?]+\)|\S)+")  # A shape is one word.


def plain(line: Iterable[Piece]) -> str:
    return "".join(text for text, _ in line)


def width_of(line: Iterable[Piece]) -> int:
    return sum(cell_len(text) for text, _ in line)


def fit(line: Line, width: int) -> Line:
    """Padded or cut to exactly `width` cells."""
    spare = width - width_of(line)
    if spare >= 0:
        return [*line, (" " * spare, "")]
    fitted: Line = []
    for text, role in line if width > 0 else ():
        if cell_len(text) >= width:
            return [*fitted, (set_cell_size(text, width - 1) + "…", role)]
        fitted.append((text, role))
        width -= cell_len(text)
    return fitted


def tail(text: str, width: int) -> str:
    """The end of a path says more than its start."""
    return text if len(text) <= width else "…" + text[len(text) - max(width, 1) + 1 :]


def spread(left: Line, right: Line, width: int) -> Line:
    """`right` at the right edge, and as much of `left` as fits before it."""
    return [*fit(left, max(width - width_of(right) - 1, 0)), (" ", ""), *right]


def wrap(line: Line, width: int, indent: int = 0) -> list[Line]:
    """Broken at spaces. Lines after the first hang by `indent`."""
    lines: list[Line] = [[]]
    used = 0
    for text, role in line:
        for word in _WORDS.findall(text):
            if used > indent and used + cell_len(word) > width:
                lines.append([(" " * indent, "")])
                used = indent
                if word.isspace():
                    continue
            while cell_len(word) > width - used > 0 and used <= indent:  # Longer than a whole line.
                head = chop_cells(word, width - used)[0] or word[0]
                lines[-1].append((head, role))
                lines.append([(" " * indent, "")])
                word, used = word[len(head) :], indent
            lines[-1].append((word, role))
            used += cell_len(word)
    return lines


def shape_line(sizes: Sequence[int | None] | None, marks: dict[int, str] | None = None) -> Line:
    """A shape, with a glyph before each axis in `marks`."""
    if sizes is None:
        return [("?", "warning")]
    line: Line = [("(", "shape")]
    for axis, size in enumerate(sizes):
        text, mark = "?" if size is None else str(size), (marks or {}).get(axis)
        role = "changed" if mark is not None else "warning" if size is None else "shape"
        line += [(", " * bool(axis), "shape"), ((mark or "") + text, role)]
    return [*line, (",)" if len(sizes) == 1 else ")", "shape")]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def bytes_text(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} GB"


def seconds_text(seconds: float) -> str:
    if seconds < 0.9995e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


def number_text(number: float | None) -> str:
    return "–" if number is None else f"{number:.3g}"


class Inked(ScrollView, can_focus=False, inherit_bindings=False):
    """A widget that draws `Line`s."""

    COMPONENT_CLASSES = {f"ink--{role}" for role in _ROLES.split()}

    def __init__(self) -> None:
        super().__init__()
        self._inks: dict[tuple[str | Style, str], Style] = {}

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._inks.clear()

    def paint(self, line: Line, width: int, ground: str = "", shift: int = 0) -> Strip:
        segments = [Segment(_one_line(text), self._ink(role, ground)) for text, role in line if text]
        return Strip(segments).crop_extend(shift, shift + width, self._ink("", ground))

    def _ink(self, role: str | Style, ground: str) -> Style:
        if (role, ground) not in self._inks:
            style = self.get_component_rich_style(f"ink--{ground}") if ground else self.rich_style
            for each in role.split() if isinstance(role, str) else [role]:
                style += each if isinstance(each, Style) else self._style_of(each)
            self._inks[role, ground] = style
        return self._inks[role, ground]

    def _style_of(self, role: str) -> Style:
        if role in ("underline", "reverse", "strong"):
            return Style.parse(role.replace("strong", "bold"))
        if role in ("dim", "comment") and self.app.no_color:
            return Style(dim=True)
        style = self.get_component_rich_style(f"ink--{role}")
        has_ground = style.bgcolor != self.rich_style.bgcolor
        return style if has_ground else style.without_color + Style(color=style.color)


def _one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", " ").replace("\t", " ")
