"""Elementwise formulas, copies and reductions, over arrays with any strides."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ....compile.terms import Formula
from .code import Code, Pointer, Variable, Vector
from .functions import OPERATIONS, evaluate, length
from .nests import Axis, Tasks, moved, pieces

IDENTITIES = {"add": 0.0, "max": -math.inf, "min": math.inf}


@dataclass(frozen=True)
class Loop:
    """The arrays are the formula's results, and then its operands. Lanes run along `axes[vector]`.

    With a `reduction`, the last `reduced` axes are combined into the one result.
    """

    axes: tuple[Axis, ...]
    vector: int
    formula: Formula
    reduction: str = ""
    reduced: int = 0

    def write(self, code: Code) -> int:
        size, strides = self.axes[self.vector]
        axes = list(self.axes)
        axes[self.vector] = Axis(pieces(size, code.lanes), tuple(each * code.lanes for each in strides))
        sizes, kept = [axis.size for axis in axes], len(axes) - self.reduced
        memory = sum(4 if stride in (0, 1) else 2 * code.lanes for stride in strides)
        tasks = Tasks(sizes[:kept], math.prod(sizes[kept:]) * (length(self.formula) + memory))
        arrays = code.arrays(len(strides))
        for indices in tasks.walk(code):
            places = moved(arrays, axes, indices)
            if self.vector >= kept:
                total = self._total(code, places, axes, indices)
                code.store(across_lanes(total, self.reduction), places[0], 1, 1)
                continue
            for count in self._counts(code, indices):
                if self.reduction:
                    results = [self._total(code, places, axes, indices, count)]
                else:
                    results = self._results(code, places, count)
                for result, place, stride in zip(results, places, strides):
                    code.store(result, place, stride, count)
        return tasks.count

    def _counts(self, code: Code, indices: Sequence[Any]) -> Iterator[int]:
        whole, rest = divmod(self.axes[self.vector].size, code.lanes)
        for is_whole in code.either(not rest or code.within(indices[self.vector], whole)):
            yield code.lanes if is_whole else rest

    def _results(self, code: Code, places: Sequence[Pointer], count: int) -> list[Vector]:
        operands = list(zip(places, self.axes[self.vector].strides))[len(self.formula.results) :]
        loaded = [code.load(at, stride, count) for at, stride in operands]
        return evaluate(code, self.formula, loaded, produced=code.number(0))  # as for a sum of nothing

    def _total(
        self, code: Code, places: list[Pointer], axes: list[Axis], indices: list[Any], count: int = 0
    ) -> Vector:
        """Each loop has a total of its own, which keeps long sums accurate."""
        identity = code.number(IDENTITIES[self.reduction])
        if len(indices) < len(axes):
            axis, total = axes[len(indices)], Variable(identity)
            for index in code.loop(0, axis.size):
                part = self._total(code, moved(places, [axis], [index]), axes, [*indices, index], count)
                total.value = OPERATIONS[self.reduction](total.value, part)
            return total.value
        if count:
            return self._results(code, places, count)[0]
        value = Variable(identity)
        for count in self._counts(code, indices):
            exists = count == code.lanes or code.first_lanes(count)
            value.value = code.select(exists, self._results(code, places, count)[0], identity)
        return value.value


def across_lanes(value: Vector, reduction: str) -> Vector:
    """All lanes combined, in every lane."""
    lanes = value.code.lanes
    for bit in reversed(range(lanes.bit_length() - 1)):
        swapped = value.code.shuffle(value, value, [lane ^ (1 << bit) for lane in range(lanes)])
        value = OPERATIONS[reduction](value, swapped)
    return value
