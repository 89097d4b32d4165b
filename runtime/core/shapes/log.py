"""Writes one graph, and what the solver learns about it, as events."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from .. import events, record
from ..ir.graph import Node, Value, next_id
from ..ir.op import Op
from ..record import Frame, Recorder, call_stack, here
from ..record.write_budget import GRAPH_COST, Allowance
from .cells import ShapeCell, Step, Type
from .declarations import Declaration


class GraphLog:
    """Emits the events of one graph: its nodes, and each inference step."""

    def __init__(self, recorder: Recorder, purpose: str, frame: Frame | None = None) -> None:
        self.recorder, self.id = recorder, next_id()
        self._values: list[tuple[int, int, int, int]] = []
        self._added: set[int] = set()
        frame = frame or call_stack.frame
        self._charge = functools.partial(recorder.companion(Allowance).charge, frame.block if frame else None)
        self._charge(GRAPH_COST)
        site = recorder.cite(frame.site if frame else here())
        recorder.emit(events.GraphStarted(self.id, purpose, recorder.cite(frame), site))

    @classmethod
    def start(cls, purpose: str) -> GraphLog | None:
        recorder = record.current()
        return cls(recorder, purpose) if recorder else None

    def add_op(self, node: Node, op: Op, inputs: Sequence[Value] | None = None) -> None:
        """Bodies that were not traced in this graph are added first, wired to the node's `inputs`."""
        inputs = node.inputs if inputs is None else inputs
        added = self._describe(node, op, inputs)
        for graph in op.subgraphs:
            outer = {v: given for v, given in zip(graph.inputs, inputs) if v.node.id not in self._added}
            for inner in graph.nodes:
                if inner.id not in self._added:
                    self.add_op(inner, inner.op, [outer.get(value, value) for value in inner.inputs])
            added.body += [inner.id for inner in graph.nodes]
            added.results.append(_references(outer.get(value, value) for value in graph.outputs))
        self.recorder.emit(added)

    def add_variable(self, node: Node, known: Declaration) -> None:
        added = self._describe(node, node.op, ())
        added.role, added.param, added.frozen = known.role, self.recorder.cite(known.param), known.frozen
        added.argument = known.argument
        if origin := known.origin:
            added.origin = list(
                map(self.recorder.cite, (origin.made, origin.shape, origin.dtype, origin.device))
            )
            added.lineage = self.recorder.id_of(origin)
        self.recorder.emit(added)

    def _describe(self, node: Node, op: Op, values: Sequence[Value]) -> events.NodeAdded:
        self._added.add(node.id)
        self._charge()
        node.logged = node.id
        site, frame = self.recorder.cite(node.site), self.recorder.cite(node.frame)
        inputs, names = _references(values), list(node.input_names())
        return events.NodeAdded(
            self.id, node.id, op.name, node.name, op.spelled(), inputs, names, site, frame
        )

    def bind(self, node: Node, outputs: Sequence[Type]) -> None:
        self._values += [(node.id, i, each.cell.id, each.dtype.id) for i, each in enumerate(outputs)]

    def flush(self, ranks: Sequence[ShapeCell], steps: Sequence[Step]) -> None:
        if self._values or ranks or steps:
            shapes = [(cell.id, [dim.id for dim in cell.value]) for cell in ranks]
            records = [
                (s.id, s.cell, s.low, s.high, s.node.id, s.rule, s.formula, [p.id for p in s.premises])
                for s in steps
            ]
            self.recorder.emit(events.Inferred(self.id, self._values, shapes, records))
            self._values = []

    def phase(self, phase: str) -> None:
        self.recorder.emit(events.PhaseEntered(self.id, phase))

    def finish(self, outputs: Iterable[Value]) -> None:
        self.recorder.emit(events.GraphFinished(self.id, _references(outputs)))


def _references(values: Iterable[Value]) -> list[list[int]]:
    return [[value.node.id, value.output] for value in values]
