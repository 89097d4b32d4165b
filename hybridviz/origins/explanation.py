"""The answer to `--why`: each size's chain through the model, continued into the user's source."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ..errors import InputError
from ..replay import Block, Link, Log, Node, Param, Step, Value, chain_of, find, nodes_of, shape_text
from .axis_origin import beyond, beyond_declaration
from .trails import Stop

DTYPE = "dtype"
Axis = int | str  # or DTYPE


@dataclass(frozen=True)
class Explanation:
    """An explanation of why `title` has `shape`, with a chain for each axis that was asked about.

    An empty chain is unknown.

    `origins` go on from a step of a chain, or from the axis itself where it was declared.
    """

    title: str
    shape: tuple[int | None, ...] | None
    dtype: str | None
    chains: dict[Axis, list[Link]]
    remarks: dict[Axis, str]
    origins: dict[Step | Axis, list[Stop]]

    def __str__(self) -> str:
        lines = [f"{self.title} is {shape_text(self.shape)}"]
        for axis in self.chains:
            value = self.shape and self.shape[axis] if isinstance(axis, int) else self.dtype
            heading = f"axis {axis}" if isinstance(axis, int) else "its dtype"
            remark = f": {self.remarks[axis]}" if axis in self.remarks else ""
            lines += ["", f"{heading} is {'unknown' if value is None else value}{remark}"]
            stops = self._stops(axis)
            width = max((len(each.text) + 2 * each.depth for each in stops), default=0)
            titles = max((len(each.title) for each in stops), default=0)
            for each in stops:
                size, where = ("  " * each.depth + each.text).ljust(width), f"({each.site})" * bool(each.site)
                lines.append(
                    "  ".join(filter(None, [f"  {size}", each.title.ljust(titles), each.reason, where]))
                )
        return "\n".join(lines)

    def _stops(self, axis: Axis) -> list[Stop]:
        stops = list(self.origins.get(axis, ()))
        for link in self.chains[axis]:
            kept = f", then kept by {link.kept_by} op{'s' * (link.kept_by > 1)}" if link.kept_by else ""
            stops.append(
                Stop(link.step.text, link.step.node.title, link.reason + kept, link.site, link.depth)
            )
            stops += [replace(each, depth=each.depth + link.depth) for each in self.origins[link.step]]
        return stops


def why(log: Log, question: str) -> Explanation:
    """`question` is NAME, NAME:AXIS or NAME:dtype. A block stands for its output."""
    match = re.fullmatch(rf"(.+):(-?\d+|{DTYPE})", question)
    subject = find(log, match[1] if match else question)
    remarks: dict[Axis, str] = {}
    if isinstance(subject, Param):
        title, shape, dtype = subject.path, subject.at().shape, subject.at().dtype
        steps = [_step_of_param(log, subject, axis, remarks) for axis in range(len(shape or ()))]
        shape = shape and tuple(step.value if step else size for size, step in zip(shape, steps))
        value = subject.nodes[-1].outputs[0] if subject.nodes else None
    else:
        title = (
            f"the output of {subject.path}"
            if isinstance(subject, Block)
            else subject.argument or subject.name
        )
        value = _output_of(log, subject)
        shape, dtype, steps = log.shape(value), log.dtype(value), log.dims(value) or []
    chosen: dict[Axis, Step | None] = dict(enumerate(steps))
    if match and match[2] == DTYPE:
        chosen = {DTYPE: log.latest(value.dtype_cell) if value else None}
    elif match:
        if not -len(steps) <= int(match[2]) < len(steps):
            raise InputError(f"{title} is {shape_text(shape)}, which has no axis {match[2]}")
        chosen = {int(match[2]) % len(steps): steps[int(match[2])]}
    chains = {axis: chain_of(step) if step else [] for axis, step in chosen.items()}
    origins: dict[Step | Axis, list[Stop]] = {
        link.step: beyond(log, link.step) for chain in chains.values() for link in chain
    }
    for axis, size in enumerate(shape or ()):
        if isinstance(subject, Param) and size and chains.get(axis) == [] and not subject.learned(axis):
            origins[axis] = beyond_declaration(log, subject, axis, size)
    return Explanation(title, shape, dtype, chains, remarks, origins)


def _output_of(log: Log, subject: Block | Node) -> Value:
    nodes = nodes_of(log, subject) if isinstance(subject, Block) else [subject]
    if not nodes:
        raise InputError(f"{subject.name} has no recorded output: it was never called, or added no op")
    return nodes[-1].outputs[0]


def _step_of_param(log: Log, param: Param, axis: int, remarks: dict[Axis, str]) -> Step | None:
    learned = param.learned(axis)
    if learned and learned.step:
        remarks[axis] = f"inferred at {learned.step.node.title}"
        return learned.step
    if learned or (param.history[0].shape or [None] * (axis + 1))[axis] is not None:
        site = learned.site if learned else param.site
        remarks[axis] = ("assigned" if learned else "declared") + (f" at {site}" if site else "")
        return None
    dims = log.dims(param.nodes[-1].outputs[0]) if param.nodes else None
    step = dims[axis] if dims else None
    if step is not None and step.value is not None:
        remarks[axis] = f"inferred at {step.node.title}, but the run ended before it was initialized"
    else:
        remarks[axis] = "nothing has decided it" if param.nodes else "its block was never called"
    return step
