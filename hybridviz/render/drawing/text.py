"""Escaping and measuring users' text for DOT labels, without a font."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable
from typing import NamedTuple

import graphviz
from rich.cells import cell_len, chop_cells

from ..terminal import printable

FONT = "DejaVu Sans Mono,Menlo,Consolas,monospace"
FONT_SIZE = 10
CELL = 0.61 * FONT_SIZE  # points; no common monospace font is wider
LINE = 1.25 * FONT_SIZE


class Span(NamedTuple):
    """A run of text in one style. `tone` is "ink", "muted" or a hue."""

    text: str
    tone: str = "ink"
    is_bold: bool = False


Line = list[Span]


def clean(text: str) -> str:
    return re.sub("[\t\n\u2028\u2029]", " ", re.sub("[\ufffe\uffff]", "\ufffd", printable(text)))


def clipped(text: str, cells: int) -> str:
    """Names differ at their ends, so the middle goes."""
    text = clean(text)
    if cell_len(text) <= cells:
        return text
    tail = chop_cells(text[::-1][: 2 * cells], cells // 2)[0][::-1]
    return f"{chop_cells(text[: 2 * cells], cells - cells // 2 - 1)[0]}…{tail}"


def wrapped(text: str, cells: int) -> list[str]:
    lines = [""]
    # A shape such as (1, 3, ?) stays on one line.
    for word in re.findall(r"\S*\([\d?]+(?:, [\d?]+){1,7}\)\S*|\S+", clean(text)):
        for piece in chop_cells(word, cells):
            if lines[-1] and cell_len(lines[-1]) + 1 + cell_len(piece) > cells:
                lines.append("")
            lines[-1] += " " * bool(lines[-1]) + piece
    return lines


def width_of(lines: Iterable[Line]) -> float:
    return CELL * max((sum(cell_len(span.text) for span in line) for line in lines), default=0)


def escaped(text: str) -> str:
    """For an HTML-like label, in which Graphviz still reads backslash escapes."""
    return html.escape(clean(text)).replace("\\", "\\\\").replace("]", "&#93;")


def tooltip(lines: Iterable[str]) -> str:
    parts = (html.escape(clipped(line, 160)).replace("\\", "\\\\\\\\") for line in lines)
    text: str = graphviz.nohtml("&#10;".join(parts) or " ")
    return text
