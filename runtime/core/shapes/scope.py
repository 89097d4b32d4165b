"""Solving a graph one node at a time, so that a conflict arises on the line that adds the node."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from .. import record
from ..ir.graph import Graph, Node, Value, postorder
from ..ir.op import Op
from ..record import Allowance, call_stack
from .cells import Cell, Suspended, Type
from .conflicts import conflict_error
from .declarations import Declaration, as_declared
from .log import GraphLog
from .relations import Relations
from .solver import Clash, Constraint, Default, Solver


@dataclass(eq=False)
class _Retry(Constraint):
    """A node whose `relate` was suspended."""

    scope: Scope
    outputs: list[Type]
    waiting_for: Sequence[Cell]

    def cells(self) -> Iterable[Cell]:
        around = [self.scope.types[value] for value in self.node.inputs] + self.outputs
        return *self.waiting_for, *(each.cell for each in around)

    def propagate(self, solver: Solver) -> bool:
        relations = Relations(self.scope, self.node, self.outputs)
        try:
            found = self.scope.relate(relations)
        except Suspended as suspension:
            self.waiting_for = suspension.cells
            return False
        for promised, actual in zip(self.outputs, found):
            relations.same_shape(actual, promised)
            relations.same_dtype(actual, promised)
        return True


class Scope:
    """The types of a graph's values for one set of inputs."""

    def __init__(
        self,
        log: GraphLog | None = None,
        describe: Callable[[Node], Declaration] = as_declared,
        solver: Solver | None = None,
    ) -> None:
        self.log, self.describe, self.solver = log, describe, solver or Solver()
        self.types: dict[Value, Type] = {}
        self.nodes: list[Node] = []
        self.declarations: dict[Node, Declaration] = {}
        self.ops: dict[Node, Op] = {}  # where Sizes gave a node other attributes than it was traced with
        self.inner: list[Scope] = []
        self._late_log: Callable[[], GraphLog] | None = None

    @classmethod
    def recorded(
        cls, purpose: str, describe: Callable[[Node], Declaration] = as_declared, solver: Solver | None = None
    ) -> Self:
        """A scope that is on the record while the allowance lasts, and after that if it meets a conflict."""
        scope, recorder = cls(None, describe, solver), record.current()
        if recorder and recorder.companion(Allowance).takes_graph(call_stack.block):
            scope.log = GraphLog(recorder, purpose)
        elif recorder:
            scope._late_log = functools.partial(GraphLog, recorder, purpose, call_stack.frame)
        return scope

    def op_of(self, node: Node) -> Op:
        return self.ops.get(node, node.op)

    def include(self, values: Iterable[Value]) -> None:
        """Add whatever lies behind `values` and is not here yet."""
        for node in postorder(values, self.types):
            self.add(node)

    def add(self, node: Node, op: Op | None = None) -> None:
        """Add a node whose inputs are here."""
        if node.is_variable:
            self.declare(node, self.describe(node))
            return
        if op is not None:
            self.ops[node] = op
        if self.log:
            self.log.add_op(node, self.op_of(node))
        self._explained(self._state_relations, node)

    def _state_relations(self, node: Node) -> None:
        self.nodes.append(node)
        try:
            outputs = self.relate(Relations(self, node))
        except Suspended as suspension:
            outputs = [Type() for _ in range(node.op.output_count + node.op.saved_count)]
            self.solver.watch(_Retry(node, self, outputs, suspension.cells))
        self._bind(node, outputs)

    def relate(self, relations: Relations) -> list[Type]:
        node = relations.node
        found = self.op_of(node).relate(relations, *map(self.types.__getitem__, node.inputs))
        return [found] if isinstance(found, Type) else list(found)

    def declare(self, node: Node, declaration: Declaration) -> None:
        self.nodes.append(node)
        self.declarations[node] = declaration
        if self.log:
            self.log.add_variable(node, declaration)
        self._bind(node, [Type()])
        rule = "declared" if declaration.role == "parameter" else "given"
        self.observe(Value(node), declaration, rule)

    def assume(self, value: Value, known: Declaration) -> None:
        """Take a value's type as given, without what lies behind it."""
        self.types[value] = Type()
        self.observe(value, known, "given")

    def observe(self, value: Value, known: Declaration, rule: str) -> None:
        """Tell the solver what a value is."""
        self._explained(self._observe, value, known, rule)

    def _observe(self, value: Value, known: Declaration, rule: str) -> None:
        target, earlier, node = self.types[value], known.earlier, value.node
        if known.shape is not None:
            dims = Relations(self, node).rank(target, len(known.shape))
            before = earlier.shape if earlier and earlier.sizes == known.shape else ()
            for axis, size in enumerate(known.shape):
                if size is not None:
                    self.solver.narrow(dims[axis], size, size, node, rule, "", before[axis : axis + 1])
        if known.dtype is not None:
            sources = [earlier.dtype] if earlier and earlier.dtype.value == known.dtype else []
            self.solver.set_dtype(target.dtype, known.dtype, node, rule, sources)

    def _bind(self, node: Node, outputs: Sequence[Type]) -> None:
        for index, each in enumerate(outputs):
            self.types[tuple.__new__(Value, (node, index))] = each
        if self.log:
            self.log.bind(node, outputs[: node.op.output_count])

    def solve_subgraph(self, graph: Graph, types: Sequence[Type]) -> list[Type]:
        # A body that was traced in this scope is already solved.
        if all(value in self.types for value in graph.inputs + graph.outputs):
            return [self.types[value] for value in graph.outputs]
        inner = Scope(self.log, self.describe, self.solver)
        inner.types, inner.ops = dict(zip(graph.inputs, types)), self.ops
        self.inner.append(inner)
        for node in graph.nodes:
            inner._state_relations(node)
        return [inner.types[value] for value in graph.outputs]

    def settle(self, wanted: Sequence[Type], last: Default = Default.EMPTY) -> None:
        """Apply defaults, in order, only for as long as one of `wanted` has an unknown size."""
        if missing := [each for each in wanted if not each.is_known]:
            self._explained(self._assume_until_known, missing, last)

    def _assume_until_known(self, missing: Sequence[Type], last: Default) -> None:
        while missing and self.solver.assume_one(last):
            missing = [each for each in missing if not each.is_known]

    def walk(self) -> Iterator[tuple[Node, Scope]]:
        """Every node with the scope that holds its types, those of subgraphs included."""
        for node in self.nodes:
            yield node, self
        for inner in self.inner:
            yield from inner.walk()

    def open_types(self) -> list[Type]:
        return [scope.types[Value(node)] for node, scope in self.walk() if scope.op_of(node).is_open]

    def _solve_again(self, log: GraphLog) -> None:
        again = type(self)(log, self.describe, Solver(check_dtypes=self.solver.check_dtypes))
        for node in self.nodes:
            if node in self.declarations:
                again.declare(node, self.declarations[node])
            elif all(value in again.types for value in node.inputs):
                again.add(node, self.ops.get(node))

    def _error_for(self, clash: Clash) -> Exception:
        if self._late_log:
            self._solve_again(self._late_log())
        owner = next((scope for node, scope in self.walk() if node is clash.node), self)
        return conflict_error(clash, owner.types, self.declarations, self.log.id if self.log else None)

    def _explained(self, work: Callable[..., None], *arguments: object) -> None:
        """Do `work` and propagate. What is learned is logged, and a clash becomes the user's error."""
        try:
            work(*arguments)
            self.solver.propagate()
        except Clash as clash:
            raise self._error_for(clash) from None
        finally:
            if self.log:
                self.log.flush(self.solver.new_ranks, self.solver.new_steps)
            self.solver.new_ranks.clear()
            self.solver.new_steps.clear()


def solve(graph: Graph, known: Mapping[Node, Declaration], scope: Scope) -> Scope:
    """Add all of `graph` to `scope`, with these facts about its variables."""
    # Inputs that were named when the graph was made are not part of its order.
    for node in postorder(graph.outputs):
        if node in known:
            scope.declare(node, known[node])
        else:
            scope.add(node)
    return scope
