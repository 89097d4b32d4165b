"""Loops and reductions over views: which axis the lanes run along, and what is transposed first."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Protocol, cast

import numpy as np

from ....compile.builder import Builder, Destination
from ....compile.terms import COPY, Formula
from ....compile.views import Axis, Shape, View, merged, pieces
from ..native import loops
from ..native.code import Launch, Machine
from ..native.functions import length
from ..native.loop_nests import Epilogue, points

_LONGEST_SUM = 256  # vectors that one pass adds up in a row
_WORTH_TRANSPOSING = 256  # floats


class _HasMachine(Protocol):
    machine: Machine


def machine_of(b: Builder) -> Machine:
    return cast(_HasMachine, b.generator).machine


def axes_of(views: Sequence[View], which: Sequence[int]) -> list[Axis]:
    return [Axis(views[0].shape[axis], tuple([view.strides[axis] for view in views])) for axis in which]


def epilogue_of(destination: Destination, axis: int) -> Epilogue:
    return Epilogue(destination.formula, tuple([min(view.strides[axis], 1) for view in destination.operands]))


def padding(b: Builder, size: int, value: float = 0.0) -> View:
    """At least `size` floats of `value`."""
    size = 1 << size.bit_length()
    return b.once((size, value), lambda: b.constant(np.full(size, value)))


@functools.lru_cache(maxsize=1024)
def divisor_near(size: int, wanted: float) -> int:
    small = [each for each in range(1, math.isqrt(size) + 1) if size % each == 0]
    return min([*small, *(size // each for each in small)], key=lambda each: abs(math.log(each / wanted)))


def _vector_axis(machine: Machine, axes: Sequence[Axis], formula: Formula, ignored: int) -> int:
    lanes = machine.lanes

    def cost(index: int) -> float:
        size, strides = axes[index]
        memory = sum(1 if stride in (0, 1) else 2 * lanes for stride in strides[ignored:])
        vectors: float = pieces(size, lanes) / size
        return vectors * (memory + length(formula) + (not ignored and strides[0] != 1))

    return min(reversed(range(len(axes))), key=cost) if len(axes) > 1 else 0


@functools.lru_cache(maxsize=1024)
def _launch(
    machine: Machine, formula: Formula, shape: Shape, order: Shape, strides: tuple[Shape, ...]
) -> Launch:
    columns = list(zip(*strides))
    axes = list(merged([Axis(shape[axis], columns[axis]) for axis in order])) or [
        Axis(1, (1,) * len(strides))
    ]
    if formula == COPY and axes[-1].strides[0] == 1 and math.prod(shape) >= _WORTH_TRANSPOSING:
        for index, axis in enumerate(axes[:-1]):
            if axis.strides[1] == 1 and axes[-1].strides[1] not in (0, 1):
                return loops.transpose(machine, [*axes[:index], *axes[index + 1 : -1]], axis, axes[-1])
    vector = axes.pop(_vector_axis(machine, axes, formula, 0))
    return loops.loop(machine, formula, axes, vector)


def _in_order(b: Builder, view: View, like: View) -> View:
    """An operand whose lanes would be gathered is transposed first, which is several times quicker."""
    last = next((axis for axis in reversed(like.order) if like.shape[axis] > 1), 0)
    if view.strides[last] in (0, 1) or like.strides[last] != 1 or 1 not in view.strides:
        return view
    return b.copy(view, like.order) if _WORTH_TRANSPOSING <= view.size == view.distinct else view


def loop(b: Builder, formula: Formula, results: Sequence[View], operands: Sequence[View]) -> None:
    out = results[0]
    if formula != COPY and len(out.shape) > 1:
        operands = [view if view.strides == out.strides else _in_order(b, view, out) for view in operands]
    elif formula == COPY and min(operands[0].strides, default=0) < 0:  # Reversed taps are walked forwards.
        key = [
            slice(None, None, -1 if stride < 0 and abs(step) != 1 else 1)
            for stride, step in zip(operands[0].strides, out.strides)
        ]
        results, operands = [out.sliced(*key)], [operands[0].sliced(*key)]
    views = [*results, *operands]
    strides = tuple([view.strides for view in views])
    b.call(_launch(machine_of(b), formula, out.shape, out.order, strides), views, *results)


def reduce(b: Builder, formula: Formula, reduction: str, out: View, operands: Sequence[View]) -> None:
    largest = max(operands, key=lambda view: view.distinct)
    if len(operands) > 1 and largest.is_dense:
        operands = [_in_order(b, view, largest) for view in operands]
    views, order = [out.broadcast(largest.shape), *operands], largest.order
    kept = merged(axes_of(views, [axis for axis in order if out.shape[axis] > 1]))
    gone = merged(axes_of(views, [axis for axis in order if out.shape[axis] == 1]))
    _reduce(b, formula, reduction, views, list(kept), list(gone) or [Axis(1, (0,) * len(views))])


def _reduce(
    b: Builder, formula: Formula, reduction: str, views: list[View], kept: list[Axis], gone: list[Axis]
) -> None:
    """A long reduction is done in parts, which gives threads their tasks and bounds the rounding."""
    machine = machine_of(b)
    index = _vector_axis(machine, [*kept, *gone], formula, 1)
    longest = _LONGEST_SUM * (machine.lanes if index >= len(kept) else 1)
    parts, inner = _cut(gone, longest // 2) if points(gone) > longest else ([], gone)
    if not parts or not inner:
        vector = kept.pop(index) if index < len(kept) else gone.pop(index - len(kept))
        b.call(loops.loop(machine, formula, kept, vector, reduction, gone), views, views[0])
        return
    partial = b.new([axis.size for axis in (*parts, *kept)], fixed=views[0].is_fixed)
    steps = list(zip((*parts, *kept), partial.strides))
    outer = [Axis(axis.size, (step, *axis.strides[1:])) for axis, step in steps]
    _reduce(b, formula, reduction, [partial, *views[1:]], outer, inner)
    again = [Axis(axis.size, (axis.strides[0], step)) for axis, step in steps]
    _reduce(b, COPY, reduction, [views[0], partial], again[len(parts) :], list(merged(again[: len(parts)])))


def _cut(axes: Sequence[Axis], wanted: int) -> tuple[list[Axis], list[Axis]]:
    """Outer and inner axes, such that the inner have about `wanted` points."""
    index = max(each for each in range(len(axes)) if points(axes[each:]) >= wanted)
    size, strides = axes[index]
    inner = divisor_near(size, wanted / points(axes[index + 1 :]))
    outer = Axis(size // inner, tuple(inner * stride for stride in strides))
    return list(merged([*axes[:index], outer])), list(merged([Axis(inner, strides), *axes[index + 1 :]]))
