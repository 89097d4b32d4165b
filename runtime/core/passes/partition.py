"""Graph partitioning: replacing the regions of nodes that a backend accepts by the ops that it compiles."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from .. import events
from ..compile.decision_text import BACKEND
from ..ir.graph import OUTPUT_NAME, Graph, Node, Value, auxiliary_inputs
from ..ir.op import Op, lookup
from ..shapes.cells import Type
from ..shapes.log import GraphLog
from ..support.silencing import without_collection
from .backend_interface import Backend, TypedGraph, Verdict, accept, reject
from .grouping import Grouping, boundary

__all__ = ["Backend", "TypedGraph", "Verdict", "accept", "named_like", "partition", "reject"]


@without_collection()
def partition(
    graph: Graph, backend: Backend, log: GraphLog | None = None, types: Mapping[Value, Type] | None = None
) -> TypedGraph:
    """`graph` with each region as one node. `types` are those of its values."""
    if log:
        log.phase("partition")
    known = dict(types or {})
    typed = TypedGraph(graph, known)
    formed = _Contraction(typed, backend, known, {})
    if formed.reorders_effects():
        formed = _Contraction(typed, backend, known, _after_effects(typed))
    if log and backend.name != BACKEND:  # Its decisions are the scheduler's.
        _record(log, backend.name, formed)
    return formed.result


def named_like(outputs: Sequence[Value], originals: Sequence[Value]) -> list[Value]:
    """`outputs`, with a copy in place of each that partitioning has renamed."""

    def renamed(value: Value, original: Value) -> Value:
        node = original.node.copy(lookup("_copy")(), [value])
        if Value(node).name != original.name:
            node.attrs[OUTPUT_NAME] = original.name
        return Value(node)

    return [
        value if value.name == old.name else renamed(value, old) for value, old in zip(outputs, originals)
    ]


class _Region:
    """Before contraction, it stands in for a node whose inputs are the body's."""

    __slots__ = ("body", "inputs", "op")

    def __init__(self, body: Graph, op: Op) -> None:
        self.body, self.op, self.inputs = body, op, body.inputs


class _Contraction:
    """One attempt: `result` is the graph with each region that compiled as one node."""

    def __init__(
        self, graph: TypedGraph, backend: Backend, types: dict[Value, Type], refused: Mapping[Node, Verdict]
    ) -> None:
        grouping = Grouping(graph, backend, refused)
        self.graph, self.verdicts = graph, grouping.verdicts
        self.regions: list[_Region] = []
        owners: dict[Node, _Region] = {}
        for members, outputs in _leaving(graph, grouping.regions):
            body = TypedGraph.of(boundary(outputs, members), members, outputs, types)
            compiled = backend.compile(body)
            if isinstance(compiled, Verdict):
                self.verdicts.update(dict.fromkeys(members, compiled))
            else:
                self.regions.append(_Region(body, compiled))
                owners.update(dict.fromkeys(members, self.regions[-1]))
        self._order: list[Node] = []  # of the original nodes, as they now run
        self.result = self._contract(owners, types) if owners else graph

    def _contract(self, owners: Mapping[Node, _Region], types: dict[Value, Type]) -> TypedGraph:
        twins, nodes = {value: value for value in self.graph.inputs}, []
        entered: set[Node | _Region] = set()
        stack: list[tuple[Node | _Region | None, Iterator[Value]]] = [(None, iter(self.graph.outputs))]
        while stack:
            item, remaining = stack[-1]
            for value in remaining:
                if value not in twins:
                    if (producer := owners.get(value.node, value.node)) in entered:
                        raise AssertionError(f"partitioning made a cycle through {value.node.name}")
                    entered.add(producer)
                    stack.append((producer, iter(producer.inputs)))
                    break
            else:
                stack.pop()
                if item is not None:
                    nodes.append(self._rebuilt(item, twins, types))
        return TypedGraph.of(self.graph.inputs, nodes, [twins[value] for value in self.graph.outputs], types)

    def _rebuilt(self, item: Node | _Region, twins: dict[Value, Value], types: dict[Value, Type]) -> Node:
        inputs = tuple([twins[value] for value in item.inputs])
        if isinstance(item, _Region):
            self._order += item.body.nodes
            originals = item.body.outputs
            made = originals[-1].node.copy(item.op, inputs)
        else:
            self._order.append(item)
            originals, made = item.outputs, item if inputs == item.inputs else item.copy(inputs=inputs)
        for index, original in enumerate(originals):
            twin = twins[original] = Value(made, index)
            if found := types.get(original):
                types[twin] = found
        return made

    def reorders_effects(self) -> bool:
        if not self.regions or self._order == self.graph.nodes:
            return False
        effects = _effects(self.graph)
        return [node for node in self._order if node in effects] != list(effects)


def _leaving(graph: Graph, regions: Mapping[Node, list[Node]]) -> list[tuple[list[Node], list[Value]]]:
    """The nodes of each region, and its values that are read outside it, both in graph order."""
    if not regions:
        return []
    read, get = set(graph.outputs), regions.get
    for node in graph.nodes:
        own = get(node)
        for value in node.inputs:
            if get(value[0], own) is not own:
                read.add(value)
    leaving: dict[Node, list[Value]] = {}
    for value in read:
        leaving.setdefault(value[0], []).append(value)
    found: dict[int, tuple[list[Node], list[Value]]] = {}
    for node in graph.nodes:
        if members := get(node):
            if (pair := found.get(id(members))) is None:
                pair = found[id(members)] = [], []
            pair[0].append(node)
            if node in leaving:
                pair[1].extend(sorted(leaving[node]))
    return list(found.values())


def draws(node: Node) -> bool:
    return node.op.is_random or any(draws(inner) for body in node.op.subgraphs for inner in body.nodes)


def _effects(graph: Graph) -> dict[Node, None]:
    """The nodes whose order shows: they draw random numbers, or update a state that another updates too."""
    states = {node: found for node in graph.nodes if (found := auxiliary_inputs(node))}
    writers = Counter(value for values in states.values() for value in values)
    shared = {node for node, values in states.items() if any(writers[value] > 1 for value in values)}
    return {node: None for node in graph.nodes if node in shared or draws(node)}


def _after_effects(graph: Graph) -> dict[Node, Verdict]:
    """Refusals of all that follows from an effect. Regions of the rest cannot move one."""
    effects, refused = _effects(graph), dict[Node, Verdict]()
    for node in graph.nodes:
        if node in effects:
            words = "a region here would change when `{node}` draws random numbers or updates its state"
            refused[node] = reject("keeps-order", words, node=node.name)
        elif earlier := next((value.node for value in node.inputs if value.node in refused), None):
            refused[node] = refused[earlier]
    return refused


def _record(log: GraphLog, backend: str, formed: _Contraction) -> None:
    decided = {node.logged or node.id: each for node, each in formed.verdicts.items()}
    for number, verdict in decided.items():
        details = {**verdict.details, "text": verdict.text}
        log.recorder.emit(
            events.PartitionDecided(log.id, backend, number, verdict.accepted, verdict.reason, details)
        )
    for region in formed.regions:
        members = [each.logged or each.id for each in region.body.nodes]
        log.recorder.emit(events.RegionFormed(log.id, backend, region.op.name, members))
