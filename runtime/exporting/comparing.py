"""Measuring how far an exported model's results are from our own."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from ..core.export.axes import Shapes
from ..core.export.model import Model
from ..core.ir.graph import Graph, Node, Value, Variable
from ..core.passes.specialize import specialize
from ..core.shapes.cells import shape_text
from .example_inputs import made_up
from .sources import Source, evaluated

TOLERANCE, HALF_TOLERANCE = 1e-3, 2e-2
# Ops whose results jump when an input changes a little.
_DECIDING = re.compile(
    r"topk|argsort|argm(ax|in)|nms|MultiBoxDetection|equal|greater|less|round|rint|floor|ceil|trunc|fix|sign$"
    r"|Cast|ROIPooling|unique"
)


@dataclass(frozen=True)
class Difference:
    """The largest difference over all outputs. `relative` is to the largest magnitude in that output.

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
    remarks: tuple[str, ...] = ()


def usual_tolerance(model: Model) -> float:
    with model.aside():
        types = model.solve(model.shapes).types
    is_half = any(
        types[value].dtype.value == "float16" for value in (*Graph(model.outputs).inputs, *model.outputs)
    )
    return HALF_TOLERANCE if is_half else TOLERANCE


def example_for(
    source: Source, graph: Graph, name: str, value: Value, shape: Sequence[int], dtype: DTypeLike
) -> np.ndarray:
    """A script's own values, repeated or cut to fit, stay valid as tokens or lengths."""
    if (example := source.examples.get(name)) is None or not example.size:
        return made_up(graph, value, tuple(shape), dtype)
    for axis, size in enumerate(shape):
        example = np.take(example, np.arange(size), axis, mode="wrap")
    return example


def difference(
    shapes: Shapes,
    names: Sequence[str],
    ours: Sequence[np.ndarray],
    theirs: Sequence[np.ndarray],
    is_random: bool = False,
) -> Difference:
    found, blank = [], []
    for name, own, other in zip(names, ours, theirs, strict=True):
        if (own.shape, own.dtype) != (other.shape, other.dtype):
            problem = (
                f"it is {other.dtype} {shape_text(other.shape)}, not {own.dtype} {shape_text(own.shape)}"
            )
            return Difference(shapes, math.inf, math.inf, name, problem)
        own, other = own.astype("float64"), other.astype("float64")
        finite = np.isfinite(own) & np.isfinite(other)
        if not finite.any():
            blank.append(name)
        if is_random:
            finite &= False
        elif not np.array_equal(own[~finite], other[~finite], equal_nan=True):
            return Difference(shapes, math.inf, math.inf, name, "its NaNs or infinities are elsewhere")
        gap, scale = np.abs(own[finite] - other[finite]).max(initial=0), np.abs(own[finite]).max(initial=0)
        found.append(Difference(shapes, float(gap), float(gap / (scale or 1)), name))
    return replace(max(found, key=lambda each: each.relative), without_numbers=tuple(blank))


def settled(
    model: Model,
    shapes: Shapes,
    arrays: dict[Value, np.ndarray],
    run: Callable[[Model], Sequence[np.ndarray]],
) -> float | None:
    """The difference once our deciding ops get the inputs that they had in `run`, which are compared too.

    `run` exports the model that it is given, and gives its results for `arrays`.
    """
    deciding = [node for node in Graph(model.outputs).nodes if _DECIDING.search(node.op.name)]
    cuts = list({value: None for node in deciding for value in node.inputs if not value.node.is_variable})
    if not cuts:
        return None
    opened, count = replace(model, outputs=[*model.outputs, *cuts]), len(model.outputs)
    theirs = run(opened)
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
    return difference(shapes, [value.name for value in opened.outputs], ours, theirs).relative


def reported(found: Sequence[Difference], tolerance: float) -> dict[str, object]:
    """The entries of an export's report that list the differences, and say whether one is too large."""
    disagrees = any((each.relative if each.settled is None else each.settled) > tolerance for each in found)
    return {"differences": list(map(asdict, found)), "disagrees": disagrees}
