"""Optimizer steps, each as one pass over the weight, its gradient and its state."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compile import cache as warming
from ...compile.terms import Formula
from ...ir.dtypes import FLOAT32
from ...ir.env import Array

_MOST_FORMULAS = 256
_spent: dict[Formula, float] = {}


@functools.lru_cache(maxsize=1024)
def _routine(formula: Formula, size: int, arrays: int, numbers: int) -> Any:
    def build(compiler: Any) -> Any:
        from ...compile.builder import Builder
        from .routines import Routine

        b = Builder(compiler.machine)
        views, scalars = [b.new([size]) for _ in range(len(formula.results) + arrays)], b.new([numbers])
        spread = [scalars.sliced(index).broadcast([size]) for index in range(numbers)]
        b.loop(formula, views[:-arrays], [*views[-arrays:], *spread])
        return Routine(compiler, b.steps, {view.buffer: (at, 0) for at, view in enumerate([*views, scalars])})

    return warming.attempt("an optimizer", build)


def update(
    formula: Formula, results: Sequence[Array], operands: Sequence[Array], numbers: Sequence[float]
) -> bool:
    size, spent = results[0].size, _spent.get(formula, 0.0)
    if spent < warming.HOT and (mode := warming.mode()) != "tuned":
        if len(_spent) > _MOST_FORMULAS:
            _spent.clear()
        if mode == "auto":
            _spent[formula] = spent + len(formula.instructions) * (0.5e-6 + size * 0.2e-9)
        return False
    if not size or any(each.dtype != FLOAT32 or each.size != size for each in operands):
        return False
    if not all(each.flags.carray for each in results):  # contiguous and writable
        return False
    routine = _routine(formula, size, len(operands), len(numbers))
    return routine is not None and routine((*results, *operands, np.array(numbers, FLOAT32)))
