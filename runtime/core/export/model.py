"""A graph with its weights and example shapes, as both exporters take it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from .. import record
from ..formats.size_checks import pinned_axes
from ..ir.graph import Graph, Value
from ..shapes.scope import Scope
from ..support.scopes import aside
from ..trace.tracer import Guard
from .axes import Axis, Group, Shapes, free_axes, growing_together
from .refusals import refusal


@dataclass(frozen=True)
class Model:
    """A graph to export, with its inputs, their example shapes and its weights.

    `solve` gives the types of all values for other `shapes` of the `inputs`, or raises.

    A variable that is in neither `inputs` nor `weights` becomes an input too, if an output needs it.
    """

    outputs: Sequence[Value]
    inputs: Mapping[str, Value]
    shapes: Shapes
    weights: Mapping[Value, tuple[str, np.ndarray]]
    solve: Callable[[Shapes], Scope]
    guards: Sequence[Guard] = ()

    @property
    def arrays(self) -> dict[Value, np.ndarray]:
        return {value: array for value, (_, array) in self.weights.items()}

    @staticmethod
    @contextmanager
    def aside() -> Iterator[None]:
        """Solving for other sizes is no part of the user's run."""
        with aside(), record.paused():
            yield

    def solved_example(self) -> Scope:
        """Raises Unsupported for a dtype that neither exporter writes."""
        scope = self.solve(self.shapes)
        for node in Graph(self.outputs).nodes:
            if any(
                str(scope.types[value].dtype.value) == "bfloat16" for value in (*node.inputs, *node.outputs)
            ):
                raise refusal({node: "it computes in bfloat16. Export the float32 model, and convert that"})
        return scope

    def free_axes(self, among: Collection[Axis] | None = None) -> tuple[list[Group], dict[Axis, str]]:
        """The groups of input axes that can change, and for each other axis why it cannot."""
        every = [(name, axis) for name, shape in self.shapes.items() for axis in range(len(shape))]
        wanted = [axis for axis in every if among is None or axis in among]
        groups, fixed = free_axes(self.shapes, wanted, self.solve)
        groups = growing_together(self.shapes, groups, fixed, self.solve)
        pins = pinned_axes(Graph(self.outputs))
        for name, axis in fixed:
            if (self.inputs[name], axis) in pins:
                fixed[name, axis] = "this size was frozen into the graph when it was exported"
        return groups, fixed


def sizes_in(scope: Scope, value: Value) -> tuple[int | None, ...]:
    """The shape of a value, which may be inside a loop or a branch; () if it is not known."""
    if value not in scope.types:
        return next(filter(None, (sizes_in(inner, value) for inner in scope.inner)), ())
    return scope.types[value].sizes or ()
