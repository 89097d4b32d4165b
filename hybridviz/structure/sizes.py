"""Looking up the sizes known at a log position, and the axis that a solver step is about."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from ..replay import Link, Log, Node, Param, Step, Value
from ..replay.model import Sizes


class Axis(NamedTuple):
    """One axis of a value."""

    value: Value
    axis: int

    def __str__(self) -> str:
        return f"axis {self.axis} of {value_title(self.value)}"


def node_title(node: Node) -> str:
    return f"{node.title} {node.op_title}" if node.is_inner else node.title


def value_title(value: Value) -> str:
    title = node_title(value.node)
    return f"{title}[{value.index}]" if len(value.node.outputs) > 1 else title


def find_axis(log: Log, cell: int, values: Iterable[Value]) -> Axis | None:
    for value in values:
        if cell in (cells := log.cells_of(value.shape_cell) or []):
            return Axis(value, cells.index(cell))
    return None


def axis_of(log: Log, step: Step) -> Axis | None:
    """None for a dtype, or for a helper such as a kernel size, which is no axis of any value."""
    return find_axis(log, step.cell, (*step.node.inputs, *step.node.outputs))


def arrow_of(log: Log, step: Step) -> str:
    """The way that a size travelled: down the graph, up it, or across from one input to another."""
    target = axis_of(log, step)
    if target is None or target.value.node is step.node:
        return "↑" if Link(step, (), 0).is_backward else "↓"
    sources = (
        find_axis(log, each.cell, step.node.inputs) for each in step.premises if each.cell != step.cell
    )
    from_output = (find_axis(log, each.cell, step.node.outputs) for each in step.premises)
    is_backward = Link(step, (), 0).is_backward or (not any(sources) and any(from_output))
    return "↑" if is_backward else "→"


def step_title(log: Log, step: Step) -> str:
    """Its op or variable, with the axis if that is one of its own."""
    node, target = step.node, axis_of(log, step)
    return node_title(node) + (f", axis {target.axis}" if target and target.value.node is node else "")


def step_reason(log: Log, step: Step) -> str:
    if reason := Link(step, (), 0).reason:
        return reason
    around = (*step.node.inputs, *step.node.outputs)
    for premise in (each for each in step.premises if each.cell != step.cell):
        if source := find_axis(log, premise.cell, around):
            where = f"axis {source.axis} of its output" if source.value.node is step.node else source
            return f"must equal {where}" if step.rule == "equal" else f"follows from {where}"
        if premise.rule == "attribute" and premise.formula:
            return f"must equal {premise.formula}"
        if step.rule == "equal" and premise.node is step.node:
            return f"must equal {premise.formula or premise.text}"
    return f"by the {step.rule} rule"


def reached_backwards(log: Log, step: Step) -> Node | None:
    """The variable further up that learns the size too, as the ops between only pass that axis on."""
    target = found = axis_of(log, step)
    if target is None or target.value.node is step.node:
        return None
    while found and found.value.node.role is None:
        found = find_axis(log, step.cell, found.value.node.inputs)
    return found.value.node if found and found is not target else None


def param_value(param: Param, at: int) -> Value | None:
    """The parameter in the latest graph that holds it."""
    count = bisect_right(param.nodes, at, key=lambda node: node.position)
    return param.nodes[count - 1].outputs[0] if count else None


def param_shape(log: Log, param: Param, at: int) -> Sizes | None:
    """Its own shape, with what the solver has found and not yet told it."""
    own, value = param.at(at).shape, param_value(param, at)
    solved = log.shape(value, at) if value and (own is None or None in own) else None
    if own is None or solved is None or len(own) != len(solved):
        return own if own is not None else solved
    return tuple(found if size is None else size for size, found in zip(own, solved))


def param_step(log: Log, param: Param, axis: int, at: int) -> Step | None:
    """The solver's step behind an axis that was neither declared nor assigned."""
    learned, own = param.learned(axis), param.at(at).shape
    if learned and learned.step and learned.step.position <= at:
        return learned.step
    if own is not None and axis < len(own) and own[axis] is not None:
        return None
    value = param_value(param, at)
    dims = (log.dims(value, at) if value else None) or []
    return dims[axis] if axis < len(dims) else None


def open_axes(param: Param, rank: int) -> list[int]:
    """The axes that its declaration left out."""
    declared = param.history[0].shape or ()
    return [axis for axis in range(rank) if axis >= len(declared) or declared[axis] is None]


def known_at(log: Log, param: Param) -> int:
    """The position at which the last of its sizes was found, even if the run failed before it was told."""
    last = len(log.items) - 1
    axes = open_axes(param, len(param_shape(log, param, last) or ()))
    steps = [step.position for axis in axes if (step := param_step(log, param, axis, last))]
    learned = [each.position for each in param.history if each.axis is not None]
    return max(steps or learned or [param.position])


def telling_axis(log: Log, subject: Value | Param, at: int) -> int:
    """The axis that one is likeliest to ask about: an inferred one, or the first that the op changed."""
    if isinstance(subject, Param):
        axes = open_axes(subject, len(param_shape(log, subject, at) or ()))
        from_input = (a for a in axes if (step := param_step(log, subject, a, at)) and step.follows_input)
        return next(from_input, axes[0] if axes else 0)
    node, shape = subject.node, log.shape(subject, at) or ()
    before = (log.shape(node.inputs[0], at) if node.inputs else None) or ()
    changed = (axis for axis, size in enumerate(shape) if before[axis : axis + 1] != (size,))
    return next(changed, min(1, max(len(shape) - 1, 0)))
