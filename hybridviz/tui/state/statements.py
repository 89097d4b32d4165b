"""The file and the line on disk at which a live script can be stopped."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TypeGuard

from ...errors import InputError


def file_named(name: str, folder: Path, known: Iterable[str]) -> str | None:
    """`name` is a path, or the end of that of a file that is `known`, below `folder`, or installed."""
    if whole := next((each for each in (Path(name), folder / name) if each.is_file()), None):
        return os.path.abspath(whole)
    ending = os.sep + name.lstrip(os.sep)
    found = [each for each in known if each.endswith(ending) and os.path.isfile(each)]
    for depth in () if found else ("*", "*/*", "*/*/*"):
        found += [os.path.abspath(x) for x in folder.glob(f"{depth}/*.py") if str(x).endswith(ending)]
    if not found and os.sep in name:  # as in `gluoncv/loss.py`
        found = [os.path.abspath(x) for base in sys.path if (x := Path(base, name)).is_file()][:1]
    if len(found) > 1:
        raise InputError(
            f"{name} could be {' or '.join(os.path.relpath(each, folder) for each in found[:4])}"
        )
    return found[0] if found else None


def statement_line(path: str, line: int) -> int:
    """Where the statement at or after `line` starts. For a function, that is its first statement."""
    try:
        source = Path(path).read_bytes()
        tree = ast.parse(source)
    except (OSError, SyntaxError, ValueError):
        return line  # Running it will say what is wrong.
    if line > len(source.splitlines()):
        raise InputError(f"{os.path.basename(path)} has no line {line}")
    ahead = [each.lineno for each in ast.walk(tree) if _runs(each) and _last_own_line(each) >= line]
    if not ahead:
        raise InputError(f"no code runs at or after line {line} of {os.path.basename(path)}")
    return min(ahead)


def _runs(node: ast.AST) -> TypeGuard[ast.stmt]:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_declaration = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Global | ast.Nonlocal)
    return isinstance(node, ast.stmt) and not is_text and not is_declaration


def _last_own_line(statement: ast.stmt) -> int:
    """Without its body."""
    parts = [each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr | ast.withitem)]
    ends = [getattr(each, "end_lineno", 0) for part in parts for each in ast.walk(part)]
    is_compound = hasattr(statement, "body") or hasattr(statement, "cases")
    return max([statement.lineno, *ends]) if is_compound else statement.end_lineno or statement.lineno
