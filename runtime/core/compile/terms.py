"""Terms: lazy elementwise expressions, for which each device writes its own code.

The operations, which all follow NumPy on NaN and infinity:

- `add sub mul div max min copysign` of two numbers, and `fma` (a·b + c) of three;
- `neg abs sqrt exp expm1 log log1p tanh sigmoid erf floor ceil trunc` of one;
- `widen` and `narrow`, from float16 to float32 and back, where a device has both;
- `lt le eq ne`, whose result only `select(condition, then, otherwise)` reads;
- the leaves `number`, `load` (an array, which broadcasts) and `produced`: the element that a product or a
  sum is about to store, which makes the term an epilogue.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .slots import Call

CASTS: dict[str, np.dtype] = {"widen": np.dtype("float32"), "narrow": np.dtype("float16")}
_broadcast = functools.lru_cache(maxsize=1024)(np.broadcast_shapes)


class Term:
    """A node of an expression. It holds at most one `producer`; `is_fixed` if it reads weights alone.

    `largest` is the array that it reads most of, and `call` is the scheduler's, whose result it is.
    """

    __slots__ = (
        "arguments",
        "call",
        "cost",
        "is_fixed",
        "largest",
        "operation",
        "payload",
        "producer",
        "shape",
    )
    __array_ufunc__ = None

    def __init__(self, operation: str, *arguments: Term | float, payload: Any = None) -> None:
        self.operation, self.payload = operation, payload
        self.arguments = [each if isinstance(each, Term) else number(each) for each in arguments]
        self.producer: Any = payload if operation == "produced" else None
        self.largest: Any = payload if operation == "load" else None
        self.shape: tuple[int, ...] = getattr(payload, "shape", ())
        self.is_fixed: bool = getattr(payload, "is_fixed", operation != "load")
        self.cost: int = bool(arguments)  # in operations, with shared ones counted again
        self.call: Call | None = None
        for each in self.arguments:
            if each.shape and each.shape != self.shape:
                self.shape = _broadcast(self.shape, each.shape)
            if self.largest is None or (
                each.shape and each.largest and each.largest.distinct > self.largest.distinct
            ):
                self.largest = each.largest
            self.producer = self.producer or each.producer
            self.is_fixed &= each.is_fixed
            self.cost += each.cost

    @property
    def dtype(self) -> np.dtype:
        term = self
        while term.arguments and term.operation not in CASTS:
            term = next(each for each in term.arguments if each.producer or each.largest)
        return CASTS[term.operation] if term.arguments else term.payload.dtype

    def __add__(self, other: Term | float) -> Term:
        return Term("add", self, other)

    def __sub__(self, other: Term | float) -> Term:
        return Term("sub", self, other)

    def __rsub__(self, other: Term | float) -> Term:
        return Term("sub", other, self)

    def __mul__(self, other: Term | float) -> Term:
        return Term("mul", self, other)

    def __truediv__(self, other: Term | float) -> Term:
        return Term("div", self, other)

    def __rtruediv__(self, other: Term | float) -> Term:
        return Term("div", other, self)

    def __neg__(self) -> Term:
        return Term("neg", self)

    def __abs__(self) -> Term:
        return Term("abs", self)

    def __lt__(self, other: Term | float) -> Term:
        return Term("lt", self, other)

    def __le__(self, other: Term | float) -> Term:
        return Term("le", self, other)

    def __gt__(self, other: Term | float) -> Term:
        return Term("lt", other, self)

    def __ge__(self, other: Term | float) -> Term:
        return Term("le", other, self)

    __radd__, __rmul__ = __add__, __mul__


def number(value: float) -> Term:
    return Term("number", payload=float(value))


def read(array: Hashable) -> Term:
    """`array` is anything hashable that stands for one, and may have a `shape`."""
    return Term("load", payload=array)


def produced(producer: object) -> Term:
    return Term("produced", payload=producer)


def select(condition: Term, then: Term | float, otherwise: Term | float) -> Term:
    return Term("select", condition, then, otherwise)


Instruction = tuple[str, *tuple[Any, ...]]


class Formula(NamedTuple):
    """Terms as a flat program that does not say where the data is, and so can key a cache of code.

    An instruction is (operation, *earlier positions), ("load", operand), ("number", `float.hex()`) or
    ("produced",). `results` are positions.
    """

    instructions: tuple[Instruction, ...]
    results: tuple[int, ...]


def formula_of(terms: Sequence[Term]) -> tuple[Formula, list[Any]]:
    """The formula, in which nothing is computed twice, and the array behind each operand."""
    positions: dict[Instruction, int] = {}
    arrays: dict[Hashable, int] = {}
    placed: dict[Term, int] = {}

    def place(term: Term) -> int:
        if (found := placed.get(term)) is None:
            if (operation := term.operation) == "load":
                key: Instruction = operation, arrays.setdefault(term.payload, len(arrays))
            else:
                key = (
                    (operation, term.payload.hex())
                    if operation == "number"
                    else (operation, *map(place, term.arguments))
                )
            found = placed[term] = positions.setdefault(key, len(positions))
        return found

    results = tuple(map(place, terms))
    return Formula(tuple(positions), results), list(arrays)


COPY, UNCHANGED = formula_of([read(0)])[0], formula_of([produced(None)])[0]  # as a loop; as an epilogue
