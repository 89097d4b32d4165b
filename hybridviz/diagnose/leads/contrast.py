"""Where the way that failed parts from one that worked: twin calls, and what they are given."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Iterator
from typing import Any

from ...flow import Visit, callee_name, evaluate, name_given_to
from .case import Case, Lead
from .numbers import MAKING_DATA
from .reshaping import MODULES

MAX_PAIRS = 400
_HARMLESS = re.compile(r"shuffle|seed|worker|^(n|count|size)$|name$|path|root|train|augment|stride", re.I)
_TELLING = {
    "dtype": {"astype", "Cast", "ToTensor", "transform_first", "transform"},
    "order": {"transpose", "swapaxes", "ToTensor", "moveaxis", "transform_first", "transform", "reshape"},
    "rank": {"expand_dims", "squeeze", "reshape", "flatten", "ravel", "one_hot", "argmax", "convert"},
    "size": {
        "resize",
        "Resize",
        "imresize",
        "CenterCrop",
        "RandomResizedCrop",
        "convert",
        "pad",
        "transform_first",
    },
}


def words(node: Any) -> list[str]:
    return re.findall(
        r"[a-z]+|\d+", re.sub(r"train\w*?\b|train|valid(ation)?|test|eval|val", "", ast.unparse(node).lower())
    )


def _likeness(first: Any, second: Any) -> float:
    return difflib.SequenceMatcher(None, words(first), words(second)).ratio()


def twins(case: Case) -> Iterator[Lead]:
    ours = [x for node, x in case.nodes.items() if node not in case.proven] if case.proven else []
    theirs = [x for node, x in case.proven.items() if node not in case.nodes and isinstance(node, ast.expr)]
    calls = [x for x in theirs if isinstance(x.node, ast.Call)]
    for visit in ours[:MAX_PAIRS]:
        if isinstance(visit.node, ast.Call):
            alike = [x for x in calls if callee_name(x.node) == callee_name(visit.node)]
            if twin := max(alike, key=lambda x: _likeness(x.node, visit.node), default=None):
                yield from differences(case, visit, twin)
        elif isinstance(visit.node, ast.Constant) and (name := name_given_to(case.flow, visit.node)):
            yield from _other_setting(case, visit, name, theirs)
    yield from _left_out(case, ours, calls + [x for x in theirs if _selects_columns(x.node)])
    if ours:  # The farthest that the two ways are known to differ.
        computing = [
            x
            for x in ours
            if case.flow.makers(x.ref.whole) == [x.ref.whole] and isinstance(x.node, ast.Call | ast.BinOp)
        ]
        yield case.lead(2.2, (computing or ours)[0], "differs from what worked", None)


def _other_setting(case: Case, visit: Visit, name: str, theirs: list[Visit]) -> Iterator[Lead]:
    node = visit.node
    for other in theirs:
        is_alike = isinstance(other.node, ast.Constant) and type(other.node.value) is type(node.value)
        if is_alike and other.node.value != node.value and not _HARMLESS.search(name):
            if words(ast.Name(name)) == words(ast.Name(name_given_to(case.flow, other.node))):
                label = f"{name} is {node.value!r}, but {other.node.value!r} in what worked"
                fix = case.edit.replace((node, case.edit.text(other.node)))
                cost = 1.2 if type(node.value) is int else 0.3
                yield case.lead(
                    cost, visit, label, fix, remark=f"Compare {case.log.sources.place(other.node)}."
                )


def differences(case: Case, visit: Visit, twin: Visit) -> Iterator[Lead]:
    call, other, edit = visit.node, twin.node, case.edit
    remark = f"Compare {case.log.sources.place(other)}, which worked."

    def lead(cost: float, label: str, fix: Any, at: Any = None) -> Lead:
        return case.lead(cost, visit, label, fix, at, remark)

    listed = [getattr(x.args[0], "elts", x.args) if len(x.args) == 1 else x.args for x in (call, other)]
    if order := _reordering(*listed):
        first, second = (listed[0][at] for at in order)
        yield lead(-0.5, "is in another order than what worked", edit.swap(first, second), first)
    if callee_name(call) == "Compose":
        yield from (lead(*each) for each in _other_steps(case, call, *listed))
        return
    keywords = {each.arg: each.value for each in call.keywords}
    for each in other.keywords:
        if (
            each.arg
            and each.arg not in keywords
            and not _HARMLESS.search(each.arg)
            and len(call.args) <= len(other.args)
        ):
            fix = edit.pass_argument(call, each.arg, edit.text(each.value))
            is_idle = each.arg in ("last_batch", "last_batch_handle", "batch_size") and 0 not in case.axes
            yield lead(2.0 if is_idle else 0.2, f"lacks {each.arg}, which what worked has", fix)
    pairs = [
        *zip(call.args, other.args),
        *((keywords[x.arg], x.value) for x in other.keywords if x.arg in keywords),
    ]
    for mine, model in pairs:
        values = evaluate(case.flow, visit.ref.at(mine)), evaluate(case.flow, twin.ref.at(model))
        name = name_given_to(case.flow, mine)
        if (
            None not in values
            and values[0] != values[1]
            and not _HARMLESS.search(name)
            and not isinstance(mine, ast.Name | ast.Attribute)
        ):
            is_count = type(values[0]) is int and case.sizes.get(values[0]) != values[1]
            label = f"is {values[0]!r}, but {values[1]!r} in what worked"
            cost = (
                2.0
                if is_count
                else 1.2
                if isinstance(values[0], str | float) or "'" in repr(values[0])
                else 0.4
            )
            cost += 1.2 * (callee_name(call) in MAKING_DATA)
            yield lead(cost, label, edit.replace((mine, edit.text(model))), mine)


def _reordering(mine: list[Any], theirs: list[Any]) -> tuple[int, int] | None:
    """Two places that, exchanged, make `mine` more like `theirs`."""
    if len(mine) != len(theirs) or not 1 < len(mine) < 8 or all(isinstance(x, ast.Constant) for x in mine):
        return None

    def gain(a: int, b: int) -> float:
        crossed = _likeness(mine[a], theirs[b]), _likeness(mine[b], theirs[a])
        return 2 * min(crossed) - _likeness(mine[a], theirs[a]) - _likeness(mine[b], theirs[b])

    best = max(((a, b) for b in range(len(mine)) for a in range(b)), key=lambda pair: gain(*pair))
    return best if gain(*best) > 0.3 else None


def _other_steps(case: Case, call: ast.Call, mine: list[Any], theirs: list[Any]) -> Iterator[tuple[Any, ...]]:
    def job(step: Any) -> str:
        return "size" if re.search("Resize|Crop", callee_name(step)) else callee_name(step)

    jobs = list(map(job, mine))
    for at, step in enumerate(theirs):
        if mine and job(step) not in jobs and job(step) in ("size", "ToTensor", "Cast"):
            text = re.sub(r"Random(Resized)?Crop", "CenterCrop", case.edit.text(step))
            before = next((x for x in mine if job(x) in map(job, theirs[at + 1 :])), None)
            fix = case.edit.replace(
                (before, f"{text}, {case.edit.text(before)}")
                if before
                else (mine[-1], f"{case.edit.text(mine[-1])}, {text}")
            )
            yield -0.2, f"lacks {callee_name(step)}, which what worked has", fix, call


def _selects_columns(node: Any) -> bool:
    last = (
        node.slice.elts[-1] if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple) else None
    )
    return isinstance(last, ast.Slice) and bool(last.lower or last.upper)


def _left_out(case: Case, ours: list[Visit], theirs: list[Visit]) -> Iterator[Lead]:
    """A step that only the way that worked takes. It belongs in the most similar statement of ours."""
    program, edit = case.flow.program, case.edit
    done = {callee_name(x.node) for x in ours}
    telling = _TELLING.get(case.change, set())
    telling = telling - done | (
        {""}
        if case.change == "size"
        and case.axes not in ([], [0])
        and not any(_selects_columns(x.node) for x in ours)
        else set()
    )
    for step in (x for x in theirs if callee_name(x.node) in telling):
        call = step.node
        operand = getattr(getattr(call, "func", call), "value", None)
        if operand is None or isinstance(program.sources.parent(call), ast.List):
            continue
        method = edit.text(call).partition(edit.text(operand))[2].lstrip(") \n")
        if ast.unparse(operand).rpartition(".")[2] in MODULES:
            continue
        model = program.statement_of(call)
        candidates = [x for x in ours if isinstance(x.node, ast.Call | ast.BinOp | ast.Subscript | ast.Name)][
            :60
        ]

        def score(visit: Visit) -> float:
            return _likeness(program.statement_of(visit.node), model) + _likeness(visit.node, operand)  # noqa: B023

        for rank, visit in enumerate(sorted(candidates, key=score, reverse=True)[:3]):
            label = f"lacks {callee_name(call) or method}, which what worked has"
            remark = f"Compare {case.log.sources.place(call)}."
            yield case.lead(
                0.9 - score(visit) / 2 + rank / 5,
                visit,
                label,
                edit.follow(visit.node, method),
                remark=remark,
            )
