"""A comparison as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from ...replay import shape_text
from ...structure import Item
from ...structure.costs import flops, parameter_count
from ...structure.formatting import count_text, counted
from ...structure.labels import full_name, op_label
from ..drawing.text import clean, clipped
from .changes import Change, Comparison

SIGNS = {"added": "+", "removed": "-", "changed": "~", "follows": " "}
_STYLES = {"added": "green", "removed": "red", "changed": "yellow", "follows": "dim"}
MAX_CONSEQUENCES = 20
MAX_LISTED = 12
NEAR = 8  # places in a flow, which leaves room for an op's parameters


def verdict(comparison: Comparison) -> str:
    if not comparison.differs:
        return f"The graphs are the same: {counted(sum(not item.role for item in comparison.pairs), 'op')}."
    kinds = Counter[str](change.kind for change in comparison.edits)
    edits = ", ".join(f"{counted(kinds[kind], 'op')} {kind}" for kind in SIGNS if kinds[kind])
    following = f"; shapes or dtypes follow in {counted(len(comparison.consequences), 'op')}"
    return edits + following * bool(comparison.consequences) + "."


def totals(comparison: Comparison) -> Iterator[str]:
    for name, measure, spell in (
        ("parameters", parameter_count, "{:,}".format),
        ("FLOPs", flops, count_text),
    ):
        before, after = measure(comparison.old.ops).exact, measure(comparison.new.ops).exact
        if before is not None and after is not None and before != after:
            yield f"{name} {spell(before)} → {spell(after)}"


def report(comparison: Comparison, old: str, new: str) -> Iterator[Text]:
    if comparison.differs:
        yield Text(clean(f"--- {old}") + "\n" + clean(f"+++ {new}"), "bold")
    yield Text(verdict(comparison), "bold")
    runs = _runs(comparison.consequences)
    shown = _stretches(comparison.edits) + runs[:MAX_CONSEQUENCES]
    widths = [max((cell_len(_columns(run[0].item)[at]) for run in shown), default=0) for at in (0, 1)]
    for run in shown:
        if run is shown[0] or (runs and run is runs[0]):
            yield Text("\nFollowing from that:" if run[0].kind == "follows" else "")
        yield from _lines(run, widths)
    if hidden := sum(map(len, runs[MAX_CONSEQUENCES:])):
        yield Text(f"  and {counted(hidden, 'more op')}", "dim")
    if changed := ", ".join(totals(comparison)):
        yield Text(f"\n{changed}")


def _stretches(edits: list[Change]) -> list[list[Change]]:
    """Many ops that were added or removed together take one line."""
    stretches: list[list[Change]] = []
    for kind, group in groupby(edits, lambda change: change.kind):
        together: list[list[Change]] = []
        for change in group:
            is_next = (
                together
                and kind != "changed"
                and abs(change.item.index - together[-1][-1].item.index) <= NEAR
            )
            if is_next:
                together[-1].append(change)
            else:
                together.append([change])
        for each in together:
            stretches += [each] if len(each) > MAX_LISTED else [[change] for change in each]
    return stretches


def _runs(changes: list[Change]) -> list[list[Change]]:
    """Neighbours with the same effects take one line."""
    runs: list[list[Change]] = []
    for change in changes:
        if runs and change.effects in (runs[-1][0].effects, runs[-1][0].effects[:1]):
            runs[-1].append(change)
        else:
            runs.append([change])
    return runs


def _columns(item: Item) -> tuple[str, str]:
    inside = f"in {item.scope.name}" if item.scope else "·"
    return clipped(full_name(item) or inside, 44), clipped(item.role or op_label(item), 28)


def _lines(run: list[Change], widths: list[int]) -> Iterator[Text]:
    change, item = run[0], run[0].item
    start = f"{SIGNS[change.kind]} " + "".join(
        set_cell_size(*pair) + "  " for pair in zip(_columns(item), widths)
    )
    own = [shape_text(item.shapes[0])] if change.kind in ("added", "removed") and item.shapes[0] else []
    facts = "; ".join(own + change.details if change.kind != "follows" else change.effects)
    more = f", and {len(run) - 1} more alike" if len(run) > 1 else ""
    if more and change.kind != "follows":
        more = f", and {len(run) - 1} more ops, up to {_columns(run[-1].item)[0]}"
    line = Text(start + clean(facts) + more, _STYLES[change.kind])
    site = item.made_at or item.site
    if site and change.kind != "follows":
        line.append(f"  {clean(str(site))}", "blue")
    yield line
    if change.kind == "changed" and change.effects:
        yield Text(" " * cell_len(start) + clean("so " + "; ".join(change.effects)), "dim")
