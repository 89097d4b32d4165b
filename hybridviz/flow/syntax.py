"""Small predicates and accessors for syntax nodes. Most take any node, or None."""

from __future__ import annotations

import ast
from types import EllipsisType
from typing import TypeGuard

from ..replay.sources import Placed

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
FUNCTIONS = (*DEFINITIONS, ast.Lambda)
SEQUENCES = (ast.Tuple, ast.List, ast.Set)

Definition = ast.FunctionDef | ast.AsyncFunctionDef
Function = Definition | ast.Lambda
Constant = str | bytes | int | float | complex | EllipsisType | None


def last_word(node: ast.AST | None) -> str:
    """`b` for both `b` and `a.b`, and "" for other syntax."""
    return node.attr if isinstance(node, ast.Attribute) else variable_name(node)


def variable_name(node: ast.AST | None) -> str:
    return node.id if isinstance(node, ast.Name) else ""


def defined_name(node: ast.AST | None) -> str:
    """Of a `def` or a `class`."""
    return node.name if isinstance(node, (*DEFINITIONS, ast.ClassDef)) else ""


def callee_name(node: ast.AST | None) -> str:
    """The last word of what a call calls, or "" for other syntax."""
    return last_word(node.func) if isinstance(node, ast.Call) else ""


def receiver_of(node: ast.AST | None) -> ast.expr | None:
    """`a` in `a.b(...)`, `a.b` and `a[i]`."""
    member = node.func if isinstance(node, ast.Call) else node
    return member.value if isinstance(member, ast.Attribute | ast.Subscript) else None


def arguments_in(call: ast.Call) -> list[ast.expr]:
    """The positional ones, and then the values of the keywords."""
    return [*call.args, *(each.value for each in call.keywords)]


def arguments_as_written(call: ast.Call) -> list[ast.expr | ast.keyword]:
    return [*call.args, *call.keywords]


def entries_of(node: ast.AST | None) -> list[ast.expr]:
    """Of a tuple, list or set that is written out."""
    return node.elts if isinstance(node, SEQUENCES) else []


def constant_of(node: ast.AST | None) -> Constant:
    return node.value if isinstance(node, ast.Constant) else None


def strings_in(node: ast.AST) -> list[ast.Constant]:
    return [each for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)]


def names_in(node: ast.AST | None) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name)] if node else []


def is_call(node: ast.AST | None, *names: str) -> TypeGuard[ast.Call]:
    """Whether it calls a function or a method that has one of these names."""
    return isinstance(node, ast.Call) and callee_name(node) in names


def is_operation(node: ast.AST | None, *operators: type[ast.operator]) -> TypeGuard[ast.BinOp]:
    return isinstance(node, ast.BinOp) and isinstance(node.op, operators)


def is_stored(node: ast.AST | None) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def is_loaded(node: ast.AST | None) -> bool:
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


def start_of(node: Placed) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end_of(node: Placed) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0
