"""Slips in the data, the settings, the wiring, the loading and the loops of any program.

Each keeps the file's line numbers. None knows the programs, or the rules that are judged.
"""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from mistakes import Mistake

CONVERSIONS = {"astype", "asnumpy", "asscalar", "array", "asarray", "stack", "transform", "transform_first"}
SHAPINGS = {"reshape", "transpose", "swapaxes", "expand_dims", "squeeze", "flatten", "resize", "mean", "sum"}
MODULES = {"np", "numpy", "nd", "mx.nd", "F", "npx"}
OTHER_DTYPES = {"float32": ("float64", "int32"), "uint8": ("float64",), "int32": ("float64",)}
LOADING = re.compile(r"load|save|import|export|bind|set_params")

Change = tuple[Any, str]  # a node, and the text to put in its place
Slip = tuple[str, list[Change]]


def _callee(node: Any) -> str:
    function = getattr(node, "func", None)
    return getattr(function, "attr", None) or getattr(function, "id", "")


def _is_int(node: Any) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int


class Slips:
    def __init__(self, file: str, source: str) -> None:
        self._file, self._source, self._tree = file, source, ast.parse(source)
        self._parents = {x: node for node in ast.walk(self._tree) for x in ast.iter_child_nodes(node)}

    def __iter__(self) -> Iterator[Mistake]:
        operators = self._numbers, self._steps, self._axes, self._swaps, self._variables, self._loops
        for node in ast.walk(self._tree):
            for kind, changes in (slip for operator in operators for slip in operator(node)):
                if (spoiled := self._with(changes)) == self._source:
                    continue
                is_loading = any(LOADING.search(_callee(x)) for x in self._outwards(node))
                # What is taken out of a list leaves no line, so any line of the list is right.
                places = [x if text else self._parents[self._parents[x]] for x, text in changes]
                lines = range(min(x.lineno for x in places), max(x.end_lineno for x in places) + 1)
                what = "; ".join(f"{self._text(x)} → {text}" for x, text in changes)
                yield Mistake(self._file, lines, "loading" if is_loading else kind, what, spoiled)

    def _outwards(self, node: Any) -> Iterator[Any]:
        while node is not None:
            yield node
            node = self._parents.get(node)

    def _text(self, node: Any) -> str:
        return ast.get_source_segment(self._source, node) or ""

    def _with(self, changes: list[Change]) -> str:
        lines = self._source.encode().splitlines(keepends=True)
        for node, text in sorted(changes, key=lambda each: (-each[0].lineno, -each[0].col_offset)):
            before, after = lines[node.lineno - 1], lines[node.end_lineno - 1][node.end_col_offset :]
            line = before[: node.col_offset] + text.encode() + (after if text else after.lstrip(b", "))
            lines[node.lineno - 1 : node.end_lineno] = [line]
        return b"".join(lines).decode()

    def _exchanged(self, first: Any, second: Any) -> list[Change]:
        return [(first, self._text(second)), (second, self._text(first))]

    def _numbers(self, node: Any) -> Iterator[Slip]:
        holder = self._parents.get(node)
        if _is_int(node) and node.value > 1:
            is_named = isinstance(holder, ast.Assign | ast.AnnAssign | ast.Dict | ast.arguments)
            is_setting = is_named or _callee(self._parents[holder]) in ("add_argument", "SimpleNamespace")
            for value in (node.value + 1, node.value - 1, node.value * 2):
                yield "setting" if is_setting else "inline number", [(node, str(value))]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            for other in OTHER_DTYPES.get(node.value, ()):
                yield "cast", [(node, f'"{other}"')]
            if LOADING.search(_callee(holder)):
                yield "loading", [(node, f'"{re.sub(r"^[a-z]+", "model", node.value)}"')]

    def _steps(self, node: Any) -> Iterator[Slip]:
        if isinstance(node, ast.Attribute) and node.attr == "T":
            yield "dropped step", [(node, self._text(node.value))]
        elif (name := _callee(node)) in CONVERSIONS | SHAPINGS and isinstance(node.func, ast.Attribute):
            operand = node.args[0] if self._text(node.func.value) in MODULES else node.func.value
            yield "cast" if name == "astype" else "dropped step", [(node, self._text(operand))]
        elif name == "Compose":
            steps = node.args[0].elts
            yield from (("dropped step", [(each, "")]) for each in steps)
            yield from (("order", self._exchanged(*pair)) for pair in pairwise(steps))

    def _axes(self, node: Any) -> Iterator[Slip]:
        if isinstance(node, ast.keyword) and node.arg in ("axis", "dim") and _is_int(node.value):
            yield from (("axis", [(node.value, str(axis))]) for axis in range(3))
        elif isinstance(node, ast.keyword) and node.arg == "keepdims":
            yield "axis", [(node.value, "False")]
        elif _callee(node) in ("transpose", "reshape") and node.args:
            for pair in pairwise(getattr(node.args[0], "elts", node.args)):
                yield "axis", self._exchanged(*pair)
        elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple):
            yield from (("axis", self._exchanged(*pair)) for pair in pairwise(node.slice.elts))
        elif isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") == "shape":
            yield "axis", [(node.slice, "1")]

    def _swaps(self, node: Any) -> Iterator[Slip]:
        is_passed = isinstance(self._parents.get(node), ast.Return | ast.Yield | ast.Assign | ast.For)
        if isinstance(node, ast.Call) and _callee(node) not in SHAPINGS:
            entries = node.args
        else:
            entries = node.elts if isinstance(node, ast.Tuple) and is_passed else []
        for pair in pairwise(entries):
            if not any(isinstance(x, ast.Constant | ast.Starred) for x in pair):
                yield "swapped", self._exchanged(*pair)

    def _variables(self, node: Any) -> Iterator[Slip]:
        """An argument becomes one of the names that were bound last, or another field of its owner."""
        holder = self._parents.get(node)
        if not (isinstance(holder, ast.keyword) or (isinstance(holder, ast.Call) and node in holder.args)):
            return
        if isinstance(node, ast.Name):
            scope = self._scope(node)
            bound = sorted(
                (x.lineno, x.col_offset, x.id if isinstance(x, ast.Name) else x.arg)
                for x in ast.walk(scope)
                if isinstance(x, ast.arg) or (isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store))
                if x.lineno < node.lineno and self._scope(x) is scope
            )
            names = [
                x
                for *_, x in bound
                if x not in (node.id, "self", "F", "_") and x.isupper() == node.id.isupper()
            ]
            others = list(dict.fromkeys(reversed(names)))[:2]
        elif isinstance(node, ast.Attribute | ast.Subscript):
            kin = [
                x
                for x in ast.walk(self._tree)
                if type(x) is type(node) and _callee(self._parents[x]) != getattr(x, "attr", None)
            ]
            others = sorted({self._text(x) for x in kin if self._text(x.value) == self._text(node.value)})[:3]
        else:
            return
        yield from (("wrong variable", [(node, each)]) for each in others)

    def _scope(self, node: Any) -> Any:
        return next(x for x in self._outwards(node) if isinstance(x, ast.FunctionDef | ast.Module))

    def _loops(self, node: Any) -> Iterator[Slip]:
        if isinstance(node, ast.With) and _callee(node.items[0].context_expr) == "record":
            last = copy.copy(node.body[-1])
            text, last.col_offset = self._text(last), node.col_offset
            yield "outside record", [(last, text)]
            yield "outside record", [(node.items[0].context_expr.func, "autograd.train_mode")]
        for first, second in pairwise(node.body if isinstance(getattr(node, "body", 0), list) else ()):
            are_simple = all(
                isinstance(x, ast.Expr | ast.Assign) and x.lineno == x.end_lineno for x in (first, second)
            )
            if are_simple and isinstance(first, ast.Expr) and isinstance(first.value, ast.Call):
                yield "order", self._exchanged(first, second)
