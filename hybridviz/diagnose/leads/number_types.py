"""A number of the wrong type: text from a command line, or a fraction where a size is due."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ...flow import Visit, callee_name
from ...flow.libraries import argument
from ...flow.syntax import constant_of, is_call, receiver_of, variable_name
from .call_names import passes_through
from .case import Case, Lead
from .costs import EVIDENT, LIKELY, NUDGE, PLAUSIBLE, TELLTALE

_TEXT = re.compile(r"'str'|\bstr\b|multiply sequence|dtype\('<U|given a str|number.*, not '")
_FRACTION = re.compile(
    r"'(numpy\.)?float\d*' object cannot be interpreted|must be (integers|whole)|only integers|of integer"
    r"|\d\.\d+[,)\]]* is not valid|non-int"
)
_ENVIRONMENT = re.compile(r"(os\.)?(environ|getenv)|sys\.argv\[")
_CONVERTING = ("int", "float", "round", "len")


def mistyped_numbers(case: Case, message: str) -> Iterator[Lead]:
    if _TEXT.search(message):
        yield from (lead for visit in case.nodes.values() for lead in _text(case, visit))
    if _FRACTION.search(message):
        yield from (lead for visit in case.nodes.values() for lead in _fraction(case, visit))


def _option_of(case: Case, node: ast.AST) -> ast.Call | None:
    """The `add_argument` call that has `node` as the value of a keyword."""
    holder = case.parent(node)
    call = case.parent(holder)
    return call if isinstance(holder, ast.keyword) and is_call(call, "add_argument") else None


def _text(case: Case, visit: Visit) -> Iterator[Lead]:
    node, edit, value = visit.node, case.edit, constant_of(visit.node)

    def converted(cost: float, *types: str) -> Iterator[Lead]:
        for each in types:
            yield case.lead(cost, visit, "gives text", edit.wrap(node, each))

    if option := _option_of(case, node):
        if not argument(option, None, "type", "action") and (kind := _numeric_type(value)):
            fix = edit.pass_argument(option, "type", kind)
            yield case.lead(TELLTALE + NUDGE, visit, "has no type, so its value is text", fix, option)
    elif passes_through(visit, *_CONVERTING):
        return
    elif isinstance(value, str) and _numeric_type(value):
        yield case.lead(EVIDENT - NUDGE, visit, "is text, and no number", edit.replace((node, value)))
    elif isinstance(node, ast.Call | ast.Subscript) and _ENVIRONMENT.match(ast.unparse(node)):
        yield from converted(TELLTALE, "int", "float")
    elif _is_from_an_ini_file(case, visit):
        yield from converted(TELLTALE + NUDGE, "float", "int")


def _fraction(case: Case, visit: Visit) -> Iterator[Lead]:
    node, edit, value = visit.node, case.edit, constant_of(visit.node)
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    if option := _option_of(case, node):
        declared = argument(option, None, "type")
        if declared and variable_name(declared) == "float" and is_whole:
            fix = edit.replace((declared, "int"))
            yield case.lead(EVIDENT + NUDGE, visit, "makes a fraction of it", fix, option)
    elif isinstance(node, ast.BinOp) and not passes_through(visit, *_CONVERTING):
        sides = [case.value(visit.ref.at(each)) for each in (node.left, node.right)]
        if isinstance(node.op, ast.Div) and sides != [None, None]:
            cost = PLAUSIBLE - NUDGE if None in sides else EVIDENT - NUDGE
            fix = edit.replace((node, f"{edit.atom(node.left)} // {edit.atom(node.right)}"))
            yield case.lead(cost, visit, "gives a fraction", fix)
        elif isinstance(node.op, ast.Mult) and float in map(type, sides):
            yield case.lead(EVIDENT, visit, "gives a fraction", edit.wrap(node, "int"))
    elif callee_name(node) in ("asscalar", "item") and not passes_through(visit, *_CONVERTING):
        yield case.lead(LIKELY, visit, "gives a float, also for an index", edit.wrap(node, "int"))
    elif callee_name(node) == "asnumpy" and callee_name(receiver_of(node)) in ("argmax", "argmin", "topk"):
        yield case.lead(LIKELY, visit, "gives floats, also for indices", edit.follow(node, ".astype(int)"))
    elif type(value) is float and is_whole and value > 1:
        yield case.lead(LIKELY, visit, "is no whole number", edit.replace((node, str(int(value)))))


def _numeric_type(value: object) -> str | None:
    """The type that reads `value` as a number, if any does."""
    if not re.fullmatch(r"-?\d+(\.\d*)?(e-?\d+)?", str(value)):
        return None
    return "int" if str(value).lstrip("-").isdigit() else "float"


def _is_from_an_ini_file(case: Case, visit: Visit) -> bool:
    """Whether it looks up one value of a ConfigParser, rather than a section."""
    node, flow = visit.node, case.flow
    is_lookup = callee_name(node) == "get" or isinstance(node, ast.Subscript)
    is_section = isinstance(case.parent(node), ast.Subscript | ast.Attribute)
    if not (is_lookup and receiver_of(node)) or is_section or visit.ref.path:
        return False
    if any(callee_name(each.node) == "get" and not each.path for each in flow.copies(visit.ref)[1:]):
        return False
    return any(callee_name(each.node).endswith("ConfigParser") for each in flow.slice([visit.ref]))
