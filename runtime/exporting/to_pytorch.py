"""Exporting a model as PyTorch source and weights, checking them in PyTorch, and reporting on both."""

from __future__ import annotations

import importlib.util
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..core.eager.tensor import Tensor
from ..core.export.axes import Axis, resized
from ..core.export.loss_heads import LOSS_HEADS
from ..core.ir.graph import Graph
from ..core.pytorch import files
from ..core.pytorch.lines import Line
from ..core.pytorch.members import Module, Weight
from ..core.pytorch.second_trace import add_training_branch, following_length
from .comparing import usual_tolerance
from .recovered_outline import Recover
from .sources import Mode, Source
from .symbol_outline import completed, multiplier
from .translation import Translation

MAX_LISTED = 3


def _python_draws() -> object:
    """Changes when Python's or NumPy's global generator is used."""
    return random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2]  # type: ignore[index]


def _steps(source: Source) -> list[object]:
    """Equal for two traces that did the same."""
    graph, arrays = Graph(source.model.outputs), source.model.arrays
    constants = [
        arrays[x].tobytes() for x in graph.inputs if isinstance(x.node.binding, Tensor) and x in arrays
    ]
    return [
        len(graph.outputs),
        source.trace and len(source.trace.updates),
        *constants,
        *((x.op.name, x.op.spelled(), len(x.inputs)) for x in graph.nodes),
    ]


def _training_twin(main: Translation) -> tuple[Translation | None, str]:
    """The model as its Python goes in training, if that may be another way; or why that is not exported."""
    shapes, problem = main.source.model.shapes, ""
    modes: tuple[Mode, ...] = ("record", "train") if main.source.trace and not main.source.is_cut else ()
    for mode in modes:
        try:
            draws, steps = _python_draws(), _steps(source := main.retraced(shapes, mode))
            if draws != _python_draws():
                return None, "it draws random numbers outside MXNet"
            is_same = steps == _steps(main.source) or steps == _steps(main.retraced(shapes, "predict"))
            if is_same and not main.outline.functions:
                break
            if not is_same and steps != _steps(main.retraced(shapes, mode)):
                return None, "it differs from call to call, as with random numbers from outside MXNet"
            return main.of(source), problem
        except Exception as error:  # The model is the user's code.
            problem = problem or f"{type(error).__name__}: {error}".splitlines()[0]
    return None, problem


def _follow_lengths(main: Translation, mode: Mode) -> list[tuple[Sequence[Axis], int]]:
    """Make loops over a size follow the input. Gives the axes that now do, each with another size to try."""
    shapes, followed = main.source.model.shapes, list[tuple[Sequence[Axis], int]]()
    changes: dict[Module, list[Line]] = {}
    looked_at = [axis for axis, why in main.fixed.items() if why.startswith("Python looks")]
    for size in {shapes[name][axis]: None for name, axis in looked_at} if not main.source.is_cut else ():
        peers = [(name, axis) for name, axis in main.fixed if shapes[name][axis] == size]
        own = [axis for axis in peers if axis in looked_at]
        for axes in dict.fromkeys(map(tuple, (*([axis] for axis in own), own, peers))):
            if any(axis in known for axis in axes for known, _ in followed):
                continue
            try:
                other = main.of(main.retraced(resized(shapes, dict.fromkeys(axes, size + 1)), mode))
            except Exception:  # The model takes no such size.
                continue
            if (
                lines := following_length(main.program.root, other.program.root)
            ) and changes.keys().isdisjoint(lines):
                changes |= lines
                followed.append((axes, 2 * size + 1))
    for module, general in changes.items():
        module.lines = general
    return followed


def to_pytorch(
    source: Source, request: Mapping[str, Any], recover: Recover
) -> tuple[dict[str, object], dict[str, bytes]]:
    """The report, and the content of each file by its path."""
    source, is_made_up = (source, False) if source.trace else completed(source)
    main = Translation(source, recover, {})
    followed = _follow_lengths(main, "predict")
    training, problem = _training_twin(main)
    if training:
        _follow_lengths(training, "train")
        has_branch = add_training_branch(main.program.root, training.program.root)
        problem = "it then uses its blocks in quite another way" if has_branch is None else problem
        training = training if has_branch else None
    written = main.written(has_weights=not is_made_up)
    weights = written.safetensors()
    report: dict[str, object] = {
        "class": written.class_name,
        "classes": written.class_count,
        "lines": written.source.count("\n"),
        "parameters": main.program.root.parameters or ["input"],
        "weights": None if is_made_up else len(written.weights),
        "bytes": len(weights),
        "notes": list(_notes(main, written, followed, problem, training is not None)),
    }
    if request["compares"] and importlib.util.find_spec("torch"):
        from .pytorch_check import comparison

        tolerance = usual_tolerance(source.model) if request["tolerance"] is None else request["tolerance"]
        report |= comparison(main, training, written, weights, followed, tolerance)
    elif request["compares"]:
        report["not_run"] = "PyTorch is not installed. To have the export checked: pip install torch"
    contents = {request["output"]: written.source.encode()}
    if not is_made_up:
        contents[os.path.splitext(request["output"])[0] + ".safetensors"] = weights
    return report, contents


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:MAX_LISTED]) + f" and {len(names) - MAX_LISTED} more" * (len(names) > MAX_LISTED)


def _notes(
    main: Translation,
    written: files.Written,
    followed: Sequence[tuple[Sequence[Axis], int]],
    problem: str,
    has_branch: bool,
) -> Iterator[str]:
    """What the source does not carry over."""
    shapes, free = main.source.model.shapes, {axis for axes, _ in followed for axis in axes}
    for (name, axis), why in main.fixed.items():
        if why and (name, axis) not in free:
            yield f"Axis {axis} of {name} is fixed at {shapes[name][axis]}: {why}."
    if has_branch:
        yield "Its Python takes another branch in training, and so does the source."
    if problem:
        when = "under autograd.record()" if has_branch else "in training"
        yield f"What its Python does {when} was not exported: {problem}"
    if heads := [node.name for node in main.program.nodes if node.op.name in LOSS_HEADS]:
        yield f"A loss head only predicts: to train, compute the loss of {_listed(heads)} yourself."
    weights = {key: each.stored for key, each in written.weights.items() if isinstance(each, Weight)}
    trained = {key: each.value for key, each in weights.items() if each.role == "trained"}
    if scaled := [
        key for key, value in trained.items() if (multiplier(value, "lr"), multiplier(value, "wd")) != (1, 1)
    ]:
        yield f"lr_mult and wd_mult are the optimizer's in PyTorch: give {_listed(scaled)} a parameter group."
    if trace := main.source.trace:
        held = {each.value for each in weights.values()} | {
            x for node in main.program.nodes for x in node.inputs
        }
        if unused := [
            name for name, param in trace.block._attribute_paths().items() if param._value not in held
        ]:
            yield f"This call does not use {_listed(unused)}, which the source leaves out."
