"""An index from each position in a log to its call, phase and graph. It grows with the log."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from operator import attrgetter, itemgetter

from ...replay import Call, Graph, Log, Node, Step
from ...replay.kernels import Kernels, kernels_of
from ...replay.log import Item
from ...schema import events
from ...structure.graph_choice import embedded_graph
from ...structure.launches import kernel_numbers
from .folds import Group

MAX_CHILDREN = 500
position_of = attrgetter("position")
Modes = list[tuple[Kernels, dict[Node, int]]]

_PHASE_OF_PURPOSE = {"trace": "trace", "eager": "execute", "op": "execute"}
_BUILDING = (events.BlockDeclared, events.ParamDeclared, events.ParamChanged, events.ParamLearned)


@dataclass(eq=False, slots=True)
class Span(Group):
    """A call, or a phase by its name. Its children are spans and positions. `depth` counts open calls."""

    subject: Call | str | None
    children: list[Span | int] = field(default_factory=list)
    start: int = 0
    end: int | None = None
    call: Call | None = None
    depth: int = 0
    level: int = 0
    ops: int = 0
    part: int = 1


class Index:
    """The call, phase and graph of each position in a log."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.root = self._span = Span(None, None, None)
        self.spans: list[Span] = []
        self.graphs: list[Graph | None] = []
        self.phases: list[tuple[int, str]] = [(0, "build")]
        self.top_calls: list[Call] = []
        self.nodes: dict[Graph, list[Node]] = defaultdict(list)
        self.span_of_call: dict[Call, Span] = {}
        self._graph: Graph | None = None
        self._holders: dict[Graph, Graph] = {}
        self._kernels: dict[Graph, tuple[int, Modes]] = {}

    @property
    def last(self) -> int:
        return len(self.spans) - 1

    def phase_at(self, position: int) -> str:
        return self.phases[bisect_right(self.phases, (position, "~")) - 1][1]

    def nodes_at(self, graph: Graph, position: int) -> int:
        """How many nodes `graph` has by then."""
        return bisect_right(self.nodes[graph], position, key=position_of)

    def kernels_at(self, graph: Graph, position: int) -> Modes:
        """Each mode with the numbers of its kernels, the one that was told of last at the end."""
        count = bisect_right(graph.schedule, position, key=itemgetter(0))
        if self._kernels.get(graph, (None,))[0] != count:
            modes = sorted(kernels_of([graph], position), key=position_of)
            self._kernels[graph] = count, [(each, kernel_numbers(each)) for each in modes]
        return self._kernels[graph][1]

    def outermost(self, graph: Graph) -> Graph:
        """`graph`, or the eager one that it is shown as a part of."""
        return self._holders.get(graph, graph)

    def extend(self) -> None:
        items = self.log.items
        for position in range(len(self.spans), len(items)):
            if type(items[position]) is not Step:
                self._place(items[position], position)
            self.spans.append(self._span)
            self.graphs.append(self._graph)

    def _place(self, item: Item, position: int) -> None:
        match item:
            case Node():
                self._add_node(item, position)
            case Call():
                self._enter(item, position)
            case events.BlockLeft():
                if span := self.span_of_call.get(self.log.calls[item.frame]):
                    self._close_to(span.parent, position)
                    span.end = position
            case Graph():
                self._graph = item
                self._begin(_phase_of(item), position, again=True)
            case events.PhaseEntered():
                self._graph = self.log.graphs[item.graph]
                self._begin(item.phase, position)
            case events.GraphFinished():
                self._graph = self.log.graphs[item.graph]
            case events.RunStarted():
                self._begin("build", position)
            case _:
                self._add_event(item, position)

    def _add_node(self, node: Node, position: int) -> None:
        if node.graph is not self._graph:
            self._graph = node.graph
            self._begin(_phase_of(node.graph), position)
        self.nodes[node.graph].append(node)
        if (inner := embedded_graph(self.log, node)) and node.graph.purpose == "eager":
            self._holders[inner] = node.graph
        if node.role != "parameter":
            self._add_leaf(position)
        if node.role is None:
            for span in self._span.outwards():
                span.ops += 1

    def _add_event(self, event: events.Event | Step, position: int) -> None:
        if isinstance(event, events.ParamLearned) and event.because is not None:
            self._begin("initialize", position)
        elif isinstance(event, _BUILDING) and self._span is self.root:
            self._begin("build", position)
        elif isinstance(event, events.OpMeasured):
            self._graph = self.log.graphs.get(event.graph or 0, self._graph)
            self._begin("execute", position)
        elif isinstance(event, events.GraphCompiled | events.GraphInterpreted):
            # `optimize_for` compiles as it partitions. Otherwise a call does, whenever its graph is hot.
            self._graph = self.log.graphs[event.graph]
            self._begin("partition" if self._span.subject == "partition" else "execute", position)
        elif isinstance(event, events.RunFailed | events.RunFinished):
            self._close_to(self.root, position)
        self._add_leaf(position)

    def _add_leaf(self, position: int) -> None:
        self._turn_page(position)
        self._span.children.append(position)

    def _turn_page(self, position: int) -> None:
        """A long phase is listed in parts, so that opening one stays quick."""
        span = self._span
        if len(span.children) >= MAX_CHILDREN and isinstance(span.subject, str):
            self._close_to(span.parent, position)
            self._open(span.subject, position).part = span.part + 1

    def _enter(self, call: Call, position: int) -> None:
        if call.parent is not self._span.call or call.parent is None:
            self._close_to(self.span_of_call.get(call.parent) if call.parent else self.root, position)
        self._turn_page(position)
        span = self.span_of_call[call] = self._open(call, position)
        span.call, span.depth = call, span.depth + 1
        if call.parent is None:
            self.top_calls.append(call)

    def _begin(self, phase: str, position: int, again: bool = False) -> None:
        if self.phases[-1][1] != phase:
            self.phases.append((position, phase))
        if self._span.subject == phase and not again:
            return
        if isinstance(self._span.subject, str):
            self._close_to(self._span.parent, position)
        # Eager ops stand directly under the blocks that ran them.
        is_eager = phase == "execute" and self._graph and self._graph.purpose == "eager" and self._span.call
        if not is_eager:
            self._open(phase, position)

    def _open(self, subject: Call | str, position: int) -> Span:
        outer = self._span
        self._span = Span(
            position, subject, outer, [], position, None, outer.call, outer.depth, outer.level + 1
        )
        outer.children.append(self._span)
        return self._span

    def _close_to(self, outer: Span | None, position: int) -> None:
        """Threads interleave their calls, so `outer` may not be open. Then nothing closes."""
        if outer is not None and outer in self._span.outwards():
            while self._span is not outer and self._span.parent is not None:
                self._span.end, self._span = max(position - 1, self._span.start), self._span.parent


def _phase_of(graph: Graph) -> str:
    return _PHASE_OF_PURPOSE.get(graph.purpose, "infer")
