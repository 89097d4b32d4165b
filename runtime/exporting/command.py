"""The work of the `export` command. Its request and report are plain data, as they may cross processes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..core import record
from ..core.errors import BadArgument, MXNetError, ShapeConflict, Unsupported
from ..core.export.axes import Shapes
from ..core.export.loss_heads import without_labels, without_losses
from ..core.formats.files import replacing, together
from ..core.ir.dtypes import as_dtype
from ..core.ir.graph import Graph, Value
from ..core.shapes.declarations import as_declared
from . import sources
from .example_inputs import data_inputs, is_weight
from .partial_models import advice_on_sampling, cut_at
from .recovered_outline import Recover

# Tried for an input whose shape is not given: an image, a sequence and a vector.
_GUESSES = ((1, None, 224, 224), (1, None), (8, 2, None))


def carry_out(
    find: Callable[[], tuple[str, sources.Source]], request: Mapping[str, Any], recover: Recover
) -> dict[str, Any]:
    """Export what `find` gives to `request["output"]`. A failure is reported under "refused" or "wrong"."""
    source = None
    try:
        with record.paused():
            name, source = find()
            source = cut_at(source, request["until"]) if request["until"] else source
            if request["format"] == "onnx":
                from .to_onnx import to_onnx

                report, contents = to_onnx(source, request)
            else:
                from .to_pytorch import to_pytorch

                report, contents = to_pytorch(source, request, recover)
        with together():
            for path, content in contents.items():
                with replacing(path) as stream:
                    stream.write(content)
    except Unsupported as error:
        sites = [each for site in error.fields.get("sites", ()) if site for each in (site, site.caller)]
        advice = advice_on_sampling(source.model) if source and error.fields.get("draws") else ""
        return {"refused": str(error), "lines": [[x.file, x.line] for x in sites if x], "advice": advice}
    except (MXNetError, OSError) as error:
        lost = getattr(error, "fields", {}).get("input")
        return {"wrong": f"{error}. Give it as --shape {lost}=SIZES." if lost else str(error)}
    return report | {"model": name, "dropped": list(source.dropped)}


def checkpoint_source(
    graph: Graph, arrays: sources.Arrays, shapes: Shapes, dtypes: Mapping[str, str]
) -> sources.Source:
    """An input without a shape has the one that the file declares, or one of which every guess is free."""

    def is_known(value: Value) -> bool:
        return value.name in {*shapes, *arrays} or is_weight(graph, value)

    read = {value.name for value in without_losses(without_labels(graph), is_known).inputs}
    inputs = {
        value.name: value for value in graph.inputs if value.name in read and not is_weight(graph, value)
    }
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
    graph: Graph, arrays: sources.Arrays, name: str, guess: Any, types: Mapping[str, np.dtype]
) -> sources.Source | None:
    model = sources.of_symbol(graph, arrays, {name: guess}, types).model
    try:
        shape = model.solve(model.shapes).types[model.inputs[name]].sizes or ()
        for axis in (axis for axis, size in enumerate(guess) if size):
            model.solve({name: (*shape[:axis], shape[axis] * 2, *shape[axis + 1 :])})
    except ShapeConflict:
        return None
    return sources.of_symbol(graph, arrays, {name: shape}, types)
