"""Lowering our internal ops to those that MXNet can load."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..ir.functional import Functional, Operand
from ..ir.graph import Graph, Node, Value, verify
from ..ir.op import Op
from ..shapes.declarations import Declaration
from ..shapes.scope import Scope, solve


@dataclass(frozen=True)
class _Typed:
    value: Value
    shape: tuple[int | None, ...] | None
    dtype: np.dtype | None


def lower(graph: Graph, known: Mapping[Node, Declaration]) -> Graph:
    """`known` gives the inputs' types, as some ops need their ranks to be restated."""
    scope = solve(graph, known, Scope())
    owners = dict(scope.walk())

    def change(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value] | None:
        if node.op.subgraphs:
            bodies = tuple(body.rewritten(change) for body in node.op.subgraphs)
            return node.copy(node.op.replace(graphs=bodies), inputs).outputs
        if node not in owners:
            return None
        types = [owners[node].types[value] for value in node.inputs]
        return _restate(node, [_Typed(value, t.sizes, t.dtype.value) for value, t in zip(inputs, types)])

    lowered = graph.rewritten(change)
    verify(lowered)
    return lowered


def _restate(node: Node, inputs: Sequence[_Typed]) -> Sequence[Value] | None:
    made: list[Node] = []

    def apply(op: Op, operands: Sequence[_Typed]) -> list[_Typed]:
        made.append(node.copy(op, [each.value for each in operands], f"{node.name}_{len(made)}"))
        scope = Scope()
        for each in operands:
            scope.assume(each.value, Declaration(each.shape, each.dtype))
        scope.add(made[-1])
        return [_Typed(v, scope.types[v].sizes, scope.types[v].dtype.value) for v in made[-1].outputs]

    F = Functional(apply)
    result = node.op.portable(F, *F.wrap(inputs))
    if result is None:
        return None
    values = [each.handle.value for each in ([result] if isinstance(result, Operand) else result)]
    if made and values[0].node is made[-1]:
        made[-1].name = node.name  # Output names are part of a model's interface.
    return values
