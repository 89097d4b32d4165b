"""Flattening a graph, and its gradient, into calls of simple ops on known shapes. None is made twice."""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..devices import Context
from ..eager.signatures import env_for
from ..execute.backward import listed, one_or_all
from ..execute.run import is_inlined
from ..ir.dtypes import FLOAT32
from ..ir.env import Env
from ..ir.functional import Functional, Operand
from ..ir.graph import Graph
from ..ir.op import Op, defines
from ..ops._averaging import Averaging
from ..ops.convolution import Convolution
from ..ops.dense import FullyConnected
from ..ops.softmax import MaskedSoftmax, Softmax
from ..ops.unary import BlockGrad
from ..record import Site
from .decompositions import RESTATEMENTS
from .slots import Slot, Unfit
from .views import Shape

MOST_CALLS = 100_000
_SHALLOW = 256  # a depth at which storing a product takes a good part of its time


@dataclass(eq=False, slots=True)
class Call:
    """With `needs` it is `op.backward`: it reads the outputs' gradients, the inputs and the outputs."""

    op: Op
    env: Env
    inputs: Sequence[Slot]
    is_backward: bool
    needs: Sequence[bool] = ()
    outputs: list[Slot] = field(default_factory=list)


class Averaged(NamedTuple):
    """A layer in train mode: the slots of its moving averages, and what this batch adds to each."""

    op: Any
    inputs: Sequence[Slot]
    shares: Sequence[Slot]
    site: Site | None


def for_class(table: dict[type[Op], Any], op: Op) -> Any:
    return next((table[each] for each in type(op).__mro__ if each in table), None)


class Expansion(Functional):
    """An `F` that collects `calls`. Like autograd, it tapes the ops that lead from `tracked` slots."""

    def __init__(self, device: Context) -> None:
        super().__init__(self._visible, lambda op, inputs: env_for(op, inputs, device))
        self.calls: list[Call] = []
        self.averaged: list[Averaged] = []
        self.tracked: set[Slot] = set()
        self.is_backward = False
        self._tape: list[tuple[Op, Sequence[Slot], list[Slot]]] = []
        self._made: dict[Any, list[Slot]] = {}
        self._same: dict[Slot, Slot] = {}
        self._site: Site | None = None
        self._depth = 0

    def _visible(self, target: Op | Graph, inputs: Sequence[Slot]) -> list[Slot]:
        if not isinstance(target, Graph):
            return self.outputs_of(target, inputs)[: target.output_count]
        slots = dict(zip(target.inputs, inputs))
        for node in target.nodes:
            self._site = node.site
            slots.update(zip(node.outputs, self.outputs_of(node.op, [slots[value] for value in node.inputs])))
        return [slots[value] for value in target.outputs]

    def outputs_of(self, op: Op, inputs: Sequence[Slot]) -> list[Slot]:
        """Saved ones included."""
        if op.subgraphs and is_inlined(op):
            return self._visible(op.subgraphs[0], inputs)
        if op.subgraphs or op.is_dynamic or defines(type(op), "launch") or len(self.calls) > MOST_CALLS:
            raise Unfit(f"{op.name} runs by itself")
        if defines(type(op), "expand"):
            return _slots(op.expand(self, *self.wrap(inputs)))
        values = self._values(op, [self.value_of(slot) for slot in inputs])
        # The tape needs a slot of its own for each use: `BlockGrad(x)` has the value of `x`, and no gradient.
        outputs = [Slot(each.shape, each.dtype) for each in values]
        self._same.update(zip(outputs, map(self.value_of, values)))
        if (
            op.differentiable
            and not self._depth
            and not self.is_backward
            and not self.tracked.isdisjoint(inputs)
        ):
            self._tape.append((op, inputs, outputs))
            self.tracked.update(outputs)
        if isinstance(op, Averaging) and op.keeps_averages and self.training:
            self._depth += 1
            shares = op.shares(self.wrap(inputs), self.wrap(outputs))
            self._depth -= 1
            self.averaged.append(Averaged(op, inputs, _slots(shares), self._site))
        return outputs

    def value_of(self, slot: Slot) -> Slot:
        return self._same.get(slot, slot)

    def _values(self, op: Op, inputs: list[Slot]) -> list[Slot]:
        env = self._infer(op, inputs)
        if any(
            shape is None or None in shape or 0 in shape
            for shape in (*env.shapes, *(x.shape for x in inputs))
        ):
            raise Unfit(f"{op.name} has an array that is empty, or of unknown size")
        numbers = inputs[:1] if isinstance(op, Softmax | MaskedSoftmax) else inputs  # not lengths or masks
        is_single = all(each == FLOAT32 for each in (*env.dtypes, *(slot.dtype for slot in numbers)))
        if is_single and (restate := for_class(RESTATEMENTS, op)):
            self._depth += 1
            found = restate(self, op, env.shape, *self.wrap(inputs))
            self._depth -= 1
            if found is not None:
                return _slots(found)
        if not is_single and isinstance(op, Convolution | FullyConnected):
            raise Unfit("most of the work would be NumPy's, whose threads compete with ours")
        if op.auxiliary_names() and (self.training or not op.reads_train_mode):
            raise Unfit(f"{op.name} keeps a state")
        key = (op, repr(op.given.get("scalar")), *inputs)  # -0.0 equals 0.0
        if op.is_random or key not in self._made:
            self._made[key] = self._add(Call(op, env, inputs, self.is_backward), env.shapes, env.dtypes)
        return self._made[key]

    def _add(self, call: Call, shapes: Sequence[Shape], dtypes: Sequence[np.dtype]) -> list[Slot]:
        call.outputs = [Slot(tuple(shape), dtype, call=call) for shape, dtype in zip(shapes, dtypes)]
        self.calls.append(call)
        return call.outputs

    # For restatements

    def linear_part(self, data: Operand) -> tuple[Operand | None, Operand | None]:
        """If `data` is the output of a convolution or dense layer: that without its bias, and the bias."""
        slot, bias = self.value_of(data.handle), None
        if slot.call and slot.call.op.name == "broadcast_add" and slot.call.inputs[1].size in slot.shape:
            slot, bias = slot.call.inputs[0], Operand(self, slot.call.inputs[1])
        if self.tracked or not slot.call or not isinstance(slot.call.op, Convolution | FullyConnected):
            return None, None
        return Operand(self, slot), bias

    # Gradients

    def feeding(self, inputs: Sequence[Slot]) -> list[int]:
        """For each of `averaged`, the `inputs` that it passes a gradient to, as bits."""
        bits = {slot: 1 << position for position, slot in enumerate(inputs) if slot in self.tracked}

        def union(slots: Sequence[Slot]) -> int:
            return functools.reduce(operator.or_, [bits.get(slot, 0) for slot in slots])

        for op, given, outputs in self._tape if self.averaged else ():
            bits.update(dict.fromkeys(outputs, 0 if type(op) is BlockGrad else union(given)))
        return [union(each.inputs) for each in self.averaged]

    def gradients(self, seeds: Sequence[tuple[Slot, Slot]], inputs: Sequence[Slot]) -> list[Slot | None]:
        """Those of `inputs`, given (output, its gradient) pairs."""
        self.is_backward = True
        totals: dict[Slot, _Total] = defaultdict(lambda: _Total(self))

        for slot, seed in seeds:
            totals[slot].add(Operand(self, seed))
        for op, given, outputs in reversed(self._tape):
            found = [totals[slot].value() for slot in outputs[: op.output_count]]
            if any(grad is not None for grad in found):
                grads = [
                    self.zeros_like(out) if each is None else each
                    for each, out in zip(found, self.wrap(outputs))
                ]
                needs = [slot in self.tracked for slot in given]
                for slot, grad in zip(given, self.gradients_of(op, grads, given, outputs, needs)):
                    if grad is not None:
                        totals[slot].add(grad)
        wanted = [totals[slot].value() if slot in self.tracked else None for slot in inputs]
        return [None if grad is None else grad.handle for grad in wanted]

    def gradients_of(
        self,
        op: Op,
        grads: Sequence[Operand],
        inputs: Sequence[Slot],
        outputs: Sequence[Slot],
        needs: Sequence[bool],
    ) -> list[Operand | None]:
        if not defines(type(op), "backward"):
            found = op.gradient(self, one_or_all(grads), self.wrap(inputs), one_or_all(self.wrap(outputs)))
            return [grad and grad.astype(slot.dtype) for grad, slot in zip(listed(found, needs), inputs)]
        if getattr(op, "global_pool", False) and getattr(op, "pool_type", "") in ("avg", "sum"):
            count = inputs[0].size // outputs[0].size if op.pool_type == "avg" else 1  # type: ignore[attr-defined]
            return [(grads[0] / count).broadcast_to(inputs[0].shape)]
        read = [self.value_of(slot) for slot in (*(grad.handle for grad in grads), *inputs, *outputs)]
        wanted = [slot for slot, need in zip(inputs, needs) if need]
        call = Call(op, self._infer(op, inputs), read, self.is_backward, needs)
        made = iter(
            self.wrap(self._add(call, [slot.shape for slot in wanted], [slot.dtype for slot in wanted]))
        )
        return [next(made) if need else None for need in needs]


class _Total:
    """A sum of gradients. The products that a recurrence gives one weight become one deep product."""

    def __init__(self, F: Expansion) -> None:
        self._F = F
        self._sum: Operand | None = None
        self._products: list[tuple[Operand, Sequence[Slot]]] = []

    def add(self, grad: Operand) -> None:
        call = self._F.value_of(grad.handle).call
        is_outer = call and call.op.name == "dot" and call.op.transpose_a and not call.op.transpose_b
        if is_outer and all(len(each.shape) == 2 and each.shape[0] <= _SHALLOW for each in call.inputs):
            self._products.append((grad, call.inputs))
        else:
            self._include(grad)

    def _include(self, grad: Operand) -> None:
        self._sum = grad if self._sum is None else self._sum + grad

    def value(self) -> Operand | None:
        F, products, self._products = self._F, self._products, []
        if len(products) > 1:
            sides = [F.concat(*F.wrap(side), dim=0) for side in zip(*[inputs for _, inputs in products])]
            self._include(F.dot(*sides, transpose_a=True))
        elif products:
            self._include(products[0][0])
        return self._sum


def _slots(found: Any) -> list[Slot]:
    return [each.handle for each in ([found] if isinstance(found, Operand) else found)]
