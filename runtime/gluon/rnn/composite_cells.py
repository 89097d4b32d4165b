"""Stacked and bidirectional cells, whose states are those of their children in order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn, cast

from ...core.errors import BadArgument, Unsupported
from ...frontend.facade import Facade, is_facade
from ...frontend.type_aliases import OpModule
from .base_cell import HybridRecurrentCell, RecurrentCell, unroll_on
from .sequences import Series, Timeline
from .states import StateInfo, StateMaker, States


class _Composite(RecurrentCell):
    def _cells(self) -> list[RecurrentCell]:
        return cast("list[RecurrentCell]", list(self._children.values()))

    def state_info(self, batch_size: int = 0) -> list[StateInfo]:
        return [info for cell in self._cells() for info in cell.state_info(batch_size)]

    def begin_state(self, batch_size: int = 0, func: StateMaker | None = None, **kwargs: Any) -> list[Facade]:
        kwargs |= {} if func is None else {"func": func}
        return [
            state for cell in self._cells() for state in cell.begin_state(batch_size=batch_size, **kwargs)
        ]

    def _shares(self, states: States) -> Iterator[tuple[RecurrentCell, list[Facade]]]:
        """Each child, with its part of `states`."""
        counts = [len(cell.state_info()) for cell in self._cells()]
        if (is_facade(states) and not states._namespace.symbolic) or len(states) != sum(counts):
            wanted = f"a list of {sum(counts)}, as begin_state gives"
            raise BadArgument(f"the states of {type(self).__name__} must be {wanted}", argument="states")
        remaining = iter(states)
        for cell, count in zip(self._cells(), counts):
            yield cell, [next(remaining) for _ in range(count)]


class _Stack(_Composite):
    def add(self, cell: RecurrentCell) -> None:
        """Put `cell` on top of the stack."""
        self.register_child(cell)

    def _step(self, inputs: Facade, states: States) -> tuple[Facade, list[Facade]]:
        finals = []
        for cell, own in self._shares(states):
            inputs, own = cell(inputs, own)
            finals += own
        return inputs, finals

    def _unroll(self, timeline: Timeline, inputs: Series, states: States) -> tuple[Series, list[Facade]]:
        """Cell by cell rather than step by step, so that a bidirectional cell can be among them."""
        finals = []
        for cell, own in self._shares(states):
            inputs, own = unroll_on(cell, timeline, inputs, own)
            finals += own
        return inputs, finals

    def __len__(self) -> int:
        return len(self._children)

    def __getitem__(self, index: int) -> RecurrentCell:
        return self._cells()[index]

    def __repr__(self) -> str:
        lines = [f"({key}): " + repr(cell).replace("\n", "\n  ") for key, cell in self._children.items()]
        return "{}(\n{}\n)".format(type(self).__name__, "\n".join(lines))


class SequentialRNNCell(_Stack):
    """A stack of cells, each fed the output of the last. Append them with `add`.

    Args:
        prefix, params: See `Block`.
    """

    def forward(self, inputs: Facade, states: States) -> tuple[Facade, list[Facade]]:
        return self._step(inputs, states)


class HybridSequentialRNNCell(_Stack, HybridRecurrentCell):
    """A stack of cells that can be hybridized. Append them with `add`.

    Args:
        prefix, params: See `Block`.
    """

    def hybrid_forward(self, F: OpModule, inputs: Facade, states: States) -> tuple[Facade, list[Facade]]:
        return self._step(inputs, states)


class BidirectionalCell(_Composite, HybridRecurrentCell):
    """Runs two cells in opposite directions, and concatenates their outputs. It can only `unroll`.

    Args:
        l_cell: The cell that reads the sequence forwards.
        r_cell: The cell that reads it backwards.
        output_prefix: The start of the names of the output nodes.
    """

    def __init__(self, l_cell: RecurrentCell, r_cell: RecurrentCell, output_prefix: str = "bi_") -> None:
        super().__init__(prefix="")
        self.register_child(l_cell, "l_cell")
        self.register_child(r_cell, "r_cell")
        self._output_prefix = output_prefix

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise Unsupported(
            "a BidirectionalCell needs the whole sequence, so it has no single step: use unroll"
        )

    def _unroll(self, timeline: Timeline, inputs: Series, states: States) -> tuple[Series, list[Facade]]:
        steps = timeline.steps(inputs)
        (left, left_states), (right, right_states) = self._shares(states)
        forwards, left_states = unroll_on(left, timeline, steps, left_states)
        backwards, right_states = unroll_on(right, timeline, timeline.reversed(steps), right_states)
        pairs = zip(timeline.steps(forwards), timeline.reversed(timeline.steps(backwards)))
        outputs = [
            timeline.F.concat(*pair, dim=1, name=f"{self._output_prefix}t{step}")
            for step, pair in enumerate(pairs)
        ]
        return timeline.masked(outputs), [*left_states, *right_states]

    def __repr__(self) -> str:
        return "{}(forward={}, backward={})".format(type(self).__name__, *self._cells())
