"""Making a log from a `-symbol.json`, by solving its graph. Nothing is run."""

from __future__ import annotations

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runtime.core import record
from runtime.core.compat.dialect import dialect
from runtime.core.errors import DtypeConflict, MXNetError, ShapeConflict
from runtime.core.ir.graph import Node
from runtime.core.record import ParamIdentity
from runtime.core.shapes.declarations import Declaration
from runtime.core.shapes.log import GraphLog
from runtime.core.shapes.scope import Scope, solve
from runtime.core.shapes.solver import Default, Solver

from ..errors import InputError
from . import trace_cache
from .checkpoint import Checkpoint, unsupported
from .settings import Settings


def record_model(checkpoint: Checkpoint, settings: Settings) -> Path:
    """Solve the graph with what the parameter file and `--shape` say, and give the trace of that."""
    symbol_file = checkpoint.symbol_file
    if lacking := unsupported(checkpoint.graph):
        names = ", ".join(map(repr, lacking[:8]))  # A repr holds no control character.
        print(f"hybridviz: shapes stop at ops that are not supported: {names}", file=sys.stderr)
    trace = settings.trace or trace_cache.new_trace(symbol_file.name)
    before = dict(vars(dialect))
    dialect.select(settings.mxnet, settings.strict)
    try:
        recorder = record.start(trace, str(symbol_file))
    except OSError as error:
        raise InputError(f"cannot record to {trace}: {error.strerror}") from None

    def solve_on_record() -> None:
        try:
            scope = _solve(checkpoint)
            if settings.compiles:
                from .compiling import compile_model  # Most commands need no compiler.

                compile_model(checkpoint.graph, scope)
        except (ShapeConflict, DtypeConflict) as error:
            checkpoint.check_arrays_fit()
            record.describe_failure(recorder, error, shown=False)
        except MXNetError as error:
            raise InputError(f"{symbol_file}: {error}") from None

    # A model file has no source. On a stack of its own, our callers cannot be taken for it.
    record.skip_folder(os.path.dirname(__file__))
    try:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(solve_on_record).result()
    finally:
        record.stop(recorder)
        vars(dialect).update(before)
    if not _is_whole(trace):
        raise InputError(f"cannot record all of {symbol_file} to {trace}; is the disk full?")
    trace_cache.remember(trace)
    return trace


def _is_whole(trace: Path) -> bool:
    """A recorder that cannot write gives up quietly. Part of a model must not pass for all of it."""
    with open(trace, "rb") as stream:
        stream.seek(max(trace.stat().st_size - 4096, 0))
        tail = stream.read()
    return tail.endswith(b"\n") and b'"run.finished"' in tail.splitlines()[-1]


def _declaration(checkpoint: Checkpoint, variable: Node) -> Declaration:
    known = checkpoint.declaration(variable)
    if known.role != "parameter":
        return known
    shape, dtype = known.shape, known.dtype
    param = ParamIdentity(name=variable.name, site=None, shape=shape, dtype=dtype and dtype.name)
    if variable.name in checkpoint.arrays:
        param.change("loaded", str(checkpoint.params_file))
    return Declaration(shape, dtype, "parameter", param=param)


def _solve(checkpoint: Checkpoint) -> Scope:
    graph = checkpoint.graph
    known = {value.node: _declaration(checkpoint, value.node) for value in graph.inputs}
    log = GraphLog.start("symbol")
    scope = solve(graph, known, Scope(log, solver=Solver(check_dtypes=False)))
    if checkpoint.shapes:
        scope.settle([scope.types[value] for value in (*graph.inputs, *graph.outputs)], Default.BROADCAST)
    for node, declaration in known.items():
        found = scope.types[node.outputs[0]]
        if declaration.param and found.sizes is not None:
            declaration.param.learn(found.sizes, [dim.step.id if dim.step else None for dim in found.dims])
    if log:
        log.finish(graph.outputs)
    return scope
