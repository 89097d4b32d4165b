"""The Elman, LSTM and GRU cells, dense and convolutional."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

from .. import symbol
from ..core.errors import AssertedArgument
from ..core.formats.rnn_weights import GATE_NAMES
from ..gluon.rnn.gates import Elman, GatedRecurrent, Gates, LongShortTerm
from ..initializer import LSTMBias
from .base import BaseRNNCell, RNNParams

# By the number of gates.
Pair = tuple[int, int]
_LEAKY = partial(symbol.LeakyReLU, act_type="leaky", slope=0.2)


class _GatedCell(Gates, BaseRNNCell):
    def __init__(self, num_hidden: int, prefix: str, params: RNNParams | None, **inits: Any) -> None:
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
    def state_info(self) -> list[Any]:
        return [{"shape": (0, self._num_hidden), "__layout__": "NC"} for _ in range(self._state_count)]

    def _named(self, part: str) -> str:
        return f"{self._prefix}t{self._counter}_{part}"

    def _project(self, side: str, *operands: Any) -> Any:
        return symbol.FullyConnected(
            *operands, num_hidden=self._gate_count * self._num_hidden, name=self._named(side)
        )

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        self._counter += 1
        given = self._project("i2h", inputs, self._iW, self._iB)
        states = self._advance(symbol, given, self._project("h2h", states[0], self._hW, self._hB), states)
        return states[0], states


class RNNCell(Elman, _GatedCell):
    def __init__(
        self, num_hidden: int, activation: Any = "tanh", prefix: str = "rnn_", params: RNNParams | None = None
    ) -> None:
        super().__init__(num_hidden, prefix, params)
        self._activation = activation


class LSTMCell(LongShortTerm, _GatedCell):
    def __init__(
        self,
        num_hidden: int,
        prefix: str = "lstm_",
        params: RNNParams | None = None,
        forget_bias: float = 1.0,
    ) -> None:
        super().__init__(num_hidden, prefix, params, i2h_bias=LSTMBias(forget_bias))


class GRUCell(GatedRecurrent, _GatedCell):
    def __init__(self, num_hidden: int, prefix: str = "gru_", params: RNNParams | None = None) -> None:
        super().__init__(num_hidden, prefix, params)


class BaseConvRNNCell(_GatedCell):
    """`input_shape` is that of one step, with its batch axis."""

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
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        activation: Any = _LEAKY,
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
        self._windows: dict[str, dict[str, Any]] = {
            "i2h": {"kernel": i2h_kernel, "stride": i2h_stride, "pad": i2h_pad, "dilate": i2h_dilate},
            "h2h": {"kernel": h2h_kernel, "pad": same, "dilate": h2h_dilate},
        }
        probe = symbol.Convolution(
            symbol.var("data"), num_filter=num_hidden, layout=conv_layout, **self._windows["i2h"]
        )
        self._state_shape = (0, *probe.infer_shape(data=tuple(input_shape))[1][0][1:])

    @property
    def state_info(self) -> list[Any]:
        return [
            {"shape": self._state_shape, "__layout__": self._conv_layout} for _ in range(self._state_count)
        ]

    def _project(self, side: str, *operands: Any) -> Any:
        options = {"num_filter": self._gate_count * self._num_hidden, "layout": self._conv_layout}
        return symbol.Convolution(*operands, name=self._named(side), **self._windows[side], **options)


class ConvRNNCell(Elman, BaseConvRNNCell):
    _default_prefix = "ConvRNN_"


class ConvLSTMCell(LongShortTerm, BaseConvRNNCell):
    _default_prefix = "ConvLSTM_"


class ConvGRUCell(GatedRecurrent, BaseConvRNNCell):
    _default_prefix = "ConvGRU_"
