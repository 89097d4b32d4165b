"""`Lowering`: the state of lowering a graph to kernels, with each slot's value as a view or a term.

The rules read it, and the scheduler fills it in.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .builder import Builder
from .slots import Call, Slot
from .target import Generator
from .terms import Term, read
from .views import View


class Claim(NamedTuple):
    """A record of which ops some steps compute.

    Those of `steps` that no earlier claim has compute `terms`, then `call`.
    """

    steps: range
    terms: Sequence[Term]
    call: Call | None
    is_copy: bool = False  # They only copy its result out.


class Lowering(Builder):
    """A `Builder` that knows each slot's value, and records why each one was stored.

    With `folds`, what depends on nothing but weights is fixed: it is computed when they change.
    """

    generator: Generator

    def __init__(self, generator: Generator, folds: bool, is_direct: bool) -> None:
        super().__init__(generator, is_direct)
        self.folds = folds
        self.values: dict[Slot, View | Term] = {}
        self.claims: list[Claim] = []
        self.stored_for: dict[Call | None, tuple[str, Call | None]] = {}  # why, and for which reader
        self._current: Call | None = None

    def term(self, slot: Slot) -> Term:
        value = self.values[slot]
        return value if isinstance(value, Term) else read(value)

    def view(self, slot: Slot, why: str = "read-as-array") -> View:
        """The value of `slot`, in memory."""
        if isinstance(value := self.values[slot], View):
            return value
        first = len(self.steps)
        self.values[slot] = view = self.stored(value)
        self.claims.append(Claim(range(first, len(self.steps)), [value], None))
        self.stored_for[slot.call] = why, self._current
        return view

    def place(self, slot: Slot, out: View) -> None:
        """Compute `slot` straight into a part of the current call's result."""
        first, term = len(self.steps), self.term(slot)
        self.store(term, out)
        self.claims.append(Claim(range(first, len(self.steps)), [term], self._current))

    def operands(self, call: Call) -> list[Term]:
        """An operand is stored first if the loop would repeat its work, or if it needs another kernel."""
        terms, shape = list(map(self.term, call.inputs)), call.outputs[0].shape
        is_fixed = all(term.is_fixed for term in terms)
        # The youngest keeps its kernel, so that a chain of sums holds one partial sum and not all its parts.
        waiting = [term for term in terms if term.producer and term.shape == shape]
        producer = min(waiting, key=lambda term: term.cost).producer if waiting else None
        for index, (slot, term) in enumerate(zip(call.inputs, terms)):
            if term.operation == "load":
                continue
            if slot.shape != shape or term.is_fixed != is_fixed:
                terms[index] = read(self.view(slot, "is-broadcast"))
            elif term.producer not in (None, producer):
                terms[index] = read(self.view(slot, "second-layer"))
            elif term.cost > self.generator.longest_term:
                terms[index] = read(self.view(slot, "chain-is-full"))
        return terms
