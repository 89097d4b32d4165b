"""Decomposition: a graph as calls of simple ops on known shapes, with common subexpressions merged."""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..devices import Context
from ..eager.signatures import env_for
from ..ir.functional import Functional, Operand
from ..ir.graph import Graph, Node
from ..ir.op import Op, defines
from ..ops._averaging import Averaging
from ..ops.convolution import Convolution
from ..ops.dense import FullyConnected
from ..ops.recurrent import RNN
from ..ops.unary import BlockGrad
from .decompositions import decomposition_of
from .rnn_sweeps import swept
from .slots import Call, Slot, Unfit, is_inlined
from .target import Generator
from .views import Shape

MOST_CALLS, MOST_ELEMENTS = 100_000, 2**31


class Taped(NamedTuple):
    """An op on the tape. `sources` and `results` key its inputs' and outputs' gradients, or are None."""

    op: Op
    inputs: Sequence[Slot]
    outputs: Sequence[Slot]
    sources: Sequence[Hashable]
    results: Sequence[Hashable]
    node: Node | None = None


class Averaged(NamedTuple):
    """A layer with moving averages, in train mode: its inputs, and what this batch adds to each average."""

    op: Any
    inputs: Sequence[Slot]
    shares: Sequence[Slot]
    node: Node | None


class Decomposition(Functional):
    """A `Functional` that records ops as `calls` instead of running them.

    Like autograd, it tapes the ops that lead from `tracked` slots.
    """

    def __init__(self, device: Context, generator: Generator) -> None:
        super().__init__(self._visible, lambda op, inputs: env_for(op, inputs, device))
        self.device, self.generator = device, generator
        self.calls: list[Call] = []
        self.tape: list[Taped] = []
        self.averaged: list[Averaged] = []
        self.tracked: set[Slot] = set()
        self.results: dict[Node, Slot] = {}  # the first output of each node
        self.node: Node | None = None
        self.is_backward = False
        self._made: dict[Hashable, list[Slot]] = {}
        self._same: dict[Slot, Slot] = {}
        self._depth = 0

    def _visible(self, target: Op | Graph, inputs: Sequence[Slot]) -> list[Slot]:
        if not isinstance(target, Graph):
            return self.outputs_of(target, inputs)[: target.output_count]
        slots = dict(zip(target.inputs, inputs))
        for node in target.nodes:
            self.node = node
            outputs = self.outputs_of(node.op, [slots[value] for value in node.inputs])
            slots.update(zip(node.outputs, outputs))
            if not node.op.subgraphs:
                self.results[node] = self.value_of(outputs[0])
        return [slots[value] for value in target.outputs]

    def outputs_of(self, op: Op, inputs: Sequence[Slot]) -> list[Slot]:
        """Saved ones included."""
        if op.subgraphs and is_inlined(op):
            return self._visible(op.subgraphs[0], inputs)
        if op.subgraphs or op.is_dynamic or defines(type(op), "launch"):
            raise Unfit("dynamic-shape", self.node)
        if type(op) is RNN and not op.projection_size and inputs[0].dtype in self.generator.dtypes:
            return _slots(op.stacked(swept, self, *self.wrap(inputs)))
        if defines(type(op), "expand"):
            return _slots(op.expand(self, *self.wrap(inputs)))
        outputs = self._values(op, [self._same.get(slot, slot) for slot in inputs])
        if self._depth:
            return outputs
        # Each use needs a slot of its own: `BlockGrad(x)` has the value of `x`, and no gradient.
        if self.tracked:
            values, outputs = outputs, [Slot(each.shape, each.dtype) for each in outputs]
            self._same.update(zip(outputs, values))
            if op.differentiable and not self.tracked.isdisjoint(inputs):
                sources = [slot if slot in self.tracked else None for slot in inputs]
                self.tape.append(Taped(op, inputs, outputs, sources, outputs[: op.output_count], self.node))
                self.tracked.update(outputs)
        if op.auxiliary and isinstance(op, Averaging) and op.keeps_averages and self.training:
            self._depth += 1
            shares = op.shares(self.wrap(inputs), self.wrap(outputs))
            self._depth -= 1
            self.averaged.append(Averaged(op, inputs, _slots(shares), self.node))
        return outputs

    def value_of(self, slot: Slot) -> Slot:
        return self._same.get(slot, slot)

    def _values(self, op: Op, inputs: list[Slot]) -> list[Slot]:
        key = (op, repr(op.given.get("scalar")), *inputs)  # -0.0 equals 0.0
        if found := self._made.get(key):
            return found
        env = self._infer(op, inputs)
        is_covered = env.dtypes[0] in self.generator.dtypes
        if is_covered and (decompose := decomposition_of(type(op))):
            self._check(env.shapes, inputs)
            self._depth += 1
            parts = decompose(self, op, env, *self.wrap(inputs))
            self._depth -= 1
            if parts is not None:
                return list(map(self.value_of, _slots(parts)))
        if not is_covered and isinstance(op, Convolution | FullyConnected):
            raise Unfit("layer-dtype", self.node, dtype=str(env.dtype))
        if (
            op.auxiliary_names()
            and not isinstance(op, Averaging)
            and (self.training or not op.reads_train_mode)
        ):
            raise Unfit("keeps-state", self.node)
        found = self._add(Call(op, env, inputs, self.node, self.is_backward), env.shapes, env.dtypes)
        if not op.is_random:
            self._made[key] = found
        return found

    def _check(self, shapes: Sequence[Shape], inputs: Sequence[Slot]) -> None:
        for shape in (*shapes, *[slot.shape for slot in inputs]):
            if shape is None or not all(shape):
                raise Unfit("empty", self.node)

    def _add(self, call: Call, shapes: Sequence[Shape], dtypes: Sequence[np.dtype]) -> list[Slot]:
        self._check(shapes, call.inputs)
        call.outputs = [Slot(tuple(shape), dtype, call=call) for shape, dtype in zip(shapes, dtypes)]
        if len(self.calls) >= MOST_CALLS or call.outputs[0].size >= MOST_ELEMENTS:
            raise Unfit("too-large", self.node)
        self.calls.append(call)
        return call.outputs

    def backward_of(
        self,
        op: Op,
        grads: Sequence[Slot],
        inputs: Sequence[Slot],
        outputs: Sequence[Slot],
        needs: Sequence[bool],
    ) -> list[Slot]:
        """The needed gradients of an op whose rule is a kernel."""
        read = list(map(self.value_of, (*grads, *inputs, *outputs)))
        wanted = [slot for slot, need in zip(inputs, needs) if need]
        call = Call(op, self._infer(op, inputs), read, self.node, self.is_backward, needs)
        return self._add(call, [slot.shape for slot in wanted], [slot.dtype for slot in wanted])

    def discard(self) -> None:
        """Cut its cycles. Left to the garbage collector, it would take a third as long again."""
        for call in self.calls:
            call.outputs = []
        vars(self).clear()

    def feeding(self, inputs: Sequence[Slot]) -> list[int]:
        """For each of `averaged`, the `inputs` that it passes a gradient to, as bits."""
        bits = {slot: 1 << position for position, slot in enumerate(inputs) if slot in self.tracked}

        def union(slots: Sequence[Slot]) -> int:
            return functools.reduce(operator.or_, [bits.get(slot, 0) for slot in slots])

        for op, given, outputs, *_ in self.tape if self.averaged else ():
            bits.update(dict.fromkeys(outputs, 0 if type(op) is BlockGrad else union(given)))
        return [union(each.inputs) for each in self.averaged]


def _slots(found: Operand | Sequence[Operand]) -> list[Slot]:
    return [each.handle for each in ([found] if isinstance(found, Operand) else found)]
