"""Reading variable names and loops from the user's source, for the generated code to reuse."""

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

_LOOPS = (ast.For, ast.While, ast.ListComp, ast.GeneratorExp)


@dataclass
class Hints:
    """The variable names and loops that the user wrote in one call of a block.

    `aliases` has `{"x": "identity"}` where its code says `identity = x`.
    """

    names: dict[Local, str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    wholes: dict[Local, str] = field(default_factory=dict)  # the name of several results, by the first
    in_loops: set[Site] = field(default_factory=set)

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


class _File:
    """What the functions of one source file assign, by where each assigned expression ends."""

    def __init__(self, path: str) -> None:
        self._assignments: dict[tuple[int | None, int | None], _Assignment] = {}
        self.looping_lines: set[int] = set()
        try:
            tree = ast.parse("".join(linecache.getlines(path)))
        except (SyntaxError, ValueError):  # The file has changed since it was run.
            return
        for function in (each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)):
            aliases: dict[str, str] = {}
            for node in ast.walk(function):
                if isinstance(node, _LOOPS):
                    self.looping_lines.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
                elif isinstance(node, ast.Assign):
                    self._note(node.value, node.targets[0], aliases)
                elif isinstance(node, ast.AugAssign):
                    self._note(node, node.target, aliases)

    def _note(self, value: ast.expr | ast.stmt, target: ast.expr, aliases: dict[str, str]) -> None:
        found = _Assignment((value.lineno, value.col_offset), _targets(target), aliases)
        self._assignments[value.end_lineno, value.end_col_offset] = found
        if isinstance(value, ast.Name) and found.targets[0]:
            aliases.setdefault(names.variable(value.id), found.targets[0])

    def assignment_at(self, site: Site) -> _Assignment | None:
        found = self._assignments.get((site.end_line, site.end_column))
        # A method's call over several lines is placed at the method's name.
        is_it = found and (found.start == (site.line, site.column) or found.start[0] < site.line)
        return found if is_it else None


def hints_of(
    statements: Sequence[Statement], calls: Sequence[Call], parts: Mapping[Value, Part]
) -> dict[Call, Hints]:
    hints: dict[Call, Hints] = defaultdict(Hints)
    file_at = functools.cache(_File)

    def read(call: Call, site: Site | None, values: Sequence[Value]) -> None:
        if not (site and call.owner.has_source):
            return
        if site.line in file_at(site.file).looping_lines:
            hints[call].in_loops.add(site)
        if found := file_at(site.file).assignment_at(site):
            hints[call].aliases.update(found.aliases)
            if len(found.targets) == 1 < len(values) and isinstance(first := parts.get(values[0]), Local):
                hints[call].wholes[first] = found.targets[0] or "parts"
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
            read(call.parent, call.site, call.results)
    written = [each for each in walk(statements) if each.node]
    for statement, following in zip(written, [*written[1:], None]):
        if statement.node and (following is None or following.span != statement.span):
            read(statement.call, statement.site, statement.node.outputs)
    return hints
