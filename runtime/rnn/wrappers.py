"""Cells that are made of other cells, and dropout as a cell."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from .. import symbol
from ..core.errors import AssertedArgument, Unsupported
from ..gluon.rnn.modifier_cells import zoned_out
from ..gluon.rnn.sequences import Timeline
from .base import Arrays, BaseRNNCell, RNNParams


class _Composite(BaseRNNCell):
    """Its states are those of its cells, end to end."""

    def __init__(self, params: RNNParams | None = None, *cells: BaseRNNCell) -> None:
        self._cells: list[BaseRNNCell] = []
        super().__init__("", params)
        for cell in cells:
            self._adopt(cell)

    def _adopt(self, cell: BaseRNNCell) -> None:
        if not self._own_params:
            cell.params._params.update(self.params._params)
        self.params._params.update(cell.params._params)
        self._cells.append(cell)

    def reset(self) -> None:
        super().reset()
        for cell in self._cells:
            cell.reset()

    @property
    def state_info(self) -> list[Any]:
        return [info for cell in self._cells for info in cell.state_info]

    def begin_state(self, func: Any = None, **kwargs: Any) -> list[Any]:
        kwargs |= {} if func is None else {"func": func}
        return [state for cell in self._cells for state in cell.begin_state(**kwargs)]

    def unpack_weights(self, args: Mapping[str, Any]) -> Arrays:
        for cell in self._cells:
            args = cell.unpack_weights(args)
        return dict(args)

    def pack_weights(self, args: Mapping[str, Any]) -> Arrays:
        for cell in self._cells:
            args = cell.pack_weights(args)
        return dict(args)

    def _shares(self, states: Any) -> Iterator[tuple[BaseRNNCell, list[Any]]]:
        if len(states) < (count := len(self.state_info)):
            raise AssertedArgument(f"{type(self).__name__} has {count} states, but was given {len(states)}")
        remaining = iter(states)
        for cell in self._cells:
            yield cell, [next(remaining) for _ in cell.state_info]


class SequentialRNNCell(_Composite):
    """Feeds each cell's output to the next."""

    def add(self, cell: BaseRNNCell) -> None:
        self._adopt(cell)

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        self._counter += 1
        following: list[Any] = []
        for cell, share in self._shares(states):
            inputs, share = cell(inputs, share)
            following.extend(share)
        return inputs, following

    def _unroll(self, steps: Timeline, inputs: Any, states: Any, merge: bool | None) -> tuple[Any, list[Any]]:
        finals: list[Any] = []
        for cell, share in self._shares(states):
            wanted = merge if cell is self._cells[-1] else None
            inputs, share = cell.unroll(steps.length, inputs, share, steps.layout, wanted)
            finals.extend(share)
        return inputs, finals


class BidirectionalCell(_Composite):
    """Unrolls `l_cell` forwards and `r_cell` backwards. The final states are a list for each."""

    def __init__(
        self,
        l_cell: BaseRNNCell,
        r_cell: BaseRNNCell,
        params: RNNParams | None = None,
        output_prefix: str = "bi_",
    ) -> None:
        super().__init__(params, l_cell, r_cell)
        self._output_prefix = output_prefix

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        raise Unsupported("a BidirectionalCell cannot take one step, as it reads both ways: use unroll")

    def _unroll(self, steps: Timeline, inputs: Any, states: Any, merge: bool | None) -> tuple[Any, list[Any]]:
        ordered = steps.steps(inputs)
        (ahead, left), (behind, right) = (
            cell.unroll(steps.length, sequence, share, steps.layout, merge)
            for (cell, share), sequence in zip(self._shares(states), (ordered, ordered[::-1]))
        )
        if isinstance(ahead, symbol.Symbol) and isinstance(behind, symbol.Symbol):
            behind = symbol.reverse(behind, axis=steps.axis)
            return symbol.concat(ahead, behind, dim=2, name=f"{self._output_prefix}out"), [left, right]
        pairs = enumerate(zip(steps.steps(ahead), steps.steps(behind)[::-1]))
        return [symbol.concat(*pair, dim=1, name=f"{self._output_prefix}t{at}") for at, pair in pairs], [
            left,
            right,
        ]


class DropoutCell(BaseRNNCell):
    """Dropout on the input. It has no states."""

    def __init__(self, dropout: float, prefix: str = "dropout_", params: RNNParams | None = None) -> None:
        super().__init__(prefix, params)
        self.dropout = dropout

    @property
    def state_info(self) -> list[Any]:
        return []

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        return symbol.Dropout(inputs, p=self.dropout) if self.dropout > 0 else inputs, states

    def _unroll(self, steps: Timeline, inputs: Any, states: Any, merge: bool | None) -> tuple[Any, list[Any]]:
        if isinstance(inputs := steps.arranged(inputs, merge), symbol.Symbol):
            return self(inputs, [])
        return super()._unroll(steps, inputs, states, merge)


class ModifierCell(_Composite):
    """The base of cells that wrap `base_cell`, and have its parameters and its states."""

    def __init__(self, base_cell: BaseRNNCell) -> None:
        super().__init__(base_cell.params, base_cell)
        self.base_cell = base_cell

    def begin_state(self, func: Any = None, init_sym: Any = None, **kwargs: Any) -> list[Any]:
        return super().begin_state(func or init_sym, **kwargs)


class ZoneoutCell(ModifierCell):
    """In training, each element of the output and of the states may keep its last value."""

    def __init__(
        self, base_cell: BaseRNNCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states

    def reset(self) -> None:
        super().reset()
        self.prev_output = None

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        output, following = self.base_cell(inputs, states)
        self.prev_output = zoned_out(symbol, output, self.prev_output, self.zoneout_outputs)
        return self.prev_output, [
            zoned_out(symbol, new, old, self.zoneout_states) for new, old in zip(following, states)
        ]


def _with_residual(output: Any, given: Any) -> Any:
    return symbol.elemwise_add(output, given, name=f"{output.name}_plus_residual")


class ResidualCell(ModifierCell):
    """Adds the input to the output."""

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        output, states = self.base_cell(inputs, states)
        return _with_residual(output, inputs), states

    def _unroll(self, steps: Timeline, inputs: Any, states: Any, merge: bool | None) -> tuple[Any, list[Any]]:
        outputs, states = self.base_cell.unroll(steps.length, inputs, states, steps.layout, merge)
        if isinstance(outputs, symbol.Symbol):
            return _with_residual(outputs, steps.merged(inputs)), states
        return list(map(_with_residual, outputs, steps.steps(inputs))), states
