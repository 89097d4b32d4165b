"""The base class of symbolic recurrent cells, and the variables that they share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, cast

from .. import ndarray, symbol
from ..core.errors import AssertedArgument, CheckpointMismatch
from ..frontend.array import Array
from ..frontend.facade import Facade, SameFacade
from ..frontend.type_aliases import OpModule
from ..gluon.rnn.gates import CellActivation
from ..gluon.rnn.sequences import Timeline
from ..gluon.rnn.states import StateInfo
from ..symbol import Symbol

Arrays: TypeAlias = dict[str, Array]
SymbolSeries: TypeAlias = Symbol | Sequence[Symbol]  # steps or states, as one Symbol or as a list
SYMBOL_OPS = cast(OpModule, symbol)  # the `F` for code that is shared with Gluon's cells


class Steps(Timeline):
    """The length, layout and padding of the sequences in one `unroll` of a symbolic cell."""

    def merged(self, sequence: SameFacade | Sequence[SameFacade]) -> SameFacade:
        """By concat rather than stack, as scripts look the result up by MXNet's name for it."""
        if isinstance(sequence, Facade):
            return sequence
        return symbol.concat(*(symbol.expand_dims(step, axis=self.axis) for step in sequence), dim=self.axis)


def take(arrays: Arrays, name: str) -> Array:
    if name not in arrays:
        raise CheckpointMismatch(f"the cell needs {name!r}, which is not among the arrays given")
    return arrays.pop(name)


class RNNParams:
    """A cell's weight variables, by name. Cells that are given the same `RNNParams` share their weights.

    Args:
        prefix: The start of each variable's name.
    """

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._params: dict[str, Symbol] = {}

    def get(self, name: str, **kwargs: Any) -> Symbol:
        if (name := self._prefix + name) not in self._params:
            self._params[name] = symbol.var(name, **kwargs)
        return self._params[name]


class BaseRNNCell:
    """The base of symbolic cells, which build one step: `output, states = cell(input, states)`.

    Args:
        prefix: The start of the names of the cell's nodes and weights.
        params: An `RNNParams` to take the weights from, to share them with other cells. None makes a new one.
    """

    def __init__(self, prefix: str = "", params: RNNParams | None = None) -> None:
        self._prefix, self._params = prefix, RNNParams(prefix) if params is None else params
        self._own_params, self._modified = params is None, False
        self.reset()

    def reset(self) -> None:
        """Get ready to build another graph."""
        self._counter = self._init_counter = -1

    def __call__(self, inputs: Symbol, states: SymbolSeries) -> tuple[Symbol, list[Symbol]]:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")

    @property
    def params(self) -> RNNParams:
        return self._params

    @property
    def state_info(self) -> list[StateInfo]:
        """The shape and the layout of each state. The batch size is 0, for inference to find."""
        raise NotImplementedError(f"{type(self).__name__} must define state_info")

    @property
    def state_shape(self) -> list[tuple[int, ...]]:
        return [info["shape"] for info in self.state_info]

    @property
    def _gate_names(self) -> Sequence[str]:
        return ()

    def begin_state(self, func: Callable[..., Symbol] | None = None, **kwargs: Any) -> list[Symbol]:
        """Initial states, made by `func`: zeros by default, or inputs with `mx.sym.var`."""
        states = []
        for info in self.state_info:
            self._init_counter += 1
            name = f"{self._prefix}begin_state_{self._init_counter}"
            states.append((func or symbol.zeros)(name=name, **kwargs | (info or {})))
        return states

    def _stacks(self) -> Iterator[tuple[str, list[str]]]:
        """The name of each parameter, and those of its gates."""
        for side in ("i2h", "h2h") if self._gate_names else ():
            for kind in ("weight", "bias"):
                stem = self._prefix + side
                yield f"{stem}_{kind}", [f"{stem}{gate}_{kind}" for gate in self._gate_names]

    def unpack_weights(self, args: Mapping[str, Array]) -> Arrays:
        """`args` with an array for each gate, a form that fused and unfused cells have in common."""
        arrays = dict(args)
        for whole, gates in self._stacks():
            stacked = take(arrays, whole)
            rows = len(stacked) // len(gates)
            arrays |= {name: stacked[at * rows : (at + 1) * rows].copy() for at, name in enumerate(gates)}
        return arrays

    def pack_weights(self, args: Mapping[str, Array]) -> Arrays:
        """The reverse of `unpack_weights`."""
        arrays = dict(args)
        for whole, gates in self._stacks():
            arrays[whole] = ndarray.concat(*(take(arrays, name) for name in gates), dim=0)
        return arrays

    def unroll(
        self,
        length: int,
        inputs: SymbolSeries,
        begin_state: SymbolSeries | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Any, list[Symbol]]:
        """Run `length` steps over a Symbol or a list of steps. Gives the outputs and the final states.

        `merge_outputs` asks for one Symbol or for a list; with None, the cell gives whichever it has.
        """
        self.reset()
        if isinstance(inputs, symbol.Symbol) and len(inputs.list_outputs()) != 1:
            raise AssertedArgument("unroll takes a Symbol with one output, or a list: pass list(inputs)")
        steps = Steps.of(inputs, length, layout)
        states = self.begin_state() if begin_state is None else begin_state
        outputs, states = self._unroll(steps, inputs, states, merge_outputs)
        return steps.arranged(outputs, merge_outputs), states

    def _unroll(
        self, steps: Timeline, inputs: SymbolSeries, states: Any, merge: bool | None
    ) -> tuple[SymbolSeries, list[Symbol]]:
        outputs = []
        for step in steps.steps(inputs):
            output, states = self(step, states)
            outputs.append(output)
        return outputs, states

    def _get_activation(self, inputs: Symbol, activation: CellActivation, **kwargs: object) -> Facade:
        if isinstance(activation, str):
            return symbol.Activation(inputs, act_type=activation, **kwargs)
        return activation(inputs, **kwargs)
