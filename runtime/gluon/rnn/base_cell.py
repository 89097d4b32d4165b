"""The base classes of recurrent cells."""

from __future__ import annotations

import inspect
from typing import Any

from ...core.grad_mode import grad_mode
from ...core.record.policy import permits
from ...core.trace.tracer import tracing
from ...frontend.facade import Facade, is_facade
from ..base_block import Block
from ..hybrid_block import HybridBlock
from ..parameter_dict import ParameterDict
from .sequences import Series, Timeline, functions_for
from .states import StateInfo, StateMaker, States, make_state


class _Progress:
    """How far a cell is through a sequence. It names nodes, so a graph does not go stale as it moves."""

    __slots__ = ("states", "steps")

    def __init__(self) -> None:
        self.steps = self.states = -1


class RecurrentCell(Block):
    """The base of cells, which take one step of a recurrence: `output, states = cell(input, states)`.

    `begin_state` makes the first states, and `unroll` runs a whole sequence. A subclass defines `state_info`
    and `forward`.

    Args:
        prefix, params: See `Block`.
    """

    _is_abstract = True

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix=prefix, params=params)
        self._progress = _Progress()

    @property
    def _counter(self) -> int:
        return self._progress.steps

    @_counter.setter
    def _counter(self, step: int) -> None:
        self._progress.steps = step

    def reset(self) -> None:
        """Get ready for a new sequence."""
        self._progress.steps = self._progress.states = -1
        for child in self._children.values():
            if isinstance(child, RecurrentCell):
                child.reset()

    def state_info(self, batch_size: int = 0) -> list[StateInfo]:
        """The shape and the layout of each state."""
        raise NotImplementedError(f"{type(self).__name__} must define state_info")

    def begin_state(
        self, batch_size: int = 0, func: StateMaker | None = None, **kwargs: object
    ) -> list[Facade]:
        """Initial states, made by `func`: zeros unless it is given."""
        states = []
        for info in self.state_info(batch_size):
            self._progress.states += 1
            states.append(
                make_state(func, f"{self._prefix}begin_state_{self._progress.states}", info, kwargs)
            )
        return states

    def __call__(self, *args: object, **kwargs: object) -> Any:
        self._progress.steps += 1
        return super().__call__(*args, **kwargs)

    def unroll(
        self,
        length: int,
        inputs: Series,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Facade | None = None,
    ) -> tuple[Any, list[Facade]]:
        """Run `length` steps over an array or a list of steps. Gives the outputs and the final states.

        `merge_outputs` asks for one array or for a list; with None, the cell gives whichever it has.
        With `valid_length`, each sample's outputs are zero beyond its length, where its states are taken.
        """
        self.reset()
        timeline = Timeline.of(inputs, length, layout, valid_length)
        outputs, states = self._unroll(timeline, inputs, timeline.first_states(self, inputs, begin_state))
        return timeline.arranged(outputs, merge_outputs), states

    def _unroll(self, timeline: Timeline, inputs: Series, states: States) -> tuple[Series, list[Facade]]:
        outputs, history = [], []
        for step in timeline.steps(inputs):
            output, states = self(step, states)
            outputs.append(output)
            history.append(states)
        return timeline.masked(outputs), timeline.final_states(history)

    def _get_activation(self, *arguments: Any, **options: object) -> Facade:
        """Takes `(F, inputs, activation)`, or 2.0's `(inputs, activation)`: a name or a function."""
        inputs, activation = arguments[-2:]
        if not isinstance(activation, str):
            return activation(inputs)
        F = functions_for(inputs)
        if activation in ("tanh", "relu", "sigmoid", "softsign"):
            return getattr(F, activation)(inputs, **options)
        return F.Activation(inputs, act_type=activation, **options)

    def infer_shape(self, *args: object) -> None:
        """2.0 code calls `infer_shape(index, x, is_bidirect)`. Here the first step does that work."""
        if isinstance(self, HybridBlock) and args and is_facade(args[0]):
            HybridBlock.infer_shape(self, *args)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """The base of recurrent cells that can be hybridized. A subclass defines `hybrid_forward`.

    Args:
        prefix, params: See `Block`.
    """

    _is_abstract = True
    _carries_values = False  # from step to step, besides its states

    def __call__(self, *args: object, **kwargs: object) -> Any:
        if self._active and grad_mode.training and tracing.trace is None:
            for cell in self._descendants():
                if getattr(cell, "_carries_values", False):
                    permits("cell-forgets-steps", cell=type(cell).__name__)
        return super().__call__(*args, **kwargs)

    def _has_own_rule(self) -> bool:
        rule = type(self).infer_shape
        # A rule with 2.0's three arguments is for its container to call.
        return rule is not RecurrentCell.infer_shape and len(inspect.signature(rule).parameters) != 4


def unroll_on(
    cell: RecurrentCell, timeline: Timeline, inputs: Series, states: States
) -> tuple[Series, list[Facade]]:
    """Unroll an inner cell through its public method, which users override."""
    return cell.unroll(
        timeline.length,
        inputs,
        begin_state=states,
        layout=timeline.layout,
        valid_length=timeline.valid_length,
    )
