"""A series over training steps, drawn in braille dots or as one row of bars."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from typing import NamedTuple

import plotille

from ..render.terminal import BARS
from ..replay import Series
from ..structure.formatting import number_text
from .styled_text import Line

LABEL_WIDTH = 9
LOG_RATIO = 50  # between the greatest and the least value, from which the scale is logarithmic


class Window(NamedTuple):
    """The steps in view."""

    first: int
    last: int

    def column_of(self, step: int, columns: int) -> int:
        return min((step - self.first) * columns // max(self.last - self.first, 1), columns - 1)

    def step_of(self, column: int, columns: int) -> int:
        return self.first + round(column * (self.last - self.first) / max(columns - 1, 1))

    def holds(self, step: int) -> bool:
        return self.first <= step <= self.last


def _extents(series: Series, window: Window, columns: int) -> dict[int, tuple[float, float, float]]:
    """The low, high and last value in each column that has any. One that was not finite makes them NaN."""
    found: dict[int, tuple[float, float, float]] = {}
    for at in range(bisect_left(series.steps, window.first), bisect_right(series.steps, window.last)):
        step, value = series.steps[at], series.values[at]
        low, high = series.spans.get(step, (value, value))
        column = window.column_of(step, columns)
        if before := found.get(column):
            low, high = min(low, before[0]), max(high, before[1])
            value = value if math.isfinite(before[2]) else before[2]
        found[column] = low, high, value
    return found


class _Scale:
    def __init__(self, extents: Mapping[int, tuple[float, float, float]]) -> None:
        values = [each for extent in extents.values() for each in extent[:2] if math.isfinite(each)] or [0]
        self.low, self.high = min(values), max(values)
        least = min((each for each in values if each > 0), default=math.inf)
        self.is_logarithmic = self.low >= 0 and self.high > LOG_RATIO * least
        self.low = least if self.is_logarithmic else self.low

    def height(self, value: float) -> float:
        """From 0 to 1."""
        if self.is_logarithmic:
            return math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5


def bars(series: Series, window: Window, columns: int) -> str:
    extents = _extents(series, window, columns)
    scale, text, glyph = _Scale(extents), "", " "
    for column in range(max(extents, default=-1) + 1):
        if extent := extents.get(column):
            glyph = BARS[1 + round(7 * scale.height(extent[1]))] if math.isfinite(extent[2]) else "x"
        text += glyph
    return text.ljust(columns)


class Plot:
    """A line plot: `rows` lines of dots, with a last one for the axis."""

    def __init__(self, series: Series, window: Window, width: int, rows: int) -> None:
        self.window, self.columns = window, max(width - LABEL_WIDTH - 1, 1)
        extents = _extents(series, window, 2 * self.columns)
        self._scale = scale = _Scale(extents)
        top = 4 * rows - 1
        canvas = plotille.Canvas(self.columns, rows, 0, 0, 2 * self.columns, 4 * rows)
        before = None
        for x, (low, high, last) in extents.items():
            if math.isfinite(last):
                low, high, last = (top * scale.height(each) for each in (low, high, last))
                canvas.line(x, low, x, high)
                canvas.line(*before or (x, last), x, last)
            before = (x, last) if math.isfinite(last) else None
        self._rows = canvas.plot().replace("\u2800", " ").split("\n")
        faults = {x // 2 for x, extent in extents.items() if not math.isfinite(extent[2])}
        self._rows[0] = "".join("x" if at in faults else dot for at, dot in enumerate(self._rows[0]))

    def lines(self, cursor: int, marks: Mapping[int, tuple[str, str]]) -> list[Line]:
        """`marks` have a glyph and a role for some steps."""
        scale, window = self._scale, self.window
        at = window.column_of(cursor, self.columns) if window.holds(cursor) else self.columns
        labels = {len(self._rows) // 2: "log" * scale.is_logarithmic}
        labels |= {len(self._rows) - 1: number_text(scale.low), 0: number_text(scale.high)}
        lines: list[Line] = [
            [
                (f"{labels.get(y, ''):>{LABEL_WIDTH}}┤", "dim"),
                (row[:at], "note"),
                (row[at : at + 1].replace(" ", "┊"), "key"),
                (row[at + 1 :], "note"),
            ]
            for y, row in enumerate(self._rows)
        ]
        last = f" {window.last}"
        axis = [(glyph, "dim") for glyph in last.rjust(self.columns, "─")[: self.columns]]
        if marks and max(window.column_of(step, self.columns) for step in marks) >= self.columns - len(last):
            axis = [("─", "dim")] * self.columns
        for step, mark in marks.items():
            if window.holds(step):
                axis[window.column_of(step, self.columns)] = mark
        return [*lines, [(f"{window.first:>{LABEL_WIDTH}}└", "dim"), *axis]]
