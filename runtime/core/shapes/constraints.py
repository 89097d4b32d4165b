"""The solver's constraints: equality, sums, products, sliding windows and broadcasting.

Each concludes only from sizes that are exactly known, which keeps the trail free of steps that say
little. A strided window run backwards is the one source of intervals.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from .cells import Cell, Dim, DtypeCell, ShapeCell, shape_text
from .solver import Clash, Constraint, Solver

Side = TypeVar("Side", bound=Cell)


SomeCell = TypeVar("SomeCell", bound=Cell)


def _unknown(cells: Iterable[SomeCell]) -> list[SomeCell]:
    return [cell for cell in cells if cell.value is None]


@dataclass(eq=False)
class _Pair(Constraint, Generic[Side]):
    left: Side
    right: Side

    def cells(self) -> Iterable[Cell]:
        return self.left, self.right


@dataclass(eq=False)
class Equal(_Pair[Dim]):
    """Two dims are equal.

    `may_flow_left` is asked before the right side teaches the left.
    """

    may_flow_left: Callable[[], bool] | None = None

    def propagate(self, solver: Solver) -> bool:
        left, right = self.left, self.right
        if left.low > right.high or right.low > left.high:
            raise Clash(self.node, "equal", f"{{0}} is {left}, but {{1}} is {right}", (left, right))
        solver.narrow(right, left.low, left.high, self.node, "equal", "", (left,))
        teaches = (right.low, right.high) != (left.low, left.high)
        if teaches and (self.may_flow_left is None or self.may_flow_left()):
            solver.narrow(left, right.low, right.high, self.node, "equal", "", (right,))
        return left.value is not None


@dataclass(eq=False)
class Linear(Constraint):
    """A linear constraint: total = offset + Σ factor·dim. A dim that is repeated counts each time."""

    total: Dim
    terms: Sequence[tuple[int, Dim]]
    offset: int = 0

    def cells(self) -> Iterable[Cell]:
        return self.total, *(dim for _, dim in self.terms)

    def propagate(self, solver: Solver) -> bool:
        known = [(factor, dim) for factor, dim in self.terms if dim.value is not None]
        open_terms: Counter[Dim] = Counter()
        for factor, dim in self.terms:
            if dim.value is None:
                open_terms[dim] += factor
        partial = self.offset + sum(factor * dim.value for factor, dim in known)
        premises = [dim for _, dim in known]
        if not open_terms:
            parts = [str(dim) if factor == 1 else f"{factor}·{dim}" for factor, dim in known]
            formula = " + ".join([*parts, str(self.offset)] if self.offset else parts).replace("+ -", "− ")
            if partial < 0:
                raise Clash(self.node, "sum", f"the size {formula} is negative", premises)
            solver.fix(self.total, partial, self.node, "sum", formula, premises)
            return True
        if self.total.value is None or len(open_terms) > 1:
            return False
        ((dim, factor),) = open_terms.items()
        if factor == 0:
            return False
        formula = f"({self.total} − {partial})" if partial else str(self.total)
        formula = formula.strip("()") if factor == 1 else f"{formula} / {factor}"
        size, remainder = divmod(self.total.value - partial, factor)
        if remainder or size < 0:
            problem = f"{{0}} is {self.total}, and {formula} is not a whole size"
            raise Clash(self.node, "divide", problem, (self.total, *premises), None if partial else factor)
        solver.fix(dim, size, self.node, "sum", formula, (self.total, *premises))
        return True


@dataclass(eq=False)
class Product(Constraint):
    """One dim is the product of others."""

    total: Dim
    factors: Sequence[Dim]

    def cells(self) -> Iterable[Cell]:
        return self.total, *self.factors

    def propagate(self, solver: Solver) -> bool:
        known = [dim for dim in self.factors if dim.value is not None]
        partial, written = math.prod(dim.value for dim in known), "·".join(map(str, known))
        missing = _unknown(self.factors)
        if not missing:
            solver.fix(self.total, partial, self.node, "product", written, known)
            return True
        if self.total.value is None or len(set(missing)) > 1 or partial == 0:
            return False
        formula = str(self.total)
        if known:
            formula += f" / {written}" if len(known) == 1 else f" / ({written})"
        power = len(missing)
        size = self.total.value // partial
        if power > 1:
            size, formula = round(size ** (1 / power)), f"({formula})^(1/{power})"
        if size**power * partial != self.total.value:
            problem = f"{{0}} is {self.total}, and {formula} is not a whole size"
            raise Clash(self.node, "divide", problem, (self.total, *known))
        solver.fix(missing[0], size, self.node, "product", formula, (self.total, *known))
        return True


@dataclass(eq=False)
class Window(Constraint):
    """The sliding-window constraint: out = (size + 2·pad − extent) / stride + 1, rounded down or up."""

    out: Dim
    size: Dim
    extent: int
    stride: int
    pad: int
    ceil: bool

    def cells(self) -> Iterable[Cell]:
        return self.out, self.size

    def propagate(self, solver: Solver) -> bool:
        size, out, stride = self.size, self.out, self.stride
        slack = stride - 1 if self.ceil else 0
        if size.value is not None:
            room = size.value + 2 * self.pad - self.extent
            if room < 0:
                padded = f" padded by 2·{self.pad}" if self.pad else ""
                problem = f"a window of {self.extent} does not fit {{0}}, which is {size}{padded}"
                raise Clash(self.node, "window", problem, (size,))
            formula = f"({size} + 2·{self.pad} − {self.extent})/{stride}"
            if room % stride:
                formula = f"⌈{formula}⌉" if self.ceil else f"⌊{formula}⌋"
            solver.fix(out, (room + slack) // stride + 1, self.node, "window", f"{formula} + 1", (size,))
            return True
        if out.step is not None:
            base = self.extent - 2 * self.pad - slack
            low, high = (out.low - 1) * stride + base, out.high * stride - 1 + base
            formula = f"({out} − 1)·{stride} + {self.extent} − 2·{self.pad}"
            solver.narrow(size, max(low, 0), high, self.node, "window", formula, (out,))
        return False


@dataclass(eq=False)
class Broadcast(Constraint):
    """The broadcasting constraint: each operand is 1 or `out`.

    That says little backwards, so `assume_equal` is offered as a default.
    """

    out: Dim
    operands: Sequence[Dim]

    def cells(self) -> Iterable[Cell]:
        return self.out, *self.operands

    def propagate(self, solver: Solver) -> bool:
        wide = [dim for dim in self.operands if dim.value not in (None, 1)]
        missing = _unknown(self.operands)
        for dim in wide[1:]:
            if dim.value != wide[0].value:
                problem = f"{{0}} is {wide[0]}, but {{1}} is {dim}, and neither is 1"
                raise Clash(self.node, "equal", problem, (wide[0], dim))
        if wide or not missing:
            source = (wide or self.operands)[0]
            solver.fix(self.out, source.value, self.node, "equal", "", (source,))
        elif self.out.value == 1 or (self.out.value is not None and len(missing) == 1):
            for dim in missing:
                solver.fix(dim, self.out.value, self.node, "equal", "", (self.out,))
        return not missing

    def assume_equal(self, solver: Solver) -> None:
        known = [dim for dim in (self.out, *self.operands) if dim.value is not None]
        for dim in _unknown(self.operands) if known else ():
            if not dim.is_dynamic:
                solver.fix(dim, known[0].value, self.node, "assumed", "no broadcasting", known[:1])


@dataclass(eq=False)
class WhenKnown(Constraint):
    """Calls `then` with the values of `sources` once all are known: a relation that only goes forwards."""

    sources: Sequence[Cell]
    then: Callable[..., None]

    def cells(self) -> Iterable[Cell]:
        return self.sources

    def propagate(self, solver: Solver) -> bool:
        if _unknown(self.sources):
            return False
        self.then(*(cell.value for cell in self.sources))
        return True


class SameShape(_Pair[ShapeCell]):
    """Two values have the same rank and dims."""

    def propagate(self, solver: Solver) -> bool:
        left, right = self.left, self.right
        if left.value is None and right.value is None:
            return False
        for cell, other in ((left, right), (right, left)):
            if cell.value is None:
                solver.set_rank(cell, [Dim() for _ in other.value])
        if len(left.value) != len(right.value):
            ours, theirs = (shape_text(dim.value for dim in cell.value) for cell in (left, right))
            raise Clash(self.node, "rank", f"{{0}} is {ours}, but {{1}} is {theirs}", (left, right))
        for pair in zip(left.value, right.value):
            if pair[0] is not pair[1]:
                solver.post(Equal(self.node, *pair))
        return True


class SameDtype(_Pair[DtypeCell]):
    """Two values have the same dtype."""

    def propagate(self, solver: Solver) -> bool:
        for target, source in ((self.left, self.right), (self.right, self.left)):
            if source.value is not None:
                solver.set_dtype(target, source.value, self.node, "equal", (source,))
                return True
        return False
