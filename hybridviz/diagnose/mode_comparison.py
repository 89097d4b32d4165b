"""Findings from `--compare`: where two ways of running a block give different results."""

from __future__ import annotations

from collections.abc import Iterator

from ..replay import Log, shape_text
from ..schema import events
from .finding import Finding, Fix, mark
from .rules import notices

# By the way of running a block that parts from the plainer one.
_FOR_PARTING = {
    "hybridized": "make this line do the same to Symbols as to arrays, and pass in what changes",
    "partitioned": "run without the backend",
    "GPU": "if --tf32 is on, run without it; otherwise look for ties, or a sum that cancels, in this op",
    "replayed": "call hybridize(False) on this block, and report it",
}


@notices
def compared(log: Log) -> Iterator[Finding]:
    parted = {(each.block, *each.ways) for each in log.events_of(events.Compared) if each.outcome == "parted"}
    for event in log.events_of(events.Compared):
        block, (left, right), position = log.blocks[event.block], event.ways, log.position_of(event)
        if event.outcome == "parted":
            yield _parting(log, event)
        elif event.outcome == "failed":
            title = f"{block.path} fails when it runs eagerly, so there is nothing to compare its graph with"
            yield Finding("results-compared", "note", title, position=position)
        elif (event.block, left, right) not in parted:
            title = f"the {left} and {right} results of {block.path} agree"
            yield Finding("results-compared", "note", title, position=position)


def _parting(log: Log, event: events.Compared) -> Finding:
    block, call, site = log.blocks[event.block], log.call(event.frame), log.site(event.site)
    left, right = event.ways
    where = f" at {event.op}" if event.op else ""
    if event.op and call and call.block is not block:
        where += f" in {call.block.path}"
    label = "runs in only one of the two" if event.is_unmatched else "first differs here"
    return Finding(
        "results-part",
        "warning",
        f"the {left} and {right} results of {block.path} part{where}, in call {event.call}: {_gap(event)}",
        mark(site or block.method, label),
        fixes=[Fix(_FOR_PARTING.get(right, _FOR_PARTING["hybridized"]), site)],
        position=log.position_of(event),
    )


def _gap(event: events.Compared) -> str:
    left, right = event.ways
    shapes = [shape_text(each) for each in event.shapes]
    if shapes[0] != shapes[1]:
        return f"{left} gives {shapes[0]}, and {right} {shapes[1]}"
    if event.gap is None:
        return "they have NaNs or infinities in other places"
    return f"the outputs there differ by up to {event.gap:.4g}"
