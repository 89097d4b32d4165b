"""Small questions about the user's syntax. Each takes any node, or None."""

from __future__ import annotations

import ast
from typing import Any

from ...flow import callee_name


def names_in(node: ast.AST | None) -> list[ast.Name]:
    return [each for each in ast.walk(node) if isinstance(each, ast.Name)] if node else []


def is_range_loop(node: Any) -> bool:
    return isinstance(node, ast.For | ast.comprehension) and callee_name(node.iter) == "range"


def iterated_by(loop: ast.For) -> ast.expr:
    """What it goes through, with or without `enumerate`."""
    source = loop.iter
    if isinstance(source, ast.Call) and callee_name(source) == "enumerate" and source.args:
        return source.args[0]
    return source
