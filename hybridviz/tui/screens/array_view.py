"""One array as text: statistics, a histogram, a heat map and its values."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rich.color import Color
from rich.style import Style

from ...render.terminal import BARS
from ...structure.formatting import number_text
from ..styled_text import Line, cell_len, plain, shape_line, width_of, wrap
from .array_source import ArrayView

_SHADES = " ░▒▓█"
_COLD, _MIDDLE, _HOT = (40, 90, 200), (225, 225, 215), (200, 50, 40)


def array_lines(name: str, seen: ArrayView, width: int, height: int, has_colour: bool) -> list[Line]:
    size = math.prod(seen["shape"])
    title: list[Line] = [*wrap([(name, "strong")], width)]
    title[-1].append(("  ", ""))
    lines = _flowed([*title, [*shape_line(seen["shape"]), (f"  {seen['dtype']}", "dim")]], width)
    figures = {"min": seen["min"], "max": seen["max"], "mean": seen["mean"], "std": seen["std"]}
    lines += _flowed([_labelled(key, number_text(figure)) for key, figure in figures.items()], width)
    counts = [("NaN", seen["nan"], "error"), ("inf", seen["inf"], "error"), ("zeros", seen["zeros"], "")]
    tallies = [_labelled(key, f"{count:,}", role if count else "") for key, count, role in counts]
    lines += _flowed([*tallies, [(f"of {size:,}", "dim")]], width)
    if size > 1 and seen["min"] != seen["max"]:
        lines += [[], *_histogram(seen, max(width // len(seen["histogram"]), 1))]
    if size > 1 and "grid" in seen:
        lines += [[], *_heat_map(seen, width, max(height - len(lines) - 3, 6), has_colour)]
    values: list[Line] = [[(text, "")] for text in seen["text"].splitlines()]
    return [*lines, [], *values]


def _flowed(phrases: Sequence[Line], width: int) -> list[Line]:
    """As many phrases to a line as fit."""
    lines: list[Line] = []
    for phrase in phrases:
        if not lines or width_of(lines[-1]) + cell_len(plain(phrase).rstrip()) > width:
            lines.append([])
        lines[-1] += phrase
    return [[*rest, (text.rstrip(), role)] for *rest, (text, role) in lines]


def _labelled(label: str, text: str, role: str = "shape") -> Line:
    return [(f"{label} ", "dim"), (f"{text}   ", role)]


def _histogram(seen: ArrayView, bar_width: int, rows: int = 3) -> list[Line]:
    counts, bar_width = seen["histogram"], min(bar_width, 2)
    heights = [math.ceil(count / max(counts) * rows * 8) for count in counts]
    lines: list[Line] = [
        [("".join(BARS[max(min(height - 8 * row, 8), 0)] * bar_width for height in heights), "site")]
        for row in reversed(range(rows))
    ]
    low, high = number_text(seen["min"]), number_text(seen["max"])
    middle = "histogram".center(len(counts) * bar_width - len(low) - len(high))
    return [*lines, [(low + middle + high, "dim")]]


def _shrunk(rows: Sequence[Sequence[float]], count: int) -> list[list[float]]:
    """At most `count` rows, each the mean of a band, and then transposed."""
    size = math.ceil(len(rows) / max(count, 1))
    bands = [rows[start : start + size] for start in range(0, len(rows), size)]
    return [
        list(each) for each in zip(*([sum(column) / len(band) for column in zip(*band)] for band in bands))
    ]


def _heat_map(seen: ArrayView, width: int, height: int, has_colour: bool) -> list[Line]:
    grid = _shrunk(_shrunk(seen["grid"], height), width)
    finite = [each for row in grid for each in row if math.isfinite(each)]
    low, high = min(finite, default=0.0), max(finite, default=0.0)
    cell = max(min(width // len(grid[0]), 4), 1)

    def paint(value: float) -> tuple[str, str | Style]:
        if not math.isfinite(value):
            return ("N" if math.isnan(value) else "∞") * cell, "error"
        level = (value / 2 - low / 2) / (high / 2 - low / 2) if high / 2 > low / 2 else 0.5
        if not has_colour:
            return _SHADES[min(int(level * len(_SHADES)), len(_SHADES) - 1)] * cell, ""
        far, weight = _HOT if level > 0.5 else _COLD, round(abs(level - 0.5) * 32) / 16
        return "█" * cell, Style(color=Color.from_rgb(*(a + (b - a) * weight for a, b in zip(_MIDDLE, far))))

    shape = seen["shape"]
    which = f" of [{'0, ' * (len(shape) - 2)}:, :]" * (len(shape) > 2)
    pooled = ", cells averaged" * (len(grid) * len(grid[0]) < math.prod(shape[-2:]))
    scale = [paint(low + (high - low) * step / 4) for step in range(5)]
    key: Line = [(f"{number_text(low)} ", "dim"), *((text[:1], role) for text, role in scale)]
    legend = _flowed(
        [[(f"heat map{which}{pooled}  ", "dim")], [*key, (f" {number_text(high)}", "dim")]], width
    )
    return [*legend, *([paint(value) for value in row] for row in grid)]
