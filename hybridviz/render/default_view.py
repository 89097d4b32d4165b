"""Which graph of a run to draw, and under which view, where the user does not say."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter

from ..diagnose import Finding
from ..errors import InputError
from ..replay import Graph, Log
from ..replay.nan_locations import Fault
from ..structure import Flow, choose_graph, flow_of
from ..structure.costs import flops, op_count, parameter_count
from ..structure.emphasis import leading_finding
from ..structure.formatting import count_text, counted
from ..structure.graph_choice import most_decided, outermost
from .views import VIEWS

HISTORY = "history"  # the one view that is not of a graph
_VIEW_FOR_CODE = {
    "deferred-init-blocked": "init",
    "first-nan": "values",
    "symbol-met-ndarray": "kinds",
    "kind-mismatch": "kinds",
}


def subject_of(
    log: Log, findings: Sequence[Finding], view: str | None, graph: int | None, at: int | None
) -> tuple[Flow, str]:
    if view is not None and view not in VIEWS:
        raise InputError(f"there is no view {view!r}; choose from {', '.join([*VIEWS, HISTORY])}")
    has_failed = any(finding.severity == "error" for finding in findings)
    suits = None if has_failed else VIEWS[view].suits if view else _telling(log, findings)
    if suits and view == "partitions":
        suits = most_decided(log)
    fault = _fault_shown(log, findings, view, at) if graph is None else None
    chosen = outermost(log, fault.node.graph) if fault and fault.node else choose_graph(log, graph, at, suits)
    flow = flow_of(log, chosen, at)
    return flow, view or ("values" if fault else _fitting_view(chosen, leading_finding(flow, findings)))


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


def totals_of(flow: Flow) -> list[str]:
    params, work = parameter_count(flow.ops), flops(flow.ops)
    is_partial = bool(flow.graph and flow.graph.outputs is None) or flow.at is not None
    totals = [counted(op_count(flow.ops), "op") + " so far" * is_partial] if flow.graph else []
    totals += [f"{params.text(count_text)} parameters"] if params.known else []
    return totals + ([f"{work.text(count_text)} FLOPs"] if work.known else [])
