"""Builds the HTML page of a comparison: each pair of graphs merged into one, with the list of edits."""

from __future__ import annotations

from collections.abc import Sequence

from ...diagnose import Finding
from ...replay import Log
from ...structure import Tree, describe_graph
from ...structure.emphasis import Emphasis
from ...structure.labels import full_name
from ..comparing import Change, Comparison
from ..comparing.changes import title_of
from ..comparing.picture import Differences, heading_of
from ..comparing.report import totals, verdict
from ..views.shapes import Shapes
from .document import Page, Start
from .graphs import Drawn, Graphs, numbers_of
from .run import PageOptions, notice_of
from .schema import NoticeRow


def comparison_page(
    comparisons: Sequence[Comparison],
    old: str,
    new: str,
    options: PageOptions,
    remarks: Sequence[str],
    errors: Sequence[tuple[str, Log, Finding]],
) -> Page:
    """`errors` are those that ended either run, each with the name of its side."""
    graphs = Graphs([comparisons[0].new.log, comparisons[0].old.log], {})
    page = Page(heading_of(old, new), graphs, options.theme, options.timeout, "Changes")
    page.remarks += remarks
    for side, log, error in errors:
        failed = f"the {side} run failed, and is compared as far as it got: {error.title}"
        page.notices.append(notice_of(log, error, graphs)._replace(title=failed))
    for index, comparison in enumerate(comparisons):
        view, flow = Differences(comparison), comparison.new
        tree = Tree(view.flow, view.highlights(), view.distinction)
        numbers = numbers_of(tree)
        title = describe_graph(flow.log, flow.graph) if flow.graph else flow.title
        title = f"{'differs' if comparison.differs else 'same'}: {title}"
        views = {"changes": view, "shapes": Shapes(view.flow)}
        notes = [verdict(comparison), *totals(comparison)]
        page.graphs.append(graphs.row(Drawn(title, tree, Emphasis(), views, notes), numbers))
        for change in comparison.edits:
            copy = view.copies.get(change.item)
            places = [("", index, numbers[copy])] if copy else []
            page.notices.append(_notice(comparison, change, graphs)._replace(places=places))
    page.start = Start(next((at for at, each in enumerate(comparisons) if each.differs), 0), "changes")
    return page


def _notice(comparison: Comparison, change: Change, graphs: Graphs) -> NoticeRow:
    item, twin, is_removed = change.item, comparison.pairs.get(change.item), change.kind == "removed"
    own, other = (comparison.old, comparison.new) if is_removed else (comparison.new, comparison.old)
    cited = graphs.citations.labelled(own.log, [(change.kind, item.written_at)])
    if twin:
        cited += graphs.citations.labelled(other.log, [("before", twin.written_at)])
    is_cut_short = twin is None and other.graph is not None and other.graph.outputs is None
    details = "; ".join(change.details + ["or not reached by the run that failed"] * is_cut_short)
    within = f" in {item.scope.name}" if item.scope and not full_name(item) else ""
    heading = title_of(item) + within + f": {details}" * bool(details)
    return NoticeRow(change.kind, "", heading, cited, [], tuple(("so", each) for each in change.effects))
