"""What should have been otherwise, and the lines that flow into it."""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...flow import Flow, Ref, Visit, evaluate, flow_of, trail_text
from ...replay import Log, Node, Site, shape_text
from ..editing import Editor
from ..finding import Fix
from .observed import Observed, observed_in

# Costs are on the scale of `proposals`: 1 is the commonest kind of slip, and 4 is hardly worth mentioning.
HAS_WORKED = 2.5  # for a line that also flows into something that went well
ON_BOTH_SIDES = 3.0  # for a number that moves what is given and what is wanted alike
DECIDING = 0.5  # less, for the op that gave the array its shape

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Lead:
    """A line that may be the cause. `trail` is the way from it to the failure."""

    cost: float
    site: Site | None
    label: str
    fix: Fix | None = None
    trail: tuple[str, str] | None = None
    remark: str = ""
    culprit: Node | None = None
    advice: str = ""  # what to do, where no edit is known


@dataclass
class Case:
    """The value of `seeds` is `have`, and should be `want`: a shape, a number or a dtype's name.

    `worked` are expressions that did the same job without trouble. `opposite` decide what is wanted.
    """

    log: Log
    seeds: Sequence[Ref | None]
    have: Any = None
    want: Any = None
    cost: float = 0.0
    worked: Sequence[Ref | None] = field(default_factory=list)
    opposite: Sequence[Ref | None] = field(default_factory=list)
    subject: str = "it"
    kind: str = ""  # the `change`, where `want` is not known
    decided: Any = None  # the syntax at which lineage says that the shape last changed
    remark: str = ""
    doubt: float = 0.0  # added for a number that only happens to be the size

    @functools.cached_property
    def flow(self) -> Flow:
        return flow_of(self.log)

    @functools.cached_property
    def edit(self) -> Editor:
        return Editor(self.log.sources)

    @functools.cached_property
    def observed(self) -> Observed:
        return observed_in(self.log)

    @functools.cached_property
    def visits(self) -> list[Visit]:
        return [
            x for x in self.flow.slice(self.seeds).values() if isinstance(x.node, ast.expr | ast.AugAssign)
        ]

    @functools.cached_property
    def nodes(self) -> dict[Any, Visit]:
        """Each piece of syntax once, by its nearest visit."""
        return {visit.node: visit for visit in reversed(self.visits)}

    @functools.cached_property
    def proven(self) -> dict[Any, Visit]:
        """The syntax of what worked. It tells nothing if the very same lines then failed."""
        found = {x.node: x for x in reversed(self.flow.slice(self.worked).values())}
        return found if any(node not in found for node in self.nodes) else {}

    @functools.cached_property
    def _opposite(self) -> set[Any]:
        own = {each for seed in self.seeds if seed and self.shapes for each in self.flow.copies(seed)}
        return {visit.node for visit in self.flow.slice(self.opposite, own).values()}

    def is_on_both_sides(self, visit: Visit) -> bool:
        return visit.node in self._opposite and type(self.value(visit.ref)) is int

    def has_worked(self, node: Any) -> bool:
        return node in self.proven or self.observed.was_trained_on(node)

    @property
    def shapes(self) -> tuple[Shape, Shape] | None:
        return (
            (self.have, self.want) if isinstance(self.have, tuple) and isinstance(self.want, tuple) else None
        )

    @property
    def change(self) -> str:
        """What kind of difference there is: "size", "order", "rank", "dtype", or "" if that is not known."""
        if not self.shapes:
            return "size" if type(self.have) is int else "dtype" if isinstance(self.have, str) else self.kind
        if len(self.have) != len(self.want):
            return "rank"
        return "order" if sorted(self.have) == sorted(self.want) and self.kind != "size" else "size"

    @functools.cached_property
    def sizes(self) -> dict[int, int]:
        """Each size that should be another."""
        if type(self.have) is int:
            return {self.have: self.want}
        pairs = zip(self.have, self.want) if self.change in ("size", "order") else ()
        return {old: new for old, new in pairs if old != new}

    @property
    def axes(self) -> list[int]:
        is_comparable = self.shapes and self.change != "rank"
        return (
            [at for at, pair in enumerate(zip(self.have, self.want)) if pair[0] != pair[1]]
            if is_comparable
            else []
        )

    def value(self, ref: Ref) -> Any:
        found = evaluate(self.flow, ref)
        return self.observed.number(ref) if found is None else found

    def lead(
        self, cost: float, visit: Visit, label: str, fix: Fix | None, at: Any = None, remark: str = ""
    ) -> Lead:
        node = at or visit.node
        cost += self.cost + HAS_WORKED * self.has_worked(node) + min(visit.hops, 12) / 50
        cost -= DECIDING * (node is self.decided)
        cost += ON_BOTH_SIDES * (node is visit.node and self.is_on_both_sides(visit))
        return Lead(
            cost,
            self.log.sources.place(node),
            label,
            fix,
            self.trail(visit),
            remark or self.remark,
            None,
            self._advice,
        )

    @property
    def _advice(self) -> str:
        if self.want is None:
            return f"compute {self.subject} here as it is computed where it works"
        return f"make this give {self.subject} {'the shape ' + shape_text(self.want) if self.shapes else self.want}"

    def trail(self, visit: Visit) -> tuple[str, str] | None:
        value = evaluate(self.flow, visit.ref) if not visit.ref.path else None
        text = trail_text(self.flow, visit, self.subject)
        return (f"why {value}" if type(value) is int else "reaches", text) if text.count("→") > 1 else None
