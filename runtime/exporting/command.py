"""The work of the `export` command. Its request and report are plain data, as they may cross processes."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from ..core import record
from ..core.errors import BadArgument, MXNetError, ShapeConflict, Unsupported
from ..core.formats.files import replacing
from ..core.ir.dtypes import as_dtype
from ..core.ir.graph import Graph
from ..core.onnx import files
from ..core.onnx.builder import OPSET
from ..core.onnx.export import Exported, export
from ..core.shapes.scope import as_declared
from . import sources
from .examples import data_inputs, is_weight
from .onnx_check import compared, untried_axes

Plain = dict[str, Any]
TOLERANCE, HALF_TOLERANCE = 1e-3, 2e-2
# Tried for an input whose shape is not given: an image, a sequence and a vector.
_GUESSES = ((1, None, 224, 224), (1, None), (8, 2, None))


def carry_out(find: Callable[[], tuple[str, sources.Source]], request: Mapping[str, Any]) -> Plain:
    """Export what `find` gives to `request["output"]`. A failure is reported under "refused" or "wrong"."""
    try:
        with record.paused():
            name, source = find()
            axes = request["axes"] and sources.chosen_axes(source.model.shapes, request["axes"])
            exported = export(source.model, axes)
            report = _described(name, source, exported, is_chosen=axes is not None)
            if request["compares"]:
                report |= _comparison(source, exported, request["tolerance"])
        with replacing(request["output"]) as stream:
            stream.write(exported.content)
    except Unsupported as error:
        sites = [each for site in error.fields.get("sites", ()) if site for each in (site, site.caller)]
        return {"refused": str(error), "lines": [[each.file, each.line] for each in sites if each]}
    except (MXNetError, OSError) as error:
        lost = getattr(error, "fields", {}).get("input")
        return {"wrong": f"{error}. Give it as --shape {lost}=SIZES." if lost else str(error)}
    return report


def _described(name: str, source: sources.Source, exported: Exported, is_chosen: bool) -> Plain:
    graph = Graph(source.model.outputs)
    extra = [port for port in exported.inputs if port.name not in source.model.inputs]
    weights = {port.name for port in extra if is_weight(graph, exported.variables[port.name])}
    fixed = {axis: why or "the model takes no other size" * is_chosen for axis, why in exported.fixed.items()}
    return {
        "model": name,
        "opset": OPSET,
        "bytes": len(exported.content),
        "nodes": exported.node_count,
        "inputs": [dataclasses.asdict(port) for port in exported.inputs if port.name not in weights],
        "outputs": [dataclasses.asdict(port) for port in exported.outputs],
        "missing_weights": len(weights),
        "fixed": [[*axis, source.model.shapes[axis[0]][axis[1]], why] for axis, why in fixed.items() if why],
        "conditions": exported.conditions,
        "is_random": exported.is_random,
    }


def _comparison(source: sources.Source, exported: Exported, tolerance: float | None) -> Plain:
    if tolerance is None:
        is_half = any(array.dtype == "float16" for _, array in source.model.weights.values())
        is_half |= any(port.dtype == "float16" for port in exported.inputs + exported.outputs)
        tolerance = HALF_TOLERANCE if is_half else TOLERANCE
    report = {"runtime": files.package("onnxruntime").__version__, "tolerance": tolerance}
    try:
        found = compared(source, exported, tolerance)
    except files.OnnxRuntimeError as error:
        return report | {"not_run": f"ONNX Runtime cannot run it: {error}", "disagrees": True}
    except MXNetError as error:
        return report | {"not_run": f"our own run failed: {error}", "disagrees": True}
    disagrees = any((each.relative if each.settled is None else each.settled) > tolerance for each in found)
    return report | {
        "differences": list(map(dataclasses.asdict, found)),
        "disagrees": disagrees,
        "untried": untried_axes(exported, found),
        "is_graph": source.is_graph,
    }


def checkpoint_source(
    graph: Graph, arrays: sources.Arrays, shapes: Mapping[str, Any], dtypes: Mapping[str, str]
) -> sources.Source:
    """An input without a shape has the one that the file declares, or one of which every guess is free."""
    inputs = {value.name: value for value in graph.inputs if not is_weight(graph, value)}
    names = [name for name in data_inputs(graph, arrays) if name in inputs]
    declared: dict[str, Any] = {name: as_declared(inputs[name].node).shape for name in names}
    shapes = {name: shape for name, shape in declared.items() if shape and all(shape)} | dict(shapes)
    types = {name or next(iter(shapes or names), ""): as_dtype(each) for name, each in dtypes.items()}
    if stray := next((name for name in types if name not in names and name not in shapes), None):
        raise BadArgument(f"the graph has no input {stray!r}; its inputs are {', '.join(names)}")
    for guess in _GUESSES if names and not shapes else ():
        if source := _guessed(graph, arrays, names[0], guess, types):
            return source
    return sources.of_symbol(graph, arrays, shapes, types)


def _guessed(
    graph: Graph, arrays: sources.Arrays, name: str, guess: Any, types: Any
) -> sources.Source | None:
    model = sources.of_symbol(graph, arrays, {name: guess}, types).model
    try:
        shape = model.solve(model.shapes).types[model.inputs[name]].sizes or ()
        for axis in (axis for axis, size in enumerate(guess) if size):
            model.solve({name: (*shape[:axis], shape[axis] * 2, *shape[axis + 1 :])})
    except ShapeConflict:
        return None
    return sources.of_symbol(graph, arrays, {name: shape}, types)
