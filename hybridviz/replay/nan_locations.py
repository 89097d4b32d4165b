"""Locating the first NaN in the recorded graphs, which are mostly those of earlier calls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..schema import events
from .model import Block, Graph, Node, Site, Sizes, Value

_SERVING = ("deferred", "op")


class Recorded(Protocol):
    """The members of `Log` that the search for a NaN uses."""

    graphs: dict[int, Graph]

    @property
    def items(self) -> Sequence[object]: ...

    def shape(self, value: Value) -> Sizes | None: ...


def twin_of(
    log: Recorded, op: str, site: Site | None, block: Block | None, shapes: Sequence[Sequence[int]] = ()
) -> Node | None:
    """The recorded op that stands for one of a later call, which had inputs of these `shapes`."""
    same_line = [node for graph in log.graphs.values() for node in graph.ops if site and node.site is site]
    if block:  # Or it is one of the ops that a recorded one is made of.
        alike = [node for node in same_line if node.block is block]
        return _nearest(log, [node for node in alike if node.op == op] or alike, shapes)
    alike = [node for node in same_line if node.op == op and not _differences(log, node, shapes)]
    return _nearest(log, alike, shapes) if len({node.block for node in alike}) == 1 else None


def _differences(log: Recorded, node: Node, shapes: Sequence[Sequence[int]]) -> int:
    pairs = [(log.shape(value) or (), shape) for value, shape in zip(node.inputs, shapes)]
    return sum(abs(len(a) - len(b)) + sum(x != y for x, y in zip(a, b)) for a, b in pairs)


def _nearest(log: Recorded, nodes: list[Node], shapes: Sequence[Sequence[int]]) -> Node | None:
    return min(nodes, key=lambda x: (x.graph.purpose in _SERVING, _differences(log, x, shapes)), default=None)


@dataclass(eq=False, repr=False)
class Fault:
    """The first NaN or infinity. `node` is None if its op is in no recorded graph.

    `is_measured` says that the other ops of its call have measurements, as only the first few calls do.
    """

    event: events.FaultMade
    position: int
    site: Site | None
    node: Node | None
    block: Block | None
    is_measured: bool
    has_other_sizes: bool  # than the graph of `node`

    @classmethod
    def found(
        cls,
        log: Recorded,
        event: events.FaultMade,
        position: int,
        site: Site | None,
        block: Block | None,
        node: Node | None,
    ) -> Fault:
        """`site`, `block` and `node` are those that the event itself names."""
        shapes = [each["shape"] for each in event.inputs]
        # The plans of one trace share its nodes' ids.
        namesakes = [graph.nodes[event.node] for graph in log.graphs.values() if event.node in graph.nodes]
        node = node or _nearest(log, namesakes, shapes)
        node = node or twin_of(log, event.op, site, block, shapes)
        is_measured = bool(node and node.measurements and node.measurements[-1][1].outputs == event.outputs)
        differs = bool(node and node.op == event.op and _differences(log, node, shapes))
        block = block or (node.block if node else None)
        return cls(event, position, site, node, block, is_measured, differs)

    @property
    def noun(self) -> str:
        return "NaN" if self.event.fault == "nan" else "infinity"

    @property
    def maker(self) -> str:
        name = self.node.title if self.node else self.event.op.removeprefix("_npi_").lstrip("_")
        return f"the gradient of {name}" if self.event.backward else name

    def __str__(self) -> str:
        where = f" at {self.site}" if self.site else ""
        when = f", in step {self.event.step}" * (self.event.step > 1)
        return f"{self.maker} makes the first {self.noun}{where}{when}"

    def is_latest(self, log: Recorded, at: int) -> bool:
        """Whether it has happened by then, and nothing has since but measuring and reporting."""
        since = (log.items[position] for position in range(self.position + 1, at + 1))
        aftermath = events.OpMeasured | events.FaultVanished | events.Capped
        return self.position <= at and all(isinstance(each, aftermath) for each in since)

    def outputs_of(self, node: Node, at: int | None = None) -> list[events.Statistics]:
        """What `node` gave in the very call that made the fault, as far as that is known."""
        if self.node is None:
            return []
        if node is self.node:
            return self.event.outputs
        if not self.is_measured:
            given = zip(self.node.inputs, self.event.inputs) if self.node.op == self.event.op else ()
            return list({value: found for value, found in given if value.node is node}.values())
        runs = [(when, run) for when, run in node.measurements if at is None or when <= at]
        if node.position < self.node.position:
            return next((run.outputs for when, run in reversed(runs) if when < self.position), [])
        return next((run.outputs for when, run in runs if when > self.position), [])
