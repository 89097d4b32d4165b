"""The steps of deferred initialization, as rows for a page to step through."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...replay import Log, Param, Step, shape_text
from ...structure import Flow, Item, Part
from ...structure.costs import elements, parameters_of
from ...structure.formatting import counted
from ...structure.labels import full_name
from ...structure.sizes import node_title, open_axes, param_shape, param_step, step_reason
from .schema import MomentRow


class _Found(NamedTuple):
    """At position `at`, `op` found an axis of a parameter. Without a `step`, the user's code assigned it."""

    op: Item
    item: Item
    param: Param
    axis: int
    step: Step | None
    at: int


def moments_of(flow: Flow, numbers: Mapping[Part, int]) -> list[MomentRow]:
    """None for a graph whose parameters all had their shapes when its call began."""
    if flow.graph is None:
        return []
    log, start, end = flow.log, (flow.graph.call or flow.graph).position, len(flow.log.items)
    params = [(item, item.param) for item in parameters_of(flow.ops) if item.param]
    waiting = [(item, param) for item, param in params if elements(param.at(start).shape) is None]
    if not waiting:
        return []
    by_op: dict[Item, list[_Found]] = defaultdict(list)
    for item, param in waiting:
        for each in _sizes_found(log, item, param):
            by_op[each.op].append(each)
    found = sorted((_moment(log, each, numbers) for each in by_op.values()), key=lambda each: each.at)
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
    if not ready:
        text = "Every size is known, but none of these parameters was given values."
    return [*moments, MomentRow(end, "At the end", text)]


def _sizes_found(log: Log, item: Item, param: Param) -> Iterator[_Found]:
    end = len(log.items)
    shape = param_shape(log, param, end) or ()
    for axis in (each for each in open_axes(param, len(shape)) if shape[each] is not None):
        step, learned = param_step(log, param, axis, end), param.learned(axis)
        op = next((each for each in item.users if step and each.node is step.node), item.users[0])
        yield _Found(
            op, item, param, axis, step, step.position if step else learned.position if learned else end
        )


def _moment(log: Log, found: list[_Found], numbers: Mapping[Part, int]) -> MomentRow:
    """What one op found, told by the first size that follows from the input."""
    op, item, param, axis, step, _ = max(found, key=lambda each: bool(each.step and each.step.follows_input))
    at = max(each.at for each in found)
    shape = param_shape(log, param, at) or ()
    why = (
        f"at {node_title(step.node)}: {step_reason(log, step).removeprefix('= ')}" if step else "as assigned"
    )
    others = dict.fromkeys(each.param.key or each.item.name for each in found if each.item is not item)
    text = f"Axis {axis} is {shape[axis]}, {why}." + f" It also sizes {', '.join(others)}." * bool(others)
    return MomentRow(at, f"{full_name(item)} {shape_text(shape)}", text, numbers[item], numbers[op], axis)
