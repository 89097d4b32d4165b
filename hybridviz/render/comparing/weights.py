"""The changes between two parameter files as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from ...replay import shape_text
from ...structure.formatting import counted
from ...weights import Change
from ...weights.survey import non_finite_text
from ..drawing.text import clean
from ..weights import aligned

_LISTED = {
    "unchanged": (" ", "dim"),
    "added": ("+", "green"),
    "removed": ("-", "red"),
    "reshaped": ("~", "yellow"),
    "retyped": ("~", "yellow"),
}


def differs(changes: Sequence[Change]) -> bool:
    return any(each.kind != "unchanged" for each in changes)


def report(changes: Sequence[Change], old: str, new: str) -> Iterator[Text]:
    renamed = [each for each in changes if each.old and each.old.key != each.weight.key]
    if differs(changes):
        yield Text(clean(f"--- {old}") + "\n" + clean(f"+++ {new}"), "bold")
        yield Text(_verdict(changes), "bold")
    else:
        yield Text(f"The weights are the same: {counted(len(changes), 'array')}.", "bold")
    if renamed and (first := renamed[0].old):
        example = f"{first.key} → {renamed[0].weight.key}"
        yield Text(clean(f"{counted(len(renamed), 'name')} matched with other counters, as {example}"), "dim")
    if {each.kind for each in changes} == {"added", "removed"}:
        yield Text("No name is in both files. `export` and `save_parameters` name arrays differently.", "dim")
    if differs(changes):
        yield from _moved([each for each in changes if each.kind == "moved"])
        for kind, (sign, style) in _LISTED.items():
            rows = [(f"{sign} {_name(each)}", _facts(each)) for each in changes if each.kind == kind]
            yield from _section(kind.capitalize(), rows, style)
        spoiled = [(f"x {_name(x)}", non_finite_text(x.nan, x.inf)) for x in changes if x.nan or x.inf]
        yield from _section("Newly non-finite", spoiled, "red")


def _verdict(changes: Sequence[Change]) -> str:
    kinds = Counter[str](each.kind for each in changes)
    counts = ", ".join(f"{kinds[kind]:,} {kind}" for kind in ("moved", *_LISTED) if kinds[kind])
    spoiled = sum(bool(each.nan or each.inf) for each in changes)
    warning = f"New NaN or infinity in {counted(spoiled, 'array')}. " * bool(spoiled)
    return f"{warning}{counted(len(changes), 'array')}: {counts}."


def _section(title: str, rows: Sequence[Sequence[str]], style: str) -> Iterator[Text]:
    if rows:
        yield Text(f"\n{title}:")
        yield from (Text(line, style) for line in aligned(rows))


def _moved(changes: Sequence[Change]) -> Iterator[Text]:
    if not changes:
        return
    rows = [["relative", "largest", "changed", "name", ""]]
    for each in changes:
        sizes = "from 0" if each.relative is None else f"{each.relative:.3g}", f"{each.largest:.3g}"
        changed = "all" if each.changed == each.weight.data.size else f"{each.changed:,}"
        rows.append([*(sizes if each.distance else "––"), changed, _name(each), _facts(each)])
    yield Text("\nMoved:")
    styles = ["dim", *("red" if each.nan or each.inf else "" for each in changes)]
    yield from map(Text, aligned(rows, (0, 1, 2)), styles)


def _name(change: Change) -> str:
    old, new = change.old, change.weight
    return clean(f"{old.name} → {new.name}" if old and old.key != new.key else new.name)


def _facts(change: Change) -> str:
    new = change.weight.data
    old = change.old.data if change.old else new
    shapes = f"{shape_text(old.shape)} → " * (old.shape != new.shape) + shape_text(new.shape)
    return shapes + f"  {old.dtype} → {new.dtype}" * (old.dtype != new.dtype)
