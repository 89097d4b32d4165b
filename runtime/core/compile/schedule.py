"""The scheduler: which calls share a kernel, and which values are stored. `decisions` puts it in words."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ..ir.env import Array
from ..ir.functional import listed, one_or_all
from .builder import Fallback
from .decompose import Decomposition
from .elementwise import is_elementwise, term_for
from .lowering import Claim, Lowering
from .rules import is_shape_only, kernel_rule, view_rule
from .slots import Call, Slot
from .terms import CASTS, Term, formula_of, read
from .views import Buffer, View

_LIGHT = frozenset({"load", "number", "add", "sub", "mul", "neg", "lt", "le", "eq", "ne", "select", *CASTS})


class Schedule(Lowering):
    """The steps that compute `results`, with dead calls dropped and elementwise ones fused."""

    def __init__(self, F: Decomposition, results: Collection[Slot], folds: bool, is_direct: bool) -> None:
        super().__init__(F.generator, folds, is_direct)
        self.results = set(results)
        self.readers: dict[Slot, list[Call]] = {}
        self._roots: dict[Call, Call] = {}  # the call in whose loop each is computed
        self._pointwise: set[Call] = set()
        self._deferred: set[Call] = set()
        self._of_earlier_pass: set[Buffer] = set()
        self.calls: list[Call] = []
        for call in reversed(F.calls):
            if call.op.is_random or any(
                slot in self.readers or slot in self.results for slot in call.outputs
            ):
                self._admit(call)
        self.calls.reverse()

    def has_kernels_for(self, call: Call) -> bool:
        dtype = call.outputs[0].dtype
        return dtype in self.generator.dtypes and all(x.dtype == dtype for x in (*call.inputs, *call.outputs))

    def _cast(self, call: Call) -> str | None:
        """The operation of a cast that a loop can make."""
        if call.op.name != "Cast":
            return None
        ends = {call.inputs[0].dtype, dtype := call.outputs[0].dtype}
        is_covered = ends == set(CASTS.values()) and ends <= self.generator.dtypes
        return next(name for name, each in CASTS.items() if each == dtype) if is_covered else None

    def _admit(self, call: Call) -> None:
        self.calls.append(call)
        self._roots[call] = self._root(call)
        is_covered = self.has_kernels_for(call) or self._cast(call)
        if not call.needs and is_elementwise(call.op, len(call.inputs)) and is_covered:
            self._pointwise.add(call)
        if not (is_shape_only(call.op) and self.has_kernels_for(call)):
            for slot in dict.fromkeys(call.inputs):
                self.readers.setdefault(slot, []).append(call)

    def _root(self, call: Call) -> Call:
        """A value stays unstored if one call reads it, or several that end up in one loop."""
        slot = call.outputs[0]
        readers = self.readers.get(slot)
        if not readers or slot in self.results or readers[0].is_backward != call.is_backward:
            return call
        root = self._roots[readers[0]]
        is_one_loop = all(
            self._roots[each] is root and each in self._pointwise and each.outputs[0].shape == slot.shape
            for each in readers
        )
        if is_one_loop or len(readers) == 1:
            self._deferred.add(call)
        return root if is_one_loop else call

    def given(self, slot: Slot, is_fixed: bool = False) -> Buffer:
        buffer = Buffer(slot.size, slot.dtype, is_fixed, True)
        self.values[slot] = View.of(buffer, slot.shape)
        return buffer

    def lower(self, is_backward: bool) -> None:
        self._of_earlier_pass = {view.buffer for step in self.steps for view in step.written}
        for call in self.calls:
            if call.is_backward == is_backward:
                self._lower(call)
        self._current = None

    def _lower(self, call: Call) -> None:
        self._current, first, op = call, len(self.steps), call.op
        if call in self._pointwise:
            found: Any = term_for(op, *self.operands(call))
            found = Term(cast, found) if (cast := self._cast(call)) else found
        else:
            rule = view_rule(type(op)) or (self.has_kernels_for(call) and kernel_rule(type(op)))
            found = (rule and rule(self, call, op)) or self._fall_back(call)
            if len(self.steps) > first:
                terms = [each for each in map(self.values.get, call.inputs) if isinstance(each, Term)]
                self.claims.append(Claim(range(first, len(self.steps)), terms, call))
        if isinstance(found, Term) and found.operation != "load":
            slot, found.call = call.outputs[0], found.call or call
            if found.producer and not found.producer.node:
                found.producer.node = call.node
            self.values[slot] = found
            if slot in self.results or not (call in self._deferred or _is_cheap(found)):
                self.view(slot, "is-needed")
        else:
            views = (
                found if isinstance(found, list) else [found.payload if isinstance(found, Term) else found]
            )
            self.values.update(zip(call.outputs, views))

    def _fall_back(self, call: Call) -> list[View]:
        op, env, needs = call.op, call.env, call.needs
        inputs = [self.contiguous(self.view(slot)) for slot in call.inputs]
        is_fixed = self.folds and not op.is_random and all(view.is_fixed for view in inputs)
        outputs = [self.new(slot.shape, None, is_fixed, slot.dtype) for slot in call.outputs]

        def forward(*arrays: Array) -> Sequence[Array]:
            found = op.compute(env, *arrays)
            return found if isinstance(found, list | tuple) else [found]

        def backward(*arrays: Array) -> Sequence[Any]:
            first, last = op.output_count, op.output_count + len(needs)
            found = op.backward(
                env, one_or_all(arrays[:first]), list(arrays[first:last]), one_or_all(arrays[last:])
            )
            grads = listed(found, needs) + [None] * len(needs)
            return [0 if grad is None else grad for grad, need in zip(grads, needs) if need]

        self.call(Fallback(backward if needs else forward, (op, env.shapes)), [*inputs, *outputs], *outputs)
        return outputs

    def result(self, slot: Slot) -> Buffer:
        """A buffer that holds `slot` in the usual order and nothing else, for the caller to keep."""
        view, first = self.view(slot), len(self.steps)
        buffer = view.buffer
        is_taken = buffer.is_outside or buffer.is_fixed or buffer in self._of_earlier_pass
        if is_taken or buffer.size != view.size or not view.is_contiguous:
            buffer = self.store(read(view), self.new(slot.shape, dtype=slot.dtype)).buffer
            self.claims.append(Claim(range(first, len(self.steps)), [], slot.call, True))
        buffer.is_outside = True
        return buffer


def _is_cheap(term: Term) -> bool:
    """Whether computing it again for each reader costs less than storing it."""
    if term.producer or term.cost > 3:
        return False
    formula, views = formula_of([term])
    is_light = all(each[0] in _LIGHT for each in formula.instructions)
    return is_light and sum(view.shape == term.shape for view in views) <= 1
