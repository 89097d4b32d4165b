"""Running an exported model in ONNX Runtime, beside our own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..core.export.axes import Shapes
from ..core.export.model import Model
from ..core.ir.graph import Graph
from ..core.onnx import files
from ..core.onnx.export import Exported, export
from .comparing import Difference, difference, example_for, settled
from .sources import Arrays, Source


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
        found = difference(shapes, [x.name for x in exported.outputs], ours, run(feeds), exported.is_random)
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
    ports = [port for port in exported.inputs if port.name in shapes]
    axes = [(port.name, axis) for port in ports for axis, n in enumerate(port.shape) if isinstance(n, str)]
    arrays = {exported.variables[name]: array for name, array in feeds.items()}
    return settled(
        model, shapes, arrays, lambda opened: files.session_for(export(opened, axes).content)(feeds)
    )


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
    with source.model.aside():
        types = source.model.solve(shapes).types
    graph = Graph(source.model.outputs)
    values = {port: exported.variables[port.name] for port in exported.inputs}
    return {
        x.name: example_for(source, graph, x.name, v, types[v].sizes or (), x.dtype)
        for x, v in values.items()
    }
