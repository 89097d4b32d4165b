"""Questions about one piece of syntax. Each takes any node, or None."""

from __future__ import annotations

import ast
from typing import Any

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
FUNCTIONS = (*DEFINITIONS, ast.Lambda)
SEQUENCES = (ast.Tuple, ast.List, ast.Set)


def last_word(node: Any) -> str:
    """`b` for both `b` and `a.b`, and "" for other syntax."""
    return node.attr if isinstance(node, ast.Attribute) else variable_name(node)


def variable_name(node: Any) -> str:
    return node.id if isinstance(node, ast.Name) else ""


def defined_name(node: Any) -> str:
    """Of a `def` or a `class`."""
    return node.name if isinstance(node, (*DEFINITIONS, ast.ClassDef)) else ""


def callee_name(node: Any) -> str:
    """The last word of what a call calls, or "" for other syntax."""
    return last_word(node.func) if isinstance(node, ast.Call) else ""


def receiver_of(node: Any) -> Any:
    """`a` in `a.b(...)`, `a.b` and `a[i]`."""
    member = node.func if isinstance(node, ast.Call) else node
    return member.value if isinstance(member, ast.Attribute | ast.Subscript) else None


def arguments_in(call: ast.Call) -> list[ast.expr]:
    """The positional ones, and then the values of the keywords."""
    return [*call.args, *(each.value for each in call.keywords)]


def entries_of(node: Any) -> list[Any]:
    """Of a tuple, list or set that is written out."""
    return node.elts if isinstance(node, SEQUENCES) else []


def constant_of(node: Any) -> Any:
    return node.value if isinstance(node, ast.Constant) else None


def strings_in(node: ast.AST) -> list[Any]:
    return [each for each in ast.walk(node) if isinstance(constant_of(each), str)]


def names_in(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]


def is_operation(node: Any, *operators: type[ast.operator]) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, operators)


def is_stored(node: Any) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def is_loaded(node: Any) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Load)


def ordered_parameters(listed: ast.arguments) -> list[ast.arg]:
    """Those that can be given by position."""
    return [*listed.posonlyargs, *listed.args]


def defaults_in(listed: ast.arguments) -> dict[ast.arg, ast.expr]:
    pairs = [
        *zip(reversed(ordered_parameters(listed)), reversed(listed.defaults)),
        *zip(listed.kwonlyargs, listed.kw_defaults),
    ]
    return {parameter: default for parameter, default in pairs if default}


def start_of(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end_of(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset
