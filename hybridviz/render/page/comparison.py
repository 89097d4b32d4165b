"""What goes on the page of a comparison: each pair of graphs as one, and the edits that lead into it."""

from __future__ import annotations

from collections.abc import Sequence

from ...diagnose import Finding
from ...replay import Log
from ...structure import Tree, describe_graph
from ...structure.emphasis import Emphasis
from ...structure.labels import full_name
from ..comparing import Comparison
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
            item, twin = change.item, comparison.pairs.get(change.item)
            log = comparison.old.log if change.kind == "removed" else flow.log
            cited = graphs.citations.labelled(log, [(change.kind, item.made_at or item.site)])
            if twin:
                cited += graphs.citations.labelled(
                    comparison.old.log, [("before", twin.made_at or twin.site)]
                )
            places = [("", index, numbers[view.copies[item]])] if item in view.copies else []
            lacking = {"removed": comparison.new, "added": comparison.old}.get(change.kind)
            is_cut = lacking and lacking.graph and lacking.graph.outputs is None
            details = change.details + ["or not reached by the run that failed"] * bool(is_cut)
            name = (
                title_of(item) + f" in {item.scope.name}"
                if item.scope and not full_name(item)
                else title_of(item)
            )
            heading = ": ".join(filter(None, [name, "; ".join(details)]))
            effects = tuple(("so", each) for each in change.effects)
            page.notices.append(NoticeRow(change.kind, "", heading, cited, places, effects))
    page.start = Start(next((at for at, each in enumerate(comparisons) if each.differs), 0), "changes")
    return page
