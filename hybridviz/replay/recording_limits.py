"""Says where a recording limit has left a graph incomplete."""

from __future__ import annotations

from ..schema import events
from .log import Log
from .model import Graph

EAGER_OPS = "ops recorded per eager call"
GRAPHS = "graphs of each block"
NODES = "nodes in the graphs that one line gives rise to"
MEASURED_CALLS = "calls measured per op"
COMPARED_CALLS = "calls compared per block, besides powers of two"
SOURCE = "characters of an embedded source file"


def cap(log: Log, *whats: str) -> events.Capped | None:
    return next((each for each in log.events_of(events.Capped) if each.what in whats), None)


def cut_short(log: Log, graph: Graph | None) -> str:
    """A sentence if `graph` lacks the end of its call, and else nothing."""
    reached = cap(log, EAGER_OPS)
    if not (reached and graph and graph.purpose == "eager" and len(graph.nodes) >= reached.limit):
        return ""
    return (
        f"Only the first {reached.limit:,} nodes of this call are recorded. A hybridized block has them all."
    )


def measured_calls(log: Log) -> str:
    reached = cap(log, MEASURED_CALLS)
    return f"the first {reached.limit} calls" if reached else "the measured calls"
