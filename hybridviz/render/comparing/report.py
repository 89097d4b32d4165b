"""A comparison as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from ...replay import shape_text
from ...structure import Flow, Item, describe_graph
from ...structure.costs import flops, parameter_count
from ...structure.formatting import count_text, counted
from ...structure.labels import full_name, op_label
from ..drawing.text import clean, clipped
from .changes import Change, Comparison
from .pairing import Pairing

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


def report(pairing: Pairing, old: str, new: str, is_whole: bool) -> Iterator[Text]:
    """Unless it `is_whole`, the graphs without a counterpart were left out, and are no difference."""
    compared, lone = pairing.compared, lone_graphs(pairing, old, new, is_whole)
    differing = {numbers: each for numbers, each in compared.items() if each.differs}
    if differing or (lone and is_whole):
        yield Text(clean(f"--- {old}") + "\n" + clean(f"+++ {new}"), "bold")
    if len(compared) == 1 and not lone:
        yield from _changes(*compared.values())
        return
    counts = {"the same": len(compared) - len(differing), "different": len(differing)}
    tally = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    yield Text(f"Compared {counted(len(compared), 'pair')} of graphs: {tally}.", "bold")
    same = [f"Same: {pair_title(*each)}" for each in compared.items() if not each[1].differs]
    same[MAX_LISTED:] = [f"and {len(same) - MAX_LISTED} more"] * (len(same) > MAX_LISTED)
    yield from (Text(clean(line), "dim") for line in same)
    yield from (Text(clean(line), "yellow" if is_whole else "dim") for line in lone)
    for numbers, each in differing.items():
        yield Text("\n" + clean(f"Different: {pair_title(numbers, each)}"), "bold")
        yield from _changes(each)


def pair_title(numbers: tuple[int, int], comparison: Comparison) -> str:
    old, new = _described(comparison.old), _described(comparison.new)
    which = f"graph {numbers[0]}" if numbers[0] == numbers[1] else "graphs {} and {}".format(*numbers)
    return f"{which}, {old}" + f" → {new}" * (old != new)


def lone_graphs(pairing: Pairing, old: str, new: str, is_whole: bool) -> list[str]:
    return [
        f"{'Only in' if is_whole else 'Not compared, of'} {name}: graph {number}, {_described(flow)}"
        for name, flows in ((old, pairing.old), (new, pairing.new))
        for number, flow in flows.items()
    ]


def _described(flow: Flow) -> str:
    return describe_graph(flow.log, flow.graph) if flow.graph else flow.title


def _changes(comparison: Comparison) -> Iterator[Text]:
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
    site = item.written_at
    if site and change.kind != "follows":
        line.append(f"  {clean(str(site))}", "blue")
    yield line
    if change.kind == "changed" and change.effects:
        yield Text(" " * cell_len(start) + clean("so " + "; ".join(change.effects)), "dim")
