"""Solving dtypes when no shape is known."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.ir.graph import Graph
from ..core.shapes.cells import Cell, Dim, ShapeCell, Suspended, Type
from ..core.shapes.relations import Relations
from ..core.shapes.scope import Scope
from ..core.shapes.solver import Clash

LIKELY_RANKS = (4, 2, 3, 1, 5)


class DtypeScope(Scope):
    """A solver scope that infers dtypes alone.

    An op states its dtypes only once it has its ranks, so each node gets made-up shapes of its own. Only
    dtype cells are shared between nodes, and only what is learned of them is recorded.
    """

    def relate(self, relations: Relations) -> list[Type]:
        op, solver = relations.node.op, self.solver
        for rank in LIKELY_RANKS:
            try:
                return [Type(None, each.dtype) for each in self._relate_at(rank, relations)]
            except Clash as clash:
                if clash.kind == "dtype":
                    raise
            except Suspended:
                break
            finally:
                solver.new_ranks.clear()
                solver.new_steps[:] = [step for step in solver.new_steps if isinstance(step.low, str)]
        return [Type() for _ in range(op.output_count + op.saved_count)]

    def _relate_at(self, rank: int, relations: Relations) -> list[Type]:
        node = relations.node
        inputs = [Type(None, self.types[value].dtype) for value in node.inputs]
        for _ in range(len(inputs) * (rank + 1) + 1):
            try:
                found = node.op.relate(relations, *inputs)
                self.solver.propagate()
                return [found] if isinstance(found, Type) else list(found)
            except Suspended as suspension:
                self._make_up(suspension.cells[0], rank, relations)
        raise Suspended

    def _make_up(self, cell: Cell, rank: int, relations: Relations) -> None:
        if isinstance(cell, ShapeCell):
            relations.rank(Type(cell), rank)
        elif isinstance(cell, Dim):
            self.solver.fix(cell, max(cell.low, 1), relations.node, "assumed")
        else:
            raise Suspended(cell)

    def solve_subgraph(self, graph: Graph, types: Sequence[Type]) -> list[Type]:
        inner = DtypeScope(None, self.describe, self.solver)
        inner.types = dict(zip(graph.inputs, types))
        self.inner.append(inner)
        for node in graph.nodes:
            inner._state_relations(node)
        found = [Type(None, inner.types[value].dtype) for value in graph.outputs]
        for each in found:
            self.solver.set_rank(each.cell, [Dim()])
        return found
