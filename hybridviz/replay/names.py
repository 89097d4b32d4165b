"""Finding what a user means by `stem`, `net.body[2].weight:1` or `conv0_fwd`."""

from __future__ import annotations

import difflib
import re

from ..errors import InputError
from ..schema import events
from .log import Log
from .model import Block, Graph, Member, Node, Param

MAX_LISTED = 4


def dotted(path: str) -> str:
    return re.sub(r"\[(\d+)\]", r".\1", path).strip(".")


def spellings(member: Member) -> set[str]:
    below_root = member.path[len(member.root.path) :]
    return {dotted(member.path), dotted(below_root), member.name} - {""}


def members_ending_in(log: Log, name: str) -> list[Block | Param]:
    """Views leave out the part of a path that the blocks around it already show."""
    members: list[Block | Param] = [*log.params.values(), *log.blocks.values()]
    return [member for member in members if dotted(member.path).endswith(f".{dotted(name)}")]


def main_graph(log: Log) -> Graph | None:
    """The graph that failed, or else the largest; of equals, the first."""
    for failure in log.events_of(events.RunFailed):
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
    named = [member for member in members if dotted(name) in spellings(member)]
    main = main_graph(log)
    root = main.call.block.root if main and main.call else None
    if named:
        return min(named, key=lambda member: member.root is not root)
    nodes = [node for graph in _graphs_by_interest(log) for node in graph.nodes.values()]
    for node in nodes:
        if name and name in (node.name, f"{node.name}_output", node.argument):
            return node
    if titled := [node for node in nodes if node.title == name and node.graph is main]:
        return titled[-1]  # An op, as a diagnosis calls it. The last is the one that failed.
    if ending := members_ending_in(log, name):
        ending = [each for each in ending if each.root is root] or ending
        if len(ending) > 1:
            paths = ", ".join(
                [each.short_path for each in ending[:MAX_LISTED]] + ["…"] * (len(ending) > MAX_LISTED)
            )
            raise InputError(f"{name!r} could be any of {len(ending)}: {paths}")
        return ending[0]
    known = {node.name: node.title if node.argument else node.name for node in nodes}
    known |= {
        x: x if x == member.name else member.short_path for member in members for x in spellings(member)
    }
    nearest = difflib.get_close_matches(dotted(name), known, n=1)
    hint = f" Did you mean {known[nearest[0]]!r}?" if nearest else " `hybridviz show` lists the names."
    raise InputError(f"there is no block, parameter or value named {name!r}.{hint}")


def nodes_of(log: Log, block: Block) -> list[Node]:
    """The ops that `block` and its children added, in the most telling graph that has any."""
    for graph in _graphs_by_interest(log):
        found = [op for op in graph.ops if op.call and any(c.block is block for c in op.call.outwards())]
        if found:
            return found
    return []
