"""Dropout, residual, zoneout and variational dropout cells."""

from __future__ import annotations

from typing import Any, Self

from ...core.errors import AssertedArgument
from ...core.trace.tracer import tracing
from ...frontend.facade import Facade
from ...frontend.type_aliases import OpModule
from ..parameter_dict import ParameterDict
from .base_cell import HybridRecurrentCell, RecurrentCell, unroll_on
from .composite_cells import BidirectionalCell
from .sequences import Series, Timeline
from .states import StateInfo, StateMaker, States


class _Carried:
    """Values that pass from one step to the next. Those of one trace mean nothing outside it."""

    __slots__ = ("_scope", "_values")

    def __init__(self) -> None:
        self._scope: object = None
        self._values: dict[str, Facade] = {}

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

    def current(self) -> dict[str, Facade]:
        if self._scope != (scope := (tracing.trace, tracing.symbolic)):
            self._scope, self._values = scope, {}
        return self._values


def _mask_like(F: OpModule, array: Facade, rate: float) -> Facade:
    """In training, zero with probability `rate` and 1 / (1 - rate) elsewhere. Otherwise all ones."""
    return F.Dropout(F.ones_like(array), p=rate)


def zoned_out(F: OpModule, new: Facade, old: Facade | None, rate: float) -> Facade:
    """In training, `old` (or zero) with probability `rate` and `new` elsewhere."""
    if not rate:
        return new
    return F.where(_mask_like(F, new, rate), new, F.zeros_like(new) if old is None else old)


class DropoutCell(HybridRecurrentCell):
    """A cell that applies dropout to its input, for use between stacked cells. It has no states.

    Args:
        rate: The probability that an element is zeroed.
        axes: The axes along which the mask is shared.
        prefix, params: See `Block`.
    """

    def __init__(
        self,
        rate: float,
        axes: tuple[int, ...] = (),
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._rate, self._axes = rate, axes

    def _alias(self) -> str:
        return "dropout"

    def state_info(self, batch_size: int = 0) -> list[StateInfo]:
        return []

    def hybrid_forward(self, F: OpModule, inputs: Facade, states: States) -> tuple[Facade, States]:
        if self._rate > 0:
            inputs = F.Dropout(inputs, p=self._rate, axes=self._axes, name=f"t{self._counter}_fwd")
        return inputs, states

    def unroll(
        self,
        length: int,
        inputs: Series,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Facade | None = None,
    ) -> tuple[Any, list[Facade]]:
        """Merged steps are dropped at once, so `axes` then count the time axis. Padding is left as it is."""
        inputs = Timeline.of(inputs, length, layout).arranged(inputs, merge_outputs)
        if not isinstance(inputs, Facade):
            return super().unroll(length, inputs, begin_state, layout)
        self.reset()
        return self(inputs, begin_state or [])

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"


class ModifierCell(HybridRecurrentCell):
    """The base of cells that wrap another cell, and have its parameters and its states.

    Args:
        base_cell: The cell to wrap.
    """

    _is_abstract = True

    def __init__(self, base_cell: RecurrentCell) -> None:
        super().__init__(prefix=base_cell.prefix + self._alias())
        self.base_cell = base_cell
        self._carried = _Carried()

    @property
    def params(self) -> Any:
        return self.base_cell.params

    def reset(self) -> None:
        super().reset()
        self._carried.current().clear()

    def state_info(self, batch_size: int = 0) -> list[StateInfo]:
        return self.base_cell.state_info(batch_size)

    def begin_state(
        self, batch_size: int | StateMaker = 0, func: StateMaker | None = None, **kwargs: Any
    ) -> list[Facade]:
        if callable(batch_size):  # MXNet's modifiers take `func` first.
            func, batch_size = batch_size, 0
        kwargs |= {} if func is None else {"func": func}
        return self.base_cell.begin_state(batch_size=batch_size, **kwargs)

    def _need_steps(self, what: str) -> None:
        if any(isinstance(cell, BidirectionalCell) for cell in self.base_cell._descendants()):
            raise AssertedArgument(
                f"{what} acts between steps: wrap the two cells inside the BidirectionalCell"
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell})"


class ResidualCell(ModifierCell):
    """Adds a cell's input to its output, which must have the same shape.

    Args:
        base_cell: The cell to wrap.
    """

    def hybrid_forward(self, F: OpModule, inputs: Facade, states: States) -> tuple[Facade, list[Facade]]:
        output, states = self.base_cell(inputs, states)
        return F.elemwise_add(output, inputs, name=f"t{self._counter}_fwd"), states

    def _unroll(self, timeline: Timeline, inputs: Series, states: States) -> tuple[Series, list[Facade]]:
        outputs, states = unroll_on(self.base_cell, timeline, inputs, states)
        add, inputs = timeline.F.elemwise_add, timeline.masked(inputs)
        if isinstance(outputs, Facade):
            return add(outputs, timeline.merged(inputs)), states
        return [add(*pair) for pair in zip(outputs, timeline.steps(inputs))], states


class ZoneoutCell(ModifierCell):
    """Zoneout: in training, each element of a cell's output and states may keep its previous value.

    Args:
        base_cell: The cell to wrap.
        zoneout_outputs, zoneout_states: The probability of that, for the output and for the states.
    """

    def __init__(
        self, base_cell: RecurrentCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        super().__init__(base_cell)
        self._need_steps("zoneout")
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states
        self._carries_values = zoneout_outputs > 0

    def _alias(self) -> str:
        return "zoneout"

    def hybrid_forward(self, F: OpModule, inputs: Facade, states: States) -> tuple[Facade, list[Facade]]:
        output, following = self.base_cell(inputs, states)
        carried = self._carried.current()
        carried["output"] = zoned_out(F, output, carried.get("output"), self.zoneout_outputs)
        return carried["output"], [
            zoned_out(F, new, old, self.zoneout_states) for new, old in zip(following, states)
        ]

    def __repr__(self) -> str:
        rates = f"p_out={self.zoneout_outputs}, p_state={self.zoneout_states}"
        return f"{type(self).__name__}({rates}, {self.base_cell})"


class VariationalDropoutCell(ModifierCell):
    """Dropout around a cell, with the same masks at every step until `reset`.

    Args:
        base_cell: The cell to wrap.
        drop_inputs, drop_states, drop_outputs: The dropout rates of the input, the first state and the
            output.
    """

    def __init__(
        self,
        base_cell: RecurrentCell,
        drop_inputs: float = 0.0,
        drop_states: float = 0.0,
        drop_outputs: float = 0.0,
    ) -> None:
        super().__init__(base_cell)
        if drop_states:
            self._need_steps("drop_states")
        self.drop_inputs, self.drop_states, self.drop_outputs = drop_inputs, drop_states, drop_outputs
        self._carries_values = any((drop_inputs, drop_states, drop_outputs))

    def _alias(self) -> str:
        return "vardrop"

    def _dropped(self, F: OpModule, role: str, array: Facade, rate: float) -> Facade:
        if not rate:
            return array
        masks = self._carried.current()
        if role not in masks:
            masks[role] = _mask_like(F, array, rate)
        return F.elemwise_mul(array, masks[role])

    def hybrid_forward(self, F: OpModule, inputs: Facade, states: States) -> tuple[Facade, list[Facade]]:
        states = list(states)
        states[:1] = [self._dropped(F, "state", first, self.drop_states) for first in states[:1]]
        output, states = self.base_cell(self._dropped(F, "input", inputs, self.drop_inputs), states)
        return self._dropped(F, "output", output, self.drop_outputs), states

    def _unroll(self, timeline: Timeline, inputs: Series, states: States) -> tuple[Series, list[Facade]]:
        if self.drop_states:
            return super()._unroll(timeline, inputs, states)
        inputs = timeline.dropped(inputs, self.drop_inputs)
        outputs, states = unroll_on(self.base_cell, timeline, inputs, states)
        return timeline.dropped(timeline.merged(outputs), self.drop_outputs), states

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out = {self.drop_outputs}, p_state = {self.drop_states})"
