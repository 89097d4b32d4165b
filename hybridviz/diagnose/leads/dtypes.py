"""Leads for a wrong dtype: one that is written out, or a cast that is missing."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...flow import Visit, callee_name
from ...flow.libraries import argument
from ...flow.syntax import constant_of, entries_of, is_call, last_word
from .case import Case, Lead
from .costs import IN_VAIN, LIKELY, NUDGE

_ALIASES = {
    "float": "float64",
    "double": "float64",
    "half": "float16",
    "int": "int64",
    "long": "int64",
    "bool_": "bool",
}


def _dtype_named(node: ast.AST) -> str | None:
    word = last_word(node) or constant_of(node)
    if not isinstance(word, str):
        return None
    word = _ALIASES.get(word, word)
    return word if word.rstrip("0123456789") in ("float", "int", "uint", "bool") else None


def written_dtypes(case: Case) -> Iterator[Lead]:
    for node, visit in case.nodes.items() if case.change == "dtype" else ():
        is_builtin_call = isinstance(node, ast.Name) and case.is_called(node)  # `float(x)`
        if _dtype_named(node) != case.have or is_builtin_call:
            continue
        if isinstance(node, ast.Attribute):
            text = ast.unparse(node).replace(case.have, case.want)
        else:
            text = case.edit.literal(node, case.want)
        cost = LIKELY + IN_VAIN * is_cast_later(case, visit)
        yield case.lead(cost, visit, f"{case.have} is chosen here", case.edit.replace((node, text)))


def left_uncast(case: Case) -> Iterator[Lead]:
    """`x, y.astype("float32")`"""
    for node, visit in case.nodes.items() if case.change == "dtype" else ():
        others = [each for each in entries_of(case.parent(node)) if each is not node]
        casts = [each.args[0] for each in others if is_call(each, "astype") and each.args]
        cast = next((each for each in casts if _dtype_named(each) == case.want), None)
        if cast and isinstance(node, ast.Name):
            fix = case.edit.follow(node, f".astype({case.edit.text(cast)})")
            cost = LIKELY + NUDGE + IN_VAIN * is_cast_later(case, visit)
            yield case.lead(cost, visit, f"is left {case.have}, beside what is cast", fix)


def is_cast_later(case: Case, visit: Visit) -> bool:
    """Whether the value is given the wanted dtype on its way to the failure."""
    for call in (each.ref for each in visit.onwards() if isinstance(each.node, ast.Call)):
        given = argument(call.node, 0 if callee_name(call.node) == "astype" else None, "dtype")
        if given and any(_dtype_named(each.node) == case.want for each in case.flow.makers(call.at(given))):
            return True
    return False
