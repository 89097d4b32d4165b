"""Making one Symbol's graph from another's."""

from __future__ import annotations

from collections.abc import Mapping

from ..core.backends import backend_named
from ..core.ir.graph import Graph, Value
from ..core.passes.partition import partition
from ..core.shapes.log import GraphLog
from ..core.shapes.scope import Scope, solve
from ..core.shapes.solver import Solver


def composed(graph: Graph, arguments: Mapping[str, Value], name: str | None) -> list[Value]:
    """The outputs of `graph` with `arguments` in place of those variables, and `name` on its head."""
    replacing = {value: arguments[value.name] for value in graph.inputs if value.name in arguments}
    heads = {value.node for value in graph.outputs}
    twins = graph.rewrite(
        lambda node, inputs: (
            node.copy(inputs=inputs, name=name).outputs if name and heads == {node} else None
        ),
        replacing,
    )
    return [twins[value] for value in graph.outputs]


def copied(graph: Graph) -> list[Value]:
    """The outputs of a graph that shares no node with this one, so that attributes can be set on either."""
    variables = {value: Value(value.node.copy()) for value in graph.inputs}
    twins = graph.rewrite(lambda node, inputs: node.copy(inputs=inputs).outputs, variables)
    return [twins[value] for value in graph.outputs]


def partitioned(graph: Graph, backend: str, scope: Scope | None = None) -> list[Value]:
    """The outputs of `graph` with the backend's regions formed. `scope` is its solution, if there is one."""
    chosen = backend_named(backend)
    if scope is None:
        scope = solve(graph, {}, Scope(GraphLog.start("symbol"), solver=Solver(check_dtypes=False)))
        if scope.log:
            scope.log.finish(graph.outputs)
    return list(partition(graph, chosen, scope.log).outputs)
