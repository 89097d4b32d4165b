"""A value's way through the source, on one line: `eval_tile → self.tile (data.py:12) → photos → data`."""

from __future__ import annotations

import ast
from typing import Any

from .libraries import option_name
from .program import callee_name
from .refs import Visit
from .walk import Flow

MAX_STOPS = 6


def name_given_to(flow: Flow, node: Any) -> str:
    """The variable, key, option or keyword that `node` is the value of, if any."""
    holder = flow.sources.parent(node)
    if isinstance(holder, ast.Tuple | ast.List):
        outer = flow.sources.parent(holder)
        target = outer.targets[0] if isinstance(outer, ast.Assign) else None
        if isinstance(target, ast.Tuple) and len(target.elts) == len(holder.elts):
            return ast.unparse(target.elts[holder.elts.index(node)])
        return name_given_to(flow, holder) if isinstance(node, ast.Constant) else ""
    if isinstance(holder, ast.Assign | ast.AnnAssign) and holder.value is node:
        return ast.unparse(holder.targets[0] if isinstance(holder, ast.Assign) else holder.target)
    if isinstance(holder, ast.Dict) and node in holder.values:
        return str(getattr(holder.keys[holder.values.index(node)], "value", ""))
    if isinstance(holder, ast.keyword):
        call: Any = flow.sources.parent(holder)
        return (option_name(call) if callee_name(call) == "add_argument" else holder.arg) or ""
    if isinstance(holder, ast.arguments) and node in holder.defaults:
        return holder.args[holder.defaults.index(node) - len(holder.defaults)].arg
    return ""


def stops_of(flow: Flow, visit: Visit) -> list[tuple[str, Any]]:
    """The names that the value goes by, each with its syntax."""
    stops: dict[str, Any] = {}
    for each in visit.onwards():
        node = each.node
        name = name_given_to(flow, node) if isinstance(node, ast.expr) and not each.ref.path else ""
        if not name and isinstance(node, ast.Call) and callee_name(node) in ("DataLoader", "NDArrayIter"):
            name = "batch"
        if name and len(name) < 40:
            stops.setdefault(name, node)
    return list(stops.items())


def trail_text(flow: Flow, visit: Visit, end: str) -> str:
    stops = [(name, node) for name, node in stops_of(flow, visit) if name != end]
    parts = [name + f" ({flow.sources.place(node)})" * (at > 0) for at, (name, node) in enumerate(stops)]
    if len(parts) > MAX_STOPS:
        parts[2 : 3 - MAX_STOPS] = ["…"]
    return " → ".join([*parts, end])
