"""The names that the user's own code gives to values, read from its assignments."""

from __future__ import annotations

import ast
import functools
import linecache
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..ir.graph import Value
from ..record import Site
from . import names
from .code import Local, Part
from .outline import Call
from .statements import Statement, walk


@dataclass
class Hints:
    """For one call. `aliases` has `{"x": "identity"}` where its code says `identity = x`."""

    names: dict[Local, str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)

    def of(self, local: Local) -> str:
        return self.names.get(local) or local.hint


@dataclass(frozen=True)
class _Assignment:
    start: tuple[int, int]
    targets: list[str]  # "" for what is no plain name
    aliases: Mapping[str, str]


def _targets(target: ast.expr) -> list[str]:
    if isinstance(target, ast.Tuple | ast.List):
        return [name for each in target.elts for name in _targets(each)]
    return [names.variable(target.id) if isinstance(target, ast.Name) and target.id != "_" else ""]


@functools.lru_cache(maxsize=64)
def _assignments(source: str) -> dict[tuple[int | None, int | None], _Assignment]:
    """By where the assigned expression ends."""
    found = {}
    try:
        functions = [each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.FunctionDef)]
    except (SyntaxError, ValueError):  # The file has changed since it was run.
        return {}
    for function in functions:
        aliases: dict[str, str] = {}
        for node in ast.walk(function):
            if isinstance(node, ast.Assign | ast.AugAssign):
                is_plain = isinstance(node, ast.Assign)
                targets = _targets(node.targets[0] if isinstance(node, ast.Assign) else node.target)
                value = node.value if is_plain else node
                found[value.end_lineno, value.end_col_offset] = _Assignment(
                    (value.lineno, value.col_offset), targets, aliases
                )
                if isinstance(value, ast.Name) and targets[0]:
                    aliases.setdefault(names.variable(value.id), targets[0])
    return found


@functools.cache
def _assignment_at(site: Site) -> _Assignment | None:
    found = _assignments("".join(linecache.getlines(site.file))).get((site.end_line, site.end_column))
    # A method's call over several lines is placed at the method's name.
    return (
        found if found and (found.start == (site.line, site.column) or found.start[0] < site.line) else None
    )


def hints_of(
    statements: Sequence[Statement], calls: Sequence[Call], parts: Mapping[Value, Part]
) -> dict[Call, Hints]:
    hints: dict[Call, Hints] = defaultdict(Hints)

    def name(call: Call, site: Site | None, values: Sequence[Value]) -> None:
        if (
            call.owner.kind != "written"
            or site in (None, call.site)
            or not (found := site and _assignment_at(site))
        ):
            return
        hints[call].aliases.update(found.aliases)
        count = len(values) if len(values) == len(found.targets) else int(len(found.targets) > 1)
        for value, target in zip(values[:count], found.targets):
            if isinstance(local := parts.get(value), Local) and target:
                hints[call].names.setdefault(local, target)

    for call in calls:
        for argument, value in call.arguments:
            if isinstance(local := parts.get(value), Local):
                hints[call].names.setdefault(local, names.variable(argument))
    for call in calls:
        if call.parent:
            name(call.parent, call.site, call.results)
    written = [each for each in walk(statements) if each.node]
    for statement, following in zip(written, [*written[1:], None]):
        if statement.node and (following is None or following.site is not statement.site):
            name(statement.call, statement.site, statement.node.outputs)
    return hints
