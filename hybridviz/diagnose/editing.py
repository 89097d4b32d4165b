"""`Editor`: builds fixes that replace some syntax, and leave the rest of its lines as they are."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from ..flow.syntax import DEFINITIONS, arguments_as_written, end_of, start_of
from ..replay.sources import Placed, Sources
from .finding import Edit, Fix

MAX_SHOWN_CHARACTERS = 100
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant, ast.List, ast.ListComp)
_COMMENT = re.compile(r"\s+#[^'\"]*$")
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")

# The first and last line to replace, and the new lines. An insertion ends before it begins.
LineEdit = tuple[int, int, Sequence[str]]


class Editor:
    """Makes edits of the user's source.

    Each method gives None where the line is in an installed package, which is not the user's to edit.
    """

    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    def text(self, node: Placed) -> str:
        """As it is written."""
        lines = self._lines(node)
        lines[-1] = lines[-1].encode()[: node.end_col_offset].decode()
        lines[0] = lines[0].encode()[node.col_offset :].decode()
        return "\n".join(lines)

    def atom(self, node: Placed) -> str:
        """Its text, in brackets unless a method can follow it as it is."""
        return self.text(node) if isinstance(node, _ATOMS) else f"({self.text(node)})"

    def literal(self, near: ast.AST, value: object) -> str:
        """`value` with the quotes that the file of `near` prefers."""
        text, code = repr(value), "".join(line for line in self._file(near) if '"""' not in line)
        prefers_double = code.count('"') >= code.count("'")
        return text.replace("'", '"') if prefers_double and '"' not in text else text

    def member(self, owner: str, name: str, is_key: bool, near: ast.AST) -> str:
        return f"{owner}[{self.literal(near, name)}]" if is_key else f"{owner}.{name}"

    def _file(self, near: ast.AST) -> list[str]:
        return self._sources.lines(self._sources.file_of(near))

    def _lines(self, node: Placed) -> list[str]:
        return self._file(node)[node.lineno - 1 : node.end_lineno]

    def _fix(self, node: Placed, text: str, *edits: LineEdit) -> Fix | None:
        file = self._sources.file_of(node)
        if _INSTALLED.search(file):
            return None
        made = tuple(Edit(file, first, last, "\n".join(lines)) for first, last, lines in edits)
        return Fix(text, self._sources.place(node), edits=made)

    # Expressions

    def replace(self, *changes: tuple[Placed, str], text: str = "") -> Fix | None:
        """The changes are to syntax of one file that does not overlap."""
        node = changes[0][0]
        first, last = min(x.lineno for x, _ in changes), max(end_of(x)[0] for x, _ in changes)
        rows = [line.encode() for line in self._file(node)[first - 1 : last]]  # Columns count bytes.
        for each, new in sorted(changes, key=lambda change: start_of(change[0]), reverse=True):
            start, end = each.lineno - first, end_of(each)[0] - first
            before, after = rows[start][: each.col_offset], rows[end][each.end_col_offset :]
            rows[start : end + 1] = [before + new.encode() + after]
        lines = b"\n".join(rows).decode().split("\n")
        shown = " ".join(_COMMENT.sub("", line).strip() for line in lines)
        if len(shown) > MAX_SHOWN_CHARACTERS:
            shown = ", ".join(" ".join(new.split()) for _, new in changes)
        return self._fix(node, text or shown, (first, last, lines))

    def reduce_to(self, node: Placed, operand: Placed) -> Fix | None:
        """Leave out what `node` does to `operand`."""
        return self.replace((node, self.atom(operand)))

    def wrap(self, node: Placed, function: str) -> Fix | None:
        is_bare_tuple = isinstance(node, ast.Tuple) and not self.text(node).startswith("(")
        return self.replace((node, f"{function}({self.atom(node) if is_bare_tuple else self.text(node)})"))

    def swap(self, first: Placed, second: Placed) -> Fix | None:
        return self.replace((first, self.text(second)), (second, self.text(first)))

    def follow(self, node: Placed, method: str) -> Fix | None:
        """`method`, such as ".T", applied to the value of `node`."""
        return self.replace((node, self.atom(node) + method))

    def pass_argument(self, call: ast.Call, keyword: str, value: str) -> Fix | None:
        if given := next((each.value for each in call.keywords if each.arg == keyword), None):
            return self.replace((given, value))
        added = f"{keyword}={value}"
        named: list[Placed] = [*call.args, *(each for each in call.keywords if each.arg)]
        last = max(named, key=end_of, default=None)
        if last is None and call.keywords:  # only `**options`
            return self.replace((call.keywords[0], f"{added}, {self.text(call.keywords[0])}"))
        if last is None or not self._can_be_followed(last, call):
            return self._call_with(call, [*map(self.text, arguments_as_written(call)), added])
        return self.replace((last, f"{self.text(last)}, {added}"))

    def _can_be_followed(self, last: Placed, call: ast.Call) -> bool:
        """Not if it has brackets of its own, or is a generator that shares those of the call."""
        rest = self._file(call)[end_of(last)[0] - 1 : call.end_lineno]
        rest[-1] = rest[-1].encode()[: call.end_col_offset].decode()
        rest[0] = rest[0].encode()[last.end_col_offset :].decode()
        code = "".join(line.partition("#")[0].strip() for line in rest)
        return code == ")" or code.startswith(",")

    def drop_argument(self, call: ast.Call, given: ast.expr | ast.keyword) -> Fix | None:
        kept: list[Placed] = [each for each in call.args if each is not given]
        kept += [each for each in call.keywords if given not in (each, each.value)]
        return self._call_with(call, list(map(self.text, kept)))

    def _call_with(self, call: ast.Call, arguments: list[str]) -> Fix | None:
        return self.replace((call, f"{self.text(call.func)}({', '.join(arguments)})"))

    # Statements

    def _statement(self, node: Placed) -> ast.stmt:
        statement = self._sources.enclosing(node, ast.stmt)
        assert statement is not None
        return statement

    def _indent(self, statement: ast.stmt) -> str | None:
        """None unless it has its lines to itself, which an `elif` and the two of `a; b` have not."""
        lines = self._lines(statement)
        before = lines[0].encode()[: statement.col_offset].decode()
        after = lines[-1].encode()[statement.end_col_offset :].decode().partition("#")[0]
        is_elif = isinstance(statement, ast.If) and lines[0].lstrip().startswith("elif")
        return None if before.strip() or after.strip("; \t") or is_elif else before

    def _indent_unit(self, near: ast.AST) -> str:
        return "\t" if any(line.startswith("\t") for line in self._file(near)) else "    "

    def _insertion(self, statement: ast.stmt, lines: list[str], after: bool) -> LineEdit:
        decorators = statement.decorator_list if isinstance(statement, (*DEFINITIONS, ast.ClassDef)) else []
        line = end_of(statement)[0] + 1 if after else min([statement.lineno, *(x.lineno for x in decorators)])
        return line, line - 1, lines

    def _removal(self, statement: ast.stmt, indent: str) -> LineEdit:
        holder = self._sources.parent(statement)
        is_alone = holder and any(block == [statement] for _, block in ast.iter_fields(holder))
        return statement.lineno, end_of(statement)[0], [indent + "pass"] if is_alone else []

    def insert(self, node: Placed, code: str, after: bool = False) -> Fix | None:
        statement = self._statement(node)
        if (indent := self._indent(statement)) is None:
            return None
        lines = code.splitlines()
        text = f"add `{lines[0]}` {'after' if after else 'before'} this line"
        return self._fix(statement, text, self._insertion(statement, [indent + x for x in lines], after))

    def remove(self, node: Placed) -> Fix | None:
        statement = self._statement(node)
        if (indent := self._indent(statement)) is None:
            return None
        return self._fix(statement, "remove this line", self._removal(statement, indent))

    def move(self, node: Placed, beside: Placed, after: bool = False) -> Fix | None:
        statement, other = self._statement(node), self._statement(beside)
        old, new = self._indent(statement), self._indent(other)
        if old is None or new is None or self._sources.file_of(statement) != self._sources.file_of(other):
            return None
        lines = [new + each.removeprefix(old) for each in self._lines(statement)]
        text = f"move this line {'after' if after else 'before'} line {other.lineno}"
        return self._fix(statement, text, self._removal(statement, old), self._insertion(other, lines, after))

    def enclose(self, first: Placed, last: Placed, header: str) -> Fix | None:
        """Put the statements from `first` to `last`, which are siblings, under `header`."""
        first, last = self._statement(first), self._statement(last)
        if (indent := self._indent(first)) is None:
            return None
        unit, lines = self._indent_unit(first), self._file(first)[first.lineno - 1 : last.end_lineno]
        body = [unit + line if line.strip() else line for line in lines]
        block = body if self._follows(first, header) else [indent + header, *body]
        return self._fix(first, f"move this line inside `{header}`", (first.lineno, end_of(last)[0], block))

    def _follows(self, statement: ast.stmt, header: str) -> bool:
        """Whether the statement before it is a block with this header, which it can join."""
        body = getattr(self._sources.parent(statement), "body", [])
        if statement not in body[1:]:
            return False
        return self._lines(body[body.index(statement) - 1])[0].strip() == header

    def unwrap(self, block: ast.With) -> Fix | None:
        """Keep the body of a `with`, and drop its header."""
        outer, inner = self._indent(block), self._indent(block.body[0])
        if outer is None or inner is None or len(block.items) > 1:
            return None
        lines = self._lines(block)[block.body[0].lineno - block.lineno :]
        body = [outer + line.removeprefix(inner) if line.strip() else line for line in lines]
        text = f"run this without `with {self.text(block.items[0].context_expr)}:`"
        return self._fix(block, text, (block.lineno, end_of(block)[0], body))

    def spelling(self, near: ast.AST, name: str) -> str:
        """How the file of `near` reaches `mxnet.<name>`, such as "autograd"."""
        tree = self._sources.tree(self._sources.file_of(near))
        imports = [x for x in ast.walk(tree) if isinstance(x, ast.Import | ast.ImportFrom)] if tree else []
        root = "mxnet"
        for statement in imports:
            package = statement.module or "" if isinstance(statement, ast.ImportFrom) else ""
            for alias in statement.names:
                if alias.name in (name, f"mxnet.{name}") and "mxnet" in package + alias.name:
                    return alias.asname or alias.name
                if alias.name == "mxnet" and alias.asname:
                    root = alias.asname
        return f"{root}.{name}"


def available(*fixes: Fix | None) -> list[Fix]:
    return [each for each in fixes if each]


def joined(first: Fix | None, second: Fix | None) -> Fix | None:
    if not (first and second):
        return None
    return Fix(f"{first.text}, and {second.text}", first.site, edits=first.edits + second.edits)
