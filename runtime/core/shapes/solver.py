"""Constraint propagation. Only `narrow`, `set_rank` and `set_dtype` write, so every step is recorded."""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ir.dtypes import dtype_name
from ..ir.graph import Node
from .cells import Cell, Dim, DtypeCell, ShapeCell, Step, bounds_text


class Clash(Exception):
    """Raised when two constraints cannot both hold. `Scope` turns it into an error for the user.

    `problem` has a `{n}` for each of `cells` that it mentions; the scope knows what to call them.
    """

    def __init__(
        self, node: Node, kind: str, problem: str, cells: Sequence[Cell] = (), divisor: int | None = None
    ) -> None:
        self.node, self.kind, self.problem, self.cells = node, kind, problem, cells
        self.divisor = divisor  # what the first cell should have been a multiple of


class Default(enum.IntEnum):
    """The order in which assumptions are tried, once the hard constraints have nothing more to say."""

    SEARCH = enum.auto()
    BROADCAST = enum.auto()
    EMPTY = enum.auto()


@dataclass(eq=False)
class Constraint:
    """A relation among cells that `node` stated."""

    node: Node
    is_done = False

    def cells(self) -> Iterable[Cell]:
        raise NotImplementedError

    def propagate(self, solver: Solver) -> bool:
        """Narrow what follows from what is known. Return True when nothing more can follow."""
        raise NotImplementedError


class Solver:
    """Propagates constraints to a fixed point, and then applies defaults."""

    def __init__(self, check_dtypes: bool = True) -> None:
        self.check_dtypes = check_dtypes
        # What was learned since the log last took it.
        self.new_steps: list[Step] = []
        self.new_ranks: list[ShapeCell] = []
        self._awake: deque[Constraint] = deque()
        self._defaults: dict[Default, deque[Callable[[], None]]] = {}

    def narrow(
        self, dim: Dim, low: int, high: float, node: Node, rule: str, formula: str, premises: Sequence[Cell]
    ) -> None:
        """Intersect what is known about `dim` with `low`..`high`, remembering why."""
        if low <= dim.low and dim.high <= high:
            return
        if low > dim.high or high < dim.low:
            offered = bounds_text(low, high) + (f" = {formula}" if formula else "")
            raise Clash(node, rule, f"{{0}} is {dim}, but must be {offered}", (dim, *premises))
        dim.low, dim.high = dim.low if dim.low > low else low, dim.high if dim.high < high else high
        if dim.low == dim.high:
            dim.value = dim.low
        self._note(dim, dim.low, dim.high, node, rule, formula, premises)

    def fix(
        self, dim: Dim, size: int, node: Node, rule: str, formula: str = "", premises: Sequence[Cell] = ()
    ) -> None:
        self.narrow(dim, size, size, node, rule, formula, premises)

    def set_dtype(
        self, cell: DtypeCell, dtype: np.dtype, node: Node, rule: str, premises: Sequence[Cell] = ()
    ) -> None:
        if cell.value is None:
            cell.value = dtype
            self._note(cell, dtype_name(dtype), None, node, rule, "", premises)
        elif cell.value != dtype and self.check_dtypes:
            other = "{1} is" if rule == "equal" else "it must be"
            raise Clash(node, "dtype", f"{{0}} is {cell.value}, but {other} {dtype}", (cell, *premises))

    def set_rank(self, cell: ShapeCell, dims: Iterable[Dim]) -> None:
        cell.value = tuple(dims)
        self.new_ranks.append(cell)
        self._awake.extend(cell.watchers)

    def _note(
        self, cell: Cell, low: Any, high: Any, node: Node, rule: str, formula: str, premises: Sequence[Cell]
    ) -> None:
        because = [each.step for each in (*premises, cell) if each.step] if premises or cell.step else []
        cell.step = Step(cell.id, low, high, node, rule, formula, because)
        self.new_steps.append(cell.step)
        self._awake.extend(cell.watchers)

    def post(self, constraint: Constraint) -> None:
        if not constraint.propagate(self):
            self.watch(constraint)

    def watch(self, constraint: Constraint) -> None:
        for cell in constraint.cells():
            if cell.value is None and constraint not in cell.watchers:
                cell.watchers.append(constraint)

    def propagate(self) -> None:
        while self._awake:
            constraint = self._awake.popleft()
            if not constraint.is_done:
                constraint.is_done = constraint.propagate(self)
                if not constraint.is_done:
                    self.watch(constraint)

    def offer_default(self, stage: Default, assume: Callable[[], None]) -> None:
        self._defaults.setdefault(stage, deque()).append(assume)

    def assume_one(self, last: Default) -> bool:
        """Apply the first default that teaches anything. Those that teach nothing yet are kept."""
        for stage in Default:
            offers = self._defaults.setdefault(stage, deque())
            for _ in range(len(offers) if stage <= last else 0):
                before = len(self.new_steps) + len(self.new_ranks)
                assume = offers.popleft()
                assume()
                offers.append(assume)
                if len(self.new_steps) + len(self.new_ranks) > before:
                    self.propagate()
                    return True
        return False
