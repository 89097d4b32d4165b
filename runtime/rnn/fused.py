"""A stack of recurrent layers as one RNN op."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .. import ndarray, symbol
from ..core.errors import BadArgument, Unsupported
from ..core.formats.rnn_weights import GATE_NAMES, Packing
from ..core.ops.recurrent import GATES
from ..frontend.array import Array
from ..gluon.rnn.sequences import Timeline
from ..gluon.rnn.states import StateInfo
from ..initializer import FusedRNN
from ..symbol import Symbol
from .base import Arrays, BaseRNNCell, RNNParams, SymbolSeries, take
from .gated import GRUCell, LSTMCell, RNNCell
from .wrappers import BidirectionalCell, DropoutCell, SequentialRNNCell


class FusedRNNCell(BaseRNNCell):
    """A stack of recurrent layers as one op, with one flat parameter. It can only `unroll`.

    Args:
        num_hidden: The width of the hidden state.
        num_layers: The number of stacked layers.
        mode: "rnn_relu", "rnn_tanh", "lstm" or "gru".
        bidirectional: Also read the sequence backwards, and concatenate both outputs.
        dropout: The dropout rate between layers.
        get_next_state: Whether `unroll` gives the final states, rather than an empty list.
        forget_bias: The initial bias of an LSTM's forget gate.
        prefix, params: See `BaseRNNCell`.
    """

    def __init__(
        self,
        num_hidden: int,
        num_layers: int = 1,
        mode: str = "lstm",
        bidirectional: bool = False,
        dropout: float = 0.0,
        get_next_state: bool = False,
        forget_bias: float = 1.0,
        prefix: str | None = None,
        params: RNNParams | None = None,
    ) -> None:
        if mode not in GATES:
            raise BadArgument(f"mode must be one of {', '.join(GATES)}, not {mode!r}", argument="mode")
        super().__init__(f"{mode}_" if prefix is None else prefix, params)
        self._num_hidden, self._num_layers, self._mode = num_hidden, num_layers, mode
        self._bidirectional, self._dropout, self._get_next_state = bidirectional, dropout, get_next_state
        self._packing = Packing(mode, num_layers, num_hidden, bidirectional, None)
        init = FusedRNN(None, num_hidden, num_layers, mode, bidirectional, forget_bias)
        self._parameter = self.params.get("parameters", init=init)

    @property
    def state_info(self) -> list[StateInfo]:
        shape = self._num_layers * (1 + self._bidirectional), 0, self._num_hidden
        return [{"shape": shape, "__layout__": "LNC"} for _ in range(1 + (self._mode == "lstm"))]

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATE_NAMES[GATES[self._mode]]

    def unpack_weights(self, args: Mapping[str, Array]) -> Arrays:
        arrays = dict(args)
        flat = take(arrays, name := str(self._parameter.name))
        for gate, piece in self._packing.split_gates(flat.asnumpy(), name).items():
            arrays[self._prefix + gate] = ndarray.array(piece, flat.context, flat.dtype)
        return arrays

    def pack_weights(self, args: Mapping[str, Array]) -> Arrays:
        arrays, packing = dict(args), self._packing
        gates = [gate for part in packing.packed_parts() for gate in packing.gate_names(part)]
        pieces = [take(arrays, self._prefix + gate) for gate in gates]
        return arrays | {str(self._parameter.name): ndarray.concat(*(x.reshape(-1) for x in pieces), dim=0)}

    def __call__(self, inputs: Symbol, states: SymbolSeries) -> tuple[Symbol, list[Symbol]]:
        raise Unsupported("a FusedRNNCell cannot take one step: use unroll, or unfuse() it")

    def _unroll(
        self, steps: Timeline, inputs: SymbolSeries, states: SymbolSeries, merge: bool | None
    ) -> tuple[SymbolSeries, list[Symbol]]:
        def turned(sequence: Symbol) -> Symbol:
            return symbol.swapaxes(sequence, dim1=0, dim2=1) if steps.axis else sequence

        outputs, *finals = symbol.RNN(
            turned(steps.merged(inputs)),
            self._parameter,
            *states,
            state_size=self._num_hidden,
            num_layers=self._num_layers,
            bidirectional=self._bidirectional,
            p=self._dropout,
            state_outputs=self._get_next_state,
            mode=self._mode,
            name=f"{self._prefix}rnn",
        )
        for final in finals:
            final._set_attr(__layout__="LNC")
        return turned(outputs), finals

    def _single(self, name: str) -> BaseRNNCell:
        prefix = f"{self._prefix}{name}_"
        if self._mode.startswith("rnn_"):
            return RNNCell(self._num_hidden, self._mode.removeprefix("rnn_"), prefix)
        return (LSTMCell if self._mode == "lstm" else GRUCell)(self._num_hidden, prefix)

    def unfuse(self) -> SequentialRNNCell:
        """The same layers as cells that can step. Their `pack_weights` takes this cell's unpacked ones."""
        stack = SequentialRNNCell()
        for layer in range(self._num_layers):
            if layer and self._dropout > 0:
                stack.add(DropoutCell(self._dropout, f"{self._prefix}_dropout{layer - 1}_"))
            cell = self._single(f"l{layer}")
            if self._bidirectional:
                cell = BidirectionalCell(cell, self._single(f"r{layer}"), None, f"{self._prefix}bi_l{layer}_")
            stack.add(cell)
        return stack
