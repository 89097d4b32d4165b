"""Which kernel each op ran in, read from the compiler's latest events for each mode."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..schema import events
from .model import Graph, Node

Place = Literal["reference", "op by op", "kernel", "idle"]
_PLACEHOLDERS = ("_loop_slice", "_loop_state")
_PASSING = ("not-hot", "new-shapes", "watched", "disowned")
_UNUSED = "no call has reached it, as when no result needs it or its branch is not taken"


class Placement(NamedTuple):
    """The compiler's decision for one op: where it ran and why, as logged at `position`.

    `cause` is the op that kept it from being compiled.
    """

    place: Place
    reason: str
    text: str
    advice: str
    position: int
    kernel: str | None = None
    cause: Node | None = None
    slow_gradient: bool = False  # Some of its gradient is on the reference.

    @property
    def is_slow(self) -> bool:
        return self.place in ("reference", "op by op")


class Region(NamedTuple):
    """Ops that end in one kernel. Without any, it copies an input out."""

    position: int
    event: events.RegionFormed
    nodes: list[Node]

    @property
    def launches(self) -> list[str]:
        return self.event.launches


@dataclass(eq=False)
class Kernels:
    """The compiler's decisions for some graphs, in either train or predict mode.

    `training` is None if all of their ops stand alone, in any mode.

    `lapses` are the calls that ran op by op after their ops had been compiled.
    """

    training: bool | None
    placements: dict[Node, Placement] = field(default_factory=dict)
    programs: dict[Node | None, events.GraphCompiled] = field(default_factory=dict)  # by their first op
    regions: dict[events.GraphCompiled, list[Region]] = field(default_factory=dict)
    lapses: list[Placement] = field(default_factory=list)
    position: int = 0  # of the latest event

    @property
    def mode(self) -> str:
        return "any mode" if self.training is None else "training" if self.training else "inference"

    def all_regions(self) -> list[Region]:
        return [region for program in self.programs.values() for region in self.regions[program]]

    def launches(self, part: str) -> list[str]:
        """`part` is "weights", "forward" or "backward"."""
        return [name for program in self.programs.values() for name in getattr(program, part)]


def kernels_of(graphs: Iterable[Graph], at: int | None = None) -> list[Kernels]:
    """Inference, and then training. Nothing, if none of the graphs has run or been compiled by then."""
    modes: dict[bool | None, Kernels] = {}
    graphs = sorted(graphs, key=lambda graph: graph.position)
    for graph in graphs:
        _replay(graph, at, modes)
    alone = modes.pop(None, None)
    found = [modes[training] for training in (False, True) if training in modes] or ([alone] if alone else [])
    for kernels in found:
        kernels.placements |= alone.placements if alone else {}
        for graph in {node.graph for node in kernels.placements}:
            _add_unused(kernels, graph, at)
        kernels.placements = dict(sorted(kernels.placements.items(), key=lambda pair: pair[0].position))
    return found


def _replay(graph: Graph, at: int | None, modes: dict[bool | None, Kernels]) -> None:
    def mode(training: bool | None) -> Kernels:
        kernels = modes.setdefault(training, Kernels(training))
        kernels.position = max(kernels.position, position)
        return kernels

    def nodes(ids: Iterable[int]) -> list[Node]:
        return [graph.nodes[id] for id in ids if id in graph.nodes]

    ops, program, members = {node.name: node for node in graph.ops}, None, set[int]()
    compiled: set[tuple[bool, int]] = set()
    for position, event in graph.schedule:
        is_new = not isinstance(event, events.RegionFormed) and not (
            isinstance(event, events.PartitionDecided) and event.node in members
        )
        if at is not None and position > at and is_new:  # A program is decided all at once.
            break
        match event:
            case events.GraphCompiled():
                program, members, kernels = event, set(event.nodes), mode(event.training)
                kernels.programs[next(iter(nodes(event.nodes)), None)], kernels.regions[event] = event, []
                compiled.update((event.training, id) for id in members)
                kernels.lapses.clear()
                for node in nodes(event.nodes):
                    kernels.placements.pop(node, None)
            case events.GraphInterpreted():
                kernels, cause = mode(event.training), graph.nodes.get(event.node or 0)
                told = Placement("op by op", event.reason, *_words(event, ops), position, None, cause)
                if any((event.training, id) in compiled for id in event.nodes):
                    kernels.lapses.append(told)
                ids = (id for id in event.nodes if (event.training, id) not in compiled)
                for node in itertools.filterfalse(_is_taken, nodes(ids)):
                    # A graph that cannot be compiled still offers its regions, which are then not hot.
                    if kernels.placements.get(node, told).reason in _PASSING or told.reason not in _PASSING:
                        kernels.placements[node] = told
            case events.PartitionDecided() if event.node in graph.nodes:
                kernel = event.details.get("kernel")
                place: Place = "reference" if not event.accepted else "kernel" if kernel else "idle"
                told = Placement(place, event.reason, *_words(event, ops), position, kernel)
                told = told._replace(slow_gradient="gradient" in event.details)
                training = program.training if program and event.node in members else None
                mode(training).placements[graph.nodes[event.node]] = told
            case events.RegionFormed() if program:
                region = Region(position, event, nodes(event.nodes))
                mode(program.training).regions[program].append(region)


def _is_taken(node: Node) -> bool:
    """Whether another backend's region runs it."""
    _, decision = node.graph.decisions.get(node.id, (0, None))
    return bool(decision and decision.accepted)


def _add_unused(kernels: Kernels, graph: Graph, at: int | None) -> None:
    """What was traced and never reached the compiler."""
    position = graph.schedule[-1][0]
    if at is not None and max(at, kernels.position) < position:
        return
    elsewhere = set()
    for node in reversed(graph.ops):
        if node.id in elsewhere or _is_taken(node):
            elsewhere.update(node.body)
        elif not (node in kernels.placements or node.body or node.op in _PLACEHOLDERS):
            kernels.placements[node] = Placement("idle", "not-run", _UNUSED, "", position)


def _words(event: events.PartitionDecided | events.GraphInterpreted, ops: dict[str, Node]) -> tuple[str, str]:
    """Its text, with the ops that it quotes called as the user would call them, and its advice."""

    def called(quoted: re.Match[str]) -> str:
        if (node := ops.get(quoted[1])) is None:
            return quoted[0]
        if node.is_inner:
            return f"`{node.op_title}` of {node.title}"
        is_nameless = node.title == node.op_title
        return f"`{node.title}`" + (f" (line {node.site.users.line})" if is_nameless and node.site else "")

    text = str(event.details.get("text", event.reason))
    return re.sub("`([^`]+)`", called, text), str(event.details.get("advice", ""))
