"""Partitioning. A backend judges nodes and compiles regions; forming them is done here."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from .. import events
from ..ir.graph import OUTPUT_NAME, Graph, Node, Value, auxiliary_inputs
from ..ir.op import lookup
from ..shapes.cells import Type
from ..shapes.log import GraphLog
from .grouping import Grouping, boundary
from .judging import Backend, Rewrite, TypedGraph, Verdict, accept, reject

__all__ = ["Backend", "Rewrite", "TypedGraph", "Verdict", "accept", "named_like", "partition", "reject"]


def partition(
    graph: Graph, backend: Backend, log: GraphLog | None = None, types: Mapping[Value, Type] | None = None
) -> TypedGraph:
    """`graph` with each region as one node. `types` are those of its values."""
    if log:
        log.phase("partition")
    known, rewritten = dict(types or {}), dict[Node, Verdict]()
    typed = TypedGraph(graph, known)
    for rewrite in getattr(backend, "rewrites", ()):
        typed = _rewritten(typed, rewrite, known, rewritten)
    formed = _Contraction(typed, backend, known, {})
    if formed.reorders_effects():
        formed = _Contraction(typed, backend, known, _after_effects(typed))
    if log:
        _record(log, backend.name, formed, rewritten)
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


def _rewritten(
    graph: TypedGraph, rewrite: Rewrite, types: dict[Value, Type], verdicts: dict[Node, Verdict]
) -> TypedGraph:
    change = rewrite(graph)

    def recorded(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value] | None:
        if (found := change(node, inputs)) is None:
            return None
        verdicts[node] = found[1]
        return found[0]

    twins = graph.rewrite(recorded)
    types.update({twin: types[value] for value, twin in twins.items() if value in types})
    return TypedGraph(Graph([twins[value] for value in graph.outputs], graph.inputs), types)


class _Contraction:
    """One attempt: `result` is the graph with each region that compiled as one node."""

    def __init__(
        self, graph: TypedGraph, backend: Backend, types: dict[Value, Type], refused: Mapping[Node, Verdict]
    ) -> None:
        grouping = Grouping(graph, backend, refused)
        self.graph, self.verdicts = graph, grouping.verdicts
        self.regions: dict[Node, Node] = {}  # for each member, a node that reads the original values
        self._bodies: dict[Node, Graph] = {}
        for members, outputs in _leaving(graph, grouping.regions):
            body = TypedGraph(Graph(outputs, boundary(outputs, set(members))), types)
            compiled = backend.compile(body)
            if isinstance(compiled, Verdict):
                self.verdicts.update(dict.fromkeys(members, compiled))
            else:
                made = outputs[-1].node.copy(compiled, body.inputs)
                self._bodies[made] = body
                self.regions.update(dict.fromkeys(members, made))
        self._order: list[Node] = []
        self.result = TypedGraph(Graph(self._contract(types), graph.inputs), types)

    def _contract(self, types: dict[Value, Type]) -> list[Value]:
        twins = {value: value for value in self.graph.inputs}
        regions, entered = self.regions, set[Node]()
        stack = [(value, False) for value in reversed(self.graph.outputs)]
        while stack:
            value, is_ready = stack.pop()
            if value in twins:
                continue
            node = regions.get(value.node, value.node)
            if not is_ready:
                if node in entered:
                    raise AssertionError(f"partitioning made a cycle through {node.name}")
                entered.add(node)
                stack.append((value, True))
                stack += [(each, False) for each in node.inputs[::-1] if each not in twins]
                continue
            inputs, body = tuple([twins[each] for each in node.inputs]), self._bodies.get(node)
            self._order += body.nodes if body else [node]
            made = node if inputs == node.inputs else node.copy(inputs=inputs)
            for index, original in enumerate(body.outputs if body else node.outputs):
                twin = twins[original] = Value(made, index)
                if original in types:
                    types[twin] = types[original]
        return [twins[value] for value in self.graph.outputs]

    def reorders_effects(self) -> bool:
        if self._order == self.graph.nodes:
            return False
        effects = _effects(self.graph)
        return [node for node in self._order if node in effects] != list(effects)

    def bodies(self) -> Iterator[tuple[Node, Graph]]:
        return iter(self._bodies.items())


def _leaving(graph: Graph, regions: Mapping[Node, list[Node]]) -> list[tuple[list[Node], list[Value]]]:
    """Each region with the values that are read outside it, in graph order."""
    read = set(graph.outputs)
    for node in graph.nodes:
        own = regions.get(node)
        read.update([value for value in node.inputs if own is None or regions.get(value.node) is not own])
    found: dict[int, tuple[list[Node], list[Value]]] = {}
    producers = {value.node for value in read}
    for node in graph.nodes:
        if node in producers and (members := regions.get(node)):
            found.setdefault(id(members), (members, []))[1].extend(v for v in node.outputs if v in read)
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


def _record(log: GraphLog, backend: str, formed: _Contraction, rewritten: Mapping[Node, Verdict]) -> None:
    """What a rewrite did to a node outweighs the verdict on what it left in the node's place."""
    decided = {node.logged or node.id: each for node, each in [*formed.verdicts.items(), *rewritten.items()]}
    for number, verdict in decided.items():
        details = {**verdict.details, "text": verdict.text}
        log.recorder.emit(
            events.PartitionDecided(log.id, backend, number, verdict.accepted, verdict.reason, details)
        )
    for node, body in formed.bodies():
        members = [each.logged or each.id for each in body.nodes]
        log.recorder.emit(events.RegionFormed(log.id, backend, node.op.name, members))
