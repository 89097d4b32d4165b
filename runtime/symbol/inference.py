"""`Symbol.infer_shape` and its kin, on the solver."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ..core.dialect import dialect
from ..core.errors import BadArgument, suggestion
from ..core.ir.graph import Graph, Value
from ..core.record import Origin, here
from ..core.shapes.cells import Type, shape_text
from ..core.shapes.log import GraphLog
from ..core.shapes.scope import Declaration, Scope, as_declared, solve
from ..core.shapes.solver import Default, Solver


def open_shape(shape: Sequence[int] | None) -> tuple[int | None, ...] | None:
    """A shape from the API, with None where it says unknown."""
    if shape is None or (len(shape) == 0 and not dialect.np_shape):
        return None
    return tuple(None if size in (-1, dialect.unknown_size) else int(size) for size in shape)


def api_shape(sizes: Sequence[int | None] | None) -> tuple[int, ...] | None:
    if sizes is None:
        return None if dialect.np_shape else ()
    return tuple(dialect.unknown_size if size is None else size for size in sizes)


def split_inputs(graph: Graph) -> tuple[list[Value], list[Value]]:
    """The arguments, and the auxiliary states."""
    arguments = [value for value in graph.inputs if value not in graph.auxiliary]
    return arguments, [value for value in graph.inputs if value in graph.auxiliary]


def by_name(graph: Graph, positional: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    names = [value.name for value in graph.inputs]
    if stray := next((name for name in named if name not in names), None):
        raise BadArgument(f"the symbol has no argument {stray!r}.{suggestion(stray, names)}", argument=stray)
    given = dict(zip((value.name for value in split_inputs(graph)[0]), positional)) | dict(named)
    return {name: each for name, each in given.items() if each is not None}


def infer_shapes(graph: Graph, positional: Sequence[Any], named: Mapping[str, Any], partial: bool) -> Any:
    given, origin = by_name(graph, positional, named), Origin.at(here())
    known = {
        value.node: Declaration(open_shape(given[value.name]), as_declared(value.node).dtype, origin=origin)
        for value in graph.inputs
        if value.name in given
    }
    scope = solve(graph, known, Scope(GraphLog.start("symbol"), solver=Solver(check_dtypes=False)))
    arguments, auxiliary = split_inputs(graph)
    groups: list[list[Type]] = [
        [scope.types[v] for v in values] for values in (arguments, graph.outputs, auxiliary)
    ]
    scope.settle(
        [each for group in groups for each in group], Default.SEARCH if partial else Default.BROADCAST
    )
    if scope.log:
        scope.log.finish(graph.outputs)
    missing = [value for value in (*graph.inputs, *graph.outputs) if not scope.types[value].is_known]
    if missing and not partial:
        listed = ", ".join(f"{value.name} {shape_text(scope.types[value].sizes)}" for value in missing[:10])
        warnings.warn(f"cannot work out the shapes of {listed}; give more input shapes", stacklevel=3)
        return None, None, None
    return tuple([api_shape(each.sizes) for each in group] for group in groups)
