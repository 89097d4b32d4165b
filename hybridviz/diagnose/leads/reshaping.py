"""Leads from calls that decide an array's shape, with the arguments or calls that could replace each."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Iterator

from ...flow import Ref, Visit, callee_name, evaluate
from ...flow.libraries import argument
from ...flow.syntax import entries_of, is_loaded
from ...replay.sources import Placed
from ..finding import Fix
from .call_names import operand_of
from .case import Case, Lead, Option
from .costs import (
    DOUBTFUL,
    EVIDENT,
    FAIR,
    HAS_WORKED,
    LIKELY,
    NUDGE,
    PLAUSIBLE,
    POSSIBLE,
    REMOTE,
    TELLTALE,
    WEAK,
)
from .images import for_images
from .indexing import for_index, for_transposed

MAX_OPTIONS = 12
MAX_ORDERS, MAX_ORDERS_WEIGHED = 5, 24
LATER_OPTION = 0.025  # More, for each earlier edit of the same expression.
UNKNOWN_CHANGE = 1.0  # More, where the error does not say how the shape is wrong.
SEEN_WRONG = -0.2  # The run showed this very expression with the wrong shape.
SEEN_RIGHT = 2.0  # The run showed it with none of the wrong sizes.
WHOLE_SHAPE = -0.15  # A reshape spells out the wrong shape, entry by entry.
UNRELATED_AXIS = REMOTE - 2 * NUDGE  # Reducing along another axis changes sizes, which are not what is wrong.

_PERMUTING = ("transpose", "swapaxes", "moveaxis", "rollaxis")
_TAKING_SIZES = ("reshape", "resize", "imresize", "Resize", "zeros", "ones", "full", "empty")
_AXIS_KEYWORDS = {"concat": "dim", "Concat": "dim", "concatenate": "axis", "stack": "axis", "append": "axis"}
_REDUCTIONS = frozenset({"mean", "sum", "max", "min", "std", "var", "norm", "argmax", "argmin", "prod"})
_USUAL_ORDERS = {(2, 0, 1), (0, 3, 1, 2), (0, 2, 1), (1, 0, 2)}
_MISTAKEN_FOR = {
    "hstack": ("vstack", "column_stack", "stack"),
    "vstack": ("hstack", "stack"),
    "stack": ("concatenate", "concat", "hstack"),
    "concatenate": ("stack",),
    "concat": ("stack",),
    "append": ("extend",),
    "extend": ("append",),
    "thumbnail": ("resize",),
}
_DROPPABLE = frozenset(
    {"expand_dims", "squeeze", "flatten", "ravel", "reshape", "one_hot", "argmax", "transpose", "swapaxes"}
)
_SIZING = frozenset(
    {"crop", "resize", "imresize", "fixed_crop", "center_crop", "pad", "tile", "repeat", "diff", "delete"}
)


def shaping_calls(case: Case) -> Iterator[Lead]:
    for visit in case.nodes.values() if case.change != "dtype" else ():
        for rank, (cost, fix) in enumerate(itertools.islice(_options(case, visit), MAX_OPTIONS)):
            cost += _agreement(case, visit) + rank * LATER_OPTION + UNKNOWN_CHANGE * (not case.change)
            yield case.lead(cost, visit, case.shape_label, fix)


def _agreement(case: Case, visit: Visit) -> float:
    shape = case.observed.shape(visit.ref.whole)
    if shape is None or not case.shapes:
        return 0.0
    if shape in (case.have, case.have[1:]) or shape[1:] == case.have[1:]:
        return SEEN_WRONG
    return SEEN_RIGHT if case.change == "size" and case.sizes.keys().isdisjoint(shape) else 0.0


def _options(case: Case, visit: Visit) -> Iterator[Option]:
    node = visit.node
    if isinstance(node, ast.Attribute) and node.attr == "T":
        yield for_transposed(case, node)
    elif isinstance(node, ast.Subscript) and is_loaded(node):
        yield from for_index(case, visit.ref)
    elif isinstance(node, ast.Call) and not case.flow.frames_of(visit.ref):
        yield from _other_arguments(case, visit.ref)
        yield from _other_calls(case, node)
        yield from for_images(case, visit)
        if callee_name(node) in _SIZING and case.change == "size":
            yield WEAK + NUDGE, None


def _is_multiple(case: Case) -> bool:
    """Whether a size is a multiple of what it should be, or a part, as joining the wrong way makes it."""
    pairs = case.sizes.items() if case.change == "size" else ()
    return any(old % new == 0 or new % old == 0 for old, new in pairs if old and new)


# The same call with other arguments


def _other_arguments(case: Case, ref: Ref) -> Iterator[Option]:
    call, name = ref.node, callee_name(ref.node)
    operand, others = operand_of(call)
    axis = argument(call, None, "axis") or next(iter(others), None)
    if name in _PERMUTING:
        yield from _for_permutation(case, ref)
    elif name in _TAKING_SIZES:
        yield from _for_sizes(case, ref, call.args if name == "Resize" or not others else others)
    elif name in _AXIS_KEYWORDS and (name != "append" or operand in call.args):  # not a list's `append`
        yield from _for_join(case, ref)
    elif name in _REDUCTIONS and operand and axis:
        yield from _for_reduction(case, ref, operand, axis)
    elif name == "expand_dims" and axis:
        cost = LIKELY + NUDGE if case.change == "order" else DOUBTFUL + NUDGE
        yield from ((cost, fix) for fix in _other_axes(case, ref.at(axis)))
    elif name == "squeeze" and not others and not call.keywords and case.change == "rank":
        # It also drops the axis of a batch of one, so it is no excuse that it has worked on others.
        cost = TELLTALE - NUDGE - HAS_WORKED * case.has_worked(call)
        yield from ((cost, case.edit.pass_argument(call, "axis", each)) for each in ("-1", "1", "0"))


def _other_axes(case: Case, axis: Ref) -> list[Fix | None]:
    now = evaluate(case.flow, axis)
    return [case.edit.replace((axis.node, str(each))) for each in (1, 0, -1, 2) if each != now]


def _for_reduction(case: Case, ref: Ref, operand: ast.expr, axis: ast.expr) -> Iterator[Option]:
    if type(now := evaluate(case.flow, ref.at(axis))) is int:
        cost = POSSIBLE if case.change == "size" else UNRELATED_AXIS
        shape = case.observed.shape(ref.at(operand)) or ()
        results = [shape[:at] + shape[at + 1 :] for at in range(len(shape))]
        if -len(shape) <= now < len(shape) and results[now] == case.have and case.want in results:
            other = results.index(case.want)
            is_over_the_batch = other == 0 and callee_name(ref.node).startswith("arg")
            if other == 0 and not is_over_the_batch:  # Each row's own figure is as likely to be meant.
                yield EVIDENT, case.edit.pass_argument(ref.node, "keepdims", "True")
            yield POSSIBLE if is_over_the_batch else EVIDENT, case.edit.replace((axis, str(other)))
        yield from ((cost, fix) for fix in _other_axes(case, ref.at(axis)))
    keeps = argument(ref.node, None, "keepdims") is not None
    fix = case.edit.pass_argument(ref.node, "keepdims", str(not keeps))
    yield FAIR + NUDGE if case.change == "rank" else DOUBTFUL + NUDGE, fix


def _for_join(case: Case, ref: Ref) -> Iterator[Option]:
    call, edit = ref.node, case.edit
    keyword, given = _AXIS_KEYWORDS[callee_name(call)], _axis_of_join(call)
    default = 1 if keyword == "dim" else 0
    now = evaluate(case.flow, ref.at(given)) if given else default
    is_spread = isinstance(operand_of(call)[0], ast.Starred)

    def along(axis: int) -> Fix | None:
        return edit.replace((given, str(axis))) if given else edit.pass_argument(call, keyword, str(axis))

    if (only := _only_axis_to_join(case, ref)) is not None and now not in (only, -1):
        yield TELLTALE, along(only)
    if not given and keyword == "dim" and is_spread and _is_multiple(case):
        cost = TELLTALE  # `concat(*batches)` joins columns, where NumPy would join rows.
    elif _is_joined_here(case, call, now):
        cost = LIKELY
    else:
        cost = FAIR + NUDGE if case.change == "order" or _is_multiple(case) else DOUBTFUL
    yield from ((cost, along(axis)) for axis in (1, 0, 2, -1) if axis != now)


def _only_axis_to_join(case: Case, ref: Ref) -> int | None:
    """The one axis on which the arrays were seen to differ."""
    arrays = entries_of(operand_of(ref.node)[0]) if callee_name(ref.node) == "concatenate" else []
    shapes = [case.observed.shape(ref.at(each)) or () for each in arrays]
    unequal = [axis for axis, sizes in enumerate(zip(*shapes)) if len(set(sizes)) > 1]
    return unequal[0] if len(unequal) == 1 else None


def _axis_of_join(call: ast.Call) -> ast.expr | None:
    arrays, others = operand_of(call)
    is_listed = isinstance(arrays, ast.List | ast.Tuple | ast.ListComp)
    is_positional = callee_name(call) in ("concatenate", "stack") and is_listed and len(others) == 1
    return argument(call, None, "dim", "axis") or (others[0] if is_positional else None)


def _is_joined_here(case: Case, call: ast.Call, axis: object) -> bool:
    """Whether joining along `axis` would explain the wrong size."""
    if callee_name(call) == "stack" and case.change == "order":
        return len(entries_of(operand_of(call)[0])) in case.sizes
    too_long = [each for each in case.axes if _is_multiple(case) and case.have[each] > case.want[each]]
    return axis in too_long if case.axes else _is_multiple(case)


def _for_permutation(case: Case, ref: Ref) -> Iterator[Option]:
    cost = {"order": LIKELY, "size": POSSIBLE + NUDGE}.get(case.change, REMOTE - NUDGE)
    seen = case.observed.shape(ref)
    if case.change == "size" and seen and set(seen).isdisjoint(case.sizes.values()):
        cost = REMOTE  # None of its axes has the size.
    operand, others = operand_of(ref.node)
    listed = argument(ref.node, None, "axes") or (others[0] if len(others) == 1 else None)
    entries = entries_of(listed) if listed else others
    now = tuple(evaluate(case.flow, ref.at(each)) for each in entries)
    if not now or None in now:
        yield cost, case.edit.reduce_to(ref.node, operand) if operand else None
        return
    is_pair = callee_name(ref.node) != "transpose"
    orders = itertools.combinations(range(4), 2) if is_pair else _likely_orders(case, now)
    for order in [each for each in orders if each != now][:MAX_ORDERS]:
        yield cost, case.edit.replace(*zip(entries, map(str, order)))


def _likely_orders(case: Case, now: tuple[int, ...]) -> list[tuple[int, ...]]:
    """First those that give the wanted shape, and then the usual ones."""
    orders = (each for each in itertools.permutations(range(len(now))) if each != now)
    have, want = (shape[-len(now) :] for shape in case.shapes or ((), ()))
    size_before = dict(zip(now, have))

    def oddness(order: tuple[int, ...]) -> tuple[bool, bool]:
        return tuple(map(size_before.get, order)) != want, order not in _USUAL_ORDERS

    return sorted(itertools.islice(orders, MAX_ORDERS_WEIGHED), key=oddness)


def _for_sizes(case: Case, ref: Ref, given: list[ast.expr]) -> Iterator[Option]:
    """`given` is a tuple of sizes, or the sizes one by one."""
    edit, is_reshape = case.edit, callee_name(ref.node) == "reshape"
    entries = given[0].elts if given and isinstance(given[0], ast.Tuple | ast.List) else given
    values = [case.value(ref.at(each)) for each in entries]
    if case.change == "order" and tuple(values) == case.have:
        texts = dict(zip(values, map(edit.text, entries)))
        fix = edit.replace(*((entry, texts[size]) for entry, size in zip(entries, case.want)))
        yield WHOLE_SHAPE if is_reshape else PLAUSIBLE, fix
        return
    for (a, first), (b, second) in itertools.combinations(zip(values, entries), 2):
        is_apt = case.change == "order" and (case.sizes.get(a) == b or case.sizes.get(b) == a or -1 in (a, b))
        if a != b and (is_apt or is_reshape):
            yield LIKELY - NUDGE if is_apt else DOUBTFUL, edit.swap(first, second)
    is_regrouped = case.shapes and case.change == "rank" and math.prod(case.have) == math.prod(case.want)
    if is_reshape and is_regrouped and entries and len(given) == 1:
        for_batch, for_sample = (-1, *case.want[1:]), case.want[1:]
        for shape in filter(None, (for_batch, for_sample)):
            yield PLAUSIBLE + NUDGE, edit.replace((given[0], str(shape)))


# No call, or another


def _other_calls(case: Case, call: ast.Call) -> Iterator[Option]:
    name, operand, edit = callee_name(call), operand_of(call)[0], case.edit
    if name in _DROPPABLE and operand:
        yield FAIR - NUDGE if _explains_rank(case, name) else REMOTE, edit.reduce_to(call, operand)
    if name in _MISTAKEN_FOR and isinstance(call.func, ast.Attribute):
        keeps_rank = name in ("hstack", "vstack")
        is_apt = (_is_multiple(case) or case.change == "order") if keeps_rank else case.change == "rank"
        if name == "stack" and case.shapes and case.have[:1] == case.want[:1] and len(case.want) == 1:
            is_apt = False  # There is one row for each sample already.
        for other in _MISTAKEN_FOR[name]:
            yield FAIR + NUDGE if is_apt else REMOTE + NUDGE, _renamed(case, call, call.func, other)


def _renamed(case: Case, call: ast.Call, function: ast.Attribute, name: str) -> Fix | None:
    """The call of another function, which may have its own word for the axis."""
    changes: list[tuple[Placed, str]] = [(function, f"{case.edit.text(function.value)}.{name}")]
    for each in call.keywords:
        if each.arg in ("dim", "axis") and name in _AXIS_KEYWORDS:
            changes.append((each, f"{_AXIS_KEYWORDS[name]}={case.edit.text(each.value)}"))
    return case.edit.replace(*changes)


def _explains_rank(case: Case, name: str) -> bool:
    if case.change != "rank" or not case.shapes or name in _PERMUTING:
        return False
    if name in ("reshape", "flatten", "ravel") and not case.want:  # These leave as many numbers.
        return False
    if name == "argmax" and case.want == (*case.have, 1):  # It would have more than one class.
        return False
    adds_axis = name in ("expand_dims", "one_hot")
    return name == "reshape" or adds_axis == (len(case.have) > len(case.want))
