"""Working out a number, a string or a tuple of them from the source alone."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .program import callee_name
from .refs import Ref

if TYPE_CHECKING:
    from .walk import Flow

MAX_DEPTH = 12
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, exponent: base**exponent if abs(exponent) < 32 else None,
}
_FUNCTIONS: dict[str, Any] = {
    "int": int,
    "max": max,
    "min": min,
    "round": round,
    "sum": sum,
    "ceil": math.ceil,
}


def evaluate(flow: Flow, ref: Ref, instead: Mapping[Any, Any] | None = None, depth: int = 0) -> Any:
    """None unless it has just one value. `instead` gives some literals other values."""
    makers = flow.makers(ref) if depth < MAX_DEPTH else []
    values = [None if each.path else _made(flow, each, instead or {}, depth + 1) for each in makers[:4]]
    return values[0] if values and len(makers) <= 4 and all(each == values[0] for each in values) else None


def _made(flow: Flow, ref: Ref, instead: Mapping[Any, Any], depth: int) -> Any:
    node = ref.node

    def of(syntax: Any) -> Any:
        return evaluate(flow, ref.at(syntax), instead, depth)

    if isinstance(node, ast.Constant):
        return instead.get(node, node.value)
    if isinstance(node, ast.Tuple | ast.List) and len(node.elts) <= 8:
        return None if None in (entries := tuple(map(of, node.elts))) else entries
    if callee_name(node) == "len" and len(node.args) == 1:
        return _length(flow, ref.at(node.args[0]))
    try:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return -of(node.operand)
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            left = of(node.left)
            if isinstance(left, int | float) and isinstance(right := of(node.right), int | float):
                return _OPERATORS[type(node.op)](left, right)  # type: ignore[operator]
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in _FUNCTIONS:
            return _FUNCTIONS[node.func.id](*map(of, node.args))
    except (TypeError, ValueError, ArithmeticError):
        pass
    return None


def _length(flow: Flow, ref: Ref) -> int | None:
    makers = flow.makers(ref)
    is_changed = any(
        not same for each in flow.copies(ref) if each not in makers for _, same in flow.steps(each)
    )
    node = makers[0].node if len(makers) == 1 and not makers[0].path and not is_changed else None
    entries = getattr(node, "elts", None) or getattr(node, "keys", None) or getattr(node, "value", None)
    is_counted = isinstance(entries, str) or (
        isinstance(entries, list) and not any(x is None or isinstance(x, ast.Starred) for x in entries)
    )
    return len(entries) if is_counted and entries is not None else None


def literals_behind(flow: Flow, ref: Ref) -> list[Any]:
    """The visits of the whole numbers that the value of `ref` is worked out from."""
    visits = flow.slice([ref]).values()
    return [x for x in visits if isinstance(x.node, ast.Constant) and type(x.node.value) is int]
