"""`Builder`: collects a program's steps, and turns terms into loops or epilogues when they are stored."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..ir.dtypes import FLOAT32
from ..ir.env import Array
from ..ir.graph import Node
from .terms import COPY, Formula, Term, formula_of, number, read
from .views import Buffer, Shape, View


class Action(Hashable, Protocol):
    """The operation that a step runs, such as a kernel. Equal actions compute the same."""

    @property
    def name(self) -> str: ...


@dataclass(frozen=True, eq=False)
class Fallback:
    """A step that runs an op's reference kernel: `function(*arrays read)` gives the arrays written."""

    function: Callable[..., Sequence[Array]]
    key: Hashable
    name = "reference"


class Step(NamedTuple):
    """One kernel launch. `views` are its arguments in order; those of a `Fallback` end with `written`."""

    action: Action
    views: Sequence[View]
    written: Sequence[View]


class Destination(NamedTuple):
    """A kernel's output, and the epilogue that it applies. The operands have the shape of `out`."""

    out: View
    formula: Formula
    operands: Sequence[View]

    @property
    def views(self) -> list[View]:
        return [self.out, *self.operands]

    def each(self, change: Callable[[View], View]) -> Destination:
        return Destination(change(self.out), self.formula, [change(view) for view in self.operands])

    def sliced(self, *key: int | slice) -> Destination:
        return self.each(lambda view: view.sliced(*key))


@dataclass(eq=False, slots=True)
class Producer:
    """A kernel that is emitted once its epilogue is known. It writes densely along `order`'s last axis."""

    shape: Shape
    order: Sequence[int]
    is_fixed: bool
    emit: Callable[[Destination], None]
    dtype: np.dtype = FLOAT32
    node: Node | None = None  # that it computes


def natural_order(term: Term) -> Sequence[int]:
    """The order in memory that suits what it is made from."""
    source: Producer | View = term.producer or term.largest.broadcast(term.shape)
    return source.order


class LoopGenerator(Protocol):
    """The part of a device's `Generator` that stores terms: its loops and reductions."""

    dtypes: frozenset[np.dtype]  # that its kernels compute in

    def loop(self, b: Builder, formula: Formula, results: Sequence[View], operands: Sequence[View]) -> None:
        """All views have one shape."""

    def reduce(
        self, b: Builder, formula: Formula, reduction: str, out: View, operands: Sequence[View]
    ) -> None:
        """`reduction` is "add", "max" or "min", over the axes along which `out` has the size 1."""


class Builder:
    """Allocates buffers and collects the steps that write them."""

    def __init__(self, generator: LoopGenerator, is_direct: bool = False) -> None:
        self.generator, self.is_direct = generator, is_direct  # without Winograd's method
        self.steps: list[Step] = []
        self.multiplied: set[View] = set()  # the right sides of products so far
        self._copies: dict[Hashable, View] = {}

    def new(
        self,
        shape: Sequence[int],
        order: Sequence[int] | None = None,
        fixed: bool = False,
        dtype: np.dtype = FLOAT32,
    ) -> View:
        return View.of(Buffer(math.prod(shape), dtype, fixed), shape, order)

    def constant(self, values: ArrayLike, fixed: bool = False, dtype: np.dtype = FLOAT32) -> View:
        array = np.array(values, dtype, order="C")
        return View.of(Buffer(array.size, dtype, fixed, True, array), array.shape)

    def once(self, key: Hashable, make: Callable[[], View]) -> View:
        """A rearranged copy serves all who want it."""
        if (found := self._copies.get(key)) is None:
            found = self._copies[key] = make()
        return found

    def call(self, action: Action, views: Sequence[View], *written: View) -> None:
        self.steps.append(Step(action, views, written))

    def repeat(self, count: int, body: Callable[[int], None]) -> None:
        """`body(index)` for each index, where only the offsets of its views change, and evenly.

        The first turn also makes what all share. From the fourth on, the third's steps are only shifted.
        """
        ends = []
        for index in range(min(count, 3)):
            body(index)
            ends.append(len(self.steps))
        moves = (
            [
                (
                    action,
                    [
                        (new, (new.offset - old.offset) * (new.buffer is old.buffer))
                        for old, new in zip(earlier.views, views)
                    ],
                    written,
                )
                for earlier, (action, views, written) in zip(
                    self.steps[ends[0] : ends[-2]], self.steps[ends[-2] :], strict=True
                )
            ]
            if count > 3
            else []
        )
        for turn in range(1, count - 2):
            for action, pairs, written in moves:
                shifted = [
                    View(view[0], view[1] + turn * move, *view[2:]) if move else view for view, move in pairs
                ]
                self.steps.append(Step(action, shifted, written))

    def stored(self, term: Term) -> View:
        if term.operation == "load":
            view: View = term.payload
            return view
        return self.store(term, self.new(term.shape, natural_order(term), term.is_fixed, term.dtype))

    def store(self, term: Term, out: View) -> View:
        if out.dtype not in self.generator.dtypes:
            self.call(Fallback(lambda array: [array], "copy"), [term.payload, out], out)
            return out
        producer = term.producer
        if producer and (term.shape != out.shape or not out.is_dense_along(producer.order[-1])):
            return self.store(read(self.stored(term)), out)
        formula, operands = (COPY, [term.payload]) if term.operation == "load" else formula_of([term])
        operands = [view.broadcast(out.shape) for view in operands]
        if not producer:
            self.generator.loop(self, formula, [out], operands)
            return out
        last = producer.order[-1]
        operands = [
            view if view.strides[last] in (0, 1) else self.copy(view, producer.order) for view in operands
        ]
        producer.emit(Destination(out, formula, operands))
        return out

    def copy(self, view: View, order: Sequence[int] | None = None) -> View:
        return self.once(
            (view, order and tuple(order)),
            lambda: self.store(read(view), self.new(view.shape, order, view.is_fixed, view.dtype)),
        )

    def contiguous(self, view: View) -> View:
        return view if view.is_contiguous else self.copy(view)

    def reshaped(self, view: View, shape: Sequence[int]) -> View:
        return view.reshaped(shape) or View.of(self.copy(view).buffer, shape)

    def fill(self, out: View, value: float = 0.0) -> View:
        return self.store(number(value), out)

    def reduced(self, term: Term, reduction: str, over: Sequence[int]) -> View:
        """The reduced axes stay, with size 1."""
        term = read(self.stored(term)) if term.producer else term
        formula, operands = formula_of([term])
        shape = [1 if axis in over else size for axis, size in enumerate(term.shape)]
        out = self.new(shape, natural_order(term), term.is_fixed, term.dtype)
        self.generator.reduce(
            self, formula, reduction, out, [view.broadcast(term.shape) for view in operands]
        )
        return out
