"""Constant evaluation: a number, a string or a tuple of them, worked out from the source alone."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from .refs import EACH, Ref, Selector, Visit
from .syntax import callee_name, constant_of, entries_of, variable_name
from .walk import Walker

MAX_DEPTH = 12
MAX_MAKERS = 4
MAX_ENTRIES = 8
MAX_BASE, MAX_EXPONENT = 2**64, 32  # Powers of powers would take for ever.


def _power(base: float, exponent: float) -> float | None:
    return base**exponent if abs(base) < MAX_BASE and abs(exponent) < MAX_EXPONENT else None


OPERATORS: dict[type[ast.operator], Callable[[float, float], float | None]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}
_FUNCTIONS: dict[str, Callable[..., object]] = {
    "int": int,
    "max": max,
    "min": min,
    "round": round,
    "sum": sum,
    "ceil": math.ceil,
}


def evaluate(
    flow: Walker, ref: Ref, instead: Mapping[ast.Constant, int] | None = None, depth: int = 0
) -> Any:
    """None unless it has just one value. `instead` gives some literals other values."""
    makers = flow.makers(ref) if depth < MAX_DEPTH else []
    if not 0 < len(makers) <= MAX_MAKERS:
        return None
    first, *others = (None if each.path else _made(flow, each, instead or {}, depth + 1) for each in makers)
    return first if all(each == first for each in others) else None


def _made(flow: Walker, ref: Ref, instead: Mapping[ast.Constant, int], depth: int) -> object:
    node = ref.node

    def of(syntax: ast.expr) -> Any:
        return evaluate(flow, ref.at(syntax), instead, depth)

    if isinstance(node, ast.Constant):
        return instead.get(node, node.value)
    if isinstance(node, ast.Tuple | ast.List) and len(node.elts) <= MAX_ENTRIES:
        return None if None in (entries := tuple(map(of, node.elts))) else entries
    if callee_name(node) == "len" and len(node.args) == 1:
        return _length(flow, ref.at(node.args[0]))
    try:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return -of(node.operand)
        if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
            left = of(node.left)
            if isinstance(left, int | float) and isinstance(right := of(node.right), int | float):
                return OPERATORS[type(node.op)](left, right)
        if isinstance(node, ast.Call) and (function := _FUNCTIONS.get(variable_name(node.func))):
            return function(*map(of, node.args))
    except (TypeError, ValueError, ArithmeticError):
        pass
    return None


def selector(flow: Walker, index: Ref) -> Selector:
    """The step of a path that subscripting with `index` takes."""
    key = evaluate(flow, index)
    if type(key) is int:
        return key
    return ("key", key) if type(key) is str else EACH


def _length(flow: Walker, ref: Ref) -> int | None:
    """Of a string or a container that is written out, and that nothing changes afterwards."""
    makers = flow.makers(ref)
    passing = [each for each in flow.copies(ref) if each not in makers]
    is_changed = any(not same for each in passing for _, same in flow.steps(each))
    if is_changed or len(makers) != 1 or makers[0].path:
        return None
    node = makers[0].node
    if isinstance(text := constant_of(node), str):
        return len(text)
    entries = node.keys if isinstance(node, ast.Dict) else entries_of(node)
    is_spread = any(each is None or isinstance(each, ast.Starred) for each in entries)
    return len(entries) if entries and not is_spread else None


def literals_behind(flow: Walker, ref: Ref) -> list[Visit]:
    """The whole numbers that the value of `ref` is worked out from."""
    return [visit for visit in flow.slice([ref]).values() if type(constant_of(visit.node)) is int]
