"""The details that a page shows for a part when it is clicked."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from ...replay import Log, Site, shape_text
from ...structure import Group, Item, Part, Port, items_of
from ...structure.costs import bytes_of, elements, flops, op_count, output_bytes, parameter_count
from ...structure.formatting import bytes_text, count_text, number_text, seconds_text
from .schema import Facts, StatisticsRow

if TYPE_CHECKING:
    from ...weights.survey import Surveyed


def facts_of(part: Part) -> Facts:
    if isinstance(part, Item) and part.role:
        return tuple(_variable_facts(part))
    items = items_of(part)
    costs = [
        ("parameters", parameter_count(items), "{:,}".format),
        ("FLOPs", flops(items), count_text),
        ("outputs take", output_bytes(items), bytes_text),
    ]
    facts = [("ops", f"{op_count(items):,}")] * isinstance(part, Group)
    facts += [(label, total.text(spell)) for label, total, spell in costs if total.known]
    runs = [item.node.measurements for item in items if item.node and not item.has_body]
    times = [statistics.median(run.seconds for _, run in each) for each in runs if each]
    return (*facts, *[("time", seconds_text(sum(times)))] * bool(times))


def _variable_facts(item: Item) -> Iterator[tuple[str, str]]:
    if item.param:
        first, last = item.param.history[0], item.param.at()
        is_loaded = last.state == "loaded"
        source = last.source and (
            f" from {PurePath(last.source).name}" if is_loaded else f" by {last.source}"
        )
        yield "state", last.state + (source or "") + ", frozen" * bool(item.node and item.node.frozen)
        if first.shape != last.shape:
            yield "declared as", shape_text(first.shape)
    if size := bytes_of(Port(item)):
        yield "size", f"{elements(item.shapes[0]):,} values, {bytes_text(size)}"


def sites_of(part: Part) -> list[tuple[str, Site | None]]:
    if isinstance(part, Group):
        model = part.parts[0] if part.form == "repeat" else part
        block = model.block if isinstance(model, Group) else None
        return [("made here", block.site), ("defined here", block.method)] if block else []
    if part.role:
        return [("made here", part.site)]
    users = part.site.users if part.site else None
    return [("layer made here", part.made_at), ("runs here", part.site), ("called from here", users)]


def statistics_of(log: Log, item: Item, weights: Mapping[str, Surveyed]) -> Iterator[StatisticsRow]:
    """From a parameter file, from `--values`, or from the call that made the first NaN."""
    if item.role and (surveyed := weights.get(item.name)):
        faults = tuple((each.severity, each.text) for each in surveyed.faults)
        yield _row("In the file", surveyed.statistics, faults)
    if (node := item.node) is None:
        return
    if item.role:
        read = (
            found
            for user in node.outputs[0].uses
            for _, run in user.measurements[:1]
            for place, found in run.variables
            if user.inputs[place : place + 1] == node.outputs[:1]
        )
        if found := next(read, None):
            yield _row("In the first call", found)
        elif node.lineage and node.lineage.samples:
            seen = node.lineage.samples[-1]
            yield _row("A sample", {"min": seen.low, "max": seen.high, "mean": seen.mean, "std": seen.std})
        return
    fault = next((each for each in log.faults if each.node is node), None)
    title = "In the call with the first fault" if fault else "In the last measured call"
    outputs = fault.event.outputs if fault else node.measurements[-1][1].outputs if node.measurements else []
    for index, found in enumerate(outputs):
        yield _row(title + f", output {index}" * (len(outputs) > 1), found)


def _row(title: str, found: Mapping[str, Any], more: Facts = ()) -> StatisticsRow:
    facts = [(key, number_text(found[key])) for key in ("min", "max", "mean", "std")]
    counts = ("NaN", "nan"), ("infinite", "inf"), ("zeros", "zeros")
    facts += [(label, f"{found[key]:,}") for label, key in counts if found.get(key)]
    return StatisticsRow(title, (*more, *facts), tuple(found.get("histogram") or ()))
