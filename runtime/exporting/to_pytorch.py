"""Exporting a Source as PyTorch source and weights, and the report on that."""

from __future__ import annotations

import dataclasses
import importlib.util
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..core.eager.tensor import Tensor
from ..core.errors import Unsupported
from ..core.export.axes import Axis, Group, Shapes, free_axes, resized
from ..core.export.loss_heads import LOSS_HEADS
from ..core.export.model import Model, sizes_in
from ..core.export.refusals import Refusal
from ..core.export.sizes import reads_in, reads_only_sizes
from ..core.ir.graph import Graph
from ..core.pytorch import files
from ..core.pytorch.functions import FunctionClass
from ..core.pytorch.lines import Line
from ..core.pytorch.members import Module, Weight
from ..core.pytorch.open_shapes import OpenShapes
from ..core.pytorch.program import Program, program_of
from ..core.pytorch.retraced import add_training_branch, following_length
from ..core.shapes.scope import Scope
from ..core.trace.plan import GuardFailed
from ..core.trace.tracer import Guard
from ..core.trace.trees import SLOT
from .block_outline import BlockOutline
from .comparing import example_for, usual_tolerance
from .recovered_outline import Recover
from .sources import Arrays, Mode, Source
from .symbol_outline import completed, multiplier, symbol_outline

MAX_LISTED = 3


class Translation:
    """One Source as a Program. `groups` are the input axes that can change without another trace."""

    def __init__(self, source: Source, recover: Recover, functions: dict[FunctionClass, str]) -> None:
        self.source, self._recover, self._functions = source, recover, functions
        self._failed: list[Guard] = []
        with source.model.aside():
            self.scope = source.model.solved_example()
            self.groups, self.fixed = dataclasses.replace(
                source.model, solve=self._noting_failures
            ).free_axes()
            self._shapes = OpenShapes(self.scope, [group.scope for group in self._unguarded_groups()])
            if source.trace:
                self.outline = BlockOutline(source, self.scope).outline(self._guards(), recover)
            else:
                self.outline = symbol_outline(source, self.scope, recover)
        self.program = self._program(source.model, self.outline.result)

    def _noting_failures(self, shapes: Shapes) -> Scope:
        try:
            return self.source.model.solve(shapes)
        except GuardFailed as failed:
            self._failed.append(failed.guard)
            raise

    def _unguarded_groups(self) -> list[Group]:
        if not self._failed or not self.source.trace:
            return self.groups
        axes = [axis for group in self.groups for axis in group.axes] + list(self.fixed)
        return free_axes(self.source.model.shapes, sorted(axes), self.source.trace.solve_unguarded)[0]

    def _guards(self) -> list[Guard]:
        """Those that some other input could fail. A look at a size that the weights decide needs no check."""

        def varies(guard: Guard) -> bool:
            scopes = self.scope, *self._shapes.others
            courses = (
                {sizes_in(s, x.value)[x.axis : x.axis + 1] for s in scopes}
                for x in reads_in(guard.expression)
            )
            return any(len(course) > 1 for course in courses)

        guards = [guard for guard in self.source.model.guards if reads_only_sizes(guard.expression)]
        return [guard for guard in guards if any(guard is each for each in self._failed) or varies(guard)]

    def _program(self, model: Model, result: Any) -> Program:
        try:
            with model.aside():
                return program_of(
                    model, dataclasses.replace(self.outline, result=result), self._shapes, self._functions
                )
        except Refusal as refusal:
            raise Unsupported(f"cannot export: {refusal}") from None

    def written(self, has_weights: bool = True) -> files.Written:
        return files.written(self.program.root, self._functions, has_weights)

    def written_for(self, model: Model) -> files.Written:
        """The same, with other outputs."""
        return files.written(self._program(model, (SLOT,) * len(model.outputs)).root, self._functions, True)

    def feeds(self, shapes: Shapes) -> Arrays:
        model, graph = self.source.model, Graph(self.source.model.outputs)
        types = {name: self.scope.types[value].dtype.value for name, value in model.inputs.items()}
        return {
            name: example_for(self.source, graph, name, x, shapes[name], types[name])
            for name, x in model.inputs.items()
        }

    def retraced(self, shapes: Shapes, mode: Mode | None) -> Source:
        assert self.source.trace
        return self.source.trace.again(self.feeds(shapes), mode)

    def of(self, source: Source) -> Translation:
        return Translation(source, self._recover, self._functions)


def _steps(source: Source) -> list[object]:
    """Equal for two traces that did the same."""
    graph, arrays = Graph(source.model.outputs), source.model.arrays
    constants = [
        arrays[x].tobytes() for x in graph.inputs if isinstance(x.node.binding, Tensor) and x in arrays
    ]
    return [
        len(graph.outputs),
        *constants,
        *((x.op.name, x.op.spelled(), len(x.inputs)) for x in graph.nodes),
    ]


def _training_twin(main: Translation) -> tuple[Translation | None, str]:
    """The model as its Python goes in training, if that may be another way; or why that is not exported."""
    shapes, problem = main.source.model.shapes, ""
    modes: tuple[Mode, ...] = ("record", "train") if main.source.trace and not main.source.is_cut else ()
    for mode in modes:
        try:
            steps = _steps(source := main.retraced(shapes, mode))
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
) -> tuple[dict[str, Any], dict[str, bytes]]:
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
    report = {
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
