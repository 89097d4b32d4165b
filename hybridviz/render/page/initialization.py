"""Deferred initialization as the stops that a page steps through."""

from __future__ import annotations

from collections.abc import Mapping

from ...replay import Log, shape_text
from ...structure import Flow, Item, Part
from ...structure.costs import elements, parameters_of
from ...structure.formatting import counted
from ...structure.labels import full_name
from ...structure.sizes import node_title, open_axes, param_shape, param_step, step_reason
from .schema import MomentRow


def moments_of(flow: Flow, numbers: Mapping[Part, int]) -> list[MomentRow]:
    """None for a graph whose parameters all had their shapes when it began."""
    log, start, end = flow.log, flow.graph.position if flow.graph else 0, len(flow.log.items)
    params = [(item, item.param) for item in parameters_of(flow.ops) if item.param]
    waiting = [(item, param) for item, param in params if elements(param.at(start).shape) is None]
    if not waiting or flow.graph is None:
        return []
    found = sorted(
        (each for item, _ in waiting for each in _axes_found(log, item, numbers)), key=lambda x: x.at
    )
    first = f"{len(waiting):,} of {counted(len(params), 'parameter')} wait for a size."
    moments = [MomentRow(start, "Before the call", first), *found]
    stalled = [item for item, param in waiting if elements(param_shape(log, param, end)) is None]
    if stalled:
        text = f"Nothing decides {counted(len(stalled), 'parameter')}: {full_name(stalled[0])} is still "
        text += f"{shape_text(stalled[0].shapes[0])}."
        user = numbers[stalled[0].users[0]]
        return [*moments, MomentRow(end, "Inference stops", text, numbers[stalled[0]], user)]
    ready = sum(param.at().state in ("initialized", "loaded") for _, param in waiting)
    text = f"Every size is known, and {ready:,} of the {len(waiting):,} now have values."
    return [*moments, MomentRow(end, "After the call", text)]


def _axes_found(log: Log, item: Item, numbers: Mapping[Part, int]) -> list[MomentRow]:
    """One for each op that found a size of it, with the shape that this leaves."""
    assert item.param
    param, end, moments = item.param, len(log.items), dict[Item, MomentRow]()
    shape = param_shape(log, param, end) or ()
    for axis in (each for each in open_axes(param, len(shape)) if shape[each] is not None):
        step, learned = param_step(log, param, axis, end), param.learned(axis)
        at = step.position if step else learned.position if learned else end
        why = (
            f"at {node_title(step.node)}: {step_reason(log, step).removeprefix('= ')}"
            if step
            else "as assigned"
        )
        user = next((each for each in item.users if step and each.node is step.node), item.users[0])
        title = f"{full_name(item)} {shape_text(param_shape(log, param, at))}"
        row = MomentRow(
            at, title, f"Axis {axis} is {shape[axis]}, {why}.", numbers[item], numbers[user], axis
        )
        moments[user] = max(moments.get(user, row), row, key=lambda each: each.at)
    return list(moments.values())
