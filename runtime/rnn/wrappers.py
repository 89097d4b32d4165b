"""Symbolic stacked, bidirectional, dropout, zoneout and residual cells."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

from .. import symbol
from ..core.errors import AssertedArgument, Unsupported
from ..frontend.array import Array
from ..frontend.facade import Facade
from ..gluon.rnn.modifier_cells import zoned_out
from ..gluon.rnn.sequences import Timeline
from ..gluon.rnn.states import StateInfo
from ..symbol import Symbol
from .base import SYMBOL_OPS, Arrays, BaseRNNCell, RNNParams, SymbolSeries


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
    def state_info(self) -> list[StateInfo]:
        return [info for cell in self._cells for info in cell.state_info]

    def begin_state(self, func: Callable[..., Symbol] | None = None, **kwargs: Any) -> list[Symbol]:
        kwargs |= {} if func is None else {"func": func}
        return [state for cell in self._cells for state in cell.begin_state(**kwargs)]

    def unpack_weights(self, args: Mapping[str, Array]) -> Arrays:
        for cell in self._cells:
            args = cell.unpack_weights(args)
        return dict(args)

    def pack_weights(self, args: Mapping[str, Array]) -> Arrays:
        for cell in self._cells:
            args = cell.pack_weights(args)
        return dict(args)

    def _shares(self, states: SymbolSeries) -> Iterator[tuple[BaseRNNCell, list[Symbol]]]:
        if len(states) < (count := len(self.state_info)):
            raise AssertedArgument(f"{type(self).__name__} has {count} states, but was given {len(states)}")
        remaining = iter(states)
        for cell in self._cells:
            yield cell, [next(remaining) for _ in cell.state_info]


class SequentialRNNCell(_Composite):
    """A stack of symbolic cells, each fed the output of the last. Append them with `add`.

    Args:
        params: See `BaseRNNCell`.
        *cells: The first cells of the stack.
    """

    def add(self, cell: BaseRNNCell) -> None:
        self._adopt(cell)

    def __call__(self, inputs: Symbol, states: SymbolSeries) -> tuple[Symbol, list[Symbol]]:
        self._counter += 1
        following: list[Symbol] = []
        for cell, share in self._shares(states):
            inputs, share = cell(inputs, share)
            following.extend(share)
        return inputs, following

    def _unroll(
        self, steps: Timeline, inputs: SymbolSeries, states: SymbolSeries, merge: bool | None
    ) -> tuple[SymbolSeries, list[Symbol]]:
        finals: list[Symbol] = []
        for cell, share in self._shares(states):
            wanted = merge if cell is self._cells[-1] else None
            inputs, share = cell.unroll(steps.length, inputs, share, steps.layout, wanted)
            finals.extend(share)
        return inputs, finals


class BidirectionalCell(_Composite):
    """Runs two cells in opposite directions, and concatenates their outputs. It can only `unroll`.

    The final states are two lists, one for each cell.

    Args:
        l_cell: The cell that reads the sequence forwards.
        r_cell: The cell that reads it backwards.
        params: See `BaseRNNCell`.
        output_prefix: The start of the names of the output nodes.
    """

    def __init__(
        self,
        l_cell: BaseRNNCell,
        r_cell: BaseRNNCell,
        params: RNNParams | None = None,
        output_prefix: str = "bi_",
    ) -> None:
        super().__init__(params, l_cell, r_cell)
        self._output_prefix = output_prefix

    def __call__(self, inputs: Symbol, states: SymbolSeries) -> tuple[Symbol, list[Symbol]]:
        raise Unsupported("a BidirectionalCell cannot take one step, as it reads both ways: use unroll")

    def _unroll(
        self, steps: Timeline, inputs: SymbolSeries, states: SymbolSeries, merge: bool | None
    ) -> tuple[SymbolSeries, list[Any]]:
        ordered = steps.steps(inputs)
        (ahead, left), (behind, right) = (
            cell.unroll(steps.length, sequence, share, steps.layout, merge)
            for (cell, share), sequence in zip(self._shares(states), (ordered, ordered[::-1]))
        )
        if isinstance(ahead, symbol.Symbol) and isinstance(behind, symbol.Symbol):
            behind = symbol.reverse(behind, axis=steps.axis)
            return symbol.concat(ahead, behind, dim=2, name=f"{self._output_prefix}out"), [left, right]
        pairs = enumerate(zip(steps.steps(ahead), steps.steps(behind)[::-1]))
        outputs = [symbol.concat(*pair, dim=1, name=f"{self._output_prefix}t{at}") for at, pair in pairs]
        return outputs, [left, right]


class DropoutCell(BaseRNNCell):
    """A cell that applies dropout to its input, for use between stacked cells. It has no states.

    Args:
        dropout: The probability that an element is zeroed.
        prefix, params: See `BaseRNNCell`.
    """

    def __init__(self, dropout: float, prefix: str = "dropout_", params: RNNParams | None = None) -> None:
        super().__init__(prefix, params)
        self.dropout = dropout

    @property
    def state_info(self) -> list[StateInfo]:
        return []

    def __call__(self, inputs: Symbol, states: Any) -> tuple[Symbol, list[Symbol]]:
        return symbol.Dropout(inputs, p=self.dropout) if self.dropout > 0 else inputs, states

    def _unroll(
        self, steps: Timeline, inputs: SymbolSeries, states: SymbolSeries, merge: bool | None
    ) -> tuple[SymbolSeries, list[Symbol]]:
        if isinstance(inputs := steps.arranged(inputs, merge), symbol.Symbol):
            return self(inputs, [])
        return super()._unroll(steps, inputs, states, merge)


class ModifierCell(_Composite):
    """The base of cells that wrap another cell, and have its parameters and its states.

    Args:
        base_cell: The cell to wrap.
    """

    def __init__(self, base_cell: BaseRNNCell) -> None:
        super().__init__(base_cell.params, base_cell)
        self.base_cell = base_cell

    def begin_state(
        self,
        func: Callable[..., Symbol] | None = None,
        init_sym: Callable[..., Symbol] | None = None,
        **kwargs: Any,
    ) -> list[Symbol]:
        return super().begin_state(func or init_sym, **kwargs)


class ZoneoutCell(ModifierCell):
    """Zoneout: in training, each element of a cell's output and states may keep its previous value.

    Args:
        base_cell: The cell to wrap.
        zoneout_outputs, zoneout_states: The probability of that, for the output and for the states.
    """

    def __init__(
        self, base_cell: BaseRNNCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states

    def reset(self) -> None:
        super().reset()
        self.prev_output: Facade | None = None

    def __call__(self, inputs: Symbol, states: SymbolSeries) -> tuple[Symbol, list[Symbol]]:
        output, following = self.base_cell(inputs, states)
        self.prev_output = zoned_out(SYMBOL_OPS, output, self.prev_output, self.zoneout_outputs)
        kept = [zoned_out(SYMBOL_OPS, new, old, self.zoneout_states) for new, old in zip(following, states)]
        return cast("tuple[Symbol, list[Symbol]]", (self.prev_output, kept))


def _with_residual(output: Symbol, given: Symbol) -> Symbol:
    return symbol.elemwise_add(output, given, name=f"{output.name}_plus_residual")


class ResidualCell(ModifierCell):
    """Adds a cell's input to its output, which must have the same shape.

    Args:
        base_cell: The cell to wrap.
    """

    def __call__(self, inputs: Symbol, states: SymbolSeries) -> tuple[Symbol, list[Symbol]]:
        output, states = self.base_cell(inputs, states)
        return _with_residual(output, inputs), states

    def _unroll(
        self, steps: Timeline, inputs: SymbolSeries, states: SymbolSeries, merge: bool | None
    ) -> tuple[SymbolSeries, list[Symbol]]:
        outputs, states = self.base_cell.unroll(steps.length, inputs, states, steps.layout, merge)
        if isinstance(outputs, symbol.Symbol):
            return _with_residual(outputs, steps.merged(inputs)), states
        return list(map(_with_residual, outputs, steps.steps(inputs))), states
