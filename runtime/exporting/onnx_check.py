"""Running an exported model in ONNX Runtime, beside our own."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.export.axes import Shapes
from ..core.export.model import Model
from ..core.ir.graph import Graph, Node, Value, Variable
from ..core.onnx import files
from ..core.onnx.export import Exported, export
from ..core.passes.specialize import specialize
from ..core.shapes.cells import shape_text
from .examples import made_up
from .sources import Arrays, Source, evaluated

# Ops whose results jump when an input changes a little.
_DECIDING = re.compile(
    r"topk|argsort|argm(ax|in)|nms|MultiBoxDetection|equal|greater|less|round|rint|floor|ceil|trunc|fix|sign$"
    r"|Cast|ROIPooling|unique"
)


@dataclass(frozen=True)
class Difference:
    """The largest over all outputs. `relative` is to the largest magnitude in that output.

    `settled` is the same once both runtimes decide on the same numbers. It is measured only where they
    disagree: at a near tie in a sort or a threshold, rounding decides, and the results part widely.
    """

    shapes: Shapes
    absolute: float
    relative: float
    output: str
    problem: str = ""
    settled: float | None = None
    without_numbers: tuple[str, ...] = ()  # outputs that are empty, or NaN or infinite throughout


def compared(source: Source, exported: Exported, tolerance: float) -> list[Difference]:
    """On the example and, if any axis varies, on inputs of other sizes. Raises OnnxRuntimeError."""
    run, differences = files.session_for(exported.content), list[Difference]()
    for shapes in _other_shapes(source, exported):
        if any(each.shapes == shapes for each in differences):
            continue
        try:
            feeds = _feeds(source, exported, shapes)
            ours = source.run(feeds)
        except Exception:  # The model is the user's code.
            if not differences:
                raise
            continue  # Axes that can change alone may not together, and values may not suit new sizes.
        found = _difference(shapes, exported, ours, run(feeds))
        if found.relative > tolerance:
            found = replace(found, settled=_settled(source.model, exported, shapes, feeds))
        differences.append(found)
        if not untried_axes(exported, differences):
            break
    return differences


def untried_axes(exported: Exported, differences: Sequence[Difference]) -> list[str]:
    """The dynamic axes that had the example's size in every comparison."""
    tried = {
        axis
        for each in differences
        for port in exported.inputs
        for axis, size in zip(port.shape, each.shapes.get(port.name, ()))
        if isinstance(axis, str) and size != exported.sizes[axis][0]
    }
    return [axis for axis in exported.sizes if axis not in tried]


def _settled(model: Model, exported: Exported, shapes: Shapes, feeds: Arrays) -> float | None:
    """Our deciding ops are given the inputs that they had in ONNX Runtime, and those are compared too."""
    deciding = [node for node in Graph(model.outputs).nodes if _DECIDING.search(node.op.name)]
    cuts = list({value: None for node in deciding for value in node.inputs if not value.node.is_variable})
    if not cuts:
        return None
    ports = [port for port in exported.inputs if port.name in shapes]
    axes = [(port.name, axis) for port in ports for axis, n in enumerate(port.shape) if isinstance(n, str)]
    opened = export(replace(model, outputs=[*model.outputs, *cuts]), axes)
    theirs, count = files.session_for(opened.content)(feeds), len(model.outputs)
    arrays = {exported.variables[name]: array for name, array in feeds.items()}
    given = {Value(Node(Variable(), (), "given")): array for array in theirs[count:]}
    with model.aside():
        scope = model.solve(shapes)
        graph = specialize(Graph([*model.outputs, *cuts]), scope)
        stand_ins = dict(zip(graph.outputs[count:], given))

        def change(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value] | None:
            if not _DECIDING.search(node.op.name):
                return None
            return node.copy(inputs=[stand_ins.get(*pair) for pair in zip(node.inputs, inputs)]).outputs

        ours = evaluated(Graph(graph.rewritten(change).outputs), scope, model.arrays | arrays | given)
    return _difference(shapes, opened, ours, theirs).relative


def _other_shapes(source: Source, exported: Exported) -> Iterator[Shapes]:
    """The example's, then with every dynamic axis changed, then with each alone."""
    yield source.model.shapes
    ports = {port.name: port.shape for port in exported.inputs}
    others = {name: other for name, (_, other) in exported.sizes.items()}
    for changes in [others, *({name: size} for name, size in others.items())] if others else []:
        yield {
            name: tuple(changes.get(str(axis), size) for axis, size in zip(ports[name], shape))
            for name, shape in source.model.shapes.items()
        }


def _feeds(source: Source, exported: Exported, shapes: Shapes) -> Arrays:
    """A script's own values, repeated or cut to fit, stay valid as tokens or lengths."""
    with source.model.aside():
        scope = source.model.solve(shapes)
    graph, feeds = Graph(source.model.outputs), {}
    for port in exported.inputs:
        value = exported.variables[port.name]
        shape, example = scope.types[value].sizes or (), source.examples.get(port.name)
        if example is None or not example.size:
            feeds[port.name] = made_up(graph, value, shape, port.dtype)
            continue
        for axis, size in enumerate(shape):
            example = np.take(example, np.arange(size), axis, mode="wrap")
        feeds[port.name] = example
    return feeds


def _difference(
    shapes: Shapes, exported: Exported, ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]
) -> Difference:
    found, blank = [], []
    for port, own, other in zip(exported.outputs, ours, theirs, strict=True):
        if (own.shape, own.dtype) != (other.shape, other.dtype):
            problem = (
                f"it is {other.dtype} {shape_text(other.shape)}, not {own.dtype} {shape_text(own.shape)}"
            )
            return Difference(shapes, math.inf, math.inf, port.name, problem)
        own, other = own.astype("float64"), other.astype("float64")
        finite = np.isfinite(own) & np.isfinite(other)
        if not finite.any():
            blank.append(port.name)
        if exported.is_random:
            finite &= False
        elif not np.array_equal(own[~finite], other[~finite], equal_nan=True):
            return Difference(shapes, math.inf, math.inf, port.name, "its NaNs or infinities are elsewhere")
        gap, scale = np.abs(own[finite] - other[finite]).max(initial=0), np.abs(own[finite]).max(initial=0)
        found.append(Difference(shapes, float(gap), float(gap / (scale or 1)), port.name))
    return replace(max(found, key=lambda each: each.relative), without_numbers=tuple(blank))
