"""Finding what a user means by `stem`, `net.body[2].weight:1` or `conv0_fwd`."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass

from runtime.core.events import RunFailed

from ..errors import InputError
from .chains import Link, chain_of, shape_text
from .log import Log
from .model import Block, Graph, Member, Node, Param, Step, Value


def _normal(path: str) -> str:
    return re.sub(r"\[(\d+)\]", r".\1", path).strip(".")


def spellings(member: Member) -> set[str]:
    below_root = member.path[len(member.root.path) :]
    return {_normal(member.path), _normal(below_root), member.name} - {""}


def main_graph(log: Log) -> Graph | None:
    """The graph that failed, or else the largest; of equals, the first."""
    for failure in log.events_of(RunFailed):
        error = log.errors[failure.error]
        cited, call = log.graphs.get(error.fields.get("graph") or 0), log.call(error.frame)
        around = [
            graph
            for graph in log.graphs.values()
            if call and graph.call in list(call.outwards()) and graph.purpose != "op" and graph.nodes
        ]
        if cited and (cited.purpose != "op" or not around):
            return cited
        if around:
            return max(around, key=lambda graph: len(graph.nodes))
    return max(log.graphs.values(), key=lambda graph: len(graph.nodes), default=None)


def _graphs_by_interest(log: Log) -> list[Graph]:
    main = main_graph(log)
    return sorted(log.graphs.values(), key=lambda graph: graph is not main)


def find(log: Log, name: str) -> Block | Param | Node:
    """A parameter or a block, by any of its spellings, or else a node."""
    members: list[Block | Param] = [*log.params.values(), *log.blocks.values()]
    named = [member for member in members if _normal(name) in spellings(member)]
    main = main_graph(log)
    root = main.call.block.root if main and main.call else None
    if named:
        return min(named, key=lambda member: member.root is not root)
    nodes = [node for graph in _graphs_by_interest(log) for node in graph.nodes.values()]
    for node in nodes:
        if name in (node.name, f"{node.name}_output"):
            return node
    if titled := [node for node in nodes if node.title == name and node.graph is main]:
        return titled[-1]  # An op, as a diagnosis calls it. The last is the one that failed.
    known = [*(each for member in members for each in spellings(member)), *(node.name for node in nodes)]
    nearest = difflib.get_close_matches(_normal(name), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else " `hybridviz show` lists the names."
    raise InputError(f"there is no block, parameter or value named {name!r}.{hint}")


def nodes_of(log: Log, block: Block) -> list[Node]:
    """The ops that `block` and its children added, in the most telling graph that has any."""
    for graph in _graphs_by_interest(log):
        found = [op for op in graph.ops if op.call and any(c.block is block for c in op.call.outwards())]
        if found:
            return found
    return []


@dataclass(frozen=True)
class Explanation:
    """Why `title` has `shape`: a chain for each axis that was asked about. An empty chain is unknown."""

    title: str
    shape: tuple[int | None, ...] | None
    chains: dict[int, list[Link]]
    remarks: dict[int, str]

    def __str__(self) -> str:
        lines = [f"{self.title} is {shape_text(self.shape)}"]
        for axis, links in self.chains.items():
            size = "unknown" if self.shape is None or self.shape[axis] is None else self.shape[axis]
            lines += [
                "",
                f"axis {axis} is {size}" + (f": {self.remarks[axis]}" if axis in self.remarks else ""),
            ]
            width = max((len(link.step.text) + 2 * link.depth for link in links), default=0)
            titles = max((len(link.step.node.title) for link in links), default=0)
            for link in links:
                kept = f", then kept by {link.kept_by} op{'s' * (link.kept_by > 1)}" if link.kept_by else ""
                size_text = ("  " * link.depth + link.step.text).ljust(width)
                where = f"  ({link.site})" if link.site else ""
                lines.append(f"  {size_text}  {link.step.node.title:{titles}}  {link.reason}{kept}{where}")
        return "\n".join(lines)


def why(log: Log, question: str) -> Explanation:
    """`question` is NAME or NAME:AXIS. A block stands for its output."""
    match = re.fullmatch(r"(.+):(-?\d+)", question)
    subject = find(log, match[1] if match else question)
    remarks: dict[int, str] = {}
    if isinstance(subject, Param):
        title, shape = subject.path, subject.at().shape
        steps = [_step_of_param(log, subject, axis, remarks) for axis in range(len(shape or ()))]
        shape = shape and tuple(step.value if step else size for size, step in zip(shape, steps))
    else:
        title = f"the output of {subject.path}" if isinstance(subject, Block) else subject.name
        value = _output_of(log, subject)
        shape, steps = log.shape(value), log.dims(value) or []
    axes = range(len(steps))
    if match and not -len(steps) <= int(match[2]) < len(steps):
        raise InputError(f"{title} is {shape_text(shape)}, which has no axis {match[2]}")
    chosen = [axes[int(match[2])]] if match else axes
    chains = {axis: chain_of(step) if (step := steps[axis]) else [] for axis in chosen}
    return Explanation(title, shape, chains, remarks)


def _output_of(log: Log, subject: Block | Node) -> Value:
    nodes = nodes_of(log, subject) if isinstance(subject, Block) else [subject]
    if not nodes:
        raise InputError(f"{subject.name} has no recorded output: it was never called, or added no op")
    return nodes[-1].outputs[0]


def _step_of_param(log: Log, param: Param, axis: int, remarks: dict[int, str]) -> Step | None:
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
