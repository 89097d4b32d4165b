"""Exporting a model as ONNX, checking the file in ONNX Runtime, and reporting on both."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..core.errors import MXNetError
from ..core.ir.graph import Graph
from ..core.onnx import files
from ..core.onnx.builder import OPSET
from ..core.onnx.export import Exported, export
from . import sources
from .comparing import reported, usual_tolerance
from .example_inputs import is_weight
from .onnx_check import compared, untried_axes

Plain = dict[str, object]


def to_onnx(source: sources.Source, request: Mapping[str, Any]) -> tuple[Plain, dict[str, bytes]]:
    """The report, and the content of the file by its path."""
    axes = request["axes"] and sources.chosen_axes(source.model.shapes, request["axes"])
    exported = export(source.model, axes)
    report = _described(source, exported, is_chosen=axes is not None)
    if request["compares"]:
        report |= _comparison(source, exported, request["tolerance"])
    return report, {request["output"]: exported.content}


def _described(source: sources.Source, exported: Exported, is_chosen: bool) -> Plain:
    graph = Graph(source.model.outputs)
    extra = [port for port in exported.inputs if port.name not in source.model.inputs]
    weights = {port.name for port in extra if is_weight(graph, exported.variables[port.name])}
    fixed = {axis: why or "the model takes no other size" * is_chosen for axis, why in exported.fixed.items()}
    return {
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
    tolerance = usual_tolerance(source.model) if tolerance is None else tolerance
    report = {"runtime": files.package("onnxruntime").__version__, "tolerance": tolerance}
    try:
        found = compared(source, exported, tolerance)
    except files.OnnxRuntimeError as error:
        return report | {"not_run": f"ONNX Runtime cannot run it: {error}", "disagrees": True}
    except MXNetError as error:
        return report | {"not_run": f"our own run failed: {error}", "disagrees": True}
    return report | {
        **reported(found, tolerance),
        "untried": untried_axes(exported, found),
        "is_graph": source.is_graph,
    }
