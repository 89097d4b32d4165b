"""Helpers for loops and names in the user's syntax."""

from __future__ import annotations

import ast
from typing import TypeGuard

from ...flow import callee_name
from ...flow.syntax import is_call


def names_in(node: ast.AST | None) -> list[ast.Name]:
    return [each for each in ast.walk(node) if isinstance(each, ast.Name)] if node else []


def is_range_loop(node: ast.AST | None) -> TypeGuard[ast.For | ast.comprehension]:
    return isinstance(node, ast.For | ast.comprehension) and callee_name(node.iter) == "range"


def iterated_by(loop: ast.For) -> ast.expr:
    """What it goes through, with or without `enumerate`."""
    source = loop.iter
    if is_call(source, "enumerate") and source.args:
        return source.args[0]
    return source
