"""A compiled computation for one set of shapes, and its gradient."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..eager.tensor import Tensor
from ..ir.env import Array
from ..record import Site
from . import decisions, memory
from .builder import Fallback
from .decompose import Decomposition
from .gradient import gradients
from .schedule import Schedule
from .slots import Slot, Unfit
from .target import Generator
from .views import Shape
from .weight_cache import Preparation

_WORTH_ALIGNING = 1 << 15  # elements. In NumPy's own memory, each vector straddles two cache lines.


class Layer(NamedTuple):
    """A layer with moving averages, which passes a gradient to the inputs that are set in `feeding`.

    The averages are among the inputs, and its `shares` among the outputs, after the graph's own.
    """

    feeding: int
    averages: Sequence[int]
    shares: slice
    momentum: float
    site: Site | None


class Program:
    """A compiled forward and backward pass. The inputs at `fixed` are weights, which belong to `owner`.

    `seeds` pairs each output that will get a gradient with a slot for it. With `logged`, the id of a
    graph, `report` has the events that tell what was decided.
    """

    def __init__(
        self,
        F: Decomposition,
        inputs: Sequence[Slot],
        outputs: Sequence[Slot],
        is_direct: bool,
        seeds: Sequence[tuple[Slot, Slot]] = (),
        fixed: Sequence[int] = (),
        owner: Hashable = None,
        logged: int | None = None,
    ) -> None:
        self.generator, self.device = generator, device = F.generator, F.device
        self.layers, shares = _layers(F, inputs, len(outputs))
        F.is_backward = True
        grads = gradients(F, reversed(F.tape), seeds, inputs) if seeds else []
        results, wanted = (
            [F.value_of(slot) for slot in group if slot] for group in ([*outputs, *shares], grads)
        )
        self.outputs, self._fixed = [(slot.shape, slot.dtype) for slot in results], fixed
        self.has_grad, self.grads = list(map(bool, grads)), [(slot.shape, slot.dtype) for slot in wanted]
        s = Schedule(F, [*results, *wanted], owner is not None, is_direct)
        self.draws = any(call.op.is_random for call in s.calls)
        given = [s.given(slot, position in fixed) for position, slot in enumerate(inputs)]
        s.lower(is_backward=False)
        made = [s.result(slot) for slot in results]
        first_backward = len(s.steps)
        later = [s.given(seed) for _, seed in seeds]
        s.lower(is_backward=True)
        later += [s.result(slot) for slot in wanted]

        fixed_steps = [step for step in s.steps if step.written[0].is_fixed]
        steps = [step for step in s.steps if not step.written[0].is_fixed]
        forward, backward = (
            steps[: first_backward - len(fixed_steps)],
            steps[first_backward - len(fixed_steps) :],
        )
        self.report = [] if logged is None else decisions.report(logged, F, s, first_backward)
        self.is_all_reference = all(type(step.action) is Fallback for step in steps)
        used = dict.fromkeys([view[0] for step in steps for view in step.views])
        constants = [buffer for buffer in used if buffer.constant is not None]
        kept = [buffer for buffer in used if buffer.is_fixed and not buffer.is_outside]
        self._constants = [device.receive(each.constant) for each in used if each.constant is not None]
        self._preparation = kept and Preparation(
            generator, device, owner, fixed_steps, [given[each] for each in fixed], kept
        )
        places, self._scratch = memory.plan(steps, [*given, *made, *constants, *kept, *later])
        self._forward, self._backward = generator.link(forward, places), generator.link(backward, places)
        read = {view[0] for step in backward for view in step.views}
        self.read_later = [position for position, buffer in enumerate([*given, *made]) if buffer in read]
        F.discard()

    def run(
        self, inputs: Sequence[Array], tensors: Sequence[Tensor] = (), rooms: Sequence[Array | None] = ()
    ) -> Run | None:
        """None if a kernel disowned its result. `tensors` hold the inputs, if some are fixed."""
        prepared = (
            self._preparation.arrays([tensors[each] for each in self._fixed]) if self._preparation else []
        )
        if prepared is None:
            return None
        outputs, arena = self.new(self.outputs, rooms), memory.take(self.generator, self._scratch)
        run = Run(self, outputs, (arena, *inputs, *outputs, *self._constants, *prepared))
        return run if self._forward(run.arrays) else None

    def new(self, types: Sequence[tuple[Shape, np.dtype]], rooms: Sequence[Array | None]) -> list[Array]:
        """An array of each shape and dtype: its room, which must be on this device, if that fits."""
        return [
            room
            if room is not None and (room.shape, room.dtype) == kind and room.flags.c_contiguous
            else self._empty(*kind)
            for kind, room in itertools.zip_longest(types, rooms)
        ]

    def _empty(self, shape: Shape, dtype: np.dtype) -> Array:
        if (size := math.prod(shape)) < _WORTH_ALIGNING:
            return self.device.xp.empty(shape, dtype)
        return self.generator.allocate(size * dtype.itemsize).view(dtype).reshape(shape)


def _layers(F: Decomposition, inputs: Sequence[Slot], first: int) -> tuple[list[Layer], list[Slot]]:
    """The layers that keep averages, and all their shares."""
    layers, shares = list[Layer](), list[Slot]()
    for feeding, (op, given, own, node) in zip(F.feeding(inputs), F.averaged if F.results else ()):
        averages = [F.value_of(slot) for slot in given[-len(own) :]]
        if any(slot.call for slot in averages):
            raise Unfit("keeps-state", node)
        start = first + len(shares)
        place = slice(start, start + len(own))
        layers.append(
            Layer(feeding, list(map(inputs.index, averages)), place, op.momentum, node.site if node else None)
        )
        shares += own
    return layers, shares


class Run:
    """One forward pass of a compiled program.

    It holds its arena, with what the gradient needs, until it is used or dropped.
    """

    __slots__ = ("arrays", "outputs", "program")

    def __init__(self, program: Program, outputs: list[Array], arrays: tuple[Array, ...]) -> None:
        self.program, self.outputs, self.arrays = program, outputs, arrays

    def gradients(self, seeds: Sequence[Array], rooms: Sequence[Array | None]) -> list[Array | None] | None:
        """Each goes into its room, if it has one. Only once: the pass reuses the memory that it has read."""
        program, arrays, self.arrays = self.program, self.arrays, ()
        if not arrays:
            return None
        grads = program.new(program.grads, list(itertools.compress(rooms, program.has_grad)))
        is_done, made = program._backward((*arrays, *seeds, *grads)), iter(grads)
        memory.give_back(program.generator, arrays[0])
        return [next(made) if exists else None for exists in program.has_grad] if is_done else None

    def __del__(self, give_back: Callable[[Generator, Array], None] = memory.give_back) -> None:
        if self.arrays:
            give_back(self.program.generator, self.arrays[0])
