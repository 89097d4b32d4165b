"""Solving a recorded graph again with an edit. The user's script is never run for this."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from runtime.core import record
from runtime.core.errors import DtypeConflict, ShapeConflict
from runtime.core.ir import graph as ir
from runtime.core.shapes.declarations import Declaration
from runtime.core.shapes.scope import Scope
from runtime.core.shapes.solver import Default, Solver

from ..replay import Graph, Log, Node, Param, Value
from ..replay.model import Sizes
from ..replay.provenance import Provenance, outermost_call
from .signatures import rebuilt


@dataclass(frozen=True)
class Edit:
    """A hypothetical change to a recorded graph.

    It gives nodes other attributes or ops, values other types, and parameters other declared sizes.
    """

    attrs: Mapping[Node, Mapping[str, object]] = field(default_factory=dict)
    ops: Mapping[Node, str] = field(default_factory=dict)
    shapes: Mapping[Value, Sizes] = field(default_factory=dict)
    dtypes: Mapping[Value, str] = field(default_factory=dict)
    sizes: Mapping[Param, Mapping[int, int | None]] = field(default_factory=dict)

    @functools.cached_property
    def key(self) -> str:
        """Equal for edits that do the same."""
        parts = self.attrs, self.ops, self.shapes, self.dtypes, self.sizes
        return repr(
            [sorted((id(subject), repr(change)) for subject, change in part.items()) for part in parts]
        )


@dataclass(frozen=True)
class Solution:
    """The result of solving with an edit.

    `shapes` has the values that were solved again; the others are as recorded.
    """

    shapes: dict[Value, Sizes | None]
    failed_at: Node | None = None
    problem: str = ""


class Resolver:
    """Tries edits on one graph and on those that feed it. Only what an edit can reach is solved again."""

    def __init__(self, log: Log, graph: Graph) -> None:
        self.log, self.graph, self.provenance = log, graph, Provenance(log)
        self.nodes = self.provenance.upstream(graph.nodes.values())
        self.work = 0  # nodes solved so far
        self._calls = {outermost_call(node.graph) for node in self.nodes} - {None}
        self._consumers: dict[Node, list[Node]] = defaultdict(list)
        self._follows_input: set[Node] = set()
        for node in self.nodes:
            producers = self.provenance.producers(node)
            for producer in producers:
                self._consumers[producer].append(node)
            # In a symbolic graph, weights are inputs too, whose shapes are inferred.
            is_data = node.role in ("input", "constant") and self.declared(node) == log.shape(node.outputs[0])
            if is_data or not self._follows_input.isdisjoint(producers):
                self._follows_input.add(node)

    def is_fixed(self, param: Param, axis: int) -> bool:
        """Whether this call found the size already decided, as opposed to inferring it."""
        learned = param.learned(axis)
        if learned is None or learned.step is None:
            return True
        graph = learned.step.node.graph
        return graph is not self.graph and outermost_call(graph) not in self._calls

    def declared(self, node: Node) -> Sizes | None:
        """A variable's shape before this call inferred anything of it."""
        dims = self.log.dims(node.outputs[0])
        if dims is None:
            return None
        stated = [step if step and step.node is node else None for step in dims]
        if node.param:
            stated = [step if self.is_fixed(node.param, axis) else None for axis, step in enumerate(stated)]
        return tuple(step and step.value for step in stated) if any(stated) or not dims else None  # type: ignore[misc]

    def solve(self, edit: Edit, also: Iterable[Node] = ()) -> Solution:
        """`also` names nodes to solve whether or not the edit reaches them, such as the one that failed."""
        edited = [*edit.attrs, *edit.ops, *(value.node for value in (*edit.shapes, *edit.dtypes)), *also]
        edited += [node for node in self.nodes if node.param in edit.sizes]
        with record.paused():
            return _Attempt(self, edit).solve(self._reach(edited))

    def _reach(self, edited: list[Node]) -> list[Node]:
        """What follows from `edited`, and whatever of its inputs may itself have been inferred from that."""
        found: set[Node] = set()
        while edited:
            if (node := edited.pop()) not in found:
                found.add(node)
                edited += self._consumers[node]
        stack = [value for node in found for value in node.inputs]
        while stack:
            value = stack.pop()
            shape = self.log.shape(value)
            is_settled = value.node in self._follows_input and shape is not None and None not in shape
            if value.node not in found and not is_settled:
                # A shared weight must still fit its other uses.
                opened = {value.node, *self._consumers[value.node] * bool(value.node.role)} - found
                found |= opened
                stack += [each for node in opened for each in node.inputs]
        self.work += len(found)
        return [node for node in self.nodes if node in found]


class _Attempt:
    def __init__(self, resolver: Resolver, edit: Edit) -> None:
        self._resolver, self._log, self._edit = resolver, resolver.log, edit
        self._scope = Scope(solver=Solver(check_dtypes=resolver.graph.purpose != "symbol"))
        self._twins: dict[Value, ir.Value] = {}

    def solve(self, nodes: list[Node]) -> Solution:
        originals = {}
        node = None
        try:
            for node in nodes:
                self._add(node)
                originals[self._twins[node.outputs[0]].node.id] = node
            self._scope.settle([self._scope.types[twin] for twin in self._twins.values()], Default.BROADCAST)
        except (ShapeConflict, DtypeConflict) as error:
            failed_at = originals.get(error.fields.get("node", 0), node)
            return Solution(self._shapes(), failed_at, error.fields.get("problem", str(error)))
        return Solution(self._shapes())

    def _shapes(self) -> dict[Value, Sizes | None]:
        types = self._scope.types
        return {value: types[twin].sizes for value, twin in self._twins.items() if twin in types}

    def _twin(self, value: Value) -> ir.Value:
        if value not in self._twins:
            self._stand_in(value, self._log.shape(value))
        return self._twins[value]

    def _stand_in(self, value: Value, shape: Sizes | None, is_known: bool = True) -> None:
        dtype = self._edit.dtypes.get(value, self._log.dtype(value) if is_known else None)
        variable = ir.Node(ir.Variable(), (), value.node.title)
        self._twins[value] = ir.Value(variable)
        self._scope.declare(
            variable, Declaration(self._edit.shapes.get(value, shape), np.dtype(dtype) if dtype else None)
        )

    def _add(self, node: Node) -> None:
        edit, first = self._edit, node.outputs[0]
        sources = [self._resolver.provenance.source_of(value) for value in node.outputs]
        if first in edit.shapes or first in edit.dtypes:
            for value in node.outputs:
                self._stand_in(value, self._log.shape(value))
        elif all(sources):
            self._twins |= {
                value: self._twin(source) for value, source in zip(node.outputs, sources) if source
            }
        elif node.role:
            self._stand_in(first, self._edited_declaration(node))
        elif not node.inputs and node.layer and node.layer.is_a("RNN", "LSTM", "GRU"):
            # In an eager call, the zero state is made with that call's batch size as a plain number.
            self._stand_in(first, (None, None, None))
        elif op := rebuilt(node, edit.ops.get(node), **edit.attrs.get(node, {})):
            twin = ir.Node(op, [self._twin(value) for value in node.inputs], node.title)
            outputs = [ir.Value(twin, value.index) for value in node.outputs]
            if op.output_count < len(outputs):
                raise ShapeConflict("an output that is used would be gone")
            self._twins.update(zip(node.outputs, outputs))
            self._scope.add(twin)
        elif node in edit.attrs:
            raise ShapeConflict(f"{node.op_title} does not take that")
        else:
            self._add_opaque(node)

    def _edited_declaration(self, node: Node) -> Sizes | None:
        shape, sizes = self._resolver.declared(node), self._edit.sizes.get(node.param) if node.param else None
        if sizes and shape is None:
            shape = (None,) * len(self._log.shape(node.outputs[0]) or ())
        return shape and tuple((sizes or {}).get(axis, size) for axis, size in enumerate(shape))

    def _add_opaque(self, node: Node) -> None:
        """All that is known of such an op is what it gave for the recorded inputs."""
        types = self._scope.types
        is_as_recorded = all(
            types[self._twin(value)].sizes == self._log.shape(value) for value in node.inputs
        )
        for value in node.outputs:
            self._stand_in(value, self._log.shape(value) if is_as_recorded else None, is_as_recorded)
