"""`Case`, a value that is wrong, and `Lead`, a line that may be the cause."""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...flow import Flow, Ref, Visit, evaluate, flow_of, trail_text
from ...flow.syntax import variable_name
from ...replay import Lineage, Log, Node, Site, shape_text
from ...replay.sources import Placed
from ..editing import Editor
from ..finding import Fix
from .costs import DECIDING, HAS_WORKED, ON_BOTH_SIDES, SPOILING, for_distance
from .observed_values import Observed, observed_in

Shape = tuple[int, ...]
Option = tuple[float, Fix | None]  # a lead's cost and fix, before it has a label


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
    """A wrong value to explain.

    The value of `seeds` is `have`, and should be `want`: a shape, a number or a dtype's name.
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
    kind: str = ""  # the `change`, where `want` is not known; or "class", for the wrong kind of object
    decided: Lineage | None = None  # the op of the user's that made the shape wrong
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

    def parent(self, node: ast.AST | None) -> ast.AST | None:
        return self.log.sources.parent(node)

    def place(self, node: Placed) -> Site:
        return self.log.sources.place(node)

    def is_index(self, node: ast.AST) -> bool:
        holder = self.parent(node)
        return isinstance(holder, ast.Subscript) and holder.slice is node

    def is_called(self, node: ast.AST) -> bool:
        holder = self.parent(node)
        return isinstance(holder, ast.Call) and holder.func is node

    def is_unused(self, binding: Ref) -> bool:
        """Unless its name says that it is meant to be."""
        name = variable_name(binding.node)
        return name[:1] not in ("", "_") and not self.flow.program.is_used(binding.node)

    def locals_at(self, visit: Visit) -> dict[str, Ref]:
        """The variables of its own scope that could be written in the place of `visit`."""
        scope_of, found = self.flow.program.scope_of, self.flow.variables_at(visit.ref)
        return {name: ref for name, ref in found.items() if scope_of(ref.node) is scope_of(visit.node)}

    # What flows in

    @functools.cached_property
    def visits(self) -> list[Visit]:
        visits = self.flow.slice(self.seeds).values()
        return [each for each in visits if isinstance(each.node, ast.expr | ast.AugAssign)]

    @functools.cached_property
    def nodes(self) -> dict[ast.expr | ast.AugAssign, Visit]:
        """Each piece of syntax once, by its nearest visit."""
        return {visit.node: visit for visit in reversed(self.visits)}

    @functools.cached_property
    def proven(self) -> dict[ast.AST, Visit]:
        """The syntax of what worked. It tells nothing if the very same lines then failed."""
        found = {x.node: x for x in reversed(self.flow.slice(self.worked).values())}
        return found if any(node not in found for node in self.nodes) else {}

    @functools.cached_property
    def _opposite(self) -> set[ast.AST]:
        own = {each for seed in self.seeds if seed and self.shapes for each in self.flow.copies(seed)}
        return {visit.node for visit in self.flow.slice(self.opposite, own).values()}

    def is_on_both_sides(self, visit: Visit) -> bool:
        return visit.node in self._opposite and type(self.value(visit.ref)) is int

    def has_worked(self, node: ast.AST) -> bool:
        return node in self.proven or self.observed.was_trained_on(node)

    # What is wrong

    @property
    def shapes(self) -> tuple[Shape, Shape] | None:
        are_shapes = isinstance(self.have, tuple) and isinstance(self.want, tuple)
        return (self.have, self.want) if are_shapes else None

    @property
    def change(self) -> str:
        """What kind of difference there is: "size", "order", "rank", "dtype", or "" if that is not known."""
        if type(self.have) is int:
            return "size"
        if not self.shapes:
            return "dtype" if isinstance(self.have, str) else self.kind
        if len(self.have) != len(self.want):
            return "rank"
        return "order" if sorted(self.have) == sorted(self.want) and self.kind != "size" else "size"

    @functools.cached_property
    def sizes(self) -> dict[int, int]:
        """Each size that should be another."""
        if type(self.have) is int:
            return {self.have: self.want}
        pairs = zip(self.have, self.want) if self.shapes and self.change != "rank" else ()
        return {old: new for old, new in pairs if old != new}

    @property
    def gaps(self) -> set[int]:
        """How much is to be added to each wrong size."""
        return {new - old for old, new in self.sizes.items()}

    @property
    def axes(self) -> list[int]:
        """Those whose size is wrong, if the rank is right."""
        if not self.shapes or self.change == "rank":
            return []
        return [axis for axis, (old, new) in enumerate(zip(self.have, self.want)) if old != new]

    @property
    def extra_axes(self) -> int:
        """Negative if axes are missing."""
        return len(self.have) - len(self.want) if self.shapes else 0

    def is_mended_by(self, mine: Shape, other: Shape) -> bool:
        """Whether `other` is as `mine`, but for what is wrong with that."""
        if not self.shapes or mine == other:
            return False
        has_wrong_samples = len(mine) > 1 and mine[1:] == self.have[1:]
        if mine == self.have or has_wrong_samples:
            has_right_samples = other[1:] == self.want[1:] and other[0] == mine[0] and 0 not in self.axes
            return other in (self.want, (*self.want, 1)) or has_right_samples
        is_alike = len(mine) == len(other) == len(self.have) and bool(self.axes)
        return is_alike and all((mine[at], other[at]) == (self.have[at], self.want[at]) for at in self.axes)

    def value(self, ref: Ref) -> Any:
        """As the source gives it, or else as the run showed it."""
        found = evaluate(self.flow, ref)
        return self.observed.number(ref) if found is None else found

    # Leads

    @property
    def shape_label(self) -> str:
        if not self.shapes:
            return "decides the shape"
        return f"leads to {shape_text(self.have)}, where {shape_text(self.want)} is needed"

    def lead(
        self,
        cost: float,
        visit: Visit,
        label: str,
        fix: Fix | None,
        at: Placed | None = None,
        remark: str = "",
    ) -> Lead:
        """Blame `visit`, or the syntax `at` that it has led to."""
        node = at or visit.node
        cost += self.cost + HAS_WORKED * self.has_worked(node) + for_distance(visit.hops)
        if self.decided and node is self.log.sources.expression(self.decided.site):
            was_right = any(each.shape == self.want for each in self.decided.parents)
            cost -= SPOILING if was_right else DECIDING
        cost += ON_BOTH_SIDES * (node is visit.node and self.is_on_both_sides(visit))
        trail = self.trail(visit)
        return Lead(cost, self.place(node), label, fix, trail, remark or self.remark, advice=self._advice)

    def advised(self, cost: float, visit: Visit, label: str, fix: Fix | None, advice: str) -> Lead:
        """With words of its own on what to do, in case there is no `fix`."""
        return replace(self.lead(cost, visit, label, fix), advice=advice)

    @property
    def _advice(self) -> str:
        if self.want is None:
            return f"compute {self.subject} here as it is computed where it works"
        wanted = f"the shape {shape_text(self.want)}" if self.shapes else self.want
        return f"make this give {self.subject} {wanted}"

    def trail(self, visit: Visit) -> tuple[str, str] | None:
        """A fact that shows the way from `visit` to the failure, unless that is a single step."""
        value = evaluate(self.flow, visit.ref) if not visit.ref.path else None
        text = trail_text(self.flow, visit, self.subject)
        heading = f"why {value}" if type(value) is int else "reaches"
        return (heading, text) if text.count("→") > 1 else None
