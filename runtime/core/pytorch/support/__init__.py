"""Functions and layers that PyTorch lacks. They are never imported here: their source is copied."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import resources


@dataclass(frozen=True)
class Definition:
    """The source of one support function or class."""

    source: str
    names: frozenset[str]  # all that it mentions
    settings: dict[str, ast.expr | None]  # a function's keyword-only parameters, with their defaults


def names_in(syntax: ast.AST) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(syntax) if isinstance(node, ast.Name))


def _settings(node: ast.FunctionDef | ast.ClassDef) -> dict[str, ast.expr | None]:
    if isinstance(node, ast.ClassDef):
        return {}
    return {each.arg: default for each, default in zip(node.args.kwonlyargs, node.args.kw_defaults)}


@functools.cache
def definitions() -> dict[str, Definition]:
    found = {}
    for file in sorted(resources.files(__name__).iterdir(), key=lambda file: file.name):
        if file.name.endswith(".py") and not file.name.startswith("_"):
            text = file.read_text("utf-8")
            for node in ast.parse(text).body:
                if isinstance(node, ast.FunctionDef | ast.ClassDef):
                    first = min(each.lineno for each in (node, *node.decorator_list))
                    source = "\n".join(text.splitlines()[first - 1 : node.end_lineno])
                    found[node.name] = Definition(source, names_in(node), _settings(node))
    return found


def needed_by(names: Iterable[str]) -> list[Definition]:
    """The definitions of these names, and of all that those use."""
    known, wanted = definitions(), set(names)
    while more := {name for each in wanted & known.keys() for name in known[each].names} - wanted:
        wanted |= more
    return [definition for name, definition in known.items() if name in wanted]
