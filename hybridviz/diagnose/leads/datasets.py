"""Slips in a dataset: samples of unequal size, or a length that is too great."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...flow import Visit, callee_name
from ...flow.libraries import LOADERS
from ...flow.syntax import DEFINITIONS, defined_name, is_operation
from ...schema import events
from .call_names import passes_through
from .case import Case, Lead
from .costs import EVIDENT, LIKELY, NUDGE, TELLTALE


def is_ragged(error: events.ErrorRaised) -> bool:
    return "samples" in error.fields or any(x in error.message for x in ("inhomogeneous", "the same shape"))


def ragged(case: Case, error: events.ErrorRaised) -> Iterator[Lead]:
    """Padding that never cuts, as `words + [0] * (length - len(words))`; or windows that pass the end."""
    for node, visit in case.nodes.items() if is_ragged(error) else ():
        if isinstance(node, ast.Slice) and is_operation(node.upper, ast.Add):
            yield from _past_the_end(case, visit)
        is_padding = is_operation(node, ast.Add) or callee_name(node) == "pad"
        is_cut = isinstance(case.parent(node), ast.Subscript)
        if is_padding and not is_cut and (padded_to := _padded_length(node)):
            length = case.edit.text(padded_to)
            label = f"pads to {length}, but leaves what is longer"
            yield case.lead(TELLTALE, visit, label, case.edit.follow(node, f"[:{length}]"))


def _past_the_end(case: Case, window: Visit) -> Iterator[Lead]:
    """`x[at : at + size]`, where nothing is taken off the range of `at` for that size."""
    start, size = window.node.upper.left, window.node.upper.right
    for each in case.flow.makers(window.ref.at(start)):
        stop = each.node.args[:2][-1] if callee_name(each.node) == "range" and each.node.args else None
        if stop and not isinstance(stop, ast.BinOp) and each.node in case.nodes:
            fix = case.edit.replace((stop, f"{case.edit.text(stop)} - {case.edit.atom(size)} + 1"))
            yield case.lead(EVIDENT, case.nodes[each.node], "starts windows that run past the end", fix)


def _padded_length(padding: ast.AST) -> ast.expr | None:
    differences = [each for each in ast.walk(padding) if is_operation(each, ast.Sub)]
    return next((each.left for each in differences if callee_name(each.right) == "len"), None)


def too_long(case: Case, error: events.ErrorRaised) -> Iterator[Lead]:
    """A dataset that claims more samples than it has, so that the last are short or missing."""
    first, later = error.fields.get("samples", ((), ()))
    if not (later < first or error.classes[0] == "IndexError"):
        return
    done = set()
    for node, visit in case.nodes.items():
        method = case.flow.program.scope_of(node)
        if not isinstance(node, ast.Subscript) or defined_name(method) != "__getitem__" or method in done:
            continue
        is_windowed = any(isinstance(each, ast.BinOp) for each in ast.walk(node.slice))
        length = _length_of(case, case.parent(method))
        if length and (is_windowed or not (first or later)):
            done.add(method)
            cost = EVIDENT - NUDGE if is_windowed else LIKELY + NUDGE
            for text in _shorter(case, visit, method, case.edit.text(length)):
                fix = case.edit.replace((length, text))
                yield case.lead(cost, visit, "counts samples that run past the end", fix, length)


def _length_of(case: Case, cls: ast.AST | None) -> ast.expr | None:
    """What its `__len__` returns, if it is a class."""
    if not isinstance(cls, ast.ClassDef):
        return None
    method = next(iter(case.flow.program.members(cls).get("__len__", ())), None)
    last = method.body[-1] if isinstance(method, DEFINITIONS) else None
    return last.value if isinstance(last, ast.Return) else None


def _shorter(case: Case, visit: Visit, getitem: ast.AST, length: str) -> Iterator[str]:
    """Less by each number that `__getitem__` uses, which may be its window, and then less by one."""
    attributes = [each for each in ast.walk(getitem) if isinstance(each, ast.Attribute)]
    numbers = {case.edit.text(each) for each in attributes if type(case.value(visit.ref.at(each))) is int}
    for window in sorted(numbers):
        if window not in length:
            yield f"{length} - {window} + 1"
            yield f"{length} - {window}"
    yield length.removesuffix(" + 1") if length.endswith(" + 1") else f"{length} - 1"


def unbatched(case: Case) -> Iterator[Lead]:
    """A loop goes through a dataset itself, and so takes one sample at a time."""
    is_single = case.shapes and case.have == case.want[1:]
    for node, visit in case.nodes.items() if is_single else ():
        is_looped = any(isinstance(case.parent(each.node), ast.For) for each in visit.onwards())
        if callee_name(node) == "ArrayDataset" and is_looped and not passes_through(visit, *LOADERS):
            loader = case.edit.spelling(node, "gluon") + ".data.DataLoader"
            fix = case.edit.replace((node, f"{loader}({case.edit.text(node)}, batch_size=1)"))
            yield case.lead(EVIDENT, visit, "gives samples, and no batches", fix)
