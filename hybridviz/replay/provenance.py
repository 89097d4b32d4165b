"""Following an array between graphs: from a network into its loss, or into a hybridized child."""

from __future__ import annotations

from collections.abc import Iterable

from .log import Log
from .model import Call, Graph, Node, Value

STAND_IN = "_hybridized"


class Provenance:
    """The graphs of a log as one, joined where an array left one and entered another."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self._by_dims: dict[Graph, dict[tuple[int, ...], Value]] = {}

    def source_of(self, value: Value) -> Value | None:
        """The value in another graph that an input, or a hybridized child's result, is."""
        if value.node.role not in ("input", "constant") and value.node.op != STAND_IN:
            return None
        dims = self.log.dims(value)
        if not dims or not all(step and step.premises for step in dims):
            return None
        earlier = [step.premises[0] for step in dims if step]
        graph = earlier[0].node.graph
        if graph is value.node.graph:
            return None
        if graph not in self._by_dims:
            values = [each for node in graph.nodes.values() for each in node.outputs]
            self._by_dims[graph] = {
                tuple(self.log.cells_of(each.shape_cell) or ()): each for each in reversed(values)
            }
        return self._by_dims[graph].get(tuple(step.cell for step in earlier))

    def producers(self, node: Node) -> list[Node]:
        sources = [source.node for value in node.outputs if (source := self.source_of(value))]
        return sources or [value.node for value in node.inputs]

    def upstream(self, nodes: Iterable[Node]) -> list[Node]:
        """`nodes` and all that they depend on, in the order of the run."""
        found, stack = set(), list(nodes)
        while stack:
            if (node := stack.pop()) not in found:
                found.add(node)
                stack += self.producers(node)
        return sorted(found, key=lambda node: node.position)


def outermost_call(graph: Graph) -> Call | None:
    return graph.call and graph.call.outermost
