"""Making a log from a `-symbol.json`, by solving its graph. Nothing is run."""

from __future__ import annotations

import glob
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from runtime.core import record
from runtime.core.dialect import dialect
from runtime.core.errors import DtypeConflict, MXNetError, ShapeConflict, suggestion
from runtime.core.formats import params, symbol_reader
from runtime.core.ir.graph import Graph, Node
from runtime.core.record import ParamIdentity
from runtime.core.shapes.log import GraphLog
from runtime.core.shapes.scope import Declaration, Scope, as_declared, solve
from runtime.core.shapes.solver import Default, Solver

from ..errors import InputError
from . import store
from .settings import Settings

_PARAMETER_ENDINGS = ("weight", "bias", "gamma", "beta", "mean", "var", "alpha", "parameters", "rnn_param")


def params_beside(symbol_file: Path) -> Path | None:
    """The latest epoch."""
    prefix = symbol_file.name.removesuffix(".json").removesuffix("-symbol")
    found = sorted(symbol_file.parent.glob(f"{glob.escape(prefix)}-[0-9][0-9][0-9][0-9]*.params"))
    plain = symbol_file.with_name(f"{prefix}.params")
    return found[-1] if found else plain if plain.is_file() else None


def record_model(symbol_file: Path, settings: Settings) -> Path:
    """Solve the graph with what the parameter file and `--shape` say, and give the trace of that."""
    params_file = settings.params or params_beside(symbol_file)
    try:
        graph = Graph(symbol_reader.load(symbol_file))
        arrays = _named_arrays(params_file) if params_file else {}
    except MXNetError as error:
        raise InputError(str(error)) from None
    shapes = _given_shapes(graph, arrays, settings.shapes)
    trace = settings.trace or store.new_trace(symbol_file.name)
    before = dict(vars(dialect))
    dialect.select(settings.mxnet, settings.strict)
    try:
        recorder = record.start(trace, str(symbol_file))
    except OSError as error:
        raise InputError(f"cannot record to {trace}: {error.strerror}") from None

    def solve_on_record() -> None:
        try:
            _solve(graph, arrays, shapes, str(params_file))
        except (ShapeConflict, DtypeConflict) as error:
            recorder.fail(error, shown=False)

    # A model file has no source. On a stack of its own, our callers cannot be taken for it.
    record.skip_folder(os.path.dirname(__file__))
    try:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(solve_on_record).result()
    finally:
        record.stop(recorder)
        vars(dialect).update(before)
    store.remember(trace)
    return trace


def _named_arrays(file: Path) -> dict[str, Any]:
    arrays = params.load(file)
    if not isinstance(arrays, dict):
        if arrays:
            raise InputError(f"the arrays in {file} have no names")
        return {}
    return {name.removeprefix("arg:").removeprefix("aux:"): array for name, array in arrays.items()}


def _is_parameter(name: str, arrays: dict[str, Any], node: Node) -> bool:
    return name in arrays or name.endswith(_PARAMETER_ENDINGS) or "__wd_mult__" in node.attrs


def _given_shapes(graph: Graph, arrays: dict[str, Any], shapes: dict[str, Any]) -> dict[str, Any]:
    """A shape without a name is that of the first input."""
    names = [value.name for value in graph.inputs]
    inputs = [value.name for value in graph.inputs if not _is_parameter(value.name, arrays, value.node)]
    given = {name or (inputs or names)[0]: shape for name, shape in shapes.items()}
    if stray := next((name for name in given if name not in names), None):
        hint = suggestion(stray, inputs) or f" Its inputs are {', '.join(inputs[:10])}."
        raise InputError(f"the graph has no input {stray!r}.{hint}")
    return given


def _solve(graph: Graph, arrays: dict[str, Any], shapes: dict[str, Any], source: str) -> None:
    known: dict[Node, Declaration] = {}
    for value in graph.inputs:
        name, declared = value.name, as_declared(value.node)
        if name in shapes or not _is_parameter(name, arrays, value.node):
            known[value.node] = Declaration(shapes.get(name, declared.shape), declared.dtype)
            continue
        array = arrays.get(name)
        shape, dtype = (declared.shape, declared.dtype) if array is None else (array.shape, array.dtype)
        param = ParamIdentity(name=name, site=None, shape=shape, dtype=dtype and dtype.name)
        if array is not None:
            param.change("loaded", source)
        known[value.node] = Declaration(shape, dtype, "parameter", param=param)
    log = GraphLog.start("symbol")
    scope = solve(graph, known, Scope(log, solver=Solver(check_dtypes=False)))
    if shapes:
        scope.settle([scope.types[value] for value in (*graph.inputs, *graph.outputs)], Default.BROADCAST)
    for node, declaration in known.items():
        found = scope.types[node.outputs[0]]
        if declaration.param and found.sizes is not None:
            declaration.param.learn(found.sizes, [dim.step.id if dim.step else None for dim in found.dims])
    if log:
        log.finish(graph.outputs)
