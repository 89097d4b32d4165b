"""The kernel that each op ended in, what a backend took, and the reason for each op that was left."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from textual.binding import Binding

from ...replay import Graph, Node, main_graph
from ...replay.kernels import Kernels, Region
from ...schema import events
from ...structure import describe_graph, launches
from ...structure.formatting import counted
from ...structure.sizes import node_title
from ..messages import Seek, Visit
from ..styled_text import Line, plain, wrap
from ..wording import op_detail, refusal_text
from .base import Pane

_TAKEN = "  ✓ "
_SIGNS = {"reference": ("✗ ", "warning"), "op by op": ("✗ ", "warning"), "idle": ("– ", "dim")}


class Entry(NamedTuple):
    """One item of the pane, about the first of `nodes` and the similar ones after it."""

    position: int
    nodes: Sequence[Node]
    text: Line
    is_refusal: bool = False
    is_heading: bool = False


class Row(NamedTuple):
    """One screen line of an `Entry`."""

    entry: Entry
    line: Line


class PartitionsPane(Pane[Row]):
    """The compiler's and the backend's decisions about the graph at the cursor."""

    TITLE = "Partitions"
    SHORT_TITLE = "Parts"
    KEY = "7"
    SLOT = "right"
    BINDINGS = [Binding("enter", "activate", "to the decision")]
    _listed: tuple[object, list[Row], str] = None, [], ""

    def _graph(self) -> Graph | None:
        """The one on show, or else the latest of which anything has been decided."""
        moment = self.moment
        for graph in filter(None, [moment.graph, *reversed(moment.log.graphs.values())]):
            firsts = [*itertools.islice(graph.decisions.values(), 1), *graph.schedule[:1]]
            if any(at <= moment.position for at, _ in firsts):
                return graph
        return None

    def build(self, follow: bool) -> tuple[Sequence[Row], int | None]:
        graph, now = self._graph(), self.moment.position
        if graph is None:
            self.heading = ""
            return [], None
        modes = self._modes(graph)
        lasts = [*itertools.islice(reversed(graph.decisions.values()), 1), *graph.regions[-1:]]
        judged = min(now, max((at for at, _ in lasts), default=0))
        if self._listed[0] != (key := (graph, judged, [each.position for each in modes], self.text_width)):
            entries, summary = _verdict(graph, now)
            for kernels, source in modes.items():
                title: Line = [(describe_graph(self.moment.log, source), "dim")]
                entries += [Entry(source.position, [], title, is_heading=True)] * (source is not graph)
                entries += _compiled(kernels)
            rows = [Row(each, line) for each in entries for line in self._lines(each)]
            self._listed = key, rows, summary or " and ".join(each.mode for each in modes)
        _, rows, self.heading = self._listed
        happened = (n for n, each in enumerate(rows) if each.entry.position == now)
        in_view = (n for n, (x, _) in enumerate(rows) if not x.is_heading and self.moment.node in x.nodes)
        return rows, next(itertools.chain(happened, in_view), None)

    def _modes(self, graph: Graph) -> dict[Kernels, Graph]:
        """Its own. A mode that it lacks comes from the same block's graph for other shapes."""
        block, found = graph.call and graph.call.block, dict[str, tuple[Kernels, Graph]]()
        others = (x for x in reversed(self.moment.log.graphs.values()) if x.call and x.call.block is block)
        for each in (graph, *others):
            for kernels, _ in reversed(self.moment.kernels(each)):
                known, source = found.setdefault(kernels.mode, (kernels, each))
                if source is not graph and kernels.programs and not known.programs:
                    found[kernels.mode] = kernels, each
        return dict(found.values())

    def _lines(self, entry: Entry) -> list[Line]:
        """A backend may take thousands of ops, and says little of those."""
        is_taken = entry.text[0][0] == _TAKEN
        return [entry.text] if is_taken else wrap(entry.text, self.text_width, 4)

    def placeholder(self) -> list[Line]:
        log = self.moment.log
        kinds = events.PartitionDecided, events.GraphCompiled, events.GraphInterpreted
        if firsts := [log.position_of(each) for kind in kinds for each in log.events_of(kind)[:1]]:
            return [[(f"Nothing is partitioned yet. That starts at event {min(firsts)}.", "dim")]]
        return [[(launches.why_none(self.moment.graph or main_graph(log)), "dim")]]

    def line(self, row: Row, width: int) -> Line:
        return row.line

    def words(self, row: Row) -> str:
        return plain(row.entry.text).strip() + " refused" * row.entry.is_refusal

    def target(self, row: Row) -> Node | None:
        return next(iter(row.entry.nodes), None)

    def choose(self, row: Row) -> None:
        if node := self.target(row):
            self.post_message(Visit(self.moment.looking_at(node), sender=self))

    def activate(self, row: Row) -> None:
        self.post_message(Seek(row.entry.position, jump=True))


def _verdict(graph: Graph, now: int) -> tuple[list[Entry], str]:
    """A backend's refusals, and then its regions. Also a summary."""
    known = {id: each for id, each in graph.decisions.items() if each[0] <= now and id in graph.nodes}
    if not known:
        return [], ""
    decided = {id: _judged(graph.nodes[id], *each) for id, each in known.items()}
    taken = sum(not each.is_refusal for each in decided.values())
    regions = [(at, region) for at, region in graph.regions if at <= now]
    backend = next(iter(known.values()))[1].backend
    summary = f"{backend} took {taken} of {counted(len(decided), 'op')}, in {counted(len(regions), 'region')}"
    formed: list[Entry] = []
    for at, region in regions:
        if members := [decided.pop(id) for id in region.nodes if id in decided]:
            title: Line = [(f"▣ {region.op}", "strong"), (f"  {counted(len(region.nodes), 'op')}", "dim")]
            formed += [Entry(at, members[-1].nodes, title, is_heading=True), *members]
    return [*decided.values(), *formed], summary


def _judged(node: Node, at: int, decision: events.PartitionDecided) -> Entry:
    text = refusal_text(decision)
    if decision.accepted:
        return Entry(at, [node], [(_TAKEN, "ok"), (node.title, ""), (f"  {op_detail(node)}  {text}", "dim")])
    return Entry(at, [node], [("✗ ", "warning"), (f"{node.title}  ", ""), (text, "warning")], True)


def _compiled(kernels: Kernels) -> Iterator[Entry]:
    """One mode: what no kernel runs, the kernels with their repeats folded, and what launches nothing."""
    told = kernels.placements
    start = min((each.position for each in told.values()), default=kernels.position)
    yield Entry(start - bool(kernels.programs), [], [(launches.headline(kernels), "strong")], is_heading=True)
    reasons = launches.reasons_of(kernels, told)
    yield from _reasons([each for each in reasons if each.is_slow])

    def likeness(region: Region) -> tuple[Hashable, ...]:
        return *region.launches, *((launches.op_kind(x), told[x].reason) for x in region.nodes if x in told)

    for alike in sorted(launches.grouped(kernels.all_regions(), likeness), key=lambda x: x[0].position):
        first, times = alike[0], f" ×{len(alike):,}" * (len(alike) > 1)
        launched = f"  {launches.tally(first.launches, len(first.launches))}" * (len(first.launches) > 1)
        title: Line = [(f"▣ {first.event.op}{times}", "strong"), (launched, "dim")]
        yield Entry(first.position, first.nodes[-1:], title, is_heading=True)
        for nodes in zip(*(each.nodes for each in alike)):
            if (each := told.get(nodes[0])) and each.place == "kernel":
                advice = f" → {each.advice}" * bool(each.advice)
                why = [op_detail(nodes[0]), "" if each.reason in launches.SHARING else each.text]
                facts = "".join(f"  {text}" for text in why if text)
                line: Line = [("  · ", "ok"), (node_title(nodes[0]), ""), (facts, "dim"), (advice, "")]
                yield Entry(each.position, nodes, line)
    yield from _reasons([each for each in reasons if each.cases[0][0].place == "idle"])
    yield from (
        Entry(kernels.position, [], [(x, "dim")], is_heading=True) for x in launches.launch_lines(kernels)
    )


def _reasons(reasons: Sequence[launches.Reason]) -> Iterator[Entry]:
    for reason in reasons:
        for told, nodes in reason.cases:
            sign, what = _SIGNS[told.place], launches.tally(map(node_title, nodes))
            what = counted(len(nodes), "op") if what.endswith("…") else what
            yield Entry(told.position, nodes, [sign, (f"{what}  ", ""), (told.text, sign[1])], told.is_slow)
        if reason.advice:
            yield Entry(told.position, nodes, [("  → ", "dim"), (reason.advice, "")], is_heading=True)
