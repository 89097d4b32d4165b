"""The interface of a partition backend: `Backend`, the `TypedGraph` it sees and the `Verdict` it gives."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ..ir.graph import Graph, Node, Value
from ..ir.op import Op
from ..shapes.cells import Type


class TypedGraph(Graph):
    """A graph with inferred shapes and dtypes. A shape, a size or a dtype that is not known is None."""

    def __init__(self, graph: Graph, types: Mapping[Value, Type]) -> None:
        vars(self).update(vars(graph))
        self.types = types

    @classmethod
    def of(
        cls, inputs: Sequence[Value], nodes: list[Node], outputs: Sequence[Value], types: Mapping[Value, Type]
    ) -> TypedGraph:
        """A graph whose `nodes` are already in order, and keep it."""
        graph = object.__new__(cls)
        graph.inputs, graph.outputs, graph.types = tuple(inputs), tuple(outputs), types
        graph.order = graph.nodes = nodes
        return graph

    @functools.cached_property
    def only_reader(self) -> dict[Node, Node | None]:
        """For each node, the one that reads its outputs. None if there are several, or one is the graph's."""
        readers: dict[Node, Node | None] = {}
        for node in self.nodes:
            for producer, _ in node.inputs:
                readers[producer] = node if readers.get(producer, node) is node else None
        return readers | {value.node: None for value in self.outputs}

    def shape(self, value: Value) -> tuple[int | None, ...] | None:
        found = self.types.get(value)
        return None if found is None else found.sizes

    def dtype(self, value: Value) -> np.dtype | None:
        found = self.types.get(value)
        return found.dtype.value if found else None


@dataclass(slots=True)  # Not frozen, which would treble the cost of making one.
class Verdict:
    """A backend's decision on one node.

    `reason` is a code that groups like decisions; `words` says it, with `{fields}` from `details`.
    """

    accepted: bool
    reason: str
    words: str = ""
    details: Mapping[str, object] = field(default_factory=dict)
    joins: Node | None = None

    @property
    def text(self) -> str:
        return self.words.format_map(self.details) if self.words else self.reason.replace("-", " ")


def accept(reason: str, words: str = "", /, joins: Node | None = None, **details: object) -> Verdict:
    """Take a node, into the region of the producer `joins`. It must be the only reader of that one."""
    return Verdict(True, reason, words, details, joins)


def reject(reason: str, words: str = "", /, **details: object) -> Verdict:
    return Verdict(False, reason, words, details)


class Backend(Protocol):
    """Chooses the nodes that it takes, and compiles each region of them into one op."""

    name: str
    maximal: bool  # whether all accepted neighbours are joined, where that makes no cycle

    def judge(self, node: Node, graph: TypedGraph, regions: Mapping[Node, Sequence[Node]]) -> Verdict:
        """Called in graph order; `regions` maps each node accepted so far to its chain."""

    def compile(self, region: TypedGraph) -> Op | Verdict:
        """An op that computes `region` and keeps it as its subgraph, or a refusal of all its nodes."""
