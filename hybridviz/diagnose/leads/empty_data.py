"""Leads for empty data: a loop that got no batch, or a slice that took no rows."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator

from ...flow import EACH, Visit, callee_name, name_given_to
from ...flow.syntax import constant_of, is_call, is_operation, last_word
from ...schema import events
from .case import Case, Lead
from .costs import EVIDENT, LIKELY, NUDGE, PLAUSIBLE, TELLTALE

_OF_NOTHING = re.compile(
    r"by zero|at least one|empty|zero-size|\[\]|(?<!axis )(?<!dimension )\b0\b|list index"
)


def emptied(case: Case, message: str) -> Iterator[Lead]:
    if not _OF_NOTHING.search(message):
        return
    yield from _spent_iterators(case)
    for node, visit in case.nodes.items():
        if callee_name(node) in ("zip", "map", "filter") and isinstance(case.parent(node), ast.Assign):
            yield case.lead(LIKELY, visit, "can be gone through only once", case.edit.wrap(node, "list"))
    for visit in _with_loops(case):
        if bound := _emptying_bound(case, visit):
            yield from _numbers_in(case, visit, bound)


def _spent_iterators(case: Case) -> Iterator[Lead]:
    log, edit = case.log, case.edit
    for event in list(log.events_of(events.EpochEmpty))[-1:]:
        if not event.was_used:
            label = "discards what is less than a batch, which is all that it has"
            yield Lead(LIKELY, log.site(event.made_at), label, advice="use a smaller batch, or keep the last")
        elif loop := log.sources.expression(log.site(event.site)):
            source = loop.iter if isinstance(loop, ast.For) else loop
            source = source.args[0] if is_call(source, "enumerate") else source
            is_named = isinstance(source, ast.Name | ast.Attribute)
            fix = edit.insert(loop, f"{edit.text(source)}.reset()") if is_named else None
            label = f"gets no batch: an earlier loop has used up the {event.kind_of_source}"
            yield Lead(TELLTALE, log.site(event.site), label, fix, advice="call reset() on it first")


def _with_loops(case: Case) -> list[Visit]:
    """What flows in, and what the loops around that go through, since those decide how much there is."""
    around = case.flow.program.around
    loops = [x.ref.at(y.iter) for x in case.nodes.values() for y in around(x.node) if isinstance(y, ast.For)]
    found = case.flow.slice([*case.seeds, *loops, *(each.part(EACH, 0) for each in loops)])
    return list({visit.node: visit for visit in found.values()}.values())


def _emptying_bound(case: Case, visit: Visit) -> ast.expr | None:
    """Of a slice or a range that is known to be empty."""
    node = visit.node

    def number(syntax: ast.expr | None) -> float:
        """NaN, which is neither less nor more than any, if it is not known."""
        return value if syntax and type(value := case.value(visit.ref.at(syntax))) is int else math.nan

    if callee_name(node) == "range" and node.args:
        start, stop = (0, node.args[0]) if len(node.args) == 1 else (number(node.args[0]), node.args[1])
        is_upwards = len(node.args) < 3 or number(node.args[2]) > 0
        return stop if is_upwards and number(stop) <= start else None
    if not (isinstance(node, ast.Subscript) and isinstance(cut := node.slice, ast.Slice)):
        return None
    shape = case.observed.shape(visit.ref.at(node.value))
    if shape and number(cut.lower) >= shape[0] > 0:
        return cut.lower
    return cut.upper if number(cut.upper) == 0 else None


def _numbers_in(case: Case, cut: Visit, bound: ast.expr) -> Iterator[Lead]:
    """The numbers that a bound is worked out from, but for those that only say how much data there is."""
    label, advice = f"leaves {ast.unparse(cut.node)} empty", "choose a number that leaves some data"
    yield case.advised(PLAUSIBLE, cut, "is empty", None, advice)
    for visit in case.flow.slice([cut.ref.at(bound)]).values():
        value, onwards = constant_of(visit.node), [each.node for each in visit.onwards()]
        is_amount = any(callee_name(each) == "len" or last_word(each) == "shape" for each in onwards)
        if not isinstance(value, int | float) or isinstance(value, bool) or is_amount:
            continue
        is_percentage = 1 < value < 100 and any(is_operation(each, ast.Mult) for each in onwards)
        fix = case.edit.replace((visit.node, str(value / 100))) if is_percentage else None
        cost = EVIDENT if is_percentage else LIKELY - NUDGE * bool(name_given_to(case.flow, visit.node))
        yield case.advised(cost, visit, label, fix, advice)
