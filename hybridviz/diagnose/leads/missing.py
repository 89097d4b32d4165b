"""A step that is missing: a cast, a transpose or an axis. It belongs where the array was last worked on."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Iterator

from ...flow import Visit, callee_name
from ...replay import shape_text
from .case import Case, Lead, Shape
from .reshaping import is_cast_to

MAX_PLACES = 6
_PASSING = frozenset(
    {
        "as_in_context",
        "as_in_ctx",
        "split_and_load",
        "DataLoader",
        "ArrayDataset",
        "detach",
        "copy",
        "len",
        "range",
    }
)


def _methods(have: Shape, want: Shape) -> list[str]:
    """What turns one into the other, for NumPy's arrays and ours alike."""
    if not want:
        return [".mean()"]
    if sorted(have) == sorted(want):
        orders = [x for x in itertools.permutations(range(len(have))) if tuple(have[i] for i in x) == want]
        orders.sort(key=lambda order: sum(a > b for a, b in itertools.combinations(order, 2)))
        return [".T" if len(have) == 2 else f".transpose({order})" for order in orders[:1]]
    for axis, size in enumerate(want):
        if size == 1 and want[:axis] + want[axis + 1 :] == have:
            return [f"[{':, ' * axis}None]"]
    for axis, size in enumerate(have):
        if size == 1 and have[:axis] + have[axis + 1 :] == want:
            return [f".squeeze(axis={axis})"]
    if have[:-1] == want:
        return [".argmax(axis=-1)"]
    return [f".reshape({(-1, *want[1:])})"] if math.prod(have) == math.prod(want) and want else []


def _places(case: Case) -> Iterator[Visit]:
    """The expressions that compute the array, nearest to the failure first, and then the seeds."""
    statements = set()
    for visit in case.visits:
        node = visit.node
        is_work = isinstance(node, ast.BinOp | ast.Call | ast.Subscript) and callee_name(node) not in _PASSING
        if not is_work or (case.flow.makers(visit.ref.whole) != [visit.ref.whole]):
            continue
        seen = case.observed.of(visit.ref.whole)
        if (
            type(case.value(visit.ref.whole)) is int
            or seen
            and (seen.kind == "int" or seen.lineage and seen.lineage.is_learned and visit.hops)
        ):
            continue
        if case.flow.class_of(visit.ref) or any(same for _, same in case.flow.steps(visit.ref)):
            continue
        if case.have == "float32" and any(callee_name(x.node) == "array" for x in list(visit.onwards())[1:]):
            continue  # `nd.array` would make it float32 again.
        if any(_is_index(case, each) for each in visit.onwards()):
            continue
        if case.change == "dtype" and any(is_cast_to(case, each, case.want) for each in visit.onwards()):
            continue
        if (statement := case.flow.program.statement_of(node)) not in statements:
            statements.add(statement)
            yield visit


def _is_index(case: Case, visit: Visit) -> bool:
    holder = case.flow.sources.parent(visit.node)
    return isinstance(holder, ast.Subscript) and holder.slice is visit.node


def missing_step(case: Case) -> Iterator[Lead]:
    if case.change == "dtype":
        label, base = f"gives {case.have}, where {case.want} is needed", 0.4
    elif case.shapes:
        label = f"leads to {shape_text(case.have)}, where {shape_text(case.want)} is needed"
        base = 1.9 if case.change == "size" else 0.9
    else:
        return
    seeds = [visit for visit in case.visits if visit.parent is None]
    places = list(itertools.islice(_places(case), MAX_PLACES))
    if (
        case.want == ()
    ):  # One number is due. The model's result must stay as it is, so look where it is handed on.
        same = [
            x for x in case.visits if isinstance(x.node, ast.Name) and case.observed.shape(x.ref) == case.have
        ]
        places = [
            x
            for x in same
            if isinstance(case.flow.sources.parent(x.node), ast.Return | ast.AugAssign | ast.Call)
        ]
    is_made_up = any(callee_name(each.node) in ("zeros", "ones") for each in places[:1])
    for rank, visit in enumerate([*places, *seeds]):
        node, seen = visit.node, case.observed.of(visit.ref.whole)
        cost = (
            base
            + rank / 8
            + 0.4
            * (isinstance(node, ast.Subscript) or (callee_name(node) == "array" and case.have == "float64"))
        )
        cost += 0.8 * is_made_up
        if case.change == "dtype":
            cost += 3.0 * bool(seen and seen.dtype not in (None, case.have))
            methods = [f".astype({case.edit.literal(node, case.want)})"]
        else:
            whole, sample = _methods(case.have, case.want), []
            if case.have[:1] == case.want[:1] and len(case.have) > 1:
                sample = _methods(case.have[1:], case.want[1:])
            shape = seen and seen.shape
            methods = whole + sample if not shape else sample if len(shape) < len(case.have) else whole
        for method in methods or [""]:
            yield case.lead(cost, visit, label, case.edit.follow(node, method) if method else None)
