"""The steps of a `Sweep` and of its gradient: for each step in time, one product and one loop."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..devices import Context
from ..ops.creation import FilledLike
from ..ops.gather import Where
from ..ops.recurrent import GATES, RNN
from .decompose import Decomposition
from .elementwise import term_for
from .gradient import gradients
from .lowering import Lowering
from .rnn_sweeps import Sweep
from .slots import Call, Slot
from .target import Generator
from .terms import Formula, Term, formula_of, number, read, select
from .views import View


@functools.lru_cache(maxsize=64)
def _cell(
    generator: Generator, op: RNN, dtype: np.dtype, masks: int, back: bool
) -> tuple[Formula, list[int]]:
    """The op's own cell, or its gradient, as one formula; and which of these it reads.

    They are the gates, the old states, any mask and, going `back`, the gradients of the new and the old.
    """
    F, gates, count = (
        Decomposition(Context("cpu"), generator),
        6 if op.mode == "gru" else GATES[op.mode],
        op.state_count,
    )
    slots = [Slot((2,), dtype) for _ in range(gates + count + masks + 2 * count)]
    F.tracked.update(slots[: gates + count])
    old = F.wrap(slots[gates : gates + count])
    new = op.cell(F, F.wrap(slots[:gates]), old)
    for live in F.wrap(slots[gates + count : gates + count + masks]):
        new = [F.where(live, after, before) for after, before in zip(new, old)]
    results: Any = [each.handle for each in new]
    if back:
        seeds = zip([*results, *slots[gates : gates + count]], slots[-2 * count :])
        results = gradients(F, reversed(F.tape), seeds, slots[: gates + count])
    terms: dict[Slot, Any] = {slot: read(index) for index, slot in enumerate(slots)}
    for call in F.calls:
        given = [terms[slot] for slot in call.inputs]
        if isinstance(call.op, Where):
            terms[call.outputs[0]] = select(Term("ne", given[0], 0), *given[1:])
        else:
            terms[call.outputs[0]] = (
                number(call.op.fill) if isinstance(call.op, FilledLike) else term_for(call.op, *given)
            )
    return formula_of([terms[F.value_of(slot)] for slot in results])


def _gates(op: RNN, projected: View, products: View, time: int) -> list[View]:
    sides = (projected, products) if op.mode == "gru" else (products,)
    count = GATES[op.mode]
    return [
        side.sliced(time).split(1, count).sliced(slice(None), gate) for side in sides for gate in range(count)
    ]


def _times(op: Sweep, step: int) -> tuple[int, int, int]:
    """The time of a step, and the places in a history of the states before and after it."""
    time = op.shape[0] - 2 - step if op.backwards else step
    return (time, time + 1, time) if op.backwards else (time, time, time + 1)


def sweep(s: Lowering, call: Call, op: Sweep) -> list[View]:
    count, dtype = op.of.state_count, call.env.dtype
    projected, weight, bias, *live = map(s.view, call.inputs[:-count])
    *histories, products = outputs = [s.new(slot.shape, dtype=dtype) for slot in call.outputs]
    for history, slot in zip(histories, call.inputs[-count:]):
        s.store(read(s.view(slot)), history.sliced(_times(op, 0)[1]))
    (formula, order), right = (
        _cell(s.generator, op.of, dtype, len(live), False),
        weight.transposed(1, 0),
    )
    s.multiplied.add(right)

    def step(index: int) -> None:
        time, before, after = _times(op, index)
        total = s.generator.product(s, histories[0].sliced(before), right, 0) + read(bias)
        s.store(total if op.of.mode == "gru" else total + read(projected.sliced(time)), products.sliced(time))
        views = _gates(op.of, projected, products, time)
        views += [each.sliced(before) for each in histories] + [each.sliced(time) for each in live]
        s.generator.loop(s, formula, [each.sliced(after) for each in histories], [views[at] for at in order])

    s.repeat(op.shape[0] - 1, step)
    return outputs


def sweep_gradient(s: Lowering, call: Call, op: Sweep) -> list[View]:
    count, dtype, steps = op.of.state_count, call.env.dtype, op.shape[0] - 1
    projected, weight, products, *rest = map(s.view, call.inputs)
    live, histories, given = rest[: -2 * count], rest[-2 * count : -count], rest[-count:]
    for_inputs, for_products, *carried = [s.new(slot.shape, dtype=dtype) for slot in call.outputs]
    for_inputs, direct = for_inputs if op.of.mode == "gru" else for_products, s.new(op.shape[1:], dtype=dtype)
    for total, own in zip(carried, given):
        s.store(read(own.sliced(last := _times(op, steps - 1)[2])), total.sliced(last))
    formula, order = _cell(s.generator, op.of, dtype, len(live), True)
    s.multiplied.add(weight)

    def step(index: int) -> None:
        time, before, after = _times(op, steps - 1 - index)
        views = _gates(op.of, projected, products, time)
        for group, place in (histories, before), (live, time), (carried, after), (given, before):
            views += [each.sliced(place) for each in group]
        results = [
            *_gates(op.of, for_inputs, for_products, time),
            direct,
            *(each.sliced(before) for each in carried[1:]),
        ]
        s.generator.loop(s, formula, results, [views[at] for at in order])
        total = s.generator.product(s, for_products.sliced(time), weight, 0) + read(direct)
        s.store(total, carried[0].sliced(before))

    s.repeat(steps, step)
    return [for_inputs, for_products, *carried]
