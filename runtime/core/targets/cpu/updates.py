"""Optimizer steps, each as one pass over the weight, its gradient and its state."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...compile.cache import Cache, Ledger
from ...compile.target import Generator, Routine, Target
from ...compile.terms import Formula
from ...devices import Context
from ...ir.dtypes import FLOAT32
from ...ir.env import Array

MOST_SIZES = 1024


class Updates:
    def __init__(self, target: Target) -> None:
        self.cache: Cache[Routine] = Cache(target, Context("cpu"), Ledger(), MOST_SIZES)

    def update(
        self, formula: Formula, results: Sequence[Array], operands: Sequence[Array], numbers: Sequence[float]
    ) -> bool:
        size = results[0].size
        for each in operands:
            if each.dtype != FLOAT32 or each.size != size:
                return False
        if not size or not all(each.flags.carray for each in results):  # contiguous and writable
            return False
        if not (entry := self.cache.entry((formula, size))).is_settled:
            seconds = len(formula.instructions) * (1e-6 + size * 0.3e-9)
            self.cache.advance(
                entry,
                lambda: (seconds, self.cache.target.costs.lowering),
                lambda generator: _routine(generator, formula, size, len(operands), len(numbers)),
            )
        return entry.program is not None and entry.program((*results, *operands, np.array(numbers, FLOAT32)))


def _routine(generator: Generator, formula: Formula, size: int, arrays: int, numbers: int) -> Routine:
    from ...compile.builder import Builder

    b = Builder(generator)
    views, scalars = [b.new([size]) for _ in range(len(formula.results) + arrays)], b.new([numbers])
    spread = [scalars.sliced(index).broadcast([size]) for index in range(numbers)]
    generator.loop(b, formula, views[:-arrays], [*views[-arrays:], *spread])
    return generator.link(b.steps, {view.buffer: (at, 0) for at, view in enumerate([*views, scalars])})
