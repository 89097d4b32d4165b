"""The symbolic Elman, LSTM and GRU cells, dense and convolutional."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, cast

from .. import symbol
from ..core.errors import AssertedArgument
from ..core.formats.rnn_weights import GATE_NAMES
from ..gluon.nn.inherited_docs import inherits_args
from ..gluon.rnn.gates import CellActivation, Elman, GatedRecurrent, Gates, LongShortTerm
from ..gluon.rnn.states import StateInfo
from ..initializer import InitializerLike, LSTMBias
from ..symbol import Symbol
from .base import SYMBOL_OPS, BaseRNNCell, RNNParams, SymbolSeries

Pair = tuple[int, int]
_LEAKY = partial(symbol.LeakyReLU, act_type="leaky", slope=0.2)


class _GatedCell(Gates, BaseRNNCell):
    def __init__(
        self, num_hidden: int, prefix: str, params: RNNParams | None, **inits: InitializerLike
    ) -> None:
        super().__init__(prefix, params)
        self._num_hidden = num_hidden
        self._iW, self._iB, self._hW, self._hB = (
            self.params.get(name, init=inits.get(name))
            for name in ("i2h_weight", "i2h_bias", "h2h_weight", "h2h_bias")
        )

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATE_NAMES[self._gate_count]

    @property
    def state_info(self) -> list[StateInfo]:
        return [{"shape": (0, self._num_hidden), "__layout__": "NC"} for _ in range(self._state_count)]

    def _named(self, part: str) -> str:
        return f"{self._prefix}t{self._counter}_{part}"

    def _project(self, side: str, *operands: Symbol) -> Symbol:
        return symbol.FullyConnected(
            *operands, num_hidden=self._gate_count * self._num_hidden, name=self._named(side)
        )

    def __call__(self, inputs: Symbol, states: SymbolSeries) -> tuple[Symbol, list[Symbol]]:
        self._counter += 1
        given = self._project("i2h", inputs, self._iW, self._iB)
        recurrent = self._project("h2h", states[0], self._hW, self._hB)
        following = cast("list[Symbol]", self._advance(SYMBOL_OPS, given, recurrent, states))
        return following[0], following


class RNNCell(Elman, _GatedCell):
    """A symbolic Elman RNN cell: `h = activation(i2h(x) + h2h(h))`.

    Args:
        num_hidden: The width of the hidden state.
        activation: A name, such as "tanh" or "relu", or a function of a Symbol and `name`.
        prefix, params: See `BaseRNNCell`.
    """

    def __init__(
        self,
        num_hidden: int,
        activation: CellActivation = "tanh",
        prefix: str = "rnn_",
        params: RNNParams | None = None,
    ) -> None:
        super().__init__(num_hidden, prefix, params)
        self._activation = activation


class LSTMCell(LongShortTerm, _GatedCell):
    """A symbolic long short-term memory cell. Its states are the output and the memory.

    Args:
        num_hidden: The width of the hidden state.
        forget_bias: The initial bias of the forget gate.
        prefix, params: See `BaseRNNCell`.
    """

    def __init__(
        self,
        num_hidden: int,
        prefix: str = "lstm_",
        params: RNNParams | None = None,
        forget_bias: float = 1.0,
    ) -> None:
        super().__init__(num_hidden, prefix, params, i2h_bias=LSTMBias(forget_bias))


class GRUCell(GatedRecurrent, _GatedCell):
    """A symbolic gated recurrent unit.

    Args:
        num_hidden: The width of the hidden state.
        prefix, params: See `BaseRNNCell`.
    """

    def __init__(self, num_hidden: int, prefix: str = "gru_", params: RNNParams | None = None) -> None:
        super().__init__(num_hidden, prefix, params)


class BaseConvRNNCell(_GatedCell):
    """The base of symbolic cells whose projections are 2-D convolutions.

    Args:
        input_shape: The shape of one step's input, with its batch axis.
        num_hidden: The number of channels of the state and the output.
        h2h_kernel, h2h_dilate: The window, which must be odd, and dilation of the state's convolution.
        i2h_kernel, i2h_stride, i2h_pad, i2h_dilate: The window, stride, padding and dilation of the input's
            convolution. The state has the size of its result.
        i2h_weight_initializer, h2h_weight_initializer: Initialize the input and the recurrent weights. None
            leaves them to the model's initializer.
        i2h_bias_initializer, h2h_bias_initializer: Initialize the input and the recurrent biases.
        activation: A name, or a function of a Symbol and `name`. The default is a leaky ReLU of slope 0.2.
        conv_layout: The order of the axes, such as "NCHW".
        prefix, params: See `BaseRNNCell`.
    """

    _default_prefix: ClassVar[str] = ""

    def __init__(
        self,
        input_shape: Sequence[int],
        num_hidden: int,
        h2h_kernel: Pair = (3, 3),
        h2h_dilate: Pair = (1, 1),
        i2h_kernel: Pair = (3, 3),
        i2h_stride: Pair = (1, 1),
        i2h_pad: Pair = (1, 1),
        i2h_dilate: Pair = (1, 1),
        i2h_weight_initializer: InitializerLike = None,
        h2h_weight_initializer: InitializerLike = None,
        i2h_bias_initializer: InitializerLike = "zeros",
        h2h_bias_initializer: InitializerLike = "zeros",
        activation: CellActivation = _LEAKY,
        prefix: str | None = None,
        params: RNNParams | None = None,
        conv_layout: str = "NCHW",
    ) -> None:
        if any(size % 2 == 0 for size in h2h_kernel):
            raise AssertedArgument(f"the state keeps its size only if h2h_kernel is odd, not {h2h_kernel}")
        inits = {"i2h_weight": i2h_weight_initializer, "h2h_weight": h2h_weight_initializer}
        inits |= {"i2h_bias": i2h_bias_initializer, "h2h_bias": h2h_bias_initializer}
        super().__init__(num_hidden, self._default_prefix if prefix is None else prefix, params, **inits)
        self._activation, self._conv_layout = activation, conv_layout
        self._channel_axis = conv_layout.index("C")
        same = tuple(dilation * (size - 1) // 2 for size, dilation in zip(h2h_kernel, h2h_dilate))
        self._windows: dict[str, dict[str, tuple[int, ...]]] = {
            "i2h": {"kernel": i2h_kernel, "stride": i2h_stride, "pad": i2h_pad, "dilate": i2h_dilate},
            "h2h": {"kernel": h2h_kernel, "pad": same, "dilate": h2h_dilate},
        }
        probe = symbol.Convolution(
            symbol.var("data"), num_filter=num_hidden, layout=conv_layout, **self._windows["i2h"]
        )
        self._state_shape = (0, *probe.infer_shape(data=tuple(input_shape))[1][0][1:])

    @property
    def state_info(self) -> list[StateInfo]:
        return [
            {"shape": self._state_shape, "__layout__": self._conv_layout} for _ in range(self._state_count)
        ]

    def _project(self, side: str, *operands: Symbol) -> Symbol:
        options = {"num_filter": self._gate_count * self._num_hidden, "layout": self._conv_layout}
        return symbol.Convolution(*operands, name=self._named(side), **self._windows[side], **options)


@inherits_args
class ConvRNNCell(Elman, BaseConvRNNCell):
    """A symbolic Elman RNN cell whose projections are 2-D convolutions."""

    _default_prefix = "ConvRNN_"


@inherits_args
class ConvLSTMCell(LongShortTerm, BaseConvRNNCell):
    """A symbolic LSTM cell whose projections are 2-D convolutions."""

    _default_prefix = "ConvLSTM_"


@inherits_args
class ConvGRUCell(GatedRecurrent, BaseConvRNNCell):
    """A symbolic GRU cell whose projections are 2-D convolutions."""

    _default_prefix = "ConvGRU_"
