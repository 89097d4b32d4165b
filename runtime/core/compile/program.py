"""A compiled computation for one set of shapes, and its gradient."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..eager.tensor import Tensor
from ..ir.env import Array
from ..record import Site
from ..targets.cpu.native.jit import Compiler
from ..targets.cpu.routines import Routine
from . import memory
from .decompose import Expansion, Slot, Unfit
from .schedule import Schedule
from .weights import Preparation


class Layer(NamedTuple):
    """A layer whose averages follow the backward pass.

    Those are among the inputs, and its `shares` among the outputs, after the graph's own.
    """

    feeding: int
    averages: Sequence[int]
    shares: slice
    momentum: float
    site: Site | None


class Program:
    """`fixed` are the positions of the inputs that are weights, which belong to `owner`.

    `seeds` pairs each output that will get a gradient with a slot for it.
    """

    def __init__(
        self,
        compiler: Compiler,
        F: Expansion,
        inputs: Sequence[Slot],
        outputs: Sequence[Slot],
        seeds: Sequence[tuple[Slot, Slot]] = (),
        fixed: Sequence[int] = (),
        owner: Hashable = None,
        is_direct: bool = False,
    ) -> None:
        grads = F.gradients(seeds, inputs) if seeds else []
        self.layers, self.frozen_sites, shares = _layers(F, inputs, len(outputs))
        outputs = [*outputs, *shares]
        self.outputs = [_alone(slot) for slot in outputs]
        self.grads, self._fixed = [slot and _alone(slot) for slot in grads], fixed
        results, wanted = [F.value_of(slot) for slot in outputs], [F.value_of(slot) for slot in grads if slot]
        s = Schedule(compiler.machine, F.calls, [*results, *wanted], owner is not None, is_direct)
        self.draws = any(call.op.is_random for call in s.calls)
        given = [s.given(slot, position in fixed) for position, slot in enumerate(inputs)]
        s.lower(is_backward=False)
        made = [s.result(slot) for slot in results]
        forward_steps = len(s.steps)
        later = [s.given(seed) for _, seed in seeds]
        s.lower(is_backward=True)
        later += [s.result(slot) for slot in wanted]

        fixed_steps = [step for step in s.steps if step.written[0].is_fixed]
        steps = [step for step in s.steps if not step.written[0].is_fixed]
        forward_steps -= len(fixed_steps)
        self.kernels = [type(step.action).__name__ for step in steps]
        used = dict.fromkeys(view.buffer for step in steps for view in step.views)
        constants = [buffer for buffer in used if buffer.constant is not None]
        kept = [buffer for buffer in used if buffer.is_fixed and not buffer.is_outside]
        self._constants = [buffer.constant for buffer in constants]
        self._preparation = kept and Preparation(
            compiler, owner, fixed_steps, [given[each] for each in fixed], kept
        )
        outside = [*given, *made, *constants, *kept, *later]
        offsets, self._scratch = memory.plan(steps, outside)
        places = {buffer: (0, offset) for buffer, offset in offsets.items()}
        places |= {buffer: (position, 0) for position, buffer in enumerate(outside, 1)}
        self._forward = Routine(compiler, steps[:forward_steps], places)
        self._backward = Routine(compiler, steps[forward_steps:], places)
        read: set[Any] = {view.buffer for step in steps[forward_steps:] for view in step.views}
        self.read_later = [position for position, buffer in enumerate([*given, *made]) if buffer in read]

    def run(self, inputs: Sequence[Array], tensors: Sequence[Tensor] = ()) -> Run | None:
        """None if the reference has to do it. `tensors` hold the inputs, if some are fixed."""
        prepared = (
            self._preparation.arrays([tensors[each] for each in self._fixed]) if self._preparation else []
        )
        if prepared is None:
            return None
        outputs = [np.empty(slot.shape, slot.dtype) for slot in self.outputs]
        run = Run(self, outputs, (memory.take(self._scratch), *inputs, *outputs, *self._constants, *prepared))
        return run if self._forward(run.arrays) else None


def _layers(
    F: Expansion, inputs: Sequence[Slot], first: int
) -> tuple[list[Layer], set[Site | None], list[Slot]]:
    """The layers that a gradient passes through, the sites of the others, and the shares of the first."""
    layers, frozen = [], set()
    shares: list[Slot] = []
    for feeding, (op, given, own, site) in zip(F.feeding(inputs), F.averaged):
        if not feeding:
            frozen.add(site)
            continue
        averages = [F.value_of(slot) for slot in given[-len(own) :]]
        if any(slot.call for slot in averages):
            raise Unfit("a state is not an input")
        start = first + len(shares)
        place = slice(start, start + len(own))
        layers.append(Layer(feeding, list(map(inputs.index, averages)), place, op.momentum, site))
        shares += own
    return layers, frozen, shares


def _alone(slot: Slot) -> Slot:
    """Without the calls behind it, which need not be kept."""
    return Slot(slot.shape, slot.dtype, slot.origin)


def _room_for(slot: Slot, offered: Any) -> Array:
    fits = type(offered) is np.ndarray and offered.shape == slot.shape and offered.dtype == slot.dtype
    return offered if fits and offered.flags.carray else np.empty(slot.shape, slot.dtype)


class Run:
    """A forward pass. It holds its arena, with what the gradient needs, until it is used or dropped."""

    __slots__ = ("arrays", "outputs", "program")

    def __init__(self, program: Program, outputs: list[Array], arrays: tuple[Any, ...]) -> None:
        self.program, self.outputs, self.arrays = program, outputs, arrays

    def gradients(self, seeds: Sequence[Array], rooms: Sequence[Array | None]) -> list[Array | None] | None:
        """Each goes into its room, if it has one. Only once: the pass reuses the memory that it has read."""
        arrays, self.arrays = self.arrays, ()
        if not arrays:
            return None
        grads = [slot and _room_for(slot, room) for slot, room in zip(self.program.grads, rooms)]
        is_done = self.program._backward((*arrays, *seeds, *[each for each in grads if each is not None]))
        memory.give_back(arrays[0])
        return grads if is_done else None

    def __del__(self, give_back: Any = memory.give_back) -> None:
        if self.arrays:
            give_back(self.arrays[0])
