"""Nodes, values and graphs. Nodes never change, so any number of graphs may share them."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import BadArgument
from ..record import Frame, Site
from .attributes import DType, OptionalInts
from .op import Op, op

next_id = itertools.count(1).__next__
OUTPUT_NAME = "__output_name__"  # marks a copy that stands for an output of another graph


@op("null")
class Variable(Op):
    """A graph input, with what its author declared. None is an unknown size."""

    inputs = ()
    shape: OptionalInts | None = None
    dtype: DType | None = None


class Value(NamedTuple):
    """One output of a node."""

    node: Node
    output: int = 0

    @property
    def name(self) -> str:
        node = self.node
        if OUTPUT_NAME in node.attrs:
            return node.attrs[OUTPUT_NAME]
        return node.name if node.is_variable else f"{node.name}_{node.op.output_names()[self.output]}"


class Node:
    """One use of an op. A variable's `binding` is the parameter or array that it stands for, if any."""

    __slots__ = ("_binding", "attrs", "frame", "id", "inputs", "logged", "name", "op", "returned", "site")

    def __init__(
        self,
        op: Op,
        inputs: Sequence[Value],
        name: str,
        *,
        attrs: Mapping[str, str] | None = None,
        site: Site | None = None,
        frame: Frame | None = None,
        binding: object = None,
    ) -> None:
        check_arity(op, len(inputs), name)
        self.id = next_id()
        self.op, self.inputs, self.name = op, tuple(inputs), name
        self.attrs = dict(attrs) if attrs else {}
        self.site, self.frame = site, frame
        self._binding: Any = None
        if binding is not None:
            self.binding = binding
        self.logged: int | None = None  # the id that the log knows it by, or the node that it is a copy of
        self.returned: tuple[Any, ...] = ()  # under the debugger, the calls of blocks that return its outputs

    def __repr__(self) -> str:
        return f"<{self.op.name} {self.name}>"

    @property
    def binding(self) -> Any:
        return self._binding() if type(self._binding) is weakref.ref else self._binding

    @binding.setter
    def binding(self, source: object) -> None:
        """A parameter is held weakly: nodes are in cycles, which would keep a dropped model's arrays."""
        self._binding = weakref.ref(source) if hasattr(source, "_declaration") else source

    @property
    def is_variable(self) -> bool:
        return type(self.op) is Variable

    @property
    def outputs(self) -> tuple[Value, ...]:
        count = self.op.output_count
        return (
            (tuple.__new__(Value, (self, 0)),)
            if count == 1
            else tuple([Value(self, index) for index in range(count)])
        )

    def input_names(self) -> Sequence[str]:
        return [f"input {i}" for i in range(len(self.inputs))] if self.op.variadic else self.op.input_names()

    def copy(self, op: Op | None = None, inputs: Sequence[Value] | None = None, name: str = "") -> Node:
        twin = Node(
            op or self.op,
            self.inputs if inputs is None else inputs,
            name or self.name,
            attrs=self.attrs,
            site=self.site,
            frame=self.frame,
            binding=self.binding,
        )
        twin.logged = self.logged
        if self.returned and type(twin.op) is type(self.op):
            twin.returned = self.returned
        return twin


def check_arity(op: Op, count: int, name: str = "") -> None:
    if not op.variadic and count != len(names := op.input_names()):
        who = f"{op.name} {name!r}" if name else op.name
        raise BadArgument(f"{who} takes {len(names)} inputs ({', '.join(names)}), not {count}", op=op.name)


def postorder(outputs: Iterable[Value], stop: Container[Value] = ()) -> list[Node]:
    """The nodes behind `outputs`, inputs first, in the order that fixes MXNet's argument lists."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Value]]] = [(None, iter(outputs))]
    while stack:
        node, remaining = stack[-1]
        for value in remaining:
            if value.node not in seen and value not in stop:
                seen.add(value.node)
                stack.append((value.node, iter(value.node.inputs)))
                break
        else:
            stack.pop()
            if node is not None:
                order.append(node)
    return order


class Graph:
    """A directed acyclic graph of nodes, from `inputs` to `outputs`.

    Inputs default to the variables that are reached. They may be any values, and the graph is cut there;
    that is how a loop body or a fused region is made without copying a node.
    """

    def __init__(self, outputs: Iterable[Value], inputs: Iterable[Value] | None = None) -> None:
        self.outputs = tuple(outputs)
        if inputs is None:
            self.order = postorder(self.outputs)
            self.inputs = tuple(Value(node) for node in self.order if node.is_variable)
        else:
            self.inputs = tuple(inputs)
            self.order = postorder(self.outputs, set(self.inputs))
        self.nodes = [node for node in self.order if not node.is_variable]

    @functools.cached_property
    def uses(self) -> dict[Value, list[Node]]:
        uses: dict[Value, list[Node]] = {}
        for node in self.nodes:
            for value in node.inputs:
                uses.setdefault(value, []).append(node)
        return uses

    @functools.cached_property
    def auxiliary(self) -> frozenset[Value]:
        """The inputs that some op keeps state in."""
        return frozenset(value for node in self.nodes for value in auxiliary_inputs(node)) & set(self.inputs)

    def rewrite(
        self,
        change: Callable[[Node, tuple[Value, ...]], Sequence[Value] | None] | None = None,
        replacing: Mapping[Value, Value] | None = None,
    ) -> dict[Value, Value]:
        """Map each value to its twin in a graph where `change(node, new inputs)` may stand in for a node."""
        twins = {value: value for value in self.inputs} | dict(replacing or {})
        for node in self.nodes:
            inputs = tuple(twins[value] for value in node.inputs)
            outputs = change(node, inputs) if change else None
            if outputs is None:
                outputs = (node if inputs == node.inputs else node.copy(inputs=inputs)).outputs
            twins.update(zip(node.outputs, outputs))
        return twins

    def rewritten(self, change: Callable[[Node, tuple[Value, ...]], Sequence[Value] | None]) -> Graph:
        twins = self.rewrite(change)
        outputs = tuple(twins[value] for value in self.outputs)
        return self if outputs == self.outputs else Graph(outputs, self.inputs)


def auxiliary_inputs(node: Node) -> list[Value]:
    if node.op.subgraphs:
        pairs = [(graph, *pair) for graph in node.op.subgraphs for pair in zip(graph.inputs, node.inputs)]
        return [outer for graph, inner, outer in pairs if inner in graph.auxiliary]
    names = node.op.auxiliary_names()
    return (
        [value for name, value in zip(node.op.input_names(), node.inputs) if name in names] if names else []
    )


def verify(graph: Graph) -> None:
    """Check what a pass must preserve: every value is an input, or is made before it is used."""
    available = set(graph.inputs)
    for node in graph.nodes:
        if missing := [value.node.name for value in node.inputs if value not in available]:
            raise AssertionError(f"{node.name} reads {missing}, which the graph does not provide")
        for subgraph in node.op.subgraphs:
            verify(subgraph)
        available.update(node.outputs)
    if not available.issuperset(graph.outputs):
        raise AssertionError("an output is not computed by the graph")
