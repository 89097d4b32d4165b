"""What a backend took, and the reason for each op that it refused."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from textual.binding import Binding

from runtime.core import events

from ...replay import Graph, Node
from ..ink import Line, counted, plain
from ..messages import Seek, Visit
from ..wording import op_summary, refusal_text
from .base import Pane


class Entry(NamedTuple):
    position: int
    event: events.RegionFormed | events.PartitionDecided
    node: Node


class PartitionsPane(Pane):
    TITLE = "Partitions"
    BINDINGS = [Binding("enter", "activate", "to the decision")]

    def _graph(self) -> Graph | None:
        """The one on show, or else the latest that a backend has seen."""
        moment = self.moment
        graphs = [moment.graph, *reversed(moment.log.graphs.values())]
        seen = (each for each in graphs if each and each.decisions)
        return next(
            (each for each in seen if next(iter(each.decisions.values()))[0] <= moment.position), None
        )

    def build(self, follow: bool) -> tuple[Sequence[Any], int | None]:
        graph, now, self.heading = self._graph(), self.moment.position, ""
        if graph is None:
            return [], None
        decided = {
            id: Entry(at, decision, graph.nodes[id])
            for id, (at, decision) in graph.decisions.items()
            if at <= now and id in graph.nodes
        }
        taken = sum(getattr(each.event, "accepted", False) for each in decided.values())
        regions = [(at, region) for at, region in graph.regions if at <= now]
        backend = next(iter(graph.decisions.values()))[1].backend
        self.heading = (
            f"{backend} took {taken} of {counted(len(decided), 'op')}, in {counted(len(regions), 'region')}"
        )
        rows: list[Entry] = []
        for at, region in regions:
            if members := [decided.pop(id) for id in region.nodes if id in decided]:
                rows += [Entry(at, region, members[-1].node), *members]
        rows = [*decided.values(), *rows]
        current = [n for n, each in enumerate(rows) if each.position == now]
        current += [n for n, each in enumerate(rows) if each.node is self.moment.node]
        return rows, next(iter(current), None)

    def placeholder(self) -> list[Line]:
        first = next(iter(self.moment.log.events_of(events.PartitionDecided)), None)
        if first:
            return [
                [
                    (
                        f"Nothing is partitioned yet. See event {self.moment.log.position_of(first)}.",
                        "dim",
                    )
                ]
            ]
        return [[('No backend was asked. net.optimize_for(x, backend="fuse") asks one.', "dim")]]

    def line(self, row: Entry, width: int) -> Line:
        event = row.event
        if isinstance(event, events.RegionFormed):
            return [(f"▣ {event.op}", "strong"), (f"  {counted(len(event.nodes), 'op')}", "dim")]
        if event.accepted:
            return [
                ("  ✓ ", "ok"),
                (row.node.title, ""),
                (f"  {op_summary(row.node)}: {refusal_text(event)}", "dim"),
            ]
        return [("✗ ", "warning"), (f"{row.node.title}  ", ""), (refusal_text(event), "warning")]

    def words(self, row: Entry) -> str:
        is_refusal = not getattr(row.event, "accepted", True)
        return plain(self.line(row, 0)).strip() + " refused" * is_refusal

    def target(self, row: Entry) -> Node:
        return row.node

    def choose(self, row: Entry) -> None:
        self.post_message(Visit(self.moment.looking_at(row.node), sender=self))

    def activate(self, row: Entry) -> None:
        self.post_message(Seek(row.position, jump=True))
