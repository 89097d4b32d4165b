"""What a backend took, and the reason for each op that it refused."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from textual.binding import Binding

from runtime.core import events

from ...replay import Graph, Node
from ..ink import Line, counted, plain, wrap
from ..messages import Seek, Visit
from ..wording import op_detail, refusal_text
from .base import Pane


class Entry(NamedTuple):
    position: int
    event: events.RegionFormed | events.PartitionDecided
    node: Node
    part: int = 0  # of a reason that takes several lines

    @property
    def is_refusal(self) -> bool:
        return isinstance(self.event, events.PartitionDecided) and not self.event.accepted


class PartitionsPane(Pane):
    TITLE = "Partitions"
    BINDINGS = [Binding("enter", "activate", "to the decision")]
    _listed: tuple[object, list[Entry], str] = None, [], ""

    def _graph(self) -> Graph | None:
        """The one on show, or else the latest that a backend has seen."""
        moment = self.moment
        graphs = [moment.graph, *reversed(moment.log.graphs.values())]
        seen = (each for each in graphs if each and each.decisions)
        return next(
            (each for each in seen if next(iter(each.decisions.values()))[0] <= moment.position), None
        )

    def build(self, follow: bool) -> tuple[Sequence[Any], int | None]:
        graph, now = self._graph(), self.moment.position
        if graph is None:
            self.heading = ""
            return [], None
        latest = max([next(reversed(graph.decisions.values()))[0], *(at for at, _ in graph.regions[-1:])])
        if self._listed[0] != (key := (graph, min(now, latest), self.text_width)):
            self._listed = key, *self._list(graph, now)
        _, rows, self.heading = self._listed
        happened = (n for n, each in enumerate(rows) if each.position == now)
        in_view = (n for n, each in enumerate(rows) if each.node is self.moment.node)
        return rows, next(itertools.chain(happened, in_view), None)

    def _list(self, graph: Graph, now: int) -> tuple[list[Entry], str]:
        """Refusals first, each with all of its reason, and then the regions. Also a summary."""
        decided = {
            id: Entry(at, decision, graph.nodes[id])
            for id, (at, decision) in graph.decisions.items()
            if at <= now and id in graph.nodes
        }
        taken = sum(not each.is_refusal for each in decided.values())
        regions = [(at, region) for at, region in graph.regions if at <= now]
        backend = next(iter(graph.decisions.values()))[1].backend
        summary = (
            f"{backend} took {taken} of {counted(len(decided), 'op')}, in {counted(len(regions), 'region')}"
        )
        formed: list[Entry] = []
        for at, region in regions:
            if members := [decided.pop(id) for id in region.nodes if id in decided]:
                formed += [Entry(at, region, members[-1].node), *members]
        loose = [each._replace(part=n) for each in decided.values() for n in range(len(self._lines(each)))]
        return [*loose, *formed], summary

    def placeholder(self) -> list[Line]:
        log = self.moment.log
        if first := next(iter(log.events_of(events.PartitionDecided)), None):
            return [[(f"Nothing is partitioned yet. That starts at event {log.position_of(first)}.", "dim")]]
        return [[('No backend was asked. net.optimize_for(x, backend="fuse") asks one.', "dim")]]

    def _lines(self, row: Entry) -> list[Line]:
        event, title = row.event, row.node.title
        if isinstance(event, events.RegionFormed):
            return [[(f"▣ {event.op}", "strong"), (f"  {counted(len(event.nodes), 'op')}", "dim")]]
        if event.accepted:
            return [[("  ✓ ", "ok"), (title, ""), (f"  {op_detail(row.node)}  {refusal_text(event)}", "dim")]]
        return wrap(
            [("✗ ", "warning"), (f"{title}  ", ""), (refusal_text(event), "warning")], self.text_width, 4
        )

    def line(self, row: Entry, width: int) -> Line:
        return self._lines(row)[row.part]

    def words(self, row: Entry) -> str:
        return " ".join(plain(line).strip() for line in self._lines(row)) + " refused" * row.is_refusal

    def target(self, row: Entry) -> Node:
        return row.node

    def choose(self, row: Entry) -> None:
        self.post_message(Visit(self.moment.looking_at(row.node), sender=self))

    def activate(self, row: Entry) -> None:
        self.post_message(Seek(row.position, jump=True))
