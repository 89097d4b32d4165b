"""Arrays on different devices that meet in one operation."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..flow import Visit, callee_name, flow_of
from ..flow.libraries import argument
from ..replay import Log, Site
from .arguments import deciding_line
from .editing import Editor
from .finding import Finding, Fix, mark, marks
from .leads import Case, Lead, seeds, settle
from .leads.costs import DOUBTFUL, LIKELY, WEAK
from .leads.ranking import candidates
from .precedence import GENERAL
from .rules import Failure, explains


@explains("device-conflict", rank=GENERAL)
def device_conflict(failure: Failure) -> Finding | None:
    log, fields = failure.log, failure.error.fields
    if "devices" not in fields:
        return None
    sites = [deciding_line(log.sources, log.site(each)) for each in fields["sites"]]
    sites[0] = sites[0] or _input_placed_at(failure)
    odd = 0 if fields["sites"][0] is None else _misplaced(fields["devices"], failure.call is not None)
    here, there = fields["devices"][odd], fields["devices"][1 - odd]
    places = [
        (sites[odd] or failure.site, f"{here} is chosen here"),
        (sites[1 - odd], f"{there} is chosen here"),
    ]
    fixes = [Fix(f"move it with .as_in_context(mx.{there.partition(',')[0]})", sites[odd])]
    if fields["sites"][0] is None:  # It is a parameter that is elsewhere.
        contexts = ", ".join(f"mx.{each}" for each in (*there.split(", "), here))
        advice = Fix(f"put the parameters on each device, with ctx=[{contexts}]", sites[1])
        fixes.append(_on_all_devices(log, sites[1]) or advice)
        lines = log.sources.lines(sites[0].file) if sites[0] and sites[1] else ()
        if any("split_and_load(" in line for line in lines):  # The data is spread on purpose.
            places, fixes = places[::-1], fixes[1:]
    title = f"arrays on {here} and on {there} meet in one operation"
    related = marks((failure.site, "fails here"), places[1])
    finding = Finding("device-conflict", "error", title, mark(*places[0]), related, fixes=fixes)
    leads = list(_not_moved(failure)) if places[0][1].startswith(here) else []
    finding.candidates = candidates(leads)
    settle(finding, [each for each in leads if each.cost < WEAK])
    return finding


def _input_placed_at(failure: Failure) -> Site | None:
    """A parameter is needed where the block's input is."""
    if failure.call is None:
        return None
    log, call = failure.log, failure.call.outermost
    inputs = [node for graph in log.graphs.values() if graph.call is call for node in graph.inputs]
    chosen = inputs[0].origin.device if inputs and inputs[0].origin else failure.site_in("needed_by")
    return deciding_line(log.sources, chosen) or call.site


def _not_moved(failure: Failure) -> Iterator[Lead]:
    """An array stays behind on a line that moves its neighbour. Or else it can be moved where it is used."""
    log, call = failure.log, failure.call and failure.call.outermost
    case = Case(log, seeds.given_to(flow_of(log).ref_at((call and call.stack) or failure.stack)))
    moves = case.flow.program.calls_of("as_in_context")
    for visit in case.visits:
        if visit.hops or visit.ref.path or _is_moved(case, visit):
            continue
        if beside := [move for move in moves if case.parent(move) is case.parent(visit.node)]:
            yield from (_moved_like(case, visit, move, LIKELY) for move in beside)
        elif visit.parent is None:
            yield from (_moved_like(case, visit, move, DOUBTFUL) for move in moves[:2])


def _is_moved(case: Case, visit: Visit) -> bool:
    return any(callee_name(each.node) == "as_in_context" for each in case.flow.copies(visit.ref))


def _moved_like(case: Case, visit: Visit, move: ast.Call, cost: float) -> Lead:
    edit = case.edit
    fix = edit.follow(visit.node, f".as_in_context({edit.text(move.args[0])})") if move.args else None
    return case.lead(cost, visit, "is not moved", fix)


def _on_all_devices(log: Log, site: Site | None) -> Fix | None:
    """Give the call at `site` the devices that the data is spread over."""
    call, edit = log.sources.expression(site), Editor(log.sources)
    if not isinstance(call, ast.Call):
        return None
    given = argument(call, 1, "ctx")
    if isinstance(given, ast.Subscript):
        return edit.replace((given, edit.text(given.value)))
    spread = [argument(each, 1, "ctx_list") for each in flow_of(log).program.calls_of("split_and_load")]
    return edit.pass_argument(call, "ctx", edit.text(spread[0])) if spread and spread[0] else None


def _misplaced(devices: list[str], is_in_block: bool) -> int:
    """Beside a GPU, somebody forgot `ctx`. A block's first input is where its parameters are."""
    if "cpu(0)" in devices[:2] and any(each.startswith("gpu") for each in devices):
        return devices.index("cpu(0)")
    return int(is_in_block or devices[0] == "cpu(0)")
