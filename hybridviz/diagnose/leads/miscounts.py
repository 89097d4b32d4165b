"""A size that is miscounted: rounded down, off by one, taken from the data, or meant for a full batch."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...flow import Ref, Visit, callee_name, evaluate
from ...flow.libraries import LOADERS, argument
from ...flow.syntax import constant_of, is_call, is_operation, variable_name
from ..finding import Fix
from .call_names import plus_one
from .case import Case, Lead
from .costs import EVIDENT, FAIR, HAS_WORKED, LIKELY, NUDGE, ON_BOTH_SIDES, POSSIBLE, TELLTALE
from .wrong_sizes import consumer_of

NOTHING_TO_COMPARE = 1.8  # More, for a size that follows the data, where no other data is known to work.
_COUNTING = ("unique", "get_dummies", "bincount", "set", "Counter")
_FILLING = ("zeros", "ones", "full", "begin_state", "normal", "uniform")
_REUSE = "reuse what was worked out from the training data"


def remainders(case: Case) -> Iterator[Lead]:
    """A division that does not come out, and so loses part of a size."""
    for visit in case.visits if case.change == "size" else ():
        if is_operation(visit.node, ast.FloorDiv):
            yield from _for_division(case, visit)


def _for_division(case: Case, visit: Visit) -> Iterator[Lead]:
    dividend = visit.ref.at(visit.node.left)
    whole, parts = evaluate(case.flow, dividend), evaluate(case.flow, visit.ref.at(visit.node.right))
    if not (type(whole) is type(parts) is int and parts > 1 and whole % parts):
        return
    kept = whole // parts
    if {whole, kept * parts, kept}.isdisjoint({*case.sizes, *case.sizes.values()}):
        return
    for literal in (each.node for each in case.flow.makers(dividend) if constant_of(each.node) == whole):
        fix = case.edit.replace((literal, str((kept + 1) * parts)))
        lead = case.lead(TELLTALE, visit, f"{whole} is not a multiple of {parts}", fix)
        remark = f"{ast.unparse(visit.node)} at {lead.site} rounds down to {kept}."
        yield replace(lead, site=case.place(literal), trail=None, remark=remark)


def off_by_one(case: Case) -> Iterator[Lead]:
    """The bound of a range, where its value is not known."""
    gaps = {gap for gap in case.gaps if abs(gap) == 1}
    label = "counts one too many" if -1 in gaps else "counts one too few"
    for node, visit in case.nodes.items() if gaps else ():
        is_bound = is_call(case.parent(node), "range", "arange")
        if not (is_bound and isinstance(node, ast.BinOp)) or evaluate(case.flow, visit.ref) is not None:
            continue
        for gap in gaps:
            if constant_of(node.right) == 1 and is_operation(node, ast.Add) == (gap < 0):
                cost, text = LIKELY + NUDGE, case.edit.text(node.left)
            else:
                cost, text = FAIR, plus_one(case.edit.text(node), gap)
            yield case.lead(cost, visit, label, case.edit.replace((node, text)))


def counted_from_data(case: Case) -> Iterator[Lead]:
    """A size that follows whatever data is at hand, so that a line can work once and fail the next time."""
    for node, visit in case.nodes.items() if case.change == "size" else ():
        if _is_count(case, node):
            yield from _for_count(case, visit)
        elif callee_name(node) == "NDArrayIter":
            yield from _padded_batch(case, visit)


def _is_count(case: Case, node: ast.AST) -> bool:
    """Of distinct values, of the items in the longest, or of classes, as the largest label plus one."""
    if callee_name(node) != "max":
        return callee_name(node) in _COUNTING or isinstance(node, ast.SetComp)
    holder = case.parent(node)
    is_longest = any("len" in (callee_name(each), variable_name(each)) for each in ast.walk(node))
    return is_longest or (isinstance(holder, ast.BinOp) and constant_of(holder.right) == 1)


def _for_count(case: Case, visit: Visit) -> Iterator[Lead]:
    node = visit.node
    cost = POSSIBLE - HAS_WORKED * case.has_worked(node) + NOTHING_TO_COMPARE * (not case.worked)
    lead = case.lead(cost, visit, "takes a size from the data at hand, which varies", None)
    yield replace(lead, advice=_REUSE)
    if node not in case.proven:
        return
    calls = (frame.call.node for frame in visit.ref.frames() if frame.call)
    if again := next((call for call in calls if call in case.nodes and call not in case.proven), None):
        lead = case.lead(FAIR - NUDGE, case.nodes[again], "works a size out afresh, from other data", None)
        yield replace(lead, advice=_REUSE, remark=f"It is counted at {case.place(node)}.")


def filtered(case: Case) -> Iterator[Lead]:
    """There are too few rows, and a condition or a difference leaves some out."""
    is_short = case.axes == [0] and min(case.gaps) > 0
    for node, visit in case.nodes.items() if is_short else ():
        if isinstance(node, ast.ListComp) and (tests := [x for each in node.generators for x in each.ifs]):
            label = f"keeps only those for which {ast.unparse(tests[0])}"
            yield case.advised(LIKELY, visit, label, None, "keep the same rows on both sides")
        elif callee_name(node) == "diff" and case.gaps == {1}:
            yield case.advised(EVIDENT, visit, "gives one row less", None, "keep the same rows on both sides")


def _batch_size(case: Case, loader: Ref) -> Any:
    given = argument(loader.node, 1 if callee_name(loader.node) == "DataLoader" else 2, "batch_size")
    return evaluate(case.flow, loader.at(given)) if given else None


def _padded_batch(case: Case, visit: Visit) -> Iterator[Lead]:
    size = None if argument(visit.node, None, "last_batch_handle") else _batch_size(case, visit.ref)
    if type(size) is not int or not size:
        return
    if any(old % size == 0 and 0 < old - new < size for old, new in case.sizes.items()):
        advice = Fix("drop the last `batch.pad` rows of what the last batch gives", case.place(visit.node))
        yield case.lead(EVIDENT, visit, f"pads its last batch to {size}", advice)


def stored_batch_size(case: Case) -> Iterator[Lead]:
    """Something is made for a full batch, and the last batch is smaller."""
    batch_sizes = [_batch_size(case, Ref(call)) for call in case.flow.program.calls_of(*LOADERS)]
    full = {size for size in batch_sizes if size in case.sizes and case.sizes[size] < size}
    for node, visit in case.nodes.items() if full else ():
        is_named = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
        is_passed = isinstance(case.parent(node), ast.Call | ast.Tuple | ast.keyword)
        if not (is_named and is_passed) or consumer_of(visit) in LOADERS:
            continue
        size = case.value(visit.ref.whole)
        if size not in full:
            continue
        batch = _array_of_length(case, visit, case.sizes[size])
        if batch or (consumer_of(visit) in _FILLING and evaluate(case.flow, visit.ref.whole)):
            # This slip works on all other batches, and the loader takes the same number.
            refund = HAS_WORKED * case.has_worked(node) + ON_BOTH_SIDES * case.is_on_both_sides(visit)
            label = f"is always {size}, and the last batch has {case.sizes[size]}"
            advice = Fix("make it for each batch, with that batch's length", case.place(node))
            fix = case.edit.replace((node, f"{batch}.shape[0]")) if batch else advice
            cost = (TELLTALE - NUDGE if batch else EVIDENT) - refund
            yield case.lead(cost, visit, label, fix)


def _array_of_length(case: Case, visit: Visit, length: int) -> str | None:
    for name, ref in case.locals_at(visit).items():
        if (shape := case.observed.shape(ref)) and shape[0] == length:
            return name
    return None
