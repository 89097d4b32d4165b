"""Chains of solver steps that explain a size. They may be thousands long, so nothing here recurses."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .model import Site, Step

MAX_FORK = 4


def shape_text(sizes: Iterable[int | None] | None) -> str:
    if sizes is None:
        return "?"
    parts = ["?" if size is None else str(size) for size in sizes]
    return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"


def passed_on(step: Step) -> Step | None:
    """The step whose value this one only repeats."""
    if step.rule in ("attribute", "assumed", "searched"):
        return None
    same = [each for each in step.premises if (each.low, each.high) == (step.low, step.high)]
    is_copy = step.rule in ("equal", "given", "declared", "observed") or len(step.premises) == 1
    return same[0] if same and (is_copy or not step.formula) else None


@dataclass(frozen=True, slots=True)
class Link:
    """One inference in the chain that explains a size.

    `step` decided a value; the steps in `kept` passed it on. `depth` counts the forks that lead to it.
    """

    step: Step
    kept: tuple[Step, ...]
    depth: int

    @property
    def site(self) -> Site | None:
        return site_of(self.step)

    @property
    def is_backward(self) -> bool:
        """Whether it travelled from an op's output to its input."""
        node = self.step.node
        sources = [each.node for each in self.step.premises if each.node.graph is node.graph]
        return self.step.rule == "searched" or any(each.position > node.position for each in sources)

    @property
    def reason(self) -> str:
        step = self.step
        if step.rule == "attribute":
            return f"set by {step.formula}" if step.formula else "set by the operator"
        if step.rule == "assumed":
            return f"assumed: {step.formula}"
        if step.rule == "searched":
            return step.formula
        if step.formula:
            return f"= {step.formula}"
        reasons = {"declared": "declared", "given": "given", "observed": "seen while running"}
        return reasons.get(step.rule, "")

    @property
    def kept_by(self) -> int:
        """How many ops worked on the value and left it as it was."""
        return len({each.node for each in self.kept if each.node.role is None and each.formula})


def site_of(step: Step) -> Site | None:
    """The line that is answerable for a step."""
    node = step.node
    if node.param:
        return node.param.site
    if node.origin:
        return node.origin.dtype if step.is_dtype else node.origin.shape
    return node.layer.site if node.layer else node.site


def chain_of(step: Step, limit: int = 200) -> list[Link]:
    """From `step` back to where its value came from, depth first, without the steps that changed nothing."""
    links: list[Link] = []
    seen: set[Step] = set()
    stack = [(step, 0)]
    while stack and len(links) < limit:
        step, depth = stack.pop()
        kept = []
        while earlier := passed_on(step):
            kept.append(step)
            step = earlier
        if step not in seen:
            seen.add(step)
            links.append(Link(step, tuple(kept), depth))
            premises = telling_premises(step)
            stack += [(each, depth + (len(premises) > 1)) for each in reversed(premises)]
    return links


def telling_premises(step: Step) -> list[Step]:
    """Of a long sum, such as a packed weight's length, only the terms that vary. Its formula has the rest."""
    if len(step.premises) <= MAX_FORK:
        return step.premises
    is_solved_backwards = step.rule == "sum" and " + " not in step.formula  # Its first premise is the total.
    varying = [each for each in step.premises if each.follows_input]
    return varying or (step.premises[:1] if is_solved_backwards else step.premises)


def deciding_steps(steps: Iterable[Step]) -> list[Step]:
    """Every step that `steps` rest on, themselves included, latest first."""
    found: set[Step] = set()
    stack = list(steps)
    while stack:
        if (step := stack.pop()) not in found:
            found.add(step)
            stack += step.premises
    return sorted(found, key=lambda step: -step.position)
