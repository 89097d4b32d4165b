"""Caps on how much of a long run is recorded. Whatever repeats is written until its budget is spent."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Hashable

from .recorder import Recorder
from .sites import here
from .subjects import BlockIdentity

MAX_GRAPHS_PER_BLOCK = 32
MAX_LARGE_GRAPHS, MANY_NODES = 8, 3000  # Logging a large model's new shape costs more than running it.
MAX_NODES_PER_LINE = 20_000
MAX_RETRACES_PER_BLOCK = 1000
GRAPH_COST = 10  # in nodes, for the events around even the smallest graph


def _line_of(block: BlockIdentity | None) -> Hashable:
    return here() if block is None else (block.cls, block.site)


class Allowance:
    """The remaining budget of events, for each block.

    A loop may make a new block at each step, so the line that makes blocks has an allowance too.
    """

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._nodes: Counter[Hashable] = Counter()
        self._tallies: weakref.WeakKeyDictionary[BlockIdentity, Counter[Hashable]] = (
            weakref.WeakKeyDictionary()
        )

    def charge(self, block: BlockIdentity | None, nodes: int = 1) -> None:
        self._nodes[_line_of(block)] += nodes

    def covers(self, block: BlockIdentity | None) -> bool:
        """Whether the line that made `block`, or without one the running line, may record more."""
        if self._nodes[_line_of(block)] < MAX_NODES_PER_LINE:
            return True
        self._recorder.report_cap("nodes in the graphs that one line gives rise to", MAX_NODES_PER_LINE)
        return False

    def takes_graph(self, block: BlockIdentity | None, kind: str = "traced") -> bool:
        """Whether one more graph of this `kind` is recorded."""
        if not self.covers(block):
            return False
        limit = MAX_GRAPHS_PER_BLOCK if self._nodes[_line_of(block)] < MANY_NODES else MAX_LARGE_GRAPHS
        return block is None or self._takes(block, kind, limit, "graphs of each block")

    def takes_signature(self, block: BlockIdentity, signature: Hashable) -> bool:
        """Whether this is a new signature of a top-level call, and is recorded."""
        if signature in self._tallies.get(block, ()) or not self.takes_graph(block, "eager"):
            return False
        self._tallies[block][signature] = 1
        return True

    def takes_retrace(self, block: BlockIdentity) -> bool:
        return self._takes(block, "retraces", MAX_RETRACES_PER_BLOCK, "retraces of each block")

    def _takes(self, block: BlockIdentity, kind: str, limit: int, what: str) -> bool:
        tally = self._tallies.get(block) or self._tallies.setdefault(block, Counter())
        tally[kind] += 1
        if tally[kind] > limit:
            self._recorder.report_cap(what, limit)
        return tally[kind] <= limit
