"""Graph rewrites behind Symbol's methods: composing, copying, lowering for a file, and partitioning."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..core.backends import backend_named
from ..core.errors import Unsupported
from ..core.ir.graph import Graph, Node, Value
from ..core.ir.op import defines
from ..core.passes.lower import lower
from ..core.passes.partition import named_like, partition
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


def _own_ops(graph: Graph) -> list[Node]:
    inner = [each for node in graph.nodes for body in node.op.subgraphs for each in _own_ops(body)]
    return [node for node in graph.nodes if node.op.is_internal] + inner


def portable(graph: Graph) -> Sequence[Value]:
    """The outputs of `graph`, without the ops that only this runtime has."""
    if _own_ops(graph) and (left := _own_ops(graph := lower(graph, {}))):
        node = left[0]
        where = f" at {node.site}" if node.site else ""
        advice = " Declare the shapes of the variables." if defines(type(node.op), "portable") else ""
        problem = f"cannot save {node.name}{where}: MXNet's format has no op for it.{advice}"
        raise Unsupported(problem, made=node.site)
    return graph.outputs


def partitioned(
    graph: Graph, backend: str, scope: Scope | None = None, options: Mapping[str, object] | None = None
) -> list[Value]:
    """The outputs of `graph` with the backend's regions formed. `scope` is its solution, if there is one."""
    chosen = backend_named(backend, options)
    if scope is None:
        scope = solve(graph, {}, Scope(GraphLog.start("symbol"), solver=Solver(check_dtypes=False)))
        if scope.log:
            scope.log.finish(graph.outputs)
    return named_like(partition(graph, chosen, scope.log, scope.types).outputs, graph.outputs)
