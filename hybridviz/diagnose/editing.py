"""Fixes that are edits: each replaces some syntax, and leaves the rest of its lines as they are."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import Any

from ..replay.sources import Sources
from .finding import Edit, Fix

MAX_SHOWN_CHARACTERS = 100
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant, ast.List, ast.ListComp)


class Editor:
    """Each method gives None where the line is in an installed package, which is not the user's to edit."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    def text(self, node: Any) -> str:
        """As it is written."""
        lines = self._lines(node)
        lines[-1] = lines[-1].encode()[: node.end_col_offset].decode()
        lines[0] = lines[0].encode()[node.col_offset :].decode()
        return "\n".join(lines)

    def atom(self, node: Any) -> str:
        """Its text, in brackets unless a method can follow it as it is."""
        return self.text(node) if isinstance(node, _ATOMS) else f"({self.text(node)})"

    def literal(self, near: Any, value: Any) -> str:
        """`value` with the quotes that the file of `near` prefers."""
        text, lines = repr(value), self._sources.lines(self._sources.file_of(near))
        double, single = (sum(line.count(quote) for line in lines if '"""' not in line) for quote in "\"'")
        return text.replace("'", '"') if double >= single and '"' not in text else text

    def _lines(self, node: Any) -> list[str]:
        return self._sources.lines(self._sources.file_of(node))[node.lineno - 1 : node.end_lineno]

    def _fix(self, node: Any, text: str, *edits: tuple[int, int, Sequence[str]]) -> Fix | None:
        file = self._sources.file_of(node)
        if re.search(r"[/\\](site|dist)-packages[/\\]", file):
            return None
        made = tuple(Edit(file, first, last, "\n".join(lines)) for first, last, lines in edits)
        return Fix(text, self._sources.place(node), edits=made)

    def replace(self, *changes: tuple[Any, str], text: str = "") -> Fix | None:
        """The changes are to syntax of one file that does not overlap."""
        node = changes[0][0]
        first, last = min(x.lineno for x, _ in changes), max(x.end_lineno for x, _ in changes)
        lines = self._sources.lines(self._sources.file_of(node))[first - 1 : last]
        rows = [line.encode() for line in lines]
        for each, new in sorted(changes, key=lambda x: (x[0].lineno, x[0].col_offset), reverse=True):
            start, end = each.lineno - first, each.end_lineno - first
            rows[start : end + 1] = [
                rows[start][: each.col_offset] + new.encode() + rows[end][each.end_col_offset :]
            ]
        after = b"\n".join(rows).decode().split("\n")
        shown = " ".join(re.sub(r"\s+#[^'\"]*$", "", line).strip() for line in after)
        if len(shown) > MAX_SHOWN_CHARACTERS:
            shown = ", ".join(" ".join(new.split()) for _, new in changes)
        return self._fix(node, text or shown, (first, last, after))

    def swap(self, first: Any, second: Any) -> Fix | None:
        return self.replace((first, self.text(second)), (second, self.text(first)))

    def follow(self, node: Any, method: str) -> Fix | None:
        """`method`, such as ".T", applied to the value of `node`."""
        return self.replace((node, self.atom(node) + method))

    def pass_argument(self, call: ast.Call, keyword: str, value: str) -> Fix | None:
        if given := next((each.value for each in call.keywords if each.arg == keyword), None):
            return self.replace((given, value))
        plain = [*call.args, *(each for each in call.keywords if each.arg)]
        last = max(plain, key=lambda each: (each.end_lineno, each.end_col_offset), default=None)
        if last is None and not call.keywords:
            return self.replace((call, f"{self.text(call.func)}({keyword}={value})"))
        if last is None:
            return self.replace((call.keywords[0], f"{keyword}={value}, {self.text(call.keywords[0])}"))
        return self.replace((last, f"{self.text(last)}, {keyword}={value}"))

    def drop_argument(self, call: ast.Call, given: Any) -> Fix | None:
        kept = [
            self.text(x) for x in (*call.args, *call.keywords) if given not in (x, getattr(x, "value", None))
        ]
        return self.replace((call, f"{self.text(call.func)}({', '.join(kept)})"))

    # Statements

    def _statement(self, node: Any) -> Any:
        return self._sources.enclosing(node, ast.stmt)

    def _indent(self, statement: Any) -> str | None:
        """None if it shares its line with another."""
        before = self._lines(statement)[0].encode()[: statement.col_offset].decode()
        return None if before.strip() else before

    def _unit(self, statement: Any) -> str:
        return (
            "\t"
            if any(x.startswith("\t") for x in self._sources.lines(self._sources.file_of(statement)))
            else "    "
        )

    def insert(self, node: Any, code: str, after: bool = False) -> Fix | None:
        statement = self._statement(node)
        if (indent := self._indent(statement)) is None:
            return None
        line = statement.end_lineno + 1 if after else statement.lineno
        text = f"add `{code.splitlines()[0]}` {'after' if after else 'before'} this line"
        return self._fix(statement, text, (line, line - 1, [indent + each for each in code.splitlines()]))

    def _removal(self, statement: Any, indent: str) -> tuple[int, int, list[str]]:
        is_alone = any(x == [statement] for _, x in ast.iter_fields(self._sources.parent(statement)))  # type: ignore[arg-type]
        return statement.lineno, statement.end_lineno, [indent + "pass"] * is_alone

    def remove(self, node: Any) -> Fix | None:
        statement = self._statement(node)
        indent = self._indent(statement)
        return (
            None
            if indent is None
            else self._fix(statement, "remove this line", self._removal(statement, indent))
        )

    def move(self, node: Any, beside: Any, after: bool = False) -> Fix | None:
        statement, other = self._statement(node), self._statement(beside)
        old, new = self._indent(statement), self._indent(other)
        if old is None or new is None or self._sources.file_of(statement) != self._sources.file_of(other):
            return None
        line = other.end_lineno + 1 if after else other.lineno
        lines = [new + each.removeprefix(old) for each in self._lines(statement)]
        text = f"move this line {'after' if after else 'before'} line {other.lineno}"
        return self._fix(statement, text, self._removal(statement, old), (line, line - 1, lines))

    def enclose(self, first: Any, last: Any, header: str) -> Fix | None:
        """Put the statements from `first` to `last`, which are siblings, under `header`."""
        first, last = self._statement(first), self._statement(last)
        if (indent := self._indent(first)) is None:
            return None
        lines = self._sources.lines(self._sources.file_of(first))[first.lineno - 1 : last.end_lineno]
        body = [self._unit(first) + line if line.strip() else line for line in lines]
        holder: Any = self._sources.parent(first)
        siblings = holder.body if first in holder.body else []
        before = siblings[: siblings.index(first)][-1:] if siblings else []
        is_continued = before and self._lines(before[0])[0].strip() == header
        edit = first.lineno, last.end_lineno, body if is_continued else [indent + header, *body]
        return self._fix(first, f"move this line inside `{header}`", edit)

    def unwrap(self, block: ast.With) -> Fix | None:
        """Keep the body of a `with`, and drop its header."""
        outer, inner = self._indent(block), self._indent(block.body[0])
        if outer is None or inner is None or len(block.items) > 1:
            return None
        lines = self._lines(block)[block.body[0].lineno - block.lineno :]
        body = [outer + line.removeprefix(inner) if line.strip() else line for line in lines]
        text = f"run this without `with {self.text(block.items[0].context_expr)}:`"
        return self._fix(block, text, (block.lineno, block.end_lineno or 0, body))

    def spelling(self, near: Any, name: str) -> str:
        """How the file of `near` reaches `mxnet.<name>`, such as "autograd"."""
        tree = self._sources.tree(self._sources.file_of(near))
        root = "mxnet"
        for node in ast.walk(tree) if tree else ():
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if (
                    alias.name in (name, f"mxnet.{name}")
                    and "mxnet" in f"{getattr(node, 'module', '')}{alias.name}"
                ):
                    return alias.asname or alias.name
                root = alias.asname or root if alias.name == "mxnet" else root
        return f"{root}.{name}"


def joined(first: Fix | None, second: Fix | None) -> Fix | None:
    if not (first and second):
        return None
    return Fix(f"{first.text}, and {second.text}", first.site, edits=first.edits + second.edits)
