"""Running an exported model in ONNX Runtime, beside our own."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.errors import MXNetError
from ..core.ir.graph import Graph
from ..core.onnx import files
from ..core.onnx.axes import Shapes
from ..core.onnx.export import Exported
from ..core.shapes.cells import shape_text
from .examples import made_up
from .sources import Arrays, Source

NUDGE = 1e-5
NUDGES = 3


@dataclass(frozen=True)
class Difference:
    """The largest over all outputs. `relative` is to the largest magnitude in that output.

    `own` is how far our own results move, relatively, when the inputs are nudged. It is measured only
    where the two runtimes disagree: at a near tie in a sort or a threshold, rounding decides.
    """

    shapes: Shapes
    absolute: float
    relative: float
    output: str
    problem: str = ""
    own: float = 0.0


def compared(source: Source, exported: Exported, tolerance: float) -> list[Difference]:
    """On the example and, if any axis varies, on inputs of other sizes. Raises OnnxRuntimeError."""
    run, differences = files.session_for(exported.content), list[Difference]()
    for shapes in _other_shapes(source, exported):
        try:
            feeds = _feeds(source, exported, shapes)
            ours = source.run(feeds)
        except MXNetError:
            if not differences:
                raise
            continue  # Axes that can change alone may not together, and values may not suit new sizes.
        found = _difference(shapes, exported, ours, run(feeds))
        for seed in range(NUDGES) if tolerance < found.relative < math.inf else ():
            moved = _difference(shapes, exported, ours, source.run(_nudged(feeds, seed))).relative
            if moved >= found.relative / 2:
                found = replace(found, own=moved)
                break
        differences.append(found)
        if len(differences) == 2:
            break
    return differences


def _nudged(feeds: Arrays, seed: int) -> Arrays:
    """Whole numbers stay: they may be tokens or lengths."""
    random, nudged = np.random.default_rng(seed), dict(feeds)
    for name, array in feeds.items():
        if array.dtype.kind == "f":
            moved = array * (1 + NUDGE * random.uniform(-1, 1, array.shape))
            nudged[name] = np.where(array == np.rint(array), array, moved).astype(array.dtype)
    return nudged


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
    found = []
    for port, own, other in zip(exported.outputs, ours, theirs, strict=True):
        if (own.shape, own.dtype) != (other.shape, other.dtype):
            problem = (
                f"it is {other.dtype} {shape_text(other.shape)}, not {own.dtype} {shape_text(own.shape)}"
            )
            return Difference(shapes, math.inf, math.inf, port.name, problem)
        own, other = own.astype("float64"), other.astype("float64")
        finite = np.isfinite(own) & np.isfinite(other)
        if exported.is_random:
            finite &= False
        elif not np.array_equal(own[~finite], other[~finite], equal_nan=True):
            return Difference(shapes, math.inf, math.inf, port.name, "its NaNs or infinities are elsewhere")
        gap, scale = np.abs(own[finite] - other[finite]).max(initial=0), np.abs(own[finite]).max(initial=0)
        found.append(Difference(shapes, float(gap), float(gap / (scale or 1)), port.name))
    return max(found, key=lambda each: each.relative)
