"""Leads from comparing the code path that failed with one that worked: twin calls and their arguments."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Iterator

from ...flow import Ref, Visit, callee_name, evaluate, name_given_to
from ...flow.libraries import argument
from ...flow.syntax import entries_of, receiver_of, variable_name
from ...replay.sources import Placed
from ..finding import Fix
from .call_names import MAKING_DATA, is_module
from .case import Case, Lead
from .costs import EVIDENT, NUDGE, PLAUSIBLE, POSSIBLE, REMOTE, TELLTALE, WEAK

MAX_COMPARED = 400
MAX_REORDERED = 7
MAX_PLACES, MAX_PLACES_WEIGHED = 3, 60
MIN_GAIN = 0.3  # in likeness, for another order to count as closer
MERE_DIFFERENCE = 2.2  # Above the scale: nothing is known of the line but that it has not worked.
LESS_ALIKE_PLACE = 2 * NUDGE  # More, for each place that is more like where the step is taken.
MADE_UP = 1.2  # More, since made-up data differs between the two ways on purpose.
_HARMLESS = re.compile(r"shuffle|seed|worker|^(n|count|size)$|name$|path|root|train|augment|stride", re.I)
_STAGE_WORDS = re.compile(r"train\w*?\b|train|valid(ation)?|test|eval|val")
_BATCHING = ("last_batch", "last_batch_handle", "batch_size")
_TELLING = {  # the steps that make each kind of change
    "dtype": {"astype", "Cast", "ToTensor", "transform_first", "transform"},
    "order": {"transpose", "swapaxes", "ToTensor", "moveaxis", "transform_first", "transform", "reshape"},
    "rank": {"expand_dims", "squeeze", "reshape", "flatten", "ravel", "one_hot", "argmax", "convert"},
    "size": {"resize", "Resize", "imresize", "CenterCrop", "RandomResizedCrop", "convert", "pad"}
    | {"transform_first"},
}

# A cost, a label, a fix, and the syntax to blame if it is not the whole call.
Difference = tuple[float, str, Fix | None, Placed | None]


def words(node: ast.AST) -> list[str]:
    """Without those that only tell training from evaluation."""
    return re.findall(r"[a-z]+|\d+", _STAGE_WORDS.sub("", ast.unparse(node).lower()))


def _likeness(first: ast.AST, second: ast.AST) -> float:
    return difflib.SequenceMatcher(None, words(first), words(second)).ratio()


def twins(case: Case) -> Iterator[Lead]:
    """`ours` is what only the way that failed has, and `theirs` what only the way that worked has."""
    ours = [visit for node, visit in case.nodes.items() if case.proven and node not in case.proven]
    if not ours:
        return
    theirs = [x for node, x in case.proven.items() if node not in case.nodes and isinstance(node, ast.expr)]
    calls = [each for each in theirs if isinstance(each.node, ast.Call)]
    for visit in ours[:MAX_COMPARED]:
        if isinstance(visit.node, ast.Call) and (twin := _twin_of(visit.node, calls)):
            remark = f"Compare {case.place(twin.node)}, which worked."
            for cost, label, fix, at in _differences(case, visit.ref, twin.ref):
                yield case.lead(cost, visit, label, fix, at, remark)
        elif isinstance(visit.node, ast.Constant):
            yield from _other_setting(case, visit, theirs)
    for step in _steps_left_out(case, ours, calls, theirs):
        yield from _places_for(case, step, ours)
    yield from _functions_left_out(case, ours, calls)
    computing = (
        x for x in ours if case.flow.is_made_here(x.ref.whole) and isinstance(x.node, ast.Call | ast.BinOp)
    )
    yield case.lead(MERE_DIFFERENCE, next(computing, ours[0]), "differs from what worked", None)


def _twin_of(call: ast.Call, others: list[Visit]) -> Visit | None:
    namesakes = [each for each in others if callee_name(each.node) == callee_name(call)]
    return max(namesakes, key=lambda each: _likeness(each.node, call), default=None)


def _other_setting(case: Case, visit: Visit, theirs: list[Visit]) -> Iterator[Lead]:
    """`test_size = 20` beside `train_size = 16`."""
    node, name = visit.node, name_given_to(case.flow, visit.node)
    if not name or _HARMLESS.search(name):
        return
    for other in (each.node for each in theirs if isinstance(each.node, ast.Constant)):
        differs = type(other.value) is type(node.value) and other.value != node.value
        if differs and words(ast.Name(name)) == words(ast.Name(name_given_to(case.flow, other))):
            label = f"{name} is {node.value!r}, but {other.value!r} in what worked"
            fix = case.edit.replace((node, case.edit.text(other)))
            cost = WEAK if type(node.value) is int else PLAUSIBLE
            yield case.lead(cost, visit, label, fix, remark=f"Compare {case.place(other)}.")


# Two calls of one function


def _differences(case: Case, ref: Ref, twin: Ref) -> Iterator[Difference]:
    mine, theirs = _listed(ref.node), _listed(twin.node)
    if places := _reordering(mine, theirs):
        first, second = (mine[at] for at in places)
        yield TELLTALE + NUDGE, "is in another order than what worked", case.edit.swap(first, second), first
    if callee_name(ref.node) == "Compose":
        yield from _missing_transforms(case, mine, theirs)
    else:
        yield from _missing_keywords(case, ref.node, twin.node)
        yield from _extra_keywords(case, ref, twin.node)
        yield from _other_values(case, ref, twin)


def _listed(call: ast.Call) -> list[ast.expr]:
    """The arguments, or the entries of the only one."""
    is_packed = len(call.args) == 1 and isinstance(call.args[0], ast.Tuple | ast.List)
    return entries_of(call.args[0]) if is_packed else call.args


def _reordering(mine: list[ast.expr], theirs: list[ast.expr]) -> tuple[int, int] | None:
    """Two places that, exchanged, make `mine` more like `theirs`."""
    is_comparable = len(mine) == len(theirs) and 1 < len(mine) <= MAX_REORDERED
    if not is_comparable or all(isinstance(each, ast.Constant) for each in mine):
        return None

    def gain(pair: tuple[int, int]) -> float:
        a, b = pair
        crossed = _likeness(mine[a], theirs[b]), _likeness(mine[b], theirs[a])
        return 2 * min(crossed) - _likeness(mine[a], theirs[a]) - _likeness(mine[b], theirs[b])

    best = max(((a, b) for b in range(len(mine)) for a in range(b)), key=gain)
    return best if gain(best) > MIN_GAIN else None


def _missing_keywords(case: Case, call: ast.Call, twin: ast.Call) -> Iterator[Difference]:
    if len(call.args) > len(twin.args):  # They may be given by position.
        return
    for each in twin.keywords:
        if each.arg and not argument(call, None, each.arg) and not _HARMLESS.search(each.arg):
            fix = case.edit.pass_argument(call, each.arg, case.edit.text(each.value))
            is_beside_the_point = each.arg in _BATCHING and 0 not in case.axes
            cost = REMOTE + NUDGE if is_beside_the_point else PLAUSIBLE - NUDGE
            yield cost, f"lacks {each.arg}, which what worked has", fix, None


def _extra_keywords(case: Case, ref: Ref, twin: ast.Call) -> Iterator[Difference]:
    if len(twin.args) > len(ref.node.args):
        return
    for each in ref.node.keywords:
        is_telling = each.arg and not _HARMLESS.search(each.arg) and each.arg not in _BATCHING
        if is_telling and not argument(twin, None, each.arg):
            cost = PLAUSIBLE + MADE_UP * (callee_name(twin) in MAKING_DATA)
            label = f"has {ast.unparse(each)}, which what worked has not"
            yield cost, label, case.edit.drop_argument(ref.node, each), None


def _other_values(case: Case, ref: Ref, twin: Ref) -> Iterator[Difference]:
    keywords = {each.arg: each.value for each in ref.node.keywords}
    pairs = list(zip(ref.node.args, twin.node.args))
    pairs += [(keywords[each.arg], each.value) for each in twin.node.keywords if each.arg in keywords]
    for mine, model in pairs:
        value, proven = evaluate(case.flow, ref.at(mine)), evaluate(case.flow, twin.at(model))
        if value is None or proven is None or value == proven:
            continue
        if isinstance(mine, ast.Name | ast.Attribute) or _HARMLESS.search(name_given_to(case.flow, mine)):
            continue
        cost = _cost_of_value(case, value, proven) + MADE_UP * (callee_name(ref.node) in MAKING_DATA)
        fix = case.edit.replace((mine, case.edit.text(model)))
        yield cost, f"is {value!r}, but {proven!r} in what worked", fix, mine


def _cost_of_value(case: Case, value: object, proven: object) -> float:
    if type(value) is int and case.sizes.get(value) != proven:  # some other count
        return REMOTE + NUDGE
    has_text = isinstance(value, str) or "'" in repr(value)
    return WEAK if has_text or isinstance(value, float) else PLAUSIBLE + NUDGE


def _job(transform: ast.expr) -> str:
    name = callee_name(transform)
    return "size" if re.search("Resize|Crop", name) else name


def _missing_transforms(case: Case, mine: list[ast.expr], theirs: list[ast.expr]) -> Iterator[Difference]:
    edit, lacking = case.edit, {"size", "ToTensor", "Cast"} - set(map(_job, mine))
    for at, step in enumerate(theirs if mine else ()):
        if _job(step) not in lacking:
            continue
        text = re.sub(r"Random(Resized)?Crop", "CenterCrop", edit.text(step))
        later_jobs = set(map(_job, theirs[at + 1 :]))
        if follower := next((each for each in mine if _job(each) in later_jobs), None):
            fix = edit.replace((follower, f"{text}, {edit.text(follower)}"))
        else:
            fix = edit.replace((mine[-1], f"{edit.text(mine[-1])}, {text}"))
        yield EVIDENT + NUDGE, f"lacks {callee_name(step)}, which what worked has", fix, None


# A step that only the way that worked takes


def _selects_columns(node: ast.AST) -> bool:
    parts = entries_of(node.slice) if isinstance(node, ast.Subscript) else []
    return any(isinstance(last, ast.Slice) and (last.lower or last.upper) for last in parts[-1:])


def _steps_left_out(case: Case, ours: list[Visit], calls: list[Visit], theirs: list[Visit]) -> list[ast.expr]:
    telling = _TELLING.get(case.change, set()) - {callee_name(each.node) for each in ours}
    steps = [each.node for each in calls if callee_name(each.node) in telling]
    is_about_columns = case.change == "size" and case.axes not in ([], [0])
    if is_about_columns and not any(_selects_columns(each.node) for each in ours):
        steps += [each.node for each in theirs if _selects_columns(each.node)]
    return steps


def _places_for(case: Case, step: ast.expr, ours: list[Visit]) -> Iterator[Lead]:
    """A method or a subscript belongs after the expressions of ours that are most like its operand."""
    program, edit, operand = case.flow.program, case.edit, receiver_of(step)
    if operand is None or is_module(operand) or isinstance(case.parent(step), ast.List):
        return
    method = edit.text(step).partition(edit.text(operand))[2].lstrip(") \n")
    label, remark = (
        f"lacks {callee_name(step) or method}, which what worked has",
        f"Compare {case.place(step)}.",
    )

    def likeness(visit: Visit) -> float:
        of_lines = _likeness(program.statement_of(visit.node), program.statement_of(step))
        return (of_lines + _likeness(visit.node, operand)) / 2

    places = [x for x in ours if isinstance(x.node, ast.Call | ast.BinOp | ast.Subscript | ast.Name)]
    for rank, visit in enumerate(
        sorted(places[:MAX_PLACES_WEIGHED], key=likeness, reverse=True)[:MAX_PLACES]
    ):
        cost = POSSIBLE - likeness(visit) + LESS_ALIKE_PLACE * rank
        yield case.lead(cost, visit, label, edit.follow(visit.node, method), remark=remark)


def _functions_left_out(case: Case, ours: list[Visit], calls: list[Visit]) -> Iterator[Lead]:
    """The data that worked went through a function of the user's. Ours would before it is converted."""
    place = next((each for each in ours if callee_name(each.node) == "array" and each.node.args), None)
    if place is None or case.change != "size":
        return
    used = set(map(callee_name, case.nodes))
    for call in (each for each in calls if len(each.node.args) == 1 and case.flow.frames_of(each.ref)):
        name, given = variable_name(call.node.func), evaluate(case.flow, call.ref.at(call.node.args[0]))
        if name and name not in used and given is None and not call.ref.path:
            fix, remark = case.edit.wrap(place.node.args[0], name), f"Compare {case.place(call.node)}."
            yield case.lead(PLAUSIBLE, place, f"lacks {name}(), which what worked has", fix, remark=remark)
