"""Grouping accepted nodes into regions, such that contracting them leaves no cycle."""

from __future__ import annotations

from collections.abc import Mapping

from ..ir.graph import Node, Value
from .backend_interface import Backend, TypedGraph, Verdict, accept


class Grouping:
    """A verdict on each node, and the region of each that was accepted. `refused` overrules the backend."""

    def __init__(self, graph: TypedGraph, backend: Backend, refused: Mapping[Node, Verdict]) -> None:
        self.verdicts: dict[Node, Verdict] = {}
        self.regions: dict[Node, list[Node]] = {}
        self._graph = graph
        for node in graph.nodes:
            verdict = self.verdicts[node] = refused.get(node) or backend.judge(node, graph, self.regions)
            if verdict.accepted:
                self.regions[node] = [node]
            if verdict.joins:
                self._merge(verdict.joins, node)
        if backend.maximal:
            self._join_by_stage()

    def _merge(self, first: Node, second: Node) -> None:
        kept, moved = self.regions[first], self.regions[second]
        if kept is not moved:
            if len(kept) < len(moved):
                # Either way round, the second's last member stays the last.
                kept, moved = moved, kept
                kept[:0] = moved
            else:
                kept += moved
            for member in moved:
                self.regions[member] = kept

    def _join_by_stage(self) -> None:
        """A step from an accepted node to a refused one adds a stage: no path can return to a stage."""
        regions, stages = self.regions, dict[Node, int]()
        steps: dict[Node, tuple[Node, Node]] = {}  # the latest such step on the way to a node
        apart: list[tuple[Node, Node]] = []
        for node in self._graph.nodes:
            is_taken, stage = node in regions, 0
            producers = [value.node for value in node.inputs if value.node in stages]
            for producer in producers:
                leaves = not is_taken and producer in regions
                if stages[producer] + leaves > stage:
                    stage = stages[producer] + leaves
                    steps[node] = (producer, node) if leaves else steps[producer]
            stages[node] = stage
            for producer in producers if is_taken else ():
                if stages[producer] == stage and producer in regions:
                    self._merge(producer, node)
                elif producer in regions:
                    apart.append((producer, node))
        for producer, node in apart:
            left, through = steps[node]
            if regions[left] is regions[producer]:
                reason = "would-make-cycle", "joining `{producer}` would make a cycle through `{through}`"
            else:
                reason = "runs-later", "it waits for `{through}`, so it runs later than `{producer}`"
            self.verdicts[node] = accept(*reason, producer=producer.name, through=through.name)


def boundary(outputs: list[Value], nodes: list[Node]) -> list[Value]:
    """What `nodes` read from outside, in the order that a walk back from `outputs` meets it.

    Arguments are listed, and random numbers drawn, in that order.
    """
    if len(nodes) == 1:
        return list(dict.fromkeys(nodes[0].inputs))
    members = set(nodes)
    found: dict[Value, None] = {}
    seen: set[Node] = set()
    stack = outputs[::-1]
    while stack:
        value = stack.pop()
        if value.node not in members:
            found[value] = None
        elif value.node not in seen:
            seen.add(value.node)
            stack += value.node.inputs[::-1]
    return list(found)
