"""Partitioning. A backend judges patterns and compiles regions; forming them is done here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from .. import events
from ..ir.graph import Graph, Node, Value, verify
from ..ir.op import Op
from ..shapes.log import GraphLog


@dataclass(frozen=True, slots=True)
class Verdict:
    """`reason` is a short code. An accepted node may ask to join the region of the producer `joins`."""

    accepted: bool
    reason: str
    joins: Node | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


def accept(reason: str, joins: Node | None = None) -> Verdict:
    return Verdict(True, reason, joins)


def reject(reason: str, **details: Any) -> Verdict:
    return Verdict(False, reason, None, details)


class Backend(Protocol):
    name: str

    def judge(self, node: Node, graph: Graph, regions: Mapping[Node, Sequence[Node]]) -> Verdict:
        """Called in graph order; `regions` maps each node accepted so far to its region."""

    def compile(self, region: Graph) -> Op:
        """An op that computes `region` and keeps it as its subgraph."""


def partition(graph: Graph, backend: Backend, log: GraphLog | None = None) -> Graph:
    """`graph` with each region as one node."""
    if log:
        log.phase("partition")
    regions: dict[Node, list[Node]] = {}
    outputs = set(graph.outputs)
    for node in graph.nodes:
        verdict = backend.judge(node, graph, regions)
        if verdict.joins is not None:
            verdict = _check_join(node, verdict, graph, outputs)
        if verdict.accepted:
            regions[node] = regions[verdict.joins] if verdict.joins else []
            regions[node].append(node)
        if log:
            decision = node.logged or node.id, verdict.accepted, verdict.reason, dict(verdict.details)
            log.recorder.emit(events.PartitionDecided(log.id, backend.name, *decision))

    twins = {value: value for value in graph.inputs}
    for node in graph.nodes:
        members = regions.get(node)
        if members is None:
            made = node.copy(inputs=[twins[value] for value in node.inputs])
        elif node is members[-1]:
            inputs = list(dict.fromkeys(v for each in members for v in each.inputs if v.node not in members))
            made = node.copy(backend.compile(Graph(node.outputs, inputs)), [twins[value] for value in inputs])
            if log:
                member_ids = [each.logged or each.id for each in members]
                log.recorder.emit(events.RegionFormed(log.id, backend.name, made.op.name, member_ids))
        else:
            continue
        twins.update(zip(node.outputs, made.outputs))
    result = Graph([twins[value] for value in graph.outputs], graph.inputs)
    verify(result)
    return result


def _check_join(node: Node, verdict: Verdict, graph: Graph, outputs: set[Value]) -> Verdict:
    """Regions are chains that only their last node leaves, so contracting them can never make a cycle."""
    producer = verdict.joins
    assert producer is not None
    if outputs.intersection(producer.outputs):
        return reject("producer-is-output", producer=producer.name)
    consumers = {user for value in producer.outputs for user in graph.uses.get(value, ())}
    if consumers != {node}:
        return reject("producer-has-other-consumers", producer=producer.name, consumers=len(consumers))
    return verdict
