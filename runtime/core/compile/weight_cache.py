"""The cache of what is derived from weights alone: packed, transformed and folded copies.

They are made again when a weight is written to. Programs for other input shapes share them.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Hashable, Sequence

from ..devices import Context
from ..eager.tensor import Tensor
from ..ir.env import Array
from . import memory
from .builder import Fallback, Step
from .locks import lock
from .target import Generator, Routine
from .views import Buffer


class _Recipe:
    """Stands for how a copy is made, and holds it. It goes with the last program that uses it."""

    array: Array | None = None


class Shelf:
    """The cache of the copies that are derived from one set of weights."""

    def __init__(self) -> None:
        self.stamp: list[object] | None = None
        self.ready: weakref.WeakKeyDictionary[Preparation, list[Array]] = weakref.WeakKeyDictionary()
        self.recipes: weakref.WeakValueDictionary[Hashable, _Recipe] = weakref.WeakValueDictionary()

    def recipe(self, key: Hashable) -> _Recipe:
        with lock:
            return self.recipes.setdefault(key, _Recipe())


_shelves: weakref.WeakValueDictionary[Hashable, Shelf] = weakref.WeakValueDictionary()


class Preparation:
    """The precomputation on a program's weights: the `steps` that make the buffers `kept` from `weights`.

    An equal `owner` means the same weights.
    """

    def __init__(
        self,
        generator: Generator,
        device: Context,
        owner: Hashable,
        steps: Sequence[Step],
        weights: list[Buffer],
        kept: list[Buffer],
    ) -> None:
        self._generator, self._steps, self._weights, self._kept = generator, steps, weights, kept
        self._shelf = shelf = _shelves.setdefault(owner, Shelf())
        recipes = {buffer: shelf.recipe(index) for index, buffer in enumerate(weights)}
        buffers = [view.buffer for step in steps for view in step.views]
        self._constants = {each: each.constant for each in buffers if each.constant is not None}
        recipes |= {buffer: shelf.recipe(values.tobytes()) for buffer, values in self._constants.items()}
        for action, views, written in steps:
            layouts = [(recipes.get(view.buffer), view.buffer.size, *view[1:]) for view in views]
            recipe = shelf.recipe((action.key if isinstance(action, Fallback) else action, *layouts))
            recipes |= {view.buffer: shelf.recipe((recipe, index)) for index, view in enumerate(written)}
        self._tables = [device.receive(values) for values in self._constants.values()]
        self._recipes = {buffer: recipes[buffer] for buffer in kept}
        self._routines: dict[tuple[Buffer, ...], tuple[Routine, int]] = {}

    def arrays(self, weights: Sequence[Tensor]) -> list[Array] | None:
        """One for each of `kept`. They never change, so a thread that still uses old ones is safe."""
        stamp = [
            object() if each.version.is_lent else (each.id, each.version, each.version.count)
            for each in weights
        ]
        shelf = self._shelf
        with lock:
            if shelf.stamp != stamp:
                shelf.stamp = stamp
                shelf.ready.clear()
                for recipe in shelf.recipes.values():
                    recipe.array = None
            if (found := shelf.ready.get(self)) is None and (found := self._make(weights)):
                shelf.ready[self] = found
            return found

    def _make(self, weights: Sequence[Tensor]) -> list[Array] | None:
        missing = tuple(buffer for buffer, recipe in self._recipes.items() if recipe.array is None)
        if missing not in self._routines:
            self._routines[missing] = self._link(missing)
        routine, scratch = self._routines[missing]
        ends = list(itertools.accumulate(map(memory.bytes_for, missing), initial=0))
        block = self._generator.allocate(ends[-1])  # One block gets huge pages.
        made = {buffer: block[start:end] for buffer, start, end in zip(missing, ends, ends[1:])}
        kept = [
            made[buffer] if recipe.array is None else recipe.array for buffer, recipe in self._recipes.items()
        ]
        if not routine(
            (self._generator.allocate(scratch), *[each.data for each in weights], *self._tables, *kept)
        ):
            return None
        for buffer, array in made.items():
            self._recipes[buffer].array = array
        return kept

    def _link(self, missing: Sequence[Buffer]) -> tuple[Routine, int]:
        wanted, present, steps = set(missing), set(self._kept).difference(missing), []
        for step in reversed(self._steps):
            if any(view.buffer in wanted for view in step.written):
                steps.append(step)
                wanted.update(view.buffer for view in step.views if view.buffer not in present)
        places, size = memory.plan(steps[::-1], [*self._weights, *self._constants, *self._kept])
        return self._generator.link(steps[::-1], places), size
