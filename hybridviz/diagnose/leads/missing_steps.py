"""A step that is missing: a cast, a transpose or an axis. It belongs where the array was last worked on."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Iterator

from ...flow import Visit, callee_name
from .call_names import passes_through
from .case import Case, Lead, Shape
from .costs import IN_VAIN, NUDGE, PLAUSIBLE, POSSIBLE, REMOTE
from .dtypes import is_cast_later

MAX_PLACES = 6
EARLIER_PLACE = 0.125  # More, for each place that is nearer to the failure.
MERE_PICK = 0.4  # More, for a place that only picks out or wraps what was worked on elsewhere.
MADE_UP = 0.8  # More, since zeros or ones would rather be made right at once.
_PASSING = frozenset(
    {"as_in_context", "as_in_ctx", "split_and_load", "DataLoader", "ArrayDataset", "Module", "DataBatch"}
    | {"detach", "copy", "len", "range"}
)


def missing_step(case: Case) -> Iterator[Lead]:
    if case.change == "dtype":
        label, base = f"gives {case.have}, where {case.want} is needed", PLAUSIBLE + NUDGE
    elif case.shapes:
        label, base = case.shape_label, REMOTE if case.change == "size" else POSSIBLE
    else:
        return
    places = _handed_on(case) if case.want == () else list(itertools.islice(_worked_on(case), MAX_PLACES))
    is_made_up = bool(places) and callee_name(places[0].node) in ("zeros", "ones")
    seeds = [x for x in case.visits if x.parent is None and case.want != () and not _is_statement(case, x)]
    for rank, visit in enumerate([*places, *seeds]):
        node, seen = visit.node, case.observed.of(visit.ref.whole)
        is_pick = isinstance(node, ast.Subscript) or (callee_name(node) == "array" and case.have == "float64")
        is_pick |= callee_name(node) in (("transpose", "reshape") if case.change == "dtype" else ("astype",))
        cost = base + rank * EARLIER_PLACE + MERE_PICK * is_pick + MADE_UP * is_made_up
        if case.change == "dtype":
            cost += IN_VAIN * bool(seen and seen.dtype not in (None, case.have))
            methods = [f".astype({case.edit.literal(node, case.want)})"]
        else:
            methods = _for_batch_or_sample(case.have, case.want, seen.shape if seen else None)
        for fix in [case.edit.follow(node, method) for method in methods] or [None]:
            yield case.lead(cost, visit, label, fix)


# Where the step belongs


def _is_statement(case: Case, visit: Visit) -> bool:
    return isinstance(case.parent(visit.node), ast.Expr)


def _worked_on(case: Case) -> Iterator[Visit]:
    """The expressions that compute the array, one for each statement, nearest to the failure first."""
    statements = set()
    for visit in case.visits:
        if not _computes_data(case, visit) or _would_be_undone(case, visit):
            continue
        if (statement := case.flow.program.statement_of(visit.node)) not in statements:
            statements.add(statement)
            yield visit


def _computes_data(case: Case, visit: Visit) -> bool:
    flow, node, whole = case.flow, visit.node, visit.ref.whole
    is_work = isinstance(node, ast.BinOp | ast.Call | ast.Subscript) and callee_name(node) not in _PASSING
    if not is_work or _is_statement(case, visit) or not flow.is_made_here(whole):
        return False
    seen = case.observed.of(whole)
    is_number = type(case.value(whole)) is int or (seen and seen.kind == "int")
    is_inside_model = seen and seen.lineage and seen.lineage.is_learned and visit.hops
    if is_number or is_inside_model or flow.class_of(visit.ref) or flow.is_passed_on(visit.ref):
        return False
    return not any(case.is_index(each.node) for each in visit.onwards())


def _would_be_undone(case: Case, visit: Visit) -> bool:
    if case.have == "float32" and visit.parent and passes_through(visit.parent, "array"):
        return True  # `nd.array` would make it float32 again.
    return case.change == "dtype" and is_cast_later(case, visit)


def _handed_on(case: Case) -> list[Visit]:
    """One number is due. The model's result must stay as it is, so look where it is handed on."""
    handed = [
        visit
        for visit in case.visits
        if isinstance(visit.node, ast.Name)
        and case.observed.shape(visit.ref) == case.have
        and isinstance(case.parent(visit.node), ast.Return | ast.AugAssign | ast.Call)
    ]
    return handed + [visit for visit in case.visits if visit.parent and not visit.parent.parent][:1]


# What the step is


def _for_batch_or_sample(have: Shape, want: Shape, seen: Shape | None) -> list[str]:
    """The place may work on one sample. The rank that it was `seen` to have tells."""
    for_batch = _methods(have, want)
    for_sample = _methods(have[1:], want[1:]) if have[:1] == want[:1] and len(have) > 1 else []
    if not seen:
        return for_batch + for_sample
    return for_sample if len(seen) < len(have) else for_batch


def _methods(have: Shape, want: Shape) -> list[str]:
    """What turns one into the other, for NumPy's arrays and ours alike."""
    if not want:
        return [".mean()"]
    if sorted(have) == sorted(want):
        return [".T" if len(have) == 2 else f".transpose({_plainest_order(have, want)})"]
    if (axis := _extra_axis(want, have)) is not None:
        return [f"[{':, ' * axis}None]"]
    if (axis := _extra_axis(have, want)) is not None:
        return [f".squeeze(axis={axis})"]
    if have[:-1] == want:
        return [".argmax(axis=-1)"]
    return [f".reshape({(-1, *want[1:])})"] if math.prod(have) == math.prod(want) else []


def _plainest_order(have: Shape, want: Shape) -> tuple[int, ...]:
    """Axes of equal size stay in their order."""
    order: list[int] = []
    for size in want:
        order.append(next(axis for axis, each in enumerate(have) if each == size and axis not in order))
    return tuple(order)


def _extra_axis(longer: Shape, shorter: Shape) -> int | None:
    """The axis of size 1 that is all the difference."""
    ones = (axis for axis, size in enumerate(longer) if size == 1)
    return next((axis for axis in ones if longer[:axis] + longer[axis + 1 :] == shorter), None)
