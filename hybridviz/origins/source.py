"""Numbers, shapes and dtypes as the user's source spells them out, each with its way back to a literal.

A value is only ever followed along what computes it. What is not understood ends the way.
"""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Callable
from typing import Any

from ..flow import EACH, Flow, Ref, callee_name, name_given_to
from ..flow.libraries import argument
from ..flow.numbers import OPERATORS
from ..replay import Site
from . import arrays, dtypes
from .arrays import Shape
from .trails import DEFAULT, UNKNOWN, WRITTEN, Choices, Stop, Trail, computed, either, through

MAX_DEPTH = 60
MAX_TEXT = 32
_ARITHMETIC: dict[Any, Callable[..., Any]] = {
    **OPERATORS,
    "int": int,
    "min": min,
    "max": max,
    "round": round,
    "ceil": math.ceil,
    "floor": math.floor,
}
_UNTELLING = ("size", "shape", "newshape", "dsize", "dtype")  # keywords of a library's functions
_GROWING = ("append", "extend", "insert")


def _remembered(default: Any) -> Callable[[Any], Any]:
    """A value that is defined by itself, as in a loop, or from too far away, is `default`."""

    def decorate(method: Any) -> Any:
        @functools.wraps(method)
        def remember(self: Source, ref: Ref | None) -> Any:
            if ref is None or self._depth > MAX_DEPTH:
                return default
            if (key := (method, ref)) not in self._known:
                self._known[key] = default
                self._depth += 1
                try:
                    self._known[key] = method(self, ref)
                finally:
                    self._depth -= 1
            return self._known[key]

        return remember

    return decorate


class Source:
    def __init__(self, flow: Flow, seen: Callable[[Ref], tuple[int, ...] | None]) -> None:
        """`seen` gives the shape that the run showed for an expression, of which only the rank is trusted."""
        self.flow, self._seen = flow, seen
        self._known: dict[Any, Any] = {}
        self._depth = 0

    def place(self, node: Any) -> Site:
        return self.flow.sources.place(node)

    def text(self, node: Any) -> str:
        text = ast.unparse(node)
        return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 1] + "…"

    def title(self, node: Any) -> str:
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
        if isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") == "shape" and not path:
            return self._axis(ref.at(node.value.value), self.plain(ref.at(node.slice)), node)  # type: ignore[attr-defined]
        if not path and (value := _constant(node)) is not None:
            return [self._literal(node, value)]
        if earlier := self.copied(ref):
            found = either(map(self.number, earlier))
            name = name_given_to(self.flow, node) if isinstance(node, ast.expr) and not path else ""
            return through(found, name, f"from {self.text(node)}", self.place(node)) if name else found
        return UNKNOWN if path or not isinstance(node, ast.expr) else self._worked_out(ref)

    def _literal(self, node: Any, value: Any) -> Trail:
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
        if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            operands = [self.number(ref.at(each)) for each in (node.left, node.right)]
            return computed(_ARITHMETIC[type(node.op)], operands, *stop)
        if name in _ARITHMETIC and node.args and not node.keywords:
            return computed(_ARITHMETIC[name], [self.number(ref.at(each)) for each in node.args], *stop)
        return UNKNOWN if isinstance(node, ast.Name) else through(UNKNOWN, *stop)

    def _axis(self, array: Ref, axis: Any, node: Any) -> Choices:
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

    @_remembered(None)
    def shape(self, ref: Ref) -> Shape | None:
        """Of an array, an image or nested lists. None if not even its rank is known."""
        found = self._shape(ref)
        if found is None and not ref.path and isinstance(ref.node, ast.Call) and (seen := self._seen(ref)):
            return [through(UNKNOWN, callee_name(ref.node), "made here", self.place(ref.node))] * len(seen)
        return found

    def _shape(self, ref: Ref) -> Shape | None:
        if (batch := arrays.batch(self, ref)) is not None:
            return batch or None
        changes = [callee_name(each.node) for each, same in self.flow.steps(ref) if not same]
        if not ref.path and isinstance(ref.node, ast.Name | ast.Attribute) and set(changes) & set(_GROWING):
            return [UNKNOWN, *(self.shape(ref.at(ref.node, EACH)) or [])]
        is_gather = isinstance(ref.node, ast.Subscript) and not isinstance(ref.node.slice, ast.Tuple)
        is_gather = is_gather and bool(arrays.picked_by(self, ref.at(ref.node.slice)))
        if not is_gather and (earlier := self.copied(ref)):
            shapes = [self.shape(each) for each in earlier]
            known = [each for each in shapes if each is not None]
            if len({len(each) for each in known}) != 1:
                return None
            doubt = [UNKNOWN] * (len(known) < len(shapes))
            return [either([*axis, *doubt]) for axis in zip(*known)]
        if not ref.path:
            return arrays.shape_of(self, ref)
        whole = arrays.shape_of(self, ref.whole)
        is_indexed = whole is not None and not any(isinstance(each, tuple) for each in ref.path)
        return whole[len(ref.path) :] if whole and is_indexed and len(ref.path) <= len(whole) else None

    @_remembered(UNKNOWN)
    def dtype(self, ref: Ref) -> Choices:
        if earlier := self.copied(ref):
            return either(map(self.dtype, earlier))
        if any(isinstance(each, tuple) for each in ref.path):
            return UNKNOWN
        return dtypes.dtype_of(self, ref.whole)


def _constant(node: Any) -> Any:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -inner if isinstance(inner := _constant(node.operand), int | float) else None
    return node.value if isinstance(node, ast.Constant) else dtypes.named_by(node)
