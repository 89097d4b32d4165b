"""Collects steps. Arithmetic waits as terms, and becomes a loop or an epilogue when it has to be stored."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..ir.dtypes import FLOAT32
from ..targets.cpu.native.code import Kernel, Machine
from ..targets.cpu.native.functions import length
from ..targets.cpu.native.loops import Loop
from ..targets.cpu.native.nests import Axis, Epilogue, merged, pieces, points
from .terms import Formula, Term, formula_of, number, read
from .views import Buffer, Shape, View

_LONGEST_SUM = 256  # vectors that one pass adds up in a row
COPY = formula_of([read(0)])[0]


class Host(NamedTuple):
    """A step in NumPy: `function(*arrays read)` gives the arrays written. Equal keys compute the same."""

    function: Callable[..., Sequence[Any]]
    key: Hashable


class Step(NamedTuple):
    """`views` are the arguments in order; those of a host step end with `written`."""

    action: Kernel | Host
    views: Sequence[View]
    written: Sequence[View]


class Target(NamedTuple):
    """Where a kernel's results go, and through what. The operands have the shape of `out`."""

    out: View
    formula: Formula
    operands: Sequence[View]

    @property
    def views(self) -> list[View]:
        return [self.out, *self.operands]

    def each(self, change: Callable[[View], View]) -> Target:
        return Target(change(self.out), self.formula, [change(view) for view in self.operands])

    def sliced(self, *key: Any) -> Target:
        return self.each(lambda view: view.sliced(*key))

    def epilogue(self, axis: int) -> Epilogue:
        return Epilogue(self.formula, tuple(min(view.strides[axis], 1) for view in self.operands))


@dataclass(eq=False, frozen=True)
class Producer:
    """A kernel that waits to learn its epilogue. Its lanes run along the last axis of `order`."""

    shape: Shape
    order: Sequence[int]
    is_fixed: bool
    emit: Callable[[Target], None]


def axes_of(views: Sequence[View], which: Sequence[int]) -> list[Axis]:
    return [Axis(views[0].shape[axis], tuple(view.strides[axis] for view in views)) for axis in which]


def natural_order(term: Term) -> Sequence[int]:
    """The order in memory that suits what it is made from."""
    if term.producer:
        return term.producer.order
    return max(formula_of([term])[1], key=lambda view: view.distinct).broadcast(term.shape).order


def divisor_near(size: int, wanted: float) -> int:
    small = [each for each in range(1, math.isqrt(size) + 1) if size % each == 0]
    return min([*small, *(size // each for each in small)], key=lambda each: abs(math.log(each / wanted)))


class Builder:
    def __init__(self, machine: Machine, is_direct: bool = False) -> None:
        self.machine, self.is_direct = machine, is_direct  # without Winograd's method
        self.steps: list[Step] = []
        self.multiplied: set[View] = set()  # the right sides of products so far
        self._copies: dict[Any, View] = {}

    def new(
        self,
        shape: Sequence[int],
        order: Sequence[int] | None = None,
        fixed: bool = False,
        dtype: Any = FLOAT32,
    ) -> View:
        return View.of(Buffer(math.prod(shape), dtype, fixed), shape, order)

    def constant(self, values: Any, fixed: bool = False) -> View:
        array = np.array(values, FLOAT32, order="C")
        return View.of(Buffer(array.size, FLOAT32, fixed, True, array), array.shape)

    def once(self, key: Hashable, make: Callable[[], View]) -> View:
        """A rearranged copy serves all who want it."""
        if key not in self._copies:
            self._copies[key] = make()
        return self._copies[key]

    def zeros(self, size: int) -> View:
        size = 1 << size.bit_length()
        return self.once(size, lambda: self.constant(np.zeros(size)))

    def call(self, kernel: Kernel, views: Sequence[View], *written: View) -> None:
        self.steps.append(Step(kernel, views, written))

    def host(self, action: Host, inputs: Sequence[View], written: Sequence[View]) -> None:
        self.steps.append(Step(action, [*inputs, *written], written))

    # Storing

    def stored(self, term: Term) -> View:
        if term.operation == "load":
            return term.payload
        return self.store(term, self.new(term.shape, natural_order(term), term.is_fixed))

    def store(self, term: Term, out: View) -> View:
        if out.buffer.dtype != FLOAT32:
            self.host(Host(lambda array: [array], "copy"), [term.payload], [out])
            return out
        producer = term.producer
        if producer and (term.shape != out.shape or not out.is_dense_along(producer.order[-1])):
            return self.store(read(self.stored(term)), out)
        formula, operands = formula_of([term])
        operands = [view.broadcast(out.shape) for view in operands]
        if not producer:
            self.loop(formula, [out], operands)
            return out
        lanes = producer.order[-1]
        operands = [
            view if view.strides[lanes] in (0, 1) else self.copy(view, producer.order) for view in operands
        ]
        producer.emit(Target(out, formula, operands))
        return out

    def copy(self, view: View, order: Sequence[int] | None = None) -> View:
        return self.once(
            (view, order and tuple(order)),
            lambda: self.store(read(view), self.new(view.shape, order, view.is_fixed, view.buffer.dtype)),
        )

    def contiguous(self, view: View) -> View:
        return view if view.is_contiguous else self.copy(view)

    def reshaped(self, view: View, shape: Sequence[int]) -> View:
        return view.reshaped(shape) or View.of(self.copy(view).buffer, shape)

    def fill(self, out: View, value: float = 0.0) -> View:
        return self.store(number(value), out)

    # Loops

    def loop(self, formula: Formula, results: Sequence[View], operands: Sequence[View]) -> None:
        """All have one shape."""
        views = [*results, *operands]
        axes = list(merged(axes_of(views, views[0].order))) or [Axis(1, (1,) * len(views))]
        vector = self._vector_axis(axes, formula, 0)
        scattered = [index for index, stride in enumerate(vector.strides) if stride not in (0, 1)]
        if scattered:  # Use up the cache lines that one vector touches before going on.
            axes.sort(key=lambda axis: -abs(axis.strides[scattered[-1]]))
        self.call(Loop(tuple(axes), _position(axes, vector), formula), views, *results)

    def _vector_axis(self, axes: Sequence[Axis], formula: Formula, ignored: int) -> Axis:
        lanes = self.machine.lanes

        def cost(axis: Axis) -> float:
            memory = sum(
                1 if stride in (0, 1) else 2 * min(axis.size, lanes) for stride in axis.strides[ignored:]
            )
            scatters = not ignored and axis.strides[0] != 1
            return pieces(axis.size, lanes) / axis.size * (memory + length(formula) + scatters)

        return min(reversed(axes), key=cost)

    def reduced(self, term: Term, reduction: str, over: Sequence[int]) -> View:
        """The reduced axes stay, with size 1."""
        formula, operands = formula_of([read(self.stored(term)) if term.producer else term])
        operands = [view.broadcast(term.shape) for view in operands]
        order = max(operands, key=lambda view: view.distinct).order
        out = self.new(
            [1 if axis in over else size for axis, size in enumerate(term.shape)], order, term.is_fixed
        )
        views = [out.broadcast(term.shape), *operands]
        kept = merged(axes_of(views, [axis for axis in order if axis not in over]))
        gone = merged(axes_of(views, [axis for axis in order if axis in over]))
        self._reduce(formula, reduction, views, list(kept), list(gone) or [Axis(1, (0,) * len(views))])
        return out

    def _reduce(
        self, formula: Formula, reduction: str, views: list[View], kept: list[Axis], gone: list[Axis]
    ) -> None:
        """A long reduction is done in parts, which gives threads their tasks and bounds the rounding."""
        vector = self._vector_axis([*kept, *gone], formula, 1)
        longest = _LONGEST_SUM * (self.machine.lanes if vector.strides[0] == 0 else 1)
        parts, inner = _cut(gone, longest // 2) if points(gone) > longest else ([], gone)
        if not parts or not inner:
            axes = (*kept, *gone)
            self.call(Loop(axes, _position(axes, vector), formula, reduction, len(gone)), views, views[0])
            return
        partial = self.new([axis.size for axis in (*parts, *kept)], fixed=views[0].is_fixed)
        steps = list(zip((*parts, *kept), partial.strides))
        outer = [Axis(axis.size, (step, *axis.strides[1:])) for axis, step in steps]
        self._reduce(formula, reduction, [partial, *views[1:]], outer, inner)
        again = [Axis(axis.size, (axis.strides[0], step)) for axis, step in steps]
        self._reduce(
            COPY, reduction, [views[0], partial], again[len(parts) :], list(merged(again[: len(parts)]))
        )


def _position(axes: Sequence[Axis], wanted: Axis) -> int:
    return next(index for index, axis in enumerate(axes) if axis is wanted)


def _cut(axes: Sequence[Axis], wanted: int) -> tuple[list[Axis], list[Axis]]:
    """Outer and inner axes, such that the inner have about `wanted` points."""
    index = max(each for each in range(len(axes)) if points(axes[each:]) >= wanted)
    size, strides = axes[index]
    inner = divisor_near(size, wanted / points(axes[index + 1 :]))
    outer = Axis(size // inner, tuple(inner * stride for stride in strides))
    return list(merged([*axes[:index], outer])), list(merged([Axis(inner, strides), *axes[index + 1 :]]))
