"""The solver's variables (dims, ranks and dtypes), and the logged steps that narrow them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from ..ir.graph import Node, next_id

_value_of = attrgetter("value")


class Step:
    """One inference of the solver: a relation of `node` narrowed `cell`, from the steps in `premises`."""

    __slots__ = ("cell", "formula", "high", "id", "low", "node", "premises", "rule")

    def __init__(
        self, cell: int, low: Any, high: Any, node: Node, rule: str, formula: str, premises: list[Step]
    ) -> None:
        self.id = next_id()
        self.cell, self.low, self.high = cell, low, high
        self.node, self.rule, self.formula, self.premises = node, rule, formula, premises


class Cell:
    """A variable of the solver.

    `value` is None until it is known. Watchers wake when more is learned.
    """

    __slots__ = ("id", "step", "value", "watchers")

    def __init__(self) -> None:
        self.id = next_id()
        self.value: Any = None
        self.step: Step | None = None
        self.watchers: list[Any] = []


class Dim(Cell):
    """The size of an axis, within integer bounds."""

    __slots__ = ("high", "is_dynamic", "low")

    def __init__(self) -> None:
        self.id, self.value, self.step, self.watchers = next_id(), None, None, []
        self.low: int = 0
        self.high: float = math.inf
        self.is_dynamic = False

    def __str__(self) -> str:
        return "?" if self.step is None else bounds_text(self.low, self.high)


class ShapeCell(Cell):
    """The rank of a value. Once that is known, `value` is a tuple of Dims."""

    __slots__ = ()


class DtypeCell(Cell):
    """The dtype of a value."""

    __slots__ = ()


class Suspended(Exception):
    """Raised when a relation needs a cell that is not known yet. The solver tries it again when more is."""

    def __init__(self, *cells: Cell) -> None:
        self.cells = cells


class Type:
    """The shape and dtype of one value. Ops that pass a shape through share its cell."""

    __slots__ = ("cell", "dtype")

    def __init__(self, cell: ShapeCell | None = None, dtype: DtypeCell | None = None) -> None:
        self.cell, self.dtype = cell or ShapeCell(), dtype or DtypeCell()

    @property
    def shape(self) -> tuple[Dim, ...]:
        if self.cell.value is None:
            raise Suspended(self.cell)
        dims: tuple[Dim, ...] = self.cell.value
        return dims

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dims(self) -> tuple[Dim, ...]:
        """Like `shape`, but empty while the rank is unknown."""
        return self.cell.value or ()

    @property
    def sizes(self) -> tuple[Any, ...] | None:
        """Numbers, with None for what is unknown."""
        dims = self.cell.value
        return None if dims is None else tuple(map(_value_of, dims))

    @property
    def is_known(self) -> bool:
        return self.cell.value is not None and None not in map(_value_of, self.cell.value)


def bounds_text(low: int, high: float) -> str:
    return str(low) if low == high else f"{low} to {high}"


def shape_text(sizes: Iterable[object] | None) -> str:
    if sizes is None:
        return "?"
    parts = ["?" if size is None else str(size) for size in sizes]
    return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"
