"""Specializing a graph to concrete shapes: its symbolic and inferred sizes become numbers."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from ..errors import ShapeConflict
from ..ir.graph import Graph, Node, Value
from ..shapes.cells import shape_text
from ..shapes.scope import Scope


def _change(
    owners: Mapping[Node, Scope], closes: bool, node: Node, inputs: tuple[Value, ...]
) -> Sequence[Value] | None:
    if node not in owners:  # in a subgraph whose op is still waiting for a data-dependent size
        return None
    op = owners[node].op_of(node)
    if op.is_open and closes:
        found = owners[node].types[Value(node)]
        if found.sizes is None or not found.is_known:
            raise ShapeConflict(f"cannot work out the shape of {node.name}: {shape_text(found.sizes)}")
        op = op.closed(found.sizes)
    bodies = tuple(body.rewritten(functools.partial(_change, owners, closes)) for body in op.subgraphs)
    if bodies != op.subgraphs:
        op = op.replace(graphs=bodies)
    return None if op == node.op else node.copy(op, inputs).outputs


def specialize(graph: Graph, scope: Scope, closes: bool = True) -> Graph:
    """`scope.types` then covers the values of the result too. Without `closes`, only Sizes are written."""
    scope.settle(open_types := scope.open_types())
    if not (open_types or scope.ops):
        return graph
    twins, types = graph.rewrite(functools.partial(_change, dict(scope.walk()), closes)), scope.types
    outputs = tuple(twins[value] for value in graph.outputs)
    if outputs == graph.outputs:
        return graph
    types.update({twin: types[value] for value, twin in twins.items() if value in types})
    return Graph(outputs, graph.inputs)
