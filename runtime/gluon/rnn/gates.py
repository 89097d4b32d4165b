"""The arithmetic of Elman, LSTM and GRU steps, shared by the dense, convolutional and symbolic cells."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar, TypeAlias

from ...frontend.facade import Facade
from ...frontend.type_aliases import OpModule
from .states import States

CellActivation: TypeAlias = str | Callable[..., Facade]  # a name, a function or a block


class Gates:
    """A mixin with the arithmetic of one step. The cell supplies `_named` and `_get_activation`."""

    _named: Callable[..., str]
    _get_activation: Callable[..., Facade]
    _gate_count: ClassVar[int]
    _state_count: ClassVar[int] = 1
    _channel_axis = 1
    _activation: CellActivation = "tanh"
    _recurrent_activation: CellActivation = "sigmoid"

    def _advance(self, F: OpModule, given: Facade, recurrent: Facade, states: States) -> list[Facade]:
        """The next states, of which the first is also the output."""
        raise NotImplementedError

    def _gates(self, F: OpModule, x: Facade, name: str) -> list[Facade]:
        count, axis = self._gate_count, self._channel_axis
        return list(F.SliceChannel(x, name=self._named(name), num_outputs=count, axis=axis))

    def _squash(self, x: Facade, name: str) -> Facade:
        return self._get_activation(x, self._activation, name=self._named(name))

    def _gate(self, x: Facade, name: str) -> Facade:
        return self._get_activation(x, self._recurrent_activation, name=self._named(name))


class Elman(Gates):
    """The step of a plain RNN: one activation of the summed projections."""

    _gate_count = 1

    def _advance(self, F: OpModule, given: Facade, recurrent: Facade, states: States) -> list[Facade]:
        return [self._squash(F.elemwise_add(given, recurrent), "out")]


class LongShortTerm(Gates):
    """The step of an LSTM."""

    _gate_count, _state_count = 4, 2
    _hidden_name = "out"

    def _advance(self, F: OpModule, given: Facade, recurrent: Facade, states: States) -> list[Facade]:
        admit, forget, candidate, emit = self._gates(F, F.elemwise_add(given, recurrent), "slice")
        kept = F.elemwise_mul(self._gate(forget, "f"), states[1])
        added = F.elemwise_mul(self._gate(admit, "i"), self._squash(candidate, "c"))
        memory = F.elemwise_add(kept, added, name=self._named("state"))
        shown = self._squash(memory, "activation0")
        return [F.elemwise_mul(self._gate(emit, "o"), shown, name=self._named(self._hidden_name)), memory]


class GatedRecurrent(Gates):
    """The step of a GRU."""

    _gate_count = 3

    def _advance(self, F: OpModule, given: Facade, recurrent: Facade, states: States) -> list[Facade]:
        new, old = self._gates(F, given, "i2h_slice"), self._gates(F, recurrent, "h2h_slice")
        reset = self._gate(F.elemwise_add(new[0], old[0]), "r_act")
        update = self._gate(F.elemwise_add(new[1], old[1]), "z_act")
        candidate = self._squash(F.elemwise_add(new[2], F.elemwise_mul(reset, old[2])), "h_act")
        parts = F.elemwise_mul(1.0 - update, candidate), F.elemwise_mul(update, states[0])
        return [F.elemwise_add(*parts, name=self._named("out"))]
