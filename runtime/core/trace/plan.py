"""A finished trace, and its plans: one for each signature of inputs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..compile.cache import Ledger
from ..compile.decision_text import BACKEND
from ..devices import Context
from ..eager.tensor import Tensor
from ..errors import BadArgument
from ..execute.graph_lineage import Outline
from ..execute.observers import observing
from ..execute.run import prepare_graph, run_graph
from ..execute.taped_graph import join
from ..grad_mode import grad_mode
from ..ir.graph import Graph, Value
from ..ir.op import defines
from ..ir.size import Read, evaluate, map_sizes
from ..passes.partition import Backend, partition
from ..passes.specialize import specialize
from ..record.policy import permits
from ..shapes.cells import Type
from ..shapes.declarations import Declaration
from ..shapes.fast_solve import BriefScope
from ..shapes.log import GraphLog
from ..shapes.scope import Scope
from ..shapes.solver import Clash
from ..watch.traced_reads import Reads
from .deferred import deferred_weights, resolve_weights
from .pytrees import map_tree
from .tracer import Guard, Trace, answer, describe, tracing


class GuardFailed(Exception):
    """New inputs give another answer to a guard, so the trace cannot be reused."""

    def __init__(self, guard: Guard, now: object) -> None:
        self.guard, self.now = guard, now


@dataclass(frozen=True)
class Plan:
    """A trace specialized for one set of shapes, dtypes and device, ready to run.

    `graph` takes the call's arrays, and then those of `bindings`.
    """

    graph: Graph
    unpartitioned: Graph
    bindings: list[Any]
    skeleton: Any
    output_types: list[Type]
    log: GraphLog | None
    outline: Outline
    ledger: Ledger

    def bound(self, inputs: Sequence[Tensor], device: Context) -> list[Tensor]:
        return [
            *inputs,
            *[each if isinstance(each, Tensor) else each._tensor(device) for each in self.bindings],
        ]

    def prepare(self, inputs: Sequence[Tensor], device: Context) -> None:
        with observing.using(graph=self.log.id if self.log else None):
            prepare_graph(self.graph, self.bound(inputs, device), device, self.ledger)

    def run(self, inputs: Sequence[Tensor], device: Context) -> list[Tensor]:
        capture, outer = tracing.capture, observing.graph
        try:  # Not `using`, which would take a fifth of a small call. No interrupt falls before a call.
            tracing.capture, observing.graph = None, self.log.id if self.log else None
            bound = self.bound(inputs, device)
            outputs = run_graph(self.graph, bound, device, self.ledger)
        finally:
            tracing.capture, observing.graph = capture, outer
        self.outline.label(bound, outputs)
        if grad_mode.taping and len(outputs) > 1:
            join(bound, outputs)
        if self.log:
            for tensor, found in zip(outputs, self.output_types):
                tensor.typed = found
        return outputs


class FinishedTrace:
    """A completed trace: its graph, its guards and the structure of its result.

    `outputs` are the results, followed by the new value of each input in `written`.
    """

    def __init__(
        self, trace: Trace, outputs: Sequence[Value], skeleton: object, written: Sequence[int]
    ) -> None:
        trace.scope.include(outputs)
        self.nodes, self.guards = list(trace.scope.nodes), trace.guards
        self.inputs, self.skeleton, self.written = list(trace.inputs), skeleton, written
        others = [value for value in Graph(outputs).inputs if value not in trace.inputs]
        if unbound := [value.node for value in others if value.node.binding is None]:
            message = f"the variable {unbound[0].name!r} is neither an input of the block nor a parameter"
            raise BadArgument(message, made=unbound[0].site)
        self.graph = Graph(outputs, self.inputs + others)
        self.bindings = [value.node.binding for value in others]
        # Arrays that the traced code made beside its inputs, such as a list index, follow the call's device.
        constants = [each for each in self.bindings if isinstance(each, Tensor) and trace.fixed.is_own(each)]
        self._following = {each for each in constants if each.device == trace.device}
        self.reads: Reads | None = None  # what Python read, if the trace was recorded
        self.stamps = trace.fixed.stamps
        self.has_run = False
        self._ledger = Ledger()
        self._needs_no_reasons = True  # Sizes that are left open need them, for defaults and for errors.

    def solve(self, inputs: Sequence[Declaration], device: Context, recorded: bool) -> Scope:
        """Solve the nodes again for other inputs, in the order traced, or raise GuardFailed."""
        scope = Scope.recorded("plan", describe) if recorded else Scope(None, describe)
        if scope.log is None and self._needs_no_reasons:
            with suppress(Clash):
                brief = self._solve_in(BriefScope(None, describe), inputs, device)
                if all(each.is_known for each in brief.types.values()) and not deferred_weights(brief):
                    return brief
                self._needs_no_reasons = False
        return self._solve_in(scope, inputs, device)

    def _solve_in(self, scope: Scope, inputs: Sequence[Declaration], device: Context) -> Scope:
        declared = {value.node: each for value, each in zip(self.inputs, inputs)}
        read = functools.partial(answer, scope=scope, device=device)
        guards = list(reversed(self.guards))
        for position, node in enumerate([*self.nodes, None]):
            while guards and guards[-1].position <= position:
                guard = guards.pop()
                if (now := evaluate(guard.expression, read)) != guard.answer:
                    raise GuardFailed(guard, now)
            if node is None or (node, 0) in scope.types:
                continue
            if node in declared:
                scope.declare(node, declared[node])
            elif node.op.sized:
                sizes = {key: _numbers(item, read) for key, item in node.op.sized.items()}
                scope.add(node, node.op.replace(**sizes))
            else:
                scope.add(node)
        return scope

    def plan(self, scope: Scope, device: Context, backend: Backend | None) -> Plan:
        if scope.log:
            scope.log.finish(self.graph.outputs)
        _check_divergences(scope)
        resolve_weights(scope, {each for each in self.bindings if not isinstance(each, Tensor)})
        concrete = specialize(self.graph, scope)
        graph = concrete if backend is None else partition(concrete, backend, scope.log, scope.types)
        read = functools.partial(answer, scope=scope, device=device)
        skeleton = map_tree(lambda leaf: _numbers(leaf, read), self.skeleton)
        types = [scope.types[value] for value in self.graph.outputs]
        bindings = [
            Tensor(device.receive(each.data), device, each.origin)
            if each in self._following and each.device != device
            else each
            for each in self.bindings
        ]
        ledger = Ledger(at_once=True) if backend and backend.name == BACKEND else self._ledger
        return Plan(
            graph, concrete, bindings, skeleton, types, scope.log, Outline(concrete, scope.types), ledger
        )


def _numbers(item: Any, read: Callable[[Read], object]) -> Any:
    return map_sizes(item, lambda size: evaluate(size.expression, read))


def _check_divergences(scope: Scope) -> None:
    for node in scope.nodes:
        if not defines(type(node.op), "divergence"):
            continue
        if met := node.op.divergence([scope.types[value].sizes for value in node.inputs]):
            permits(met[0], site=node.site, frame=node.frame, **met[1])
