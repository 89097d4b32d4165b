"""Lowering calls to steps, and choosing which values are stored at all."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ..execute.backward import listed, one_or_all
from ..targets.cpu.native.code import Machine
from .builder import Builder, Host
from .decompose import Call, Slot, for_class
from .elementwise import is_elementwise, term_for
from .rules import RULES, VIEWS, is_single, read_by
from .terms import Term, formula_of, read
from .views import Buffer, View

_LARGEST_TERM = 48  # operations


class Schedule(Builder):
    """With `folds`, what depends on nothing but weights is fixed: it is computed when they change."""

    def __init__(
        self, machine: Machine, calls: Sequence[Call], results: Collection[Slot], folds: bool, is_direct: bool
    ) -> None:
        super().__init__(machine, is_direct)
        self.folds = folds
        self._values: dict[Slot, View | Term] = {}
        self._results = set(results)
        self._readers: dict[Slot, set[Call]] = {}
        self._roots: dict[Call, Call] = {}  # the call in whose loop each is computed
        self._of_earlier_pass: set[Buffer] = set()
        self._deferred: set[Call] = set()
        self.calls: list[Call] = []
        for call in reversed(calls):
            if call.op.is_random or any(
                slot in self._results or slot in self._readers for slot in call.outputs
            ):
                self.calls.append(call)
                self._roots[call] = self._root(call)
                for slot in read_by(call):
                    self._readers.setdefault(slot, set()).add(call)
        self.calls.reverse()

    def _root(self, call: Call) -> Call:
        """A value stays unstored if one call reads it, or several that end up in one loop."""
        slot = call.outputs[0]
        readers = self._readers.get(slot, set())
        if (
            slot in self._results
            or not readers
            or any(each.is_backward != call.is_backward for each in readers)
        ):
            return call
        roots = {self._roots[each] for each in readers}
        if len(roots) == 1 and all(
            _is_pointwise(each) and each.outputs[0].shape == slot.shape for each in readers
        ):
            self._deferred.add(call)
            return roots.pop()
        if len(readers) == 1:
            self._deferred.add(call)
        return call

    def given(self, slot: Slot, is_fixed: bool = False) -> Buffer:
        buffer = Buffer(slot.size, slot.dtype, is_fixed, is_outside=True)
        self._values[slot] = View.of(buffer, slot.shape)
        return buffer

    def term(self, slot: Slot) -> Term:
        value = self._values[slot]
        return read(value) if isinstance(value, View) else value

    def view(self, slot: Slot) -> View:
        self._values[slot] = view = self.stored(self.term(slot))
        return view

    def operands(self, call: Call) -> list[Term]:
        """An operand is stored first if the loop would repeat its work, or if it needs another kernel."""
        given, terms = [self.term(slot) for slot in call.inputs], []
        is_fixed = all(term.is_fixed for term in given)
        # The youngest keeps its kernel, so that a chain of sums holds one partial sum and not all its parts.
        waiting = [term for term in given if term.producer and term.shape == call.outputs[0].shape]
        producer = min(waiting, key=lambda term: term.cost).producer if waiting else None
        for slot in call.inputs:
            term = self.term(slot)
            is_repeated = slot.shape != call.outputs[0].shape or term.is_fixed != is_fixed
            if is_repeated or term.cost > _LARGEST_TERM or term.producer not in (None, producer):
                term = read(self.view(slot))
            terms.append(term)
        return terms

    def lower(self, is_backward: bool) -> None:
        self._of_earlier_pass = {view.buffer for step in self.steps for view in step.written}
        for call in self.calls:
            if call.is_backward == is_backward:
                found = self._by_rule(call) or self._on_host(call)
                for slot, value in zip(call.outputs, found if isinstance(found, list) else [found]):
                    self._values[slot] = value
                    is_needed = slot in self._results or not (call in self._deferred or _is_cheap(value))
                    if isinstance(value, Term) and is_needed:
                        self.view(slot)

    def _by_rule(self, call: Call) -> Any:
        op = call.op
        if _is_pointwise(call):
            return term_for(op, *self.operands(call))
        rule = for_class(VIEWS, op) or (is_single(call) and for_class(RULES, op))
        return rule and rule(self, call, op)

    def _on_host(self, call: Call) -> list[View]:
        op, env, needs = call.op, call.env, call.needs
        inputs = [self.contiguous(self.view(slot)) for slot in call.inputs]
        is_fixed = self.folds and not op.is_random and all(view.is_fixed for view in inputs)
        outputs = [self.new(slot.shape, None, is_fixed, slot.dtype) for slot in call.outputs]

        def forward(*arrays: Any) -> Sequence[Any]:
            found = op.compute(env, *arrays)
            return found if isinstance(found, list | tuple) else [found]

        def backward(*arrays: Any) -> Sequence[Any]:
            first, last = op.output_count, op.output_count + len(needs)
            found = op.backward(
                env, one_or_all(arrays[:first]), list(arrays[first:last]), one_or_all(arrays[last:])
            )
            grads = listed(found, needs) + [None] * len(needs)
            return [0 if grad is None else grad for grad, need in zip(grads, needs) if need]

        self.host(Host(backward if needs else forward, (op, env.shapes)), inputs, outputs)
        return outputs

    def result(self, slot: Slot) -> Buffer:
        """A buffer that holds `slot` in the usual order and nothing else, for the caller to keep."""
        view = self.view(slot)
        buffer = view.buffer
        is_taken = buffer.is_outside or buffer.is_fixed or buffer in self._of_earlier_pass
        if is_taken or buffer.size != view.size or not view.is_contiguous:
            buffer = self.store(read(view), self.new(slot.shape, dtype=slot.dtype)).buffer
        buffer.is_outside = True
        return buffer


def _is_pointwise(call: Call) -> bool:
    return not call.needs and is_single(call) and is_elementwise(call.op, len(call.inputs))


def _is_cheap(term: Any) -> bool:
    """Whether computing it again for each reader costs less than storing it."""
    if not isinstance(term, Term) or term.producer or term.cost > 3:
        return False
    formula, views = formula_of([term])
    is_light = all(name in _LIGHT for name, *_ in formula.instructions)
    return is_light and sum(view.shape == term.shape for view in views) <= 1


_LIGHT = frozenset({"load", "number", "add", "sub", "mul", "neg", "lt", "le", "eq", "ne", "select"})
