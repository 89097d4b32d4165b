"""A size's history on one line: `data 16 → stem 14 = (16 + 2·0 − 3)/1 + 1`."""

from __future__ import annotations

from ..replay import Link, Step, chain_of
from .layer_arguments import KEYWORDS

MAX_LINKS = 6


def spine(step: Step) -> list[Link]:
    """The links from the source to `step`. At a fork it takes the branch with the longest history."""
    links: list[Link] = []
    while True:
        links.append(link := chain_of(step, limit=1)[0])
        if not link.step.premises:
            return links[::-1]
        step = max(link.step.premises, key=lambda each: (each.follows_input, each.position))


def history(step: Step) -> str:
    parts = []
    for link in spine(step):
        own = link.step
        text = f"{own.node.title} {own.text}"
        if own.rule != "given" and link.reason:
            keyword = KEYWORDS.get(own.node.op, {}).get(own.formula) if own.node.layer else None
            reason = f"set by {keyword}" if keyword else link.reason
            text += f" {reason}" if reason.startswith("=") else f" ({reason})"
        parts.append(text)
        if link.kept_by:
            only = next(each.node.title for each in link.kept if each.node.role is None and each.formula)
            parts.append(f"kept by {only if link.kept_by == 1 else f'{link.kept_by} layers'}")
    if len(parts) > MAX_LINKS:
        parts[1 : 2 - MAX_LINKS] = [f"{len(parts) - MAX_LINKS + 1} more steps"]
    return " → ".join(parts)
