"""Builds the HTML page of a run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...diagnose import Finding
from ...diagnose.catalogue import pages
from ...errors import InputError
from ...replay import Log
from ...replay.tracks import why_no_history
from ...structure import Flow, Item, Part, Tree, describe_graph, flow_of, listed_graphs
from ...structure.emphasis import Emphasis, leading_finding
from ...structure.flat_graph import caveats, shape_advice, source_of, why_empty
from ...structure.formatting import counted
from ...structure.graph_choice import unrecorded_graphs
from ...structure.launches import kernels_in, why_none
from ...structure.lookup import named
from ...structure.partition_summary import Verdict
from ..default_view import HISTORY, subject_of, totals_of
from ..drawing.picture import Style
from ..views import VIEWS, View
from .document import Page, Start
from .graphs import Drawn, Graphs, numbers_of
from .initialization import moments_of
from .schema import FixRow, NoticeRow
from .training import training_of

if TYPE_CHECKING:
    from ...weights import Survey

MAX_NODES = 60_000  # of the graphs beside the first


@dataclass(frozen=True, kw_only=True)
class PageOptions:
    """The options of a page.

    `view`, `graph`, `open` and `focus` choose where it opens. No `theme` is the reader's own.
    """

    view: str | None = None
    graph: int | None = None
    open: str | Sequence[str] = ()
    focus: str | None = None
    unfold: bool = False
    theme: str | None = None
    timeout: float = Style.timeout

    def __post_init__(self) -> None:
        Style(theme=self.theme or Style.theme, timeout=self.timeout)


def run_page(
    log: Log, findings: Sequence[Finding], options: PageOptions, weights: Survey | None = None
) -> Page:
    view = None if options.view == HISTORY else options.view
    first, view = subject_of(log, findings, view, options.graph, None)
    training = training_of(log.history)
    if options.view == HISTORY and training is None:
        raise InputError(f"there is no history to draw: {why_no_history(log.history)}")
    if not (first.items or findings or training):
        raise InputError(f"there is nothing to draw: {why_empty(log)}")
    flows, left_out = _flows(log, first)
    graphs = Graphs([log], {each.weight.key: each for each in weights.arrays} if weights else {})
    homes = [_home_of(finding, flows, first) for finding in findings]
    page = Page(source_of(log) or first.title, graphs, options.theme, options.timeout, "Findings", training)
    if left_out:
        page.remarks.append(f"{counted(left_out, 'graph')} did not fit the page; --graph N puts one on it.")
    page.remarks += unrecorded_graphs(log)
    page.notices += [notice_of(log, finding, graphs) for finding in findings]
    for index, flow in enumerate(flows):
        tree = Tree(flow, Emphasis.of(flow, leading_finding(flow, findings)).pinned, fold=not options.unfold)
        numbers, marked = numbers_of(tree), Emphasis()
        for finding, notice, (home, emphasis) in zip(findings, page.notices, homes):
            for item, flags in emphasis.marks.items() if home is flow else ():
                notice.places.extend((flag.text, index, numbers[item]) for flag in flags)
                if finding.severity != "note":
                    marked.marks.setdefault(item, []).extend(flags)
        title = describe_graph(log, flow.graph) if flow.graph else "The blocks that were declared"
        notes = [", ".join(totals_of(flow)), *caveats(flow), *shape_advice(flow)]
        row = graphs.row(Drawn(title, tree, marked, dict(_views(flow)), list(filter(None, notes))), numbers)
        page.graphs.append(row._replace(moments=moments_of(flow, numbers)))
        if flow is first:
            page.start = Start(index, view, *_asked_for(tree, numbers, options), options.view == HISTORY)
    return page


def _flows(log: Log, first: Flow) -> tuple[list[Flow], int]:
    """In the order that `--graph` counts, with how many were left out."""
    listed, room, flows = listed_graphs(log), MAX_NODES, []
    for graph in listed:
        if graph is first.graph:
            flows.append(first)
        elif room > 0:
            flows.append(flow_of(log, graph))
            room -= len(flows[-1].items)
    return flows + [first] * (first not in flows), len(listed) - len(flows)


def _home_of(finding: Finding, flows: Sequence[Flow], first: Flow) -> tuple[Flow | None, Emphasis]:
    """The graph in which it arose, rather than another of the same model."""
    nodes = finding.symptom, finding.culprit
    for flow in sorted(flows, key=lambda x: (*(node not in x.by_node for node in nodes), x is not first)):
        if (emphasis := Emphasis.of(flow, finding)).marks:
            return flow, emphasis
    return None, Emphasis()


def _views(flow: Flow) -> Iterator[tuple[str, View | str]]:
    is_measured = any(item.node and item.node.measurements for item in flow.ops)
    for name, view in VIEWS.items():
        if view.needs_values and not is_measured and not (name == "values" and flow.log.faults):
            yield name, "No op of this graph was measured. Record the run with --values."
        elif name == "partitions" and not (Verdict.of(flow) or kernels_in(flow)):
            yield name, why_none(flow.graph)
        else:
            yield name, view(flow)


def _asked_for(
    tree: Tree, numbers: Mapping[Part, int], options: PageOptions
) -> tuple[int | None, int | None]:
    """The part to go into, and the one to select."""
    names = [options.open] if isinstance(options.open, str) else options.open
    if len(names) > 1:
        raise InputError("a page opens in one block, so it takes only one --open")
    opened, focused = (
        numbers[_part_with(tree, named(tree, name))] if name is not None else None
        for name in (next(iter(names), None), options.focus)
    )
    return opened, focused


def _part_with(tree: Tree, items: list[Item]) -> Part:
    """The largest around the first of them that holds no other ops."""
    part: Part = items[0]
    while (parent := tree.parent.get(part)) and set(items).issuperset(parent.items):
        part = parent
    return part


def notice_of(log: Log, finding: Finding, graphs: Graphs) -> NoticeRow:
    marks = [each for each in (*finding.related[:1], finding.cause, *finding.related[1:]) if each]
    cited = tuple((x.label, site) for x in marks if (site := graphs.citations.site(log, x.site)) is not None)
    fixes = tuple(
        FixRow(
            fix.text,
            graphs.citations.site(log, fix.site),
            fix.evidence and f"{'checked' if fix.checked else 'resolves this op'}: {fix.evidence}",
        )
        for fix in finding.fixes
    )
    about = pages()[finding.code].text if finding.code in pages() else ""
    facts = *[("test", finding.test or "")] * bool(finding.test), *finding.facts
    prose = facts, tuple(finding.details), fixes, about
    return NoticeRow(finding.severity, finding.code, finding.title, cited, [], *prose, finding.step)
