"""Cells whose projections are convolutions, so that their states are feature maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ...core.errors import AssertedArgument, BadArgument
from .gated_cells import GatedCell
from .gates import Elman, GatedRecurrent, LongShortTerm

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

Sizes = int | Sequence[int]


class _ConvCell(GatedCell):
    """`input_shape` is one sample's at one step. The state's size is that of the i2h convolution's result."""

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
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        conv_layout: str | None = None,
        activation: Any = "tanh",
        prefix: str | None = None,
        params: Any = None,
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

    def _project(self, F: Any, side: str, x: Any, weight: Any, bias: Any) -> Any:
        options = {"num_filter": self._gate_count * self._hidden_channels, "layout": self._conv_layout}
        return F.Convolution(x, weight, bias, name=self._named(side), **self._windows[side], **options)

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        shape = self._laid_out(batch_size, self._hidden_channels, self._state_sizes)
        return [{"shape": shape, "__layout__": self._conv_layout} for _ in range(self._state_count)]

    def __repr__(self) -> str:
        mapping = f"{self._in_channels or None} -> {self._gate_count * self._hidden_channels}"
        return f"{type(self).__name__}({mapping}, {self._activation}, {self._conv_layout})"


def _reach(window: dict[str, tuple[int, ...]]) -> list[int]:
    """How far apart the first and the last tap of a window are."""
    return [(size - 1) * dilation for size, dilation in zip(window["kernel"], window["dilate"])]


class Conv1DRNNCell(Elman, _ConvCell):
    """An Elman cell over signals."""

    _family, _spatial = "rnn", "W"


class Conv2DRNNCell(Elman, _ConvCell):
    """An Elman cell over images."""

    _family, _spatial = "rnn", "HW"


class Conv3DRNNCell(Elman, _ConvCell):
    """An Elman cell over volumes."""

    _family, _spatial = "rnn", "DHW"


class Conv1DLSTMCell(LongShortTerm, _ConvCell):
    """An LSTM cell over signals."""

    _family, _spatial = "lstm", "W"


class Conv2DLSTMCell(LongShortTerm, _ConvCell):
    """An LSTM cell over images."""

    _family, _spatial = "lstm", "HW"


class Conv3DLSTMCell(LongShortTerm, _ConvCell):
    """An LSTM cell over volumes."""

    _family, _spatial = "lstm", "DHW"


class Conv1DGRUCell(GatedRecurrent, _ConvCell):
    """A GRU cell over signals."""

    _family, _spatial = "gru", "W"


class Conv2DGRUCell(GatedRecurrent, _ConvCell):
    """A GRU cell over images."""

    _family, _spatial = "gru", "HW"


class Conv3DGRUCell(GatedRecurrent, _ConvCell):
    """A GRU cell over volumes."""

    _family, _spatial = "gru", "DHW"
