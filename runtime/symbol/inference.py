"""Shape and dtype inference for Symbols, as `infer_shape`, `infer_type` and `simple_bind` need it."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from numpy.typing import DTypeLike

from ..core.compat.dialect import dialect
from ..core.errors import BadArgument, ShapeConflict, suggestion
from ..core.ir.dtypes import FLOAT32, as_dtype
from ..core.ir.graph import Graph, Node, Value
from ..core.ops.custom import Opaque
from ..core.ops.gather import Embedding
from ..core.record import here_and_callers, lineage
from ..core.shapes.cells import shape_text
from ..core.shapes.declarations import Declaration, as_declared
from ..core.shapes.scope import Scope, solve
from ..core.shapes.solver import Default, Solver
from .dtype_scope import DtypeScope

MAX_LISTED = 10

Item = TypeVar("Item")
Shapes: TypeAlias = Mapping[str, Sequence[int] | None]
Dtypes: TypeAlias = Mapping[str, DTypeLike | None]
# Lists for arguments, outputs and auxiliary states. Programs use them without testing for a failure's Nones.
Inferred: TypeAlias = tuple[Any, Any, Any]


def open_shape(shape: Sequence[int] | None) -> tuple[int | None, ...] | None:
    """A shape from the API, with None where it says unknown."""
    if shape is None:
        return None
    if not isinstance(shape, Sequence) or isinstance(shape, str) or any(size < -1 for size in shape):
        raise BadArgument(f"a shape is a tuple of sizes, not {shape!r}")
    if len(shape) == 0 and not dialect.np_shape:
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


def by_name(
    graph: Graph, positional: Sequence[Item | None], named: Mapping[str, Item | None]
) -> dict[str, Item]:
    """What was given for the variables of `graph`, in the order of its arguments or by name."""
    names, arguments = [value.name for value in graph.inputs], split_inputs(graph)[0]
    if stray := next((name for name in named if name not in names), None):
        raise BadArgument(f"the symbol has no argument {stray!r}.{suggestion(stray, names)}", argument=stray)
    if len(positional) > len(arguments):
        raise BadArgument(f"the symbol takes {len(arguments)} arguments, not {len(positional)}")
    given = dict(zip((value.name for value in arguments), positional)) | dict(named)
    return {name: each for name, each in given.items() if each is not None}


def _declarations(graph: Graph, shapes: Shapes, dtypes: Dtypes) -> dict[Node, Declaration]:
    origin, known = lineage.source(here_and_callers()), {}
    for value in graph.inputs:
        if (name := value.name) in shapes or name in dtypes:
            declared = as_declared(value.node)
            shape = open_shape(shapes[name]) if name in shapes else declared.shape
            dtype = as_dtype(dtypes[name]) if name in dtypes else declared.dtype
            known[value.node] = Declaration(shape, dtype, origin=origin)
    return known


def _solve_shapes(graph: Graph, known: Mapping[Node, Declaration], solver: Solver, last: Default) -> Scope:
    scope = solve(graph, known, Scope.recorded("symbol", solver=solver))
    scope.settle([scope.types[value] for value in (*graph.inputs, *graph.outputs)], last)
    return scope


def _default_embeddings(graph: Graph, scope: Scope) -> None:
    """A table whose dtype nothing decides has the one that its op names."""
    for node in graph.nodes:
        if isinstance(node.op, Embedding) and scope.types[table := node.inputs[1]].dtype.value is None:
            scope.observe(table, Declaration(dtype=as_dtype(node.op.given.get("dtype"))), "assumed")


def _finish(graph: Graph, scope: Scope) -> None:
    if scope.log:
        scope.log.finish(graph.outputs)


def _grouped(graph: Graph, read: Callable[[Value], Item]) -> tuple[list[Item], list[Item], list[Item]]:
    arguments, auxiliary = split_inputs(graph)
    return list(map(read, arguments)), list(map(read, graph.outputs)), list(map(read, auxiliary))


def _undecided(graph: Graph, what: str, listed: Sequence[str]) -> str:
    more = f" and {len(listed) - MAX_LISTED} more" if len(listed) > MAX_LISTED else ""
    lacking = next((node.op.problem for node in graph.nodes if isinstance(node.op, Opaque)), None)
    advice = f"nothing can be inferred through {lacking}" if lacking else f"give more input {what}"
    return f"cannot work out the {what} of {', '.join(listed[:MAX_LISTED])}{more}; {advice}"


def _unknown_shapes(scope: Scope, values: Sequence[Value]) -> list[str]:
    return [f"{v.name} {shape_text(scope.types[v].sizes)}" for v in values if not scope.types[v].is_known]


def infer_shapes(
    graph: Graph, positional: Sequence[Sequence[int] | None], named: Shapes, partial: bool
) -> Inferred:
    known = _declarations(graph, by_name(graph, positional, named), {})
    scope = _solve_shapes(
        graph, known, Solver(check_dtypes=False), Default.SEARCH if partial else Default.BROADCAST
    )
    _finish(graph, scope)
    if not partial and (missing := _unknown_shapes(scope, graph.inputs + graph.outputs)):
        warnings.warn(_undecided(graph, "shapes", missing), stacklevel=3)
        return None, None, None
    return _grouped(graph, lambda value: api_shape(scope.types[value].sizes))


def infer_dtypes(
    graph: Graph, positional: Sequence[DTypeLike | None], named: Dtypes, partial: bool
) -> Inferred:
    known = _declarations(graph, {}, by_name(graph, positional, named))
    scope = solve(graph, known, DtypeScope.recorded("symbol"))
    _default_embeddings(graph, scope)
    _finish(graph, scope)
    dtypes = {value: scope.types[value].dtype.value for value in graph.inputs + graph.outputs}
    if not partial and (missing := [value.name for value, dtype in dtypes.items() if dtype is None]):
        warnings.warn(_undecided(graph, "dtypes", missing), stacklevel=3)
        return None, None, None
    return _grouped(graph, lambda value: None if (dtype := dtypes[value]) is None else dtype.type)


def solve_partly(graph: Graph, shapes: Shapes, dtypes: Dtypes) -> Scope:
    scope = _solve_shapes(graph, _declarations(graph, shapes, dtypes), Solver(), Default.SEARCH)
    _finish(graph, scope)
    return scope


def solve_inputs(graph: Graph, shapes: Shapes, dtypes: Dtypes) -> Scope:
    """A scope in which every input has a shape and a dtype, which is float32 if nothing decides it."""
    scope = _solve_shapes(graph, _declarations(graph, shapes, dtypes), Solver(), Default.BROADCAST)
    _default_embeddings(graph, scope)
    for value in graph.inputs:
        if scope.types[value].dtype.value is None:
            scope.observe(value, Declaration(dtype=FLOAT32), "assumed")
    _finish(graph, scope)
    if missing := _unknown_shapes(scope, graph.inputs):
        fix = f"pass the shape of {missing[0].split()[0]} too"
        raise ShapeConflict(_undecided(graph, "shapes", missing), fix=fix)
    return scope
