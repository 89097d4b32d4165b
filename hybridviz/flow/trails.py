"""A value's way through the source, on one line: `eval_tile → self.tile (data.py:12) → photos → data`."""

from __future__ import annotations

import ast

from .analysis import Flow
from .libraries import LOADERS, option_name
from .refs import Visit
from .syntax import callee_name, constant_of, defaults_in, is_call

MAX_STOPS = 6
MAX_NAME_CHARACTERS = 39


def name_given_to(flow: Flow, node: ast.AST | None) -> str:
    """The variable, key, option or keyword that `node` is the value of, if any."""
    holder = flow.sources.parent(node)
    if isinstance(holder, ast.Tuple | ast.List) and isinstance(node, ast.expr):
        outer = flow.sources.parent(holder)
        target = outer.targets[0] if isinstance(outer, ast.Assign) else None
        if isinstance(target, ast.Tuple) and len(target.elts) == len(holder.elts):
            return ast.unparse(target.elts[holder.elts.index(node)])
        return name_given_to(flow, holder) if isinstance(node, ast.Constant) else ""
    if isinstance(holder, ast.Assign | ast.AnnAssign) and holder.value is node:
        return ast.unparse(holder.targets[0] if isinstance(holder, ast.Assign) else holder.target)
    if isinstance(holder, ast.Dict) and node in holder.values:
        return str(key) if (key := constant_of(holder.keys[holder.values.index(node)])) is not None else ""
    if isinstance(holder, ast.keyword):
        call = flow.program.parent(holder)
        return (option_name(call) if is_call(call, "add_argument") else holder.arg) or ""
    if isinstance(holder, ast.arguments):
        return next((each.arg for each, default in defaults_in(holder).items() if default is node), "")
    return ""


def stops_of(flow: Flow, visit: Visit) -> list[tuple[str, ast.expr]]:
    """The names that the value goes by, each with its syntax."""
    stops: dict[str, ast.expr] = {}
    for each in visit.onwards():
        node = each.node
        name = name_given_to(flow, node) if isinstance(node, ast.expr) and not each.ref.path else ""
        if not name and callee_name(node) in LOADERS:
            name = "batch"
        if name and len(name) <= MAX_NAME_CHARACTERS:
            stops.setdefault(name, node)
    return list(stops.items())


def trail_text(flow: Flow, visit: Visit, end: str) -> str:
    stops = [(name, node) for name, node in stops_of(flow, visit) if name != end]
    parts = [name for name, _ in stops[:1]]  # Its place is the blamed line.
    parts += [f"{name} ({flow.sources.place(node)})" for name, node in stops[1:]]
    if len(parts) > MAX_STOPS:
        parts[2 : 3 - MAX_STOPS] = ["…"]
    return " → ".join([*parts, end])
