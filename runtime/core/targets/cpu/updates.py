"""Optimizer steps, each as one pass over the weight, its gradient and its state."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np

from ...compile.cache import Cache, Ledger
from ...compile.target import Columns, Generator, Routine, Target
from ...compile.terms import Formula
from ...devices import Context
from ...ir.dtypes import FLOAT32

MOST_SIZES = 1024


class Updates:
    """The CPU's fused optimizer steps, compiled for each formula and set of sizes."""

    def __init__(self, target: Target) -> None:
        self.cache: Cache[Routine] = Cache(target, Context("cpu"), Ledger(), MOST_SIZES)

    def update(self, formula: Formula, results: Columns, operands: Columns, numbers: Sequence[float]) -> bool:
        sizes = [each.size for each in results[0]]
        written, read = [*chain(*results)], [*chain(*operands)]
        if [each.size for each in read] != sizes * len(operands) or not all(sizes):
            return False
        if {each.dtype for each in read} != {FLOAT32} or not all(each.flags.carray for each in written):
            return False
        if not (entry := self.cache.entry((formula, *sizes))).is_settled:
            seconds = len(formula.instructions) * (1e-6 * len(sizes) + sum(sizes) * 0.3e-9)
            self.cache.advance(
                entry,
                lambda: (seconds, self.cache.target.costs.lowering * len(sizes)),
                lambda generator: _routine(generator, formula, sizes, len(operands), len(numbers)),
            )
        return entry.program is not None and entry.program((*written, *read, np.array(numbers, FLOAT32)))


def _routine(
    generator: Generator, formula: Formula, sizes: Sequence[int], arrays: int, numbers: int
) -> Routine:
    from ...compile.builder import Builder

    b = Builder(generator)
    columns = [[b.new([size]) for size in sizes] for _ in range(len(formula.results) + arrays)]
    scalars = b.new([numbers])
    for size, *views in zip(sizes, *columns):
        spread = [scalars.sliced(index).broadcast([size]) for index in range(numbers)]
        generator.loop(b, formula, views[:-arrays], [*views[-arrays:], *spread])
    return generator.link(
        b.steps, {view.buffer: (at, 0) for at, view in enumerate(chain(*columns, [scalars]))}
    )
