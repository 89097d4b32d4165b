"""A run as a picture."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from ..diagnose import Finding
from ..errors import InputError
from ..replay import Graph, Log
from ..replay.faults import Fault
from ..saving import save
from ..structure import Flow, Tree, choose_graph, flow_of
from ..structure.choosing import listed_graphs, most_decided, other_graphs, outermost
from ..structure.costs import flops, op_count, parameter_count
from ..structure.emphasis import Emphasis, leading_finding
from ..structure.flow import caveats, shape_advice, source_of, why_empty
from ..structure.formatting import count_text, counted
from ..structure.lookup import named
from .drawing.caption import diagnosis, paragraph
from .drawing.sheet import Progress, Sheet, Style, format_of
from .drawing.theme import THEMES
from .views import VIEWS

if TYPE_CHECKING:
    from .history import Chart

HISTORY = "history"  # the one view that is not of a graph
_VIEW_FOR_CODE = {
    "deferred-init-blocked": "init",
    "first-nan": "values",
    "symbol-met-ndarray": "kinds",
    "kind-mismatch": "kinds",
}


def render(
    log: Log,
    findings: Sequence[Finding],
    path: str | os.PathLike[str],
    *,
    progress: Progress | None = None,
    **options: Any,
) -> list[str]:
    """Write the picture that `sheet_of` makes of `options`. Gives what its user should be told."""
    format = format_of(path)
    if options.get("view") == HISTORY:
        check_history_options(format, options)
        chart = chart_of(log, findings, options.get("theme", Style.theme))
        save(path, chart.draw(format))
        return chart.remarks
    sheet = sheet_of(log, findings, **options)
    save(path, sheet.draw(format, progress))
    return [*sheet.advice, *sheet.notes, *sheet.remarks]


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
    if view is not None and view not in VIEWS:
        raise InputError(f"there is no view {view!r}; choose from {', '.join([*VIEWS, HISTORY])}")
    if at is not None:
        if not -len(log.items) <= at < len(log.items):
            raise InputError(f"there is no event {at}: the run has events 0 to {len(log.items) - 1}")
        at %= len(log.items)
    has_failed = any(finding.severity == "error" for finding in findings)
    suits = None if has_failed else VIEWS[view].suits if view else _telling(log, findings)
    if suits and view == "partitions":
        suits = most_decided(log)
    fault = _fault_shown(log, findings, view, at) if graph is None else None
    chosen = outermost(log, fault.node.graph) if fault and fault.node else choose_graph(log, graph, at, suits)
    flow, view = flow_of(log, chosen, at), view or ("values" if fault else None)
    finding = leading_finding(flow, findings)
    if not flow.items and at is None and finding is None:
        raise InputError(f"there is nothing to draw: {why_empty(log)}")
    caption = paragraph(_heading(flow), is_bold=True)
    totals = _totals(flow)
    emphasis = Emphasis.of(flow, finding)
    overlay = VIEWS[view or _fitting_view(flow.graph, finding)](flow)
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


def _fault_shown(log: Log, findings: Sequence[Finding], view: str | None, at: int | None) -> Fault | None:
    """The first NaN, if that is what the picture is about."""
    fault = next((each for each in log.faults if at is None or each.position <= at), None)
    if fault is None or (at is not None and fault.is_latest(log, at)):
        return fault
    leading = next((each.code for each in findings if each.severity != "note"), None)
    is_at_end = at in (None, len(log.items) - 1)
    return fault if is_at_end and (view == "values" or leading == "first-nan") else None


def _telling(log: Log, findings: Sequence[Finding]) -> Callable[[Graph], bool]:
    """A partitioned graph, or else the one that holds the cause of the first warning."""
    suits = attrgetter("is_partitioned")
    culprit = next((each.culprit for each in findings if each.severity == "warning"), None)
    if culprit is None or culprit.graph.purpose in ("deferred", "op") or any(map(suits, log.graphs.values())):
        return suits
    return lambda graph: graph is culprit.graph


def _fitting_view(graph: Graph | None, finding: Finding | None) -> str:
    if finding and finding.code in _VIEW_FOR_CODE:
        return _VIEW_FOR_CODE[finding.code]
    return "partitions" if graph and graph.is_partitioned and VIEWS["partitions"].suits(graph) else "shapes"


def _heading(flow: Flow) -> str:
    block = flow.graph.call.block if flow.graph and flow.graph.call else None
    heading, source = flow.title, source_of(flow.log)
    if block:
        heading += f" ({block.cls})" + f" in {source}" * bool(source)
    if len(graphs := listed_graphs(flow.log)) > 1 and flow.graph in graphs:
        heading += f", graph {graphs.index(flow.graph) + 1} of {len(graphs)}"
    return heading + (f", at event {flow.at} of {len(flow.log.items) - 1}" if flow.at is not None else "")


def _totals(flow: Flow) -> list[str]:
    params, work = parameter_count(flow.ops), flops(flow.ops)
    is_partial = bool(flow.graph and flow.graph.outputs is None) or flow.at is not None
    totals = [counted(op_count(flow.ops), "op") + " so far" * is_partial] if flow.graph else []
    totals += [f"{params.text(count_text)} parameters"] if params.known else []
    return totals + ([f"{work.text(count_text)} FLOPs"] if work.known else [])
