"""Errors for nodes that cannot be exported, naming the lines that made them."""

from __future__ import annotations

from collections.abc import Mapping

from ..errors import Unsupported
from ..ir.graph import Node
from ..record import Site

MAX_LISTED = 20


class Refusal(Exception):
    """A node cannot be expressed in the target format. The message says why."""


def place(site: Site | None) -> str:
    """A line in a package is of little use without the user's own."""
    if site is None:
        return ""
    return f" at {site}" + (f", from {site.caller}" if site.in_library and site.caller else "")


def described(node: Node) -> str:
    kind = getattr(node.op, "op_type", None) or getattr(node.op, "label", None) or node.op.name
    return f"{node.name} ({kind}){place(node.site)}"


def refusal(refused: Mapping[Node, str]) -> Unsupported:
    """Like refusals from one line are listed once."""
    groups: dict[tuple[Site | None, str, str], list[Node]] = {}
    for node, why in refused.items():
        groups.setdefault((node.site, node.op.name, why), []).append(node)
    lines = [
        f"{described(nodes[0])}{f' and {len(nodes) - 1} like it' if len(nodes) > 1 else ''}: {why}"
        for (_, _, why), nodes in groups.items()
    ]
    more = [f"and {len(lines) - MAX_LISTED} more"] if len(lines) > MAX_LISTED else []
    text = f" {lines[0]}" if len(lines) == 1 else "\n  ".join([":", *lines[:MAX_LISTED], *more])
    first = next(iter(refused))
    sites = [nodes[0].site for nodes in groups.values()]
    draws = any(map(_draws, refused))
    return Unsupported(f"cannot export{text}", op=first.op.name, made=first.site, sites=sites, draws=draws)


def _draws(node: Node) -> bool:
    return node.op.is_random and not node.op.reads_train_mode
