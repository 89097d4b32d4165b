"""Convolutional recurrent cells, whose states are feature maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ...core.errors import AssertedArgument, BadArgument
from ...frontend.facade import Facade
from ...frontend.type_aliases import OpModule
from ...initializer import InitializerLike
from ..nn.convolution import Sizes
from ..nn.inherited_docs import inherits_args
from ..parameter_dict import ParameterDict
from .gated_cells import GatedCell
from .gates import CellActivation, Elman, GatedRecurrent, LongShortTerm
from .states import StateInfo

__all__ = [
    "Conv1DGRUCell",
    "Conv1DLSTMCell",
    "Conv1DRNNCell",
    "Conv2DGRUCell",
    "Conv2DLSTMCell",
    "Conv2DRNNCell",
    "Conv3DGRUCell",
    "Conv3DLSTMCell",
    "Conv3DRNNCell",
]


class _ConvCell(GatedCell):
    """The base of cells whose projections are convolutions.

    Args:
        input_shape: The shape of one sample at one step, without the batch axis.
        hidden_channels: The number of channels of the state and the output.
        i2h_kernel, i2h_pad, i2h_dilate: The window, padding and dilation of the input's convolution: one
            number, or one for each spatial axis. The state has the size of its result.
        h2h_kernel, h2h_dilate: The window, which must be odd, and dilation of the state's convolution.
        i2h_weight_initializer, h2h_weight_initializer: Initialize the input and the recurrent weights. None
            leaves them to `initialize()`.
        i2h_bias_initializer, h2h_bias_initializer: Initialize the input and the recurrent biases.
        conv_layout: The order of the axes. None means channels first, as in "NCHW"; "NHWC" and the like put
            them last.
        activation: A name or a function. Gates always use the sigmoid.
        prefix, params: See `Block`.
    """

    _spatial: ClassVar[str]
    _family: ClassVar[str]

    def __init__(
        self,
        input_shape: Sequence[int],
        hidden_channels: int,
        i2h_kernel: Sizes,
        h2h_kernel: Sizes,
        i2h_pad: Sizes = 0,
        i2h_dilate: Sizes = 1,
        h2h_dilate: Sizes = 1,
        i2h_weight_initializer: InitializerLike = None,
        h2h_weight_initializer: InitializerLike = None,
        i2h_bias_initializer: InitializerLike = "zeros",
        h2h_bias_initializer: InitializerLike = "zeros",
        conv_layout: str | None = None,
        activation: CellActivation = "tanh",
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        layouts = f"NC{self._spatial}", f"N{self._spatial}C"
        self._conv_layout, self._activation = conv_layout or layouts[0], activation
        if self._conv_layout not in layouts:
            raise BadArgument(f"conv_layout must be one of {layouts}, not {conv_layout!r}")
        if len(input_shape) != len(self._spatial) + 1:
            raise BadArgument(f"input_shape must be the sizes of {self._conv_layout[1:]}, not {input_shape}")
        self._hidden_channels, self._channel_axis = hidden_channels, self._conv_layout.index("C")
        i2h = self._per_axis(kernel=i2h_kernel, dilate=i2h_dilate, pad=i2h_pad)
        h2h = self._per_axis(kernel=h2h_kernel, dilate=h2h_dilate)
        if any(size % 2 == 0 for size in h2h["kernel"]):
            raise AssertedArgument(
                f"h2h_kernel must be odd, for the state to keep its size, not {h2h_kernel}"
            )
        h2h["pad"] = tuple(reach // 2 for reach in _reach(h2h))
        self._windows = {"i2h": i2h, "h2h": h2h}
        sizes = list(input_shape)
        self._in_channels = sizes.pop(self._channel_axis - 1)
        self._state_sizes = [
            size + 2 * pad - reach for size, pad, reach in zip(sizes, i2h["pad"], _reach(i2h))
        ]
        rows = self._gate_count * hidden_channels
        shapes = {
            "i2h_weight": self._laid_out(rows, self._in_channels, i2h["kernel"]),
            "h2h_weight": self._laid_out(rows, hidden_channels, h2h["kernel"]),
        }
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        self._declare(shapes, *inits)

    def _per_axis(self, **settings: Sizes) -> dict[str, tuple[int, ...]]:
        rank = len(self._spatial)
        found = {
            name: tuple(sizes) if isinstance(sizes, Sequence) else (sizes,) * rank
            for name, sizes in settings.items()
        }
        if stray := next((name for name, sizes in found.items() if len(sizes) != rank), None):
            raise BadArgument(f"{type(self).__name__} takes {rank} sizes as a {stray}, not {found[stray]}")
        return found

    def _laid_out(self, first: int, channels: int, sizes: Sequence[int]) -> tuple[int, ...]:
        return (first, channels, *sizes) if self._channel_axis == 1 else (first, *sizes, channels)

    def _alias(self) -> str:
        return f"conv_{self._family}"

    def _project(self, F: OpModule, side: str, x: Facade, weight: Facade, bias: Facade) -> Facade:
        options = {"num_filter": self._gate_count * self._hidden_channels, "layout": self._conv_layout}
        return F.Convolution(x, weight, bias, name=self._named(side), **self._windows[side], **options)

    def state_info(self, batch_size: int = 0) -> list[StateInfo]:
        shape = self._laid_out(batch_size, self._hidden_channels, self._state_sizes)
        return [{"shape": shape, "__layout__": self._conv_layout} for _ in range(self._state_count)]

    def __repr__(self) -> str:
        mapping = f"{self._in_channels or None} -> {self._gate_count * self._hidden_channels}"
        return f"{type(self).__name__}({mapping}, {self._activation}, {self._conv_layout})"


def _reach(window: dict[str, tuple[int, ...]]) -> list[int]:
    """How far apart the first and the last tap of a window are."""
    return [(size - 1) * dilation for size, dilation in zip(window["kernel"], window["dilate"])]


@inherits_args
class Conv1DRNNCell(Elman, _ConvCell):
    """An `RNNCell` made of 1-D convolutions, for steps of shape (batch, channels, width)."""

    _family, _spatial = "rnn", "W"


@inherits_args
class Conv2DRNNCell(Elman, _ConvCell):
    """An `RNNCell` made of 2-D convolutions, for steps of shape (batch, channels, height, width)."""

    _family, _spatial = "rnn", "HW"


@inherits_args
class Conv3DRNNCell(Elman, _ConvCell):
    """An `RNNCell` made of 3-D convolutions, for steps of shape (batch, channels, depth, height, width)."""

    _family, _spatial = "rnn", "DHW"


@inherits_args
class Conv1DLSTMCell(LongShortTerm, _ConvCell):
    """An `LSTMCell` made of 1-D convolutions, for steps of shape (batch, channels, width)."""

    _family, _spatial = "lstm", "W"


@inherits_args
class Conv2DLSTMCell(LongShortTerm, _ConvCell):
    """An `LSTMCell` made of 2-D convolutions, for steps of shape (batch, channels, height, width)."""

    _family, _spatial = "lstm", "HW"


@inherits_args
class Conv3DLSTMCell(LongShortTerm, _ConvCell):
    """An `LSTMCell` made of 3-D convolutions, for steps of shape (batch, channels, depth, height, width)."""

    _family, _spatial = "lstm", "DHW"


@inherits_args
class Conv1DGRUCell(GatedRecurrent, _ConvCell):
    """A `GRUCell` made of 1-D convolutions, for steps of shape (batch, channels, width)."""

    _family, _spatial = "gru", "W"


@inherits_args
class Conv2DGRUCell(GatedRecurrent, _ConvCell):
    """A `GRUCell` made of 2-D convolutions, for steps of shape (batch, channels, height, width)."""

    _family, _spatial = "gru", "HW"


@inherits_args
class Conv3DGRUCell(GatedRecurrent, _ConvCell):
    """A `GRUCell` made of 3-D convolutions, for steps of shape (batch, channels, depth, height, width)."""

    _family, _spatial = "gru", "DHW"
