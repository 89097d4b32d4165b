"""Leads for a value of the wrong type, such as a NumPy array, a tuple or None, at the line that made it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import TypeGuard

from ...flow import Visit, callee_name
from ...flow.syntax import DEFINITIONS, Definition, is_call, is_stored, receiver_of
from .call_names import written_parameters
from .case import Case, Lead
from .costs import EVIDENT, LIKELY, NUDGE, TELLTALE

FURTHER_MAKER = 0.25  # More, for each further expression that may have made the value.
OTHER_ENTRY = 1.0  # More, since the array that is meant mostly comes first in a tuple.
WHOLE_SAMPLE = -1.0  # Below the scale: such a call cannot work at all.
_GIVE_NOTHING = frozenset(
    {"initialize", "hybridize", "load_parameters", "attach_grad", "cast", "backward", "reset_ctx"}
    | {"add", "append", "shuffle", "sort", "thumbnail"}
)
_ARRAY_LIKE = re.compile("array|None|Image|Frame|Series|Tensor", re.I)
_TO_OTHER_INTERFACE = {"NDArray": ".as_np_ndarray()", "np.ndarray": ".as_nd_ndarray()"}


def wrong_kind(case: Case, got: str, wanted: str = "NDArray") -> Iterator[Lead]:
    for seed in filter(None, case.seeds):
        copies, makers = case.flow.copies(seed), case.flow.makers(seed)
        same = [visit for visit in case.visits if visit.ref in copies and not visit.ref.path]
        made = [visit for visit in same if visit.ref in makers]
        if got[0].isupper() and not _ARRAY_LIKE.search(got):  # No conversion makes an array of it.
            yield from _passed_for_an_array(case, same, got)
            continue
        fields = [x for x in same if isinstance(x.node, ast.Attribute) and x.node.attr in ("data", "label")]
        if got == "list" and fields:  # A batch has a list of each.
            yield case.lead(
                EVIDENT, fields[0], "is a list of arrays", case.edit.follow(fields[0].node, "[0]")
            )
        calls = [x for x in same if isinstance(x.node, ast.Call) and not case.has_worked(x.node)]
        made += calls[-1:] if any(case.has_worked(each.node) for each in made) else []
        for rank, visit in enumerate([*made, *same[:1]]):
            if got in ("tuple", "list"):
                yield from _packed(case, visit, got, wanted, rank * FURTHER_MAKER)
            elif got == "NoneType":
                yield from _nothing(case, visit)
            else:
                yield _converted(case, visit, got, wanted, rank * FURTHER_MAKER)


def _passed_for_an_array(case: Case, same: list[Visit], got: str) -> Iterator[Lead]:
    """Where it is first given to a call."""
    for visit in [each for each in same if isinstance(case.parent(each.node), ast.Call)][-1:]:
        yield case.advised(LIKELY, visit, f"passes a {got}", None, "pass the array here")


def _converted(case: Case, visit: Visit, got: str, wanted: str, cost: float) -> Lead:
    node, edit, array = visit.node, case.edit, receiver_of(visit.node)
    if callee_name(node) == "asnumpy" and array and got.lower().startswith(("numpy", "ndarray")):
        return case.lead(cost + EVIDENT, visit, "makes it NumPy's", edit.reduce_to(node, array))
    if method := ".asnumpy()" if wanted == "numpy" else _TO_OTHER_INTERFACE.get(got):
        fix = edit.follow(node, method)
    else:
        fix = edit.wrap(node, edit.spelling(node, "np" if wanted == "np.ndarray" else "nd") + ".array")
    return case.lead(cost, visit, f"this is the {got}", fix)


def _packed(case: Case, visit: Visit, got: str, wanted: str, cost: float) -> Iterator[Lead]:
    node, edit = visit.node, case.edit
    if isinstance(node, ast.Tuple | ast.List) and len(node.elts) == 1:
        fix = edit.replace((node, edit.text(node.elts[0])))
        yield case.lead(cost + EVIDENT, visit, f"makes a {got} of one", fix)
        return
    if isinstance(node, ast.ListComp):
        function = f"{edit.spelling(node, 'nd')}.array" if wanted == "NDArray" else "np.array"
        yield case.lead(cost, visit, "makes a list, which is taken for an array", edit.wrap(node, function))
    if callee_name(node) == "get" and not node.args:  # A metric gives its name first.
        yield case.lead(cost + EVIDENT, visit, "gives a name and a value", edit.follow(node, "[1]"))
    # A function may well give several things. The slip is where its result is taken for one.
    takers = (x for x in visit.onwards() if isinstance(x.node, ast.Call | ast.Attribute) and not x.ref.path)
    taker, label = next(takers, visit), f"gives a {got}, which is taken for an array"
    holder = case.parent(taker.node)
    target = holder.targets[0] if isinstance(holder, ast.Assign) else None
    if isinstance(target, ast.Name) and isinstance(taker.node, ast.Call):
        yield case.lead(cost, taker, label, edit.replace((target, f"{target.id}, _")))
    yield case.lead(cost + NUDGE, taker, label, edit.follow(taker.node, "[0]"))
    yield case.lead(cost + NUDGE + OTHER_ENTRY, taker, label, edit.follow(taker.node, "[1]"))


def _nothing(case: Case, visit: Visit) -> Iterator[Lead]:
    """A method that works in place, or a function without a `return`."""
    node, edit = visit.node, case.edit
    if callee_name(node) in _GIVE_NOTHING and (receiver := receiver_of(node)):
        statement = case.flow.program.statement_of(node)
        target = statement.targets[0] if isinstance(statement, ast.Assign) else node
        is_overwritten = ast.unparse(target) == ast.unparse(receiver)
        fix = edit.replace((statement, edit.text(node))) if is_overwritten else None
        yield case.lead(TELLTALE + NUDGE, visit, f"{callee_name(node)}() gives None", fix)


def no_result(case: Case) -> Iterator[Lead]:
    """The result of a function is used, though it has no `return`."""
    for node, visit in case.nodes.items():
        if not isinstance(node, ast.Call) or isinstance(case.parent(node), ast.Expr):
            continue
        frames = case.flow.frames_of(visit.ref)
        if callee_name(node).startswith("transform") and node.args:
            frames = case.flow.callees(visit.ref.at(node.args[0]))
        is_shuffled = callee_name(node) == "shuffle" and receiver_of(node) and not frames
        if is_shuffled and not re.search(r"\b(nd|ndarray|F|sym|utils)\.", ast.unparse(node.func)):
            yield case.advised(TELLTALE, visit, "works in place, and gives None", None, "use permutation()")
        for frame in frames:
            if lacks_return(frame.function):
                yield from without_return(case, visit, frame.function)


def lacks_return(function: ast.AST) -> TypeGuard[Definition]:
    ends = (ast.Return, ast.Yield, ast.YieldFrom, ast.Raise)
    is_called_for_a_value = isinstance(function, DEFINITIONS) and function.name != "__init__"
    return is_called_for_a_value and not any(isinstance(each, ends) for each in ast.walk(function))


def never_built(case: Case) -> Iterator[Lead]:
    """The class of a loss is called where one of its objects was meant."""
    for node, visit in case.nodes.items():
        if not (isinstance(node, ast.Call) and len(node.args) > 1):
            continue
        for each in case.flow.copies(visit.ref.at(node.func))[1:]:
            if isinstance(each.node, ast.Attribute) and each.node.attr.endswith("Loss") and not each.path:
                yield case.lead(TELLTALE, visit, "is a class", case.edit.follow(each.node, "()"), each.node)


def without_return(case: Case, visit: Visit, function: Definition) -> Iterator[Lead]:
    last, label = function.body[-1], f"{function.name} returns nothing"
    if isinstance(last, ast.Expr) and callee_name(last.value) not in _GIVE_NOTHING:
        yield case.lead(
            EVIDENT, visit, label, case.edit.replace((last, f"return {case.edit.text(last)}")), last
        )
    stored = [x.id for x in case.flow.program.inside(function) if isinstance(x, ast.Name) and is_stored(x)]
    for name in stored[-1:] + stored[:1] or [each.arg for each in written_parameters(function)[:1]]:
        fix = case.edit.insert(last, f"return {name}", after=True)
        yield case.lead(EVIDENT + NUDGE, visit, label, fix, last)


def whole_samples(case: Case) -> Iterator[Lead]:
    """A dataset's `transform` passes the label too, to what takes only the data."""
    for node, visit in case.nodes.items():
        if (
            is_call(node, "transform")
            and isinstance(node.func, ast.Attribute)
            and node.args
            and visit.ref.path
        ):
            frames = case.flow.callees(visit.ref.at(node.args[0]))
            if sum(len(written_parameters(frame.function)) for frame in frames) <= 1:
                fix = case.edit.replace((node.func, f"{case.edit.text(node.func)}_first"))
                yield case.lead(WHOLE_SAMPLE, visit, "passes the label along with the data", fix)
