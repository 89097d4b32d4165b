"""The source that a trace embeds, as lines and as syntax."""

from __future__ import annotations

import ast
import hashlib
import os
import re
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from .files import FileNames
from .model import Site

N = TypeVar("N", bound=ast.AST)
MAX_BORROWED_CHARACTERS = 2_000_000
Placed = ast.expr | ast.stmt | ast.arg | ast.keyword | ast.alias  # syntax that has a position
_SPANNED = ast.expr, ast.stmt


class Sources:
    """The source files of a run, with the mapping between sites and syntax nodes."""

    def __init__(self) -> None:
        self._lines: dict[str, list[str]] = {}
        self._spans: dict[str, dict[tuple[int, int, int, int], ast.expr | ast.stmt]] = {}
        self._trees: dict[str, ast.Module | None] = {}
        self._parents: dict[ast.AST | None, ast.AST] = {}
        self._nodes: dict[ast.AST, list[ast.AST]] = {}
        self._files: dict[ast.AST, str] = {}
        self.modules: dict[str, str] = {}  # the user's: name to file
        self.names = FileNames()
        self._digests: dict[str, str] = {}
        self.borrowed: dict[str, str] = {}  # texts that were read from disk, and that the trace lacks

    def add_module(self, name: str, file: str, digest: str) -> None:
        self.modules[name], self._digests[file] = file, digest
        self.names.add(file)

    def _borrow(self, file: str) -> None:
        """A module that no event cites is read when it is needed, if it is still as it ran."""
        digest = self._digests.pop(file)
        try:
            with tokenize.open(file) as stream:
                text = stream.read(MAX_BORROWED_CHARACTERS)
        except (OSError, SyntaxError, ValueError):
            return
        text += "\n" * (not text.endswith("\n"))
        if hashlib.sha256(text.encode(errors="replace")).hexdigest() == digest:
            self.add(file, text)
            self.borrowed[file] = text

    def add(self, file: str, text: str | None) -> None:
        self.names.add(file)
        if not self._lines.get(file):
            self._trees.pop(file, None)
        self._lines[file] = re.split(r"\r\n|\r|\n", text) if text else []

    @property
    def files(self) -> list[str]:
        return list(self._lines)

    def lines(self, file: str) -> list[str]:
        if (
            file not in self._lines
            and file in self._digests
            and file.endswith(".py")
            and os.path.isfile(file)
        ):
            self._borrow(file)
        return self._lines.get(file, [])

    def line(self, file: str, number: int) -> str:
        lines = self.lines(file)
        return lines[number - 1] if 0 < number <= len(lines) else ""

    def span(self, site: Site) -> tuple[int, int]:
        """The characters of its first line that `site` covers."""
        line = self.line(site.file, site.line)
        if site.column is None or site.end_column is None:
            return len(line) - len(line.lstrip()), len(line.rstrip())
        end = _characters(line, site.end_column) if site.end_line == site.line else len(line.rstrip())
        return _characters(line, site.column), end

    def text(self, site: Site) -> str:
        """What `site` covers, on one line."""
        node = self.expression(site)
        if node is not None:
            return self.text_of(site.file, node)
        start, end = self.span(site)
        return self.line(site.file, site.line)[start:end]

    def text_of(self, file: str, node: Placed) -> str:
        if node.lineno != node.end_lineno:
            return ast.unparse(node)
        return self.line(file, node.lineno).encode()[node.col_offset : node.end_col_offset].decode()

    # Syntax

    def tree(self, file: str) -> ast.Module | None:
        if file not in self._trees:
            self._trees[file], self._spans[file] = None, {}
            try:
                with warnings.catch_warnings(action="ignore"):
                    tree = self._trees[file] = ast.parse("\n".join(self.lines(file)))
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                return None
            nodes, parents, spans = self._nodes.setdefault(tree, [tree]), self._parents, self._spans[file]
            for node in nodes:  # in the order of `ast.walk`
                for child in ast.iter_child_nodes(node):
                    parents[child] = node
                    nodes.append(child)
                if isinstance(node, _SPANNED):
                    spans[_span_of(node)] = node
            self._files.update(dict.fromkeys(nodes, file))
        return self._trees[file]

    def nodes_of(self, tree: ast.Module) -> list[ast.AST]:
        return self._nodes[tree]

    def expression(self, site: Site | None) -> ast.expr | ast.stmt | None:
        """The syntax at `site`: an expression or a statement, or for a whole line, its first statement."""
        if site is None or self.tree(site.file) is None:
            return None
        spans = self._spans[site.file]
        if site.column is None or site.end_column is None:
            return next((node for span, node in spans.items() if span[0] == site.line), None)
        found = spans.get((site.line, site.column, site.end_line, site.end_column))
        # A method call that spans lines is reported from the line of its name.
        ending = (node for span, node in spans.items() if span[2:] == (site.end_line, site.end_column))
        return found or next((node for node in ending if isinstance(node, ast.Call)), None)

    def parent(self, node: ast.AST | None) -> ast.AST | None:
        return self._parents.get(node)

    def file_of(self, node: ast.AST) -> str:
        return self._files[node]

    def place(self, node: Placed) -> Site:
        """The site of any syntax of these sources."""
        line, column, end_line, end_column = _span_of(node)
        function = self.function_around(node)
        name = function.name if function else "<module>"
        return Site(self._files[node], line, end_line, column, end_column, name, names=self.names)

    def function_around(self, node: ast.AST | None) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        while node is not None and not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node = self._parents.get(node)
        return node

    def enclosing(self, node: ast.AST | None, kind: type[N]) -> N | None:
        """The innermost `kind` that is `node` or holds it."""
        while node is not None and not isinstance(node, kind):
            node = self._parents.get(node)
        return node

    def site_of(self, node: Placed, near: Site) -> Site:
        """The site of other syntax in the file of `near`."""
        line, column, end_line, end_column = _span_of(node)
        return replace(near, line=line, end_line=end_line, column=column, end_column=end_column)

    def variable_for(self, made: Site | None, called: Site | None) -> str | None:
        """The name that a new object ends up under, through functions that return it; or the one `called`."""
        name = None
        for site in made.outwards() if made else ():
            if site.in_library and made and not made.in_library:  # A framework called the user's function.
                break
            syntax = self.expression(site)
            name, holder = next(self._targets(syntax), name), self._parents.get(syntax)
            function = self.function_around(syntax)
            returned = [n.value for n in ast.walk(function) if isinstance(n, ast.Return)] if function else []
            if not isinstance(holder, ast.Return) and name not in [
                getattr(each, "id", "") for each in returned
            ]:
                break
        callee = getattr(self.expression(called), "func", None)
        return name or (callee.id if isinstance(callee, ast.Name) else None)

    def _targets(self, node: ast.AST | None) -> Iterator[str]:
        holder, index = self._parents.get(node), None
        if isinstance(holder, ast.Tuple) and isinstance(node, ast.expr):
            index, holder = holder.elts.index(node), self._parents.get(holder)
        for target in holder.targets if isinstance(holder, ast.Assign) else ():
            if isinstance(target, ast.Tuple) and index is not None and index < len(target.elts):
                target = target.elts[index]
            if isinstance(target, ast.Name | ast.Attribute):
                yield target.id if isinstance(target, ast.Name) else target.attr


def _span_of(node: Placed) -> tuple[int, int, int, int]:
    return node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0


def _characters(line: str, offset: int) -> int:
    return len(line.encode()[:offset].decode(errors="ignore"))
