"""Symbolic evaluation of numbers, shapes and dtypes in the user's source, each with its trail to a literal.

A value is only ever followed along what computes it. What is not understood ends the way.
"""

from __future__ import annotations

import ast
import functools
import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

from ..flow import Flow, Ref, callee_name, name_given_to
from ..flow.libraries import argument
from ..flow.numbers import OPERATORS
from ..flow.syntax import Constant
from ..replay import Site
from ..replay.sources import Placed
from .trails import DEFAULT, UNKNOWN, WRITTEN, Choices, Shape, Stop, Trail, computed, either, through

MAX_DEPTH = 60
MAX_TEXT = 32
_FUNCTIONS: dict[str, Callable[..., object]] = {
    "int": int,
    "min": min,
    "max": max,
    "round": round,
    "ceil": math.ceil,
    "floor": math.floor,
}
_UNTELLING = ("size", "shape", "newshape", "dsize", "dtype")  # keywords of a library's functions
_BUILT_IN_DTYPES = {"float": "float64", "int": "int64", "bool": "bool"}

_NO_SHAPE: Shape | None = None

T = TypeVar("T")
Query = Callable[["Source", Ref], T]


def _remembered(default: T) -> Callable[[Query[T]], Callable[[Source, Ref | None], T]]:
    """A value that is defined by itself, as in a loop, or from too far away, is `default`."""

    def decorate(method: Query[T]) -> Callable[[Source, Ref | None], T]:
        @functools.wraps(method)
        def remember(self: Source, ref: Ref | None) -> T:
            if ref is None or self._depth > MAX_DEPTH:
                return default
            if (key := (method, ref)) not in self._known:
                self._known[key] = default
                self._depth += 1
                try:
                    self._known[key] = method(self, ref)
                finally:
                    self._depth -= 1
            known: T = self._known[key]
            return known

        return remember

    return decorate


class Source:
    """A symbolic evaluator of the user's expressions.

    How shapes and dtypes arise is left to the two rules that it is given.
    """

    def __init__(
        self,
        flow: Flow,
        seen: Callable[[Ref], tuple[int, ...] | None],
        shape_rule: Query[Shape | None],
        dtype_rule: Query[Choices],
    ) -> None:
        """`seen` gives the shape that the run showed for an expression, of which only the rank is trusted."""
        self.flow, self._seen = flow, seen
        self._shape_rule, self._dtype_rule = shape_rule, dtype_rule
        self._known: dict[tuple[Query[object], Ref], Any] = {}
        self._depth = 0

    def place(self, node: Placed) -> Site:
        return self.flow.sources.place(node)

    def text(self, node: ast.AST) -> str:
        text = ast.unparse(node)
        return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 1] + "…"

    def title(self, node: ast.AST) -> str:
        return name_given_to(self.flow, node) or callee_name(node) or self.text(node)

    def copied(self, ref: Ref) -> list[Ref]:
        """The expressions that `ref` is the very value of."""
        return [each for each, same in self.flow.steps(ref) if same]

    def argument(self, call: Ref, position: int | None, *keywords: str) -> Ref | None:
        if not isinstance(call.node, ast.Call):
            return None
        leading = call.node.args[: 0 if position is None else position + 1]
        is_spread = any(isinstance(each, ast.Starred) for each in leading)
        given = argument(call.node, None if is_spread else position, *keywords)
        return call.at(given) if given else None

    def plain(self, ref: Ref | None) -> Any:
        """Its value, if it has just one."""
        values = {each.value for each in self.number(ref)}
        return values.pop() if len(values) == 1 else None

    @_remembered(UNKNOWN)
    def number(self, ref: Ref) -> Choices:
        """Also of a string, or of a dtype such as `np.uint8`."""
        node, path = ref.node, ref.path
        if isinstance(node, ast.Attribute) and node.attr == "shape" and path and type(path[0]) is int:
            return self._axis(ref.at(node.value), path[0], node)
        if (
            isinstance(node, ast.Subscript)
            and isinstance(whole := node.value, ast.Attribute)
            and whole.attr == "shape"
            and not path
        ):
            return self._axis(ref.at(whole.value), self.plain(ref.at(node.slice)), node)
        if not path and (value := _constant(node)) is not None:
            return [self._literal(node, value)]
        if earlier := self.copied(ref):
            found = either(map(self.number, earlier))
            name = name_given_to(self.flow, node) if isinstance(node, ast.expr) and not path else ""
            return through(found, name, f"from {self.text(node)}", self.place(node)) if name else found
        return UNKNOWN if path or not isinstance(node, ast.expr) else self._worked_out(ref)

    def _literal(self, node: ast.expr, value: Constant) -> Trail:
        holders = (each for each in self.flow.program.around(node) if isinstance(each, ast.Call))
        call = next(holders, None)
        flags = [x.value for x in getattr(call, "args", ()) if isinstance(x, ast.Constant)]
        option = str(max(flags, key=lambda x: len(str(x)), default="")) * (
            callee_name(call) == "add_argument"
        )
        holder, name = self.flow.sources.parent(node), option or name_given_to(self.flow, node)
        is_unpacked = name != name_given_to(self.flow, holder) and not option
        if call and name in _UNTELLING:
            name = ""
        elif name and isinstance(holder, ast.Tuple | ast.List) and not is_unpacked:
            name += f"[{holder.elts.index(node)}]"
        title, is_default = name or str(value), option or isinstance(holder, ast.arguments)
        reason = DEFAULT if is_default else WRITTEN
        return Trail(value, (Stop(value, title, reason, self.place(node), is_literal=True),), option)

    def _worked_out(self, ref: Ref) -> Choices:
        node, name = ref.node, callee_name(ref.node)
        told = name_given_to(self.flow, node) or self.text(node)
        stop = told, "" if told == self.text(node) else f"= {self.text(node)}", self.place(node)
        if name == "len" and node.args:
            return self._axis(ref.at(node.args[0]), 0, node)
        if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
            operands = [self.number(ref.at(each)) for each in (node.left, node.right)]
            return computed(OPERATORS[type(node.op)], operands, *stop)
        if name in _FUNCTIONS and node.args and not node.keywords:
            return computed(_FUNCTIONS[name], [self.number(ref.at(each)) for each in node.args], *stop)
        return UNKNOWN if isinstance(node, ast.Name) else through(UNKNOWN, *stop)

    def _axis(self, array: Ref, axis: object, node: ast.expr) -> Choices:
        shape = self.shape(array) or []
        found = shape[axis] if type(axis) is int and -len(shape) <= axis < len(shape) else UNKNOWN
        told = name_given_to(self.flow, node)
        return through(found, told or self.text(node), f"= {self.text(node)}" * bool(told), self.place(node))

    def numbers(self, ref: Ref | None) -> Shape | None:
        """The entries of a tuple of sizes, or a size on its own."""
        makers = self.flow.makers(ref) if ref else []
        if ref is None or not makers:
            return None
        if getattr(ref.node, "attr", "") == "shape":
            return self.shape(ref.at(ref.node.value))
        if isinstance(ref.node, ast.BinOp) and isinstance(ref.node.op, ast.Add):
            sides = [ref.at(ref.node.left), ref.at(ref.node.right)]
            if any(isinstance(each.node, ast.Tuple) for each in sides):
                left, right = map(self.numbers, sides)
                return None if left is None or right is None else left + right
        listed = [x.node.elts for x in makers if isinstance(x.node, ast.Tuple | ast.List) and not x.path]
        if not listed:
            return [self.number(ref)]
        if len(set(map(len, listed))) > 1 or any(isinstance(x, ast.Starred) for x in listed[0]):
            return None
        return [self.number(ref.at(ref.node, *ref.path, index)) for index in range(len(listed[0]))]

    @_remembered(_NO_SHAPE)
    def shape(self, ref: Ref) -> Shape | None:
        """Of an array, an image or nested lists. None if not even its rank is known."""
        found = self._shape_rule(self, ref)
        if found is None and not ref.path and isinstance(ref.node, ast.Call) and (seen := self._seen(ref)):
            return [through(UNKNOWN, callee_name(ref.node), "made here", self.place(ref.node))] * len(seen)
        return found

    @_remembered(UNKNOWN)
    def dtype(self, ref: Ref) -> Choices:
        if earlier := self.copied(ref):
            return either(map(self.dtype, earlier))
        if any(isinstance(each, tuple) for each in ref.path):
            return UNKNOWN
        return self._dtype_rule(self, ref.whole)


def _constant(node: ast.AST) -> Constant:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -inner if isinstance(inner := _constant(node.operand), int | float) else None
    return node.value if isinstance(node, ast.Constant) else _dtype_named(node)


def _dtype_named(node: ast.AST) -> str | None:
    """For syntax such as `np.uint8` or `float`."""
    if isinstance(node, ast.Attribute) and re.fullmatch(r"(u?int|float)(8|16|32|64)", node.attr):
        return node.attr
    return _BUILT_IN_DTYPES.get(node.id) if isinstance(node, ast.Name) else None
