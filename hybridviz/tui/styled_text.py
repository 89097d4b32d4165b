"""Styled lines. A role is a class in the stylesheet, so users' text is never parsed as markup."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from rich.cells import cell_len as cells_of
from rich.cells import chop_cells, set_cell_size
from rich.style import Style

from ..render.terminal import printable

Piece = tuple[str, str | Style]
Line = list[Piece]

SEVERITY_GLYPHS = {"error": "x", "warning": "!", "note": "i"}
_WORDS = re.compile(r"\s+|(?:\((?:[\d?]+, ){1,5}[\d?]+\)|\S)+")  # A shape is one word.


def cell_len(text: str) -> int:
    """As it is drawn: a control character takes one cell."""
    return len(text) if text.isascii() else cells_of(one_line(text))


def one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", " ").replace("\t", " ")


def plain(line: Iterable[Piece]) -> str:
    return "".join([text for text, _ in line])


def width_of(line: Iterable[Piece]) -> int:
    return cell_len(plain(line))


def fit(line: Line, width: int) -> Line:
    """Padded or cut to exactly `width` cells."""
    spare = width - width_of(line)
    if spare >= 0:
        return [*line, (" " * spare, "")]
    fitted: Line = []
    for text, role in line if width > 0 else ():
        if cell_len(text) >= width:
            return [*fitted, (set_cell_size(one_line(text), width - 1) + "…", role)]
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
