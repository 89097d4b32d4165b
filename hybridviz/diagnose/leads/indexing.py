"""Leads from subscripts that decide an array's shape, with the indices that each could have had."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from ...flow import Ref, callee_name, evaluate
from ...flow.syntax import constant_of, entries_of, is_operation, names_in
from .call_names import plus_one
from .case import Case, Option
from .costs import DOUBTFUL, EVIDENT, FAIR, LIKELY, NUDGE, PLAUSIBLE, POSSIBLE, REMOTE, TELLTALE, WEAK


def for_transposed(case: Case, node: ast.Attribute) -> Option:
    """`x.T`, which may be one too many. In `a, b = x.T` it is there to unpack columns."""
    holder = case.parent(node)
    is_unpacked = isinstance(holder, ast.Assign) and isinstance(holder.targets[0], ast.Tuple)
    has_the_sizes = case.shapes and len(case.have) == 2 and set(case.want) <= set(case.have)
    is_apt = (case.change == "order" or has_the_sizes) and not is_unpacked
    return LIKELY + NUDGE if is_apt else DOUBTFUL - NUDGE, case.edit.reduce_to(node, node.value)


def for_index(case: Case, ref: Ref) -> Iterator[Option]:
    node, edit = ref.node, case.edit
    if any(callee_name(each.node) == "get_internals" for each in case.flow.makers(ref.at(node.value))):
        yield EVIDENT, None  # The graph is cut at another layer than was meant.
        return
    if callee_name(node.value) == "eye" and case.extra_axes > 0:  # one-hot, where indices are due
        yield TELLTALE, edit.reduce_to(node, node.slice)
    parts = entries_of(node.slice) or [node.slice]
    for at, part in enumerate(parts):
        if isinstance(part, ast.Slice) and (part.lower or part.upper):
            for gap in case.gaps:
                yield from _resized_slice(case, ref.at(part), gap)
            if case.extra_axes > 0 and part.lower and len(parts) > 1:  # `x[:, 1:2]` for `x[:, 1]`
                yield POSSIBLE - NUDGE, edit.replace((part, edit.text(part.lower)))
        elif ast.unparse(part).endswith(("None", "newaxis")) and case.change in ("order", "rank"):
            cost = PLAUSIBLE - NUDGE if case.change == "order" else POSSIBLE + NUDGE
            yield from ((cost, edit.replace((node.slice, x))) for x in (":, None", "None", "..., None"))
        elif type(index := evaluate(case.flow, ref.at(part))) is int:
            yield from _for_number(case, ref, part, at, index)


def _named_length(case: Case, ref: Ref) -> Any:
    """Of a slice such as `:n` or `at : at + n`."""
    lower, upper = ref.node.lower, ref.node.upper
    if lower and is_operation(upper, ast.Add) and ast.unparse(upper.left) == ast.unparse(lower):
        lower, upper = None, upper.right
    is_named = not lower and isinstance(upper, ast.Name | ast.Attribute)
    return case.value(ref.at(upper)) if is_named else None


def _resized_slice(case: Case, ref: Ref, gap: int) -> Iterator[Option]:
    """Either bound, moved so that the slice is longer by `gap`."""
    part, edit = ref.node, case.edit
    cost = FAIR - NUDGE if abs(gap) == 1 else WEAK + NUDGE
    if case.shapes and _named_length(case, ref) in case.have:  # It is as long as it was asked to be.
        cost = WEAK + NUDGE
    for bound, shift in ((part.upper, gap), (part.lower, -gap)):
        if bound is None:
            if gap < 0:
                text = f"{edit.text(part.lower)}:{gap}" if part.lower else f"{-gap}:{edit.text(part.upper)}"
                yield cost + NUDGE, edit.replace((part, text))
        elif type(value := evaluate(case.flow, ref.at(bound))) is int and not names_in(bound):
            yield cost, edit.replace((bound, str(value + shift or "")))
        elif abs(gap) == 1:
            is_undone = (
                is_operation(bound, ast.Sub if shift > 0 else ast.Add) and constant_of(bound.right) == 1
            )
            text = edit.text(bound.left) if is_undone else plus_one(edit.text(bound), shift)
            yield cost, edit.replace((bound, text))


def _for_number(case: Case, ref: Ref, part: ast.expr, axis: int, index: int) -> Iterator[Option]:
    node, edit = ref.node, case.edit
    if not case.flow.is_made_here(ref):  # an entry of a tuple
        if isinstance(part, ast.Constant | ast.UnaryOp):
            yield REMOTE - NUDGE, edit.replace((part, "1" if index == 0 else "0"))
    elif isinstance(node.value, ast.Attribute) and node.value.attr == "shape":
        return
    elif case.extra_axes < 0:  # `x[1]` for `x[1:2]`
        is_worked_on = case.nodes[node].hops > 1  # What is done to it then was written for one sample.
        yield WEAK if is_worked_on else POSSIBLE - NUDGE, edit.replace((part, f"{index}:{index + 1 or ''}"))
    elif case.change == "size":  # a row for a column, or a column for a row
        shape = case.observed.shape(ref.at(node.value)) or ()
        dropped, kept = (0, 1) if axis == 0 else (1, 0)
        is_apt = len(shape) > 1 and case.sizes.get(shape[kept]) == shape[dropped]
        fix = edit.replace((node.slice, f":, {index}" if axis == 0 else str(index)))
        yield EVIDENT - NUDGE if is_apt else DOUBTFUL + NUDGE, fix
