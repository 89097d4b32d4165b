"""A parameter file as text, or as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Final

from rich.cells import cell_len
from rich.text import Text

from ..replay import shape_text
from ..structure.formatting import bytes_text, counted
from ..weights import Survey, Surveyed
from .drawing.text import clean
from .terminal import sparkline

MAX_FAULTS = 12
MAX_ROWS = 60
_MARKS = {"error": ("x", "red"), "warning": ("!", "yellow")}
_FAULTS = {"non-finite": "NaN or infinity", "negative-variance": "a negative variance", "dead": "dead units"}
_MOMENTS: Final = ("min", "mean", "max", "std")


def verdict(survey: Survey) -> str:
    kinds = Counter[str](fault.kind for each in survey.arrays for fault in each.faults)
    found = [f"{words} in {counted(kinds[kind], 'array')}" for kind, words in _FAULTS.items() if kinds[kind]]
    text = "; ".join(found) or ("no NaN, infinity or dead unit" if survey.arrays else "no arrays")
    return f"{text[0].upper()}{text[1:]}."


def report(survey: Survey, width: float, is_brief: bool = False) -> Iterator[Text]:
    """With `is_brief`, a long table keeps only the arrays that have something wrong."""
    arrays, faulty = survey.arrays, survey.faulty
    headline = Text(clean(f"{survey.path}: {verdict(survey)}"), "bold")
    yield headline
    for each in faulty[:MAX_FAULTS]:
        glyph, colour = _MARKS[each.faults[0].severity]
        yield Text(clean(f"{glyph} {each.weight.name}: {'; '.join(x.text for x in each.faults)}"), colour)
    if len(faulty) > MAX_FAULTS:
        yield Text(f"  and {counted(len(faulty) - MAX_FAULTS, 'more array')}, marked below", "dim")
    is_long = len(arrays) > MAX_ROWS
    if shown := faulty if is_brief and is_long else arrays:
        yield Text()
        yield from _table(shown, width)
        yield Text()
    values, size = (sum(getattr(each.weight.data, key) for each in arrays) for key in ("size", "nbytes"))
    if arrays:
        totals = f"{counted(len(arrays), 'array')}, {counted(values, 'value')} ({bytes_text(size)})"
        yield Text(totals + "; --unfold lists every array" * (is_brief and is_long))
    if len(shown) > MAX_ROWS:  # The first line has scrolled away.
        yield headline


def aligned(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """Each row as one line. `right` are the columns that hold numbers."""
    widths = [max(map(cell_len, column)) for column in zip(*rows)]

    def padded(cell: str, column: int) -> str:
        spare = " " * (widths[column] - cell_len(cell))
        return spare + cell if column in right else cell + spare

    return ["  ".join(map(padded, row, range(len(row)))).rstrip() for row in rows]


def _table(arrays: Sequence[Surveyed], width: float) -> Iterator[Text]:
    """Where a row is too wide for the terminal, its numbers go on a second line."""
    header = ["  name", "shape", "dtype", *_MOMENTS, "histogram", "NaN", "inf", "dead"]
    rows = [header, *map(_cells, arrays)]
    styles = ["dim", *(_MARKS[each.faults[0].severity][1] if each.faults else "" for each in arrays)]
    lines = aligned(rows, (3, 4, 5, 6, 8, 9, 10))
    if max(map(cell_len, lines)) > width:
        numbers = aligned([row[3:] for row in rows], (0, 1, 2, 3, 5, 6, 7))
        lines = [f"{'  '.join(row[:3])}\n    {rest}" for row, rest in zip(rows, numbers)]
    yield from map(Text, lines, styles)


def _cells(array: Surveyed) -> list[str]:
    found, bins = array.statistics, array.statistics["histogram"] or []
    glyph = _MARKS[array.faults[0].severity][0] if array.faults else " "
    is_spread = bins and found["min"] != found["max"]
    return [
        f"{glyph} {clean(array.weight.name)}",
        shape_text(array.weight.data.shape),
        found["dtype"],
        *("–" if found[key] is None else f"{found[key]:.3g}" for key in _MOMENTS),
        sparkline([a + b for a, b in zip(bins[::2], bins[1::2])]) if is_spread else "",
        *(f"{found[key]:,}" for key in ("nan", "inf")),
        f"{len(array.units.dead):,}" if array.units else "–",
    ]


def as_json(survey: Survey) -> dict[str, object]:
    arrays = [
        {
            "name": each.weight.name,
            **each.statistics,
            "units": each.units.total if each.units else None,
            "dead": each.units.dead if each.units else None,
            "faults": [fault._asdict() for fault in each.faults],
        }
        for each in survey.arrays
    ]
    return {"file": str(survey.path), "arrays": arrays}
