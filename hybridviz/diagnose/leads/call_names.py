"""What names tell of a piece of source: array modules, random data, and training or evaluation stages."""

from __future__ import annotations

import ast
import re

from ...flow import Visit, callee_name
from ...flow.syntax import Function, receiver_of

MODULES = frozenset({"np", "numpy", "onp", "nd", "mx", "F", "sym", "npx", "ndarray", "symbol"})
MAKING_DATA = frozenset(
    {"rand", "randn", "normal", "uniform", "randint", "random", "poisson", "integers"}
    | {"standard_normal", "random_sample"}
)
STAGE = re.compile(r"(?<![a-z])(train(?:ing)?|val(?:id|idation)?|test|eval|dev)(?![a-z])", re.I)


def stage_of(text: str) -> str:
    """Whether the names in `text` speak of "train" or of "held out" data; "" if they do not say."""
    found = STAGE.search(text)
    if found is None:
        return ""
    return "train" if found[0].lower().startswith("train") else "held out"


def is_module(node: ast.AST) -> bool:
    return ast.unparse(node).rpartition(".")[2] in MODULES


def operand_of(call: ast.Call) -> tuple[ast.expr | None, list[ast.expr]]:
    """The array that a function or a method works on, and the other positional arguments."""
    receiver = receiver_of(call)
    if receiver is None or is_module(receiver):
        return (call.args[0] if call.args else None), call.args[1:]
    return receiver, call.args


def written_parameters(function: Function) -> list[ast.arg]:
    """Those that a call of a function, a method or a block writes out."""
    implicit = ("self", "F") if getattr(function, "name", "") == "hybrid_forward" else ("self",)
    return [each for each in function.args.args if each.arg not in implicit]


def passes_through(visit: Visit, *callees: str) -> bool:
    """Whether the value goes through one of these on its way to the failure."""
    return any(callee_name(each.node) in callees for each in visit.onwards())


def plus_one(text: str, sign: int) -> str:
    return f"{text} + 1" if sign > 0 else f"{text} - 1"
