"""A run as a picture or a page."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ..diagnose import Finding
from ..errors import InputError
from ..output_files import save
from ..replay import Log
from ..structure import Flow, Tree
from ..structure.emphasis import Emphasis, leading_finding
from ..structure.flat_graph import caveats, shape_advice, source_of, why_empty
from ..structure.graph_choice import listed_graphs, other_graphs
from ..structure.lookup import named
from .default_view import HISTORY, subject_of, totals_of
from .drawing.caption import diagnosis, paragraph
from .drawing.picture import Progress, Sheet, Style, format_of
from .drawing.theme import THEMES
from .redaction import without_source
from .views import VIEWS

if TYPE_CHECKING:
    from ..weights import Survey
    from .history import Chart


def render(
    log: Log,
    findings: Sequence[Finding],
    path: str | os.PathLike[str],
    *,
    source: bool = True,
    weights: Survey | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> list[str]:
    """Write a picture or a page with these `options`. Gives what its user should be told."""
    format = format_of(path)
    if not source:
        log, findings = without_source(log, findings)
    if format == "html":
        from .page import PageOptions, run_page

        check_page_options(options)
        page = run_page(log, findings, PageOptions(**options), weights)
        save(path, page.html().encode())
        return page.advice
    if options.get("view") == HISTORY:
        check_history_options(format, options)
        chart = chart_of(log, findings, options.get("theme", Style.theme))
        save(path, chart.draw(format))
        return chart.remarks
    sheet = sheet_of(log, findings, **options)
    save(path, sheet.draw(format, progress))
    return [*sheet.advice, *sheet.notes, *sheet.remarks]


def check_page_options(options: Iterable[str]) -> None:
    instead = {
        "depth": "opens blocks as they are clicked",
        "at": "shows the whole run",
        "params": "always lists them",
    }
    if name := next((each for each in options if each in instead), None):
        raise InputError(f"--{name} does not apply to a page, which {instead[name]}")


def check_history_options(format: str, options: Iterable[str]) -> None:
    if refused := [f"--{name}" for name in options if name not in ("view", "theme")]:
        raise InputError(f"--view history draws no graph, so it takes no {' or '.join(refused)}")
    if format == "dot":
        raise InputError("--view history draws no graph, so it has no .dot form: write .svg, .png or .pdf")


def chart_of(log: Log, findings: Sequence[Finding], theme: str = Style.theme) -> Chart:
    from .history import Chart

    return Chart(log, findings, THEMES[Style(theme=theme).theme])


def sheet_of(
    log: Log,
    findings: Sequence[Finding],
    *,
    view: str | None = None,
    graph: int | None = None,
    at: int | None = None,
    open: str | Sequence[str] = (),
    focus: str | None = None,
    **style: Any,
) -> Sheet:
    """`at` is a position in the log; a negative one counts from the end."""
    if at is not None:
        if not -len(log.items) <= at < len(log.items):
            raise InputError(f"there is no event {at}: the run has events 0 to {len(log.items) - 1}")
        at %= len(log.items)
    flow, view = subject_of(log, findings, view, graph, at)
    finding = leading_finding(flow, findings)
    if not flow.items and at is None and finding is None:
        raise InputError(f"there is nothing to draw: {why_empty(log)}")
    caption = paragraph(_heading(flow), is_bold=True)
    totals = totals_of(flow)
    emphasis = Emphasis.of(flow, finding)
    overlay = VIEWS[view](flow)
    if at is not None:
        emphasis.add_moment(flow, at)
    if open or focus is not None:
        shown = Tree(flow, emphasis.pinned, overlay.distinction)
        emphasis.opened += [set(named(shown, name)) for name in ([open] if isinstance(open, str) else open)]
        if focus is not None:
            emphasis.add_focus(named(shown, focus))
    sheet = Sheet(flow, overlay, emphasis, Style(**style), caption)
    dtype = sheet.cards.usual_dtype
    for text in (", ".join([*totals, *[f"{dtype} unless marked"] * bool(dtype)]), *overlay.summary()):
        caption += paragraph(text)
    if finding:
        caption += [[], *diagnosis(log, finding), []]
    sheet.notes += caveats(flow)
    sheet.advice = [*[str(finding)] * bool(finding), *other_graphs(log, flow.graph), *shape_advice(flow)]
    return sheet


def _heading(flow: Flow) -> str:
    block = flow.graph.call.block if flow.graph and flow.graph.call else None
    heading, source = flow.title, source_of(flow.log)
    if block:
        heading += f" ({block.cls})" + f" in {source}" * bool(source)
    if len(graphs := listed_graphs(flow.log)) > 1 and flow.graph in graphs:
        heading += f", graph {graphs.index(flow.graph) + 1} of {len(graphs)}"
    return heading + (f", at event {flow.at} of {len(flow.log.items) - 1}" if flow.at is not None else "")
