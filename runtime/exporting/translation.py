"""Translating one trace or graph to PyTorch modules, and finding which input axes are dynamic."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from ..core.errors import Unsupported
from ..core.export.axes import Group, Shapes, free_axes
from ..core.export.model import Model, sizes_in
from ..core.export.refusals import Refusal
from ..core.export.sizes import reads_in, reads_only_sizes
from ..core.ir.graph import Graph, Value, auxiliary_inputs
from ..core.pytorch import files
from ..core.pytorch.members import FunctionClass
from ..core.pytorch.open_shapes import OpenShapes
from ..core.pytorch.outline import Stored
from ..core.pytorch.program import Program, program_of
from ..core.shapes.scope import Scope
from ..core.trace.plan import GuardFailed
from ..core.trace.pytrees import SLOT
from ..core.trace.tracer import Guard
from .block_outline import BlockOutline
from .comparing import example_for
from .recovered_outline import Recover
from .sources import Arrays, Mode, Source
from .symbol_outline import symbol_outline


class Translation:
    """The translation of one model (a `Source`) to PyTorch modules (a `Program`).

    `groups` are the input axes that can change without another trace.
    """

    def __init__(self, source: Source, recover: Recover, functions: dict[FunctionClass, str]) -> None:
        self.source, self._recover, self._functions = source, recover, functions
        self._failed: list[Guard] = []
        with source.model.aside():
            self.scope = source.model.solved_example()
            self.groups, self.fixed = dataclasses.replace(
                source.model, solve=self._noting_failures
            ).free_axes()
            self._shapes = OpenShapes(self.scope, [group.scope for group in self._unguarded_groups()])
            if source.trace:
                self.outline = BlockOutline(source, self.scope).outline(self._guards(), recover)
            else:
                self.outline = symbol_outline(source, self.scope, recover)
        _mark_held_statistics(Graph(source.model.outputs), self.outline.stored)
        self.program = self._program(source.model, self.outline.result)

    def _noting_failures(self, shapes: Shapes) -> Scope:
        try:
            return self.source.model.solve(shapes)
        except GuardFailed as failed:
            self._failed.append(failed.guard)
            raise

    def _unguarded_groups(self) -> list[Group]:
        if not self._failed or not self.source.trace:
            return self.groups
        axes = [axis for group in self.groups for axis in group.axes] + list(self.fixed)
        return free_axes(self.source.model.shapes, sorted(axes), self.source.trace.solve_unguarded)[0]

    def _guards(self) -> list[Guard]:
        """Those that some other input could fail. A look at a size that the weights decide needs no check."""

        def varies(guard: Guard) -> bool:
            scopes = self.scope, *self._shapes.others
            courses = (
                {sizes_in(s, x.value)[x.axis : x.axis + 1] for s in scopes}
                for x in reads_in(guard.expression)
            )
            return any(len(course) > 1 for course in courses)

        guards = [guard for guard in self.source.model.guards if reads_only_sizes(guard.expression)]
        return [guard for guard in guards if any(guard is each for each in self._failed) or varies(guard)]

    def _program(self, model: Model, result: object) -> Program:
        try:
            with model.aside():
                return program_of(
                    model, dataclasses.replace(self.outline, result=result), self._shapes, self._functions
                )
        except Refusal as refusal:
            raise Unsupported(f"cannot export: {refusal}") from None

    def written(self, has_weights: bool = True) -> files.Written:
        return files.written(self.program.root, self._functions, has_weights)

    def written_for(self, model: Model) -> files.Written:
        """The same, with other outputs."""
        return files.written(self._program(model, (SLOT,) * len(model.outputs)).root, self._functions, True)

    def feeds(self, shapes: Shapes) -> Arrays:
        model, graph = self.source.model, Graph(self.source.model.outputs)
        types = {name: self.scope.types[value].dtype.value for name, value in model.inputs.items()}
        return {
            name: example_for(self.source, graph, name, x, shapes[name], types[name])
            for name, x in model.inputs.items()
        }

    def retraced(self, shapes: Shapes, mode: Mode | None) -> Source:
        assert self.source.trace
        return self.source.trace.again(self.feeds(shapes), mode)

    def of(self, source: Source) -> Translation:
        return Translation(source, self._recover, self._functions)


def _mark_held_statistics(graph: Graph, stored: Mapping[Value, Stored]) -> None:
    """On a CPU, MXNet moves a batch norm's statistics in the backward pass, which skips a frozen trunk."""
    trained = {value for value in graph.inputs if value in stored and stored[value].role == "trained"}
    passing = [node for node in graph.nodes if node.op.name != "BlockGrad"]
    ahead, behind = set(trained), set(graph.outputs)
    for node in passing:
        ahead.update(node.outputs if not ahead.isdisjoint(node.inputs) else ())
    for node in reversed(passing):
        behind.update(node.inputs if not behind.isdisjoint(node.outputs) else ())
    for node in graph.nodes if trained else ():
        if "BatchNorm" in node.op.name and not node.op.given.get("use_global_stats"):
            for each in (stored[value] for value in auxiliary_inputs(node) if value in stored):
                each.is_held = each.is_held is not False and not (
                    Value(node) in ahead and Value(node) in behind
                )
