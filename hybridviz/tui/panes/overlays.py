"""What the graph shows beside each row. A row is one node, or all those of a folded group."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...replay import Node, Step
from ...schema import events
from ...structure.costs import byte_count
from ...structure.formatting import bytes_text, seconds_text
from ...structure.launches import marks_of
from ...structure.sizes import arrow_of, axis_of
from ..state.moment import Moment
from ..styled_text import Line, shape_line
from ..wording import refusal_text, statistics_line


def shapes(moment: Moment, nodes: Sequence[Node]) -> Line:
    log, node, step = moment.log, nodes[-1], moment.item
    value = node.outputs[0]
    cells = log.cells_of(value.shape_cell, moment.position) or []
    marks = {}
    if isinstance(step, Step) and step.node.role is None and step.cell in cells:
        target = axis_of(log, step)
        is_further_up = target is not None and node.position < target.value.node.position
        marks[cells.index(step.cell)] = "↑" if is_further_up else arrow_of(log, step)
    elif moment.finding and moment.finding.culprit is node and node.inputs:
        before, after = (log.shape(each, moment.position) or () for each in (node.inputs[0], value))
        marks = dict.fromkeys(_blamed_axes(moment, before, after), "*")
    dtype = log.dtype(value, moment.position)
    notes = [dtype] * (dtype not in (None, "float32")) + [f"+{len(node.outputs) - 1}"] * (
        len(node.outputs) > 1
    )
    return [*shape_line(log.shape(value, moment.position), marks), *((f" {each}", "dim") for each in notes)]


def _blamed_axes(moment: Moment, before: Sequence[int | None], after: Sequence[int | None]) -> list[int]:
    """Those that the culprit changed, to a size that the conflict is about."""
    fields = moment.item.fields if isinstance(moment.item, events.ErrorRaised) else {}
    steps = (moment.log.steps.get(id) for id in fields.get("steps", ()))
    sizes = {step.value for step in steps if step}
    return [
        axis for axis, size in enumerate(after) if size in sizes and (size,) != tuple(before[axis : axis + 1])
    ]


def _measurement(moment: Moment, node: Node) -> events.OpMeasured | None:
    return next((each for at, each in reversed(node.measurements) if at <= moment.position), None)


def values(moment: Moment, nodes: Sequence[Node]) -> Line:
    """After a NaN, what was measured before its call would pass for the state that it left."""
    node, at = nodes[-1], moment.position
    fault = next((each for each in moment.log.faults if each.position <= at), None)
    measured = _measurement(moment, node)
    found, note = measured.outputs if measured else [], Line()
    if fault and fault.node and fault.node.graph is node.graph:
        node = fault.node if fault.node in nodes else node
        if not any(fault.position < when <= at for when, _ in node.measurements):
            found = fault.outputs_of(node, at)
            if node is fault.node and fault.event.backward:
                note = [("gradient ", "dim")]
    faulty = (each for each in found if each["nan"] or each["inf"])
    return [*note, *statistics_line(next(faulty, found[0]))] if found else [("–", "dim")]


def cost(moment: Moment, nodes: Sequence[Node]) -> Line:
    """The time of the latest measured run, and the bytes of the outputs."""
    log, at = moment.log, moment.position
    times = [each.seconds for node in nodes if (each := _measurement(moment, node))]
    sizes = [byte_count(log.shape(v, at), log.dtype(v, at)) for node in nodes for v in node.outputs]
    memory = "?" if None in sizes else bytes_text(sum(filter(None, sizes)))
    return [(f"{seconds_text(sum(times)) if times else '–':>8}", "shape"), (f"{memory:>9}", "")]


def mark_line(marks: Sequence[str]) -> Line:
    styles = {"✓": "ok", "✗": "warning"}
    return [(" " * bool(n) + mark, styles.get(mark[0], "dim")) for n, mark in enumerate(marks)]


def backend(moment: Moment, nodes: Sequence[Node]) -> Line:
    """A backend's verdict, and then the kernels of the mode that was told of last."""
    modes = moment.kernels(nodes[0].graph)
    line, marks = _verdict(moment, nodes), mark_line(marks_of(*modes[-1], nodes) if modes else ())
    return [*line, *[(" ", "")] * bool(line and marks), *marks] or [("–", "dim")]


def _verdict(moment: Moment, nodes: Sequence[Node]) -> Line:
    known = (node.graph.decisions.get(node.id) for node in nodes)
    decisions = [each[1] for each in known if each and each[0] <= moment.position]
    if not decisions:
        return []
    if len(decisions) > 1:
        taken = sum(each.accepted for each in decisions)
        return [(f"✓ {taken} of {len(decisions)} taken", "ok" if taken == len(decisions) else "warning")]
    text = refusal_text(decisions[0])
    return [(f"✓ {text}", "ok") if decisions[0].accepted else (f"✗ {text}", "warning")]


OVERLAYS: dict[str, Callable[[Moment, Sequence[Node]], Line]] = {
    "shapes": shapes,
    "values": values,
    "time and memory": cost,
    "backend": backend,
}
