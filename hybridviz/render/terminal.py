"""Users' text on a terminal. It is never markup, and never holds control characters."""

from __future__ import annotations

import io
import math
import re
import sys
from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
BARS = " ▁▂▃▄▅▆▇█"
PIPE_WIDTH = 120
TABLE_WIDTH = 240  # In a pipe, a table's row stays on one line.


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def sparkline(counts: Sequence[float]) -> str:
    """A bar for each count, as high as its share of the largest. Only 0 is blank; NaN and infinity are x."""
    most = max(filter(math.isfinite, counts), default=0)
    return "".join(
        "x" if not math.isfinite(each) else BARS[max(math.ceil(each / most * 8), 1) if each > 0 else 0]
        for each in counts
    )


def console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper) and stream.errors == "strict":
        stream.reconfigure(errors="replace")  # Arrows must not crash an ASCII terminal.
    width = None if stream.isatty() else PIPE_WIDTH
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def print_wide(out: Console, parts: Iterable[RenderableType]) -> None:
    for each in parts:
        out.print(each if out.is_terminal else plain_text(each, TABLE_WIDTH), soft_wrap=not out.is_terminal)


def plain_text(renderable: RenderableType, width: int = PIPE_WIDTH) -> str:
    buffer = io.StringIO()
    Console(file=buffer, width=width, markup=False, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())
