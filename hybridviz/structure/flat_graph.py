"""`Flow`: a recorded graph at one log position, as a flat list of ops.

Hybridized children are spliced in, and control-flow bodies are wired up.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..replay import Block, Call, Graph, Log, Node, Param, Site, Value
from ..replay.model import Sizes
from ..replay.recording_limits import cut_short
from ..session.parameters import PARAMETER_SLOTS
from .graph_choice import embedded_graph
from .roles import role_of

_BODY_NAMES = {"_cond": ("if", "then", "else"), "_while_loop": ("while", "do"), "_foreach": ("each step",)}
_PLACEHOLDERS = ("_loop_slice", "_loop_state")


@dataclass(eq=False, slots=True, repr=False)
class Scope:
    """What encloses an op: a call of a `block`, or a body of the op `owner`."""

    name: str
    kind: str
    parent: Scope | None
    block: Block | None = None
    owner: Item | None = None

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent


class Port(NamedTuple):
    """One output of an item."""

    item: Item
    output: int = 0

    @property
    def shape(self) -> Sizes | None:
        return self.item.shapes[self.output] if self.output < len(self.item.shapes) else None

    @property
    def dtype(self) -> str | None:
        return self.item.dtypes[self.output] if self.output < len(self.item.dtypes) else None


@dataclass(eq=False, slots=True, repr=False)
class Item:
    """A node of a `Flow`: an op or, with a `role`, a variable.

    Without a `node`, it stands for something that left no op.
    """

    op: str
    name: str
    scope: Scope | None
    node: Node | None = None
    attrs: dict[str, str] = field(default_factory=dict)
    inputs: list[Port] = field(default_factory=list)
    input_names: list[str] = field(default_factory=list)
    shapes: list[Sizes | None] = field(default_factory=list)
    dtypes: list[str | None] = field(default_factory=list)
    role: str | None = None
    param: Param | None = None
    site: Site | None = None
    call: Call | None = None
    index: int = 0  # its place in `Flow.items`
    users: list[Item] = field(default_factory=list)
    exits: list[int] = field(default_factory=list)  # which of its outputs are the graph's
    operands: list[Port] = field(default_factory=list)  # of an op with a body: its inputs as written
    cost: tuple[int | None, list[int | None]] | None = None  # once `costs` has worked it out
    params: list[Item] = field(init=False, default_factory=list)  # those of its inputs that are parameters

    @property
    def is_output(self) -> bool:
        return bool(self.exits)

    @property
    def has_body(self) -> bool:
        """If so, the body's ops do the work, and this only gathers their results."""
        return bool(self.node and self.node.has_body)

    @property
    def op_title(self) -> str:
        return self.node.op_title if self.node else self.op

    @property
    def made_at(self) -> Site | None:
        """Where the built-in layer that it belongs to was made."""
        return self.node.layer.site if self.node and self.node.layer else None

    @property
    def written_at(self) -> Site | None:
        """Where its layer was made, or else where it ran."""
        return self.made_at or self.site

    @property
    def sources(self) -> list[Port]:
        """Its inputs other than parameters."""
        return [port for port in self.inputs if port.item.role != "parameter"]


@dataclass(eq=False, repr=False)
class Flow:
    """A graph as a flat list. `items` come after their inputs."""

    log: Log
    graph: Graph | None
    at: int | None
    title: str
    items: list[Item] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)
    by_node: dict[Node, Item] = field(default_factory=dict)
    scopes: dict[Call, Scope] = field(default_factory=dict)

    @property
    def ops(self) -> list[Item]:
        return [item for item in self.items if item.role is None]

    def has_happened(self, position: int) -> bool:
        return self.at is None or position <= self.at

    def add(self, item: Item) -> Item:
        item.index = len(self.items)
        item.params = [port.item for port in item.inputs if port.item.role == "parameter"]
        self.items.append(item)
        for source in dict.fromkeys(port.item for port in item.inputs):
            source.users.append(item)
        if item.node:
            self.by_node.setdefault(item.node, item)
        return item

    def scope_of(self, call: Call | None) -> Scope | None:
        """None for the call that the graph belongs to, and for those around it."""
        return _scope_within(call, _blocks_around(self.graph), None, self.scopes)


def _blocks_around(graph: Graph | None) -> set[Block]:
    """Blocks rather than calls, since a new plan's nodes keep the calls of the old trace."""
    return {call.block for call in graph.call.outwards()} if graph and graph.call else set()


def _scope_within(
    call: Call | None, around: set[Block], base: Scope | None, known: dict[Call, Scope]
) -> Scope | None:
    missing = []
    while call is not None and call.block not in around and call not in known:
        missing.append(call)
        call = call.parent
    scope = base if call is None or call.block in around else known[call]
    for each in reversed(missing):
        scope = known[each] = Scope(each.block.short_path, each.block.cls, scope, each.block)
    return scope


def source_of(log: Log) -> str:
    """The name of the script or the model file; empty for a recording from the library."""
    name = os.path.basename(log.started.target)
    return name if "." in name else ""


def flow_of(log: Log, graph: Graph | None, at: int | None = None) -> Flow:
    """Without a graph, the blocks that were declared stand in for one."""
    title = graph.call.block.path if graph and graph.call else source_of(log) or "a model"
    flow = Flow(log, graph, at, title)
    if graph is None:
        _add_declared(flow)
    else:
        flow.outputs = _Splice(flow, graph, {}, None, flow.scopes).add_all()
    for port in flow.outputs:
        port.item.exits.append(port.output)
    return flow


def operands_of(flow: Flow) -> set[Item]:
    """Without a box for its parameter, `x + position` would look like an op with one operand."""
    named = (pair for op in flow.ops for pair in zip(op.input_names, op.inputs))
    return {port.item for name, port in named if name not in PARAMETER_SLOTS}


def why_empty(log: Log) -> str:
    if log.is_finished:
        return "the run made no block and solved no symbol"
    return "the trace is incomplete, and ends before any block or symbol"


def caveats(flow: Flow) -> list[str]:
    """What whoever reads a picture or a table of it must know."""
    # A recording from the library is often read while it is open, between one call and the next.
    is_between_calls = not source_of(flow.log) and flow.graph and flow.graph.outputs is not None
    notes = []
    if not flow.log.is_finished and flow.at is None and not is_between_calls:
        notes.append("The trace is incomplete: the run is still going, or was cut off.")
    if flow.graph is None:
        notes.append("No graph is on record, so these are the blocks as they were declared.")
    return notes + list(filter(None, [cut_short(flow.log, flow.graph)]))


def shape_options(flow: Flow) -> str:
    """What a model file was not told of its inputs."""
    if not (flow.graph and flow.graph.purpose == "symbol" and flow.graph.site is None and flow.at is None):
        return ""
    inputs = (item for item in flow.items if item.role == "input" and not item.name.endswith("label"))
    unknown = (item for item in inputs if item.shapes[0] is None or None in item.shapes[0])
    return " ".join(sorted(f"--shape {item.name}=…" for item in unknown)[:3])


def shape_advice(flow: Flow) -> list[str]:
    options = shape_options(flow)
    return [f"For all the shapes, give those of the inputs: {options}"] * bool(options)


def is_int8(op: Item | Node) -> bool:
    """Whether it computes on quantized values."""
    return "_quantized_" in op.op or op.attrs.get("quantized", "").lower() in ("true", "1")


def gives_range(node: Node) -> bool:
    """Whether its outputs are a quantized array and the two ends of its range."""
    converts = node.op in ("_contrib_quantize", "_contrib_quantize_v2", "_contrib_requantize")
    return len(node.outputs) == 3 and (converts or is_int8(node))


@dataclass
class _Splice:
    """Adds one graph to a flow. A child's graph may be added several times, once for each call."""

    flow: Flow
    graph: Graph
    ports: dict[Value, Port]
    base: Scope | None
    scopes: dict[Call, Scope]

    def add_all(self) -> list[Port]:
        flow = self.flow
        nodes = [node for node in self.graph.nodes.values() if flow.has_happened(node.position)]
        added = {node: item for node in nodes if (item := self._add(node))}
        for node in reversed(nodes):  # Outer bodies first.
            if node.results and node in added:
                _enclose(
                    added[node], [[self.ports[value].item for value in each] for each in node.results], added
                )
        outputs = self.graph.outputs or []
        return [self.ports[value] for value in outputs if value in self.ports]

    def _add(self, node: Node) -> Item | None:
        flow, log = self.flow, self.flow.log
        if node.outputs[0] in self.ports:
            flow.by_node.setdefault(node, self.ports[node.outputs[0]].item)
            return None
        scope = _scope_within(node.call, _blocks_around(self.graph), self.base, self.scopes)
        inputs, names = [self.ports[value] for value in node.inputs], node.input_names
        if ranges := {at for at, value in enumerate(node.inputs) if value.index and gives_range(value.node)}:
            inputs = [port for at, port in enumerate(inputs) if at not in ranges]
            names = [name for at, name in enumerate(names) if at not in ranges]
        if node.op == "amp_cast" and inputs[0].item.role == "parameter":  # The weight stays with its layer.
            self.ports[node.outputs[0]] = inputs[0]
            flow.by_node.setdefault(node, inputs[0].item)
            return None
        inner = embedded_graph(log, node)
        if inner and inner.purpose != "eager" and inner.outputs is not None:
            given = {each.outputs[0]: port for each, port in zip(inner.inputs, inputs)}
            results = _Splice(flow, inner, given, scope, {}).add_all()
            if len(results) >= len(node.outputs):
                self.ports.update(zip(node.outputs, results))
                flow.by_node.setdefault(node, results[0].item)
                return None
        # A quantized array is shown without its range, and a quantized layer under its own name.
        shown = node.outputs[:1] if gives_range(node) else node.outputs
        name = node.attrs.get("layer", node.name.removeprefix("quantized_")) if is_int8(node) else node.name
        item = Item(node.op, name, None if node.role else scope, node, node.attrs, inputs, names)
        if node.results:
            item.operands, item.inputs, item.input_names = inputs, self._gathered(node), []
        item.shapes = [log.shape(value, flow.at) for value in shown]
        item.dtypes = [log.dtype(value, flow.at) for value in shown]
        item.role, item.param, item.call = role_of(node), node.param, node.call
        item.site = (
            node.param.site if node.param else node.site or (node.origin.made if node.origin else None)
        )
        self.ports.update((value, Port(item, value.index * (value in shown))) for value in node.outputs)
        return flow.add(item)

    def _gathered(self, node: Node) -> list[Port]:
        """What its bodies give, and whichever of its inputs they do not read themselves."""
        body = [self.graph.nodes[id] for id in node.body if id in self.graph.nodes]
        results = [value for each in node.results for value in each]
        read = {value for each in body for value in each.inputs} | set(results)
        read |= {each for value in read if value.node.op in _PLACEHOLDERS for each in value.node.inputs}
        values = dict.fromkeys([*results, *(value for value in node.inputs if value not in read)])
        return [self.ports[value] for value in values]


def _enclose(owner: Item, results: list[list[Item]], added: dict[Node, Item]) -> None:
    """Put `owner` and its bodies in a scope of their own. A loop with one body needs no second frame."""
    assert owner.node
    body = {added[node] for id in owner.node.body if (node := owner.node.graph.nodes.get(id)) in added}
    outside, title = owner.scope, owner.node.op_title
    whole = owner.scope = Scope(title, "", outside, owner=owner)
    for item in dict.fromkeys(port.item for each in (*body, owner) for port in each.inputs):
        if item.op in _PLACEHOLDERS and item.scope is outside:
            item.scope = whole
    for name, ends in zip(_BODY_NAMES.get(owner.op, ("",)), results):
        frame = whole if len(results) == 1 else Scope(name, "", whole, owner=owner)
        moved: dict[Scope, Scope] = {}
        stack = list(ends)
        while stack:
            if (item := stack.pop()) in body:
                body.remove(item)
                item.scope = _rehomed(item.scope, outside, frame, moved)
                stack += [port.item for port in item.inputs]
                body |= _nested(item, added)


def _nested(item: Item, added: dict[Node, Item]) -> set[Item]:
    """The body of an op that is itself in a body."""
    nodes = item.node.graph.nodes if item.node else {}
    inner = {added[nodes[id]] for id in (item.node.body if item.node else ()) if nodes.get(id) in added}
    return inner | {port.item for each in inner for port in each.inputs if port.item.op in _PLACEHOLDERS}


def _rehomed(scope: Scope | None, outside: Scope | None, frame: Scope, moved: dict[Scope, Scope]) -> Scope:
    """A copy of the calls between `outside` and `scope`, inside `frame`."""
    if scope is None or scope is outside or scope is frame.parent or scope is frame:
        return frame
    if scope not in moved:
        parent = _rehomed(scope.parent, outside, frame, moved)
        moved[scope] = Scope(scope.name, scope.kind, parent, scope.block, scope.owner)
    return moved[scope]


def _add_declared(flow: Flow) -> None:
    stack: list[tuple[Block, Scope | None]] = [(block, None) for block in reversed(list(flow.log.roots))]
    while stack:
        block, parent = stack.pop()
        if not flow.has_happened(block.position):
            continue
        scope = Scope(block.short_path, block.cls, parent, block)
        members = [member for member in block.members if flow.has_happened(member.position)]
        children = [member for member in members if isinstance(member, Block)]
        params = [Port(flow.add(_declared(each, flow.at))) for each in members if isinstance(each, Param)]
        if params or not children:
            flow.add(Item(block.cls, block.name, scope, inputs=params, site=block.site))
        stack += [(child, scope) for child in reversed(children)]


def _declared(param: Param, at: int | None) -> Item:
    state = param.at(at)
    facts = {"shapes": [state.shape], "dtypes": [state.dtype], "site": param.site}
    return Item("null", param.name, None, role="parameter", param=param, **facts)  # type: ignore[arg-type]
