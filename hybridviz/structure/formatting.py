"""Counts, sizes, times and types, as every view writes them."""

from __future__ import annotations

from ..replay import shape_text
from ..replay.model import Sizes
from ..schema import bytes_text

__all__ = ["bytes_text", "count_text", "counted", "number_text", "seconds_text", "type_text"]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def count_text(count: float) -> str:
    """ "812", "25.6 M"."""
    for size, unit in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= size * 0.9995 and count >= 10_000:
            return f"{count / size:.3g} {unit}"
    return f"{count:,.0f}"


def seconds_text(seconds: float) -> str:
    if seconds >= 999.5:
        return f"{seconds:,.0f} s"
    size, unit = next(
        (each for each in ((1, "s"), (1e-3, "ms")) if seconds >= each[0] * 0.9995), (1e-6, "µs")
    )
    return f"{seconds / size:.3g} {unit}"


def number_text(number: float | None) -> str:
    return "–" if number is None else f"{number:.3g}"


def type_text(shape: Sizes | None, dtype: str | None, usual: str | None = "float32") -> str:
    return shape_text(shape) + f" {dtype}" * (dtype not in (None, usual))
