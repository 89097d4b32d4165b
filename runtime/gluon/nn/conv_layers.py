"""Convolution layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ...core.errors import BadArgument
from ...core.ops.windows import LAYOUTS
from .basic_layers import Affine

__all__ = ["Conv1D", "Conv2D", "Conv3D"]

Sizes = int | Sequence[int]


def per_axis(sizes: Sizes, rank: int, name: str) -> tuple[int, ...]:
    spread = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,) * rank
    if len(spread) != rank:
        raise BadArgument(f"{name} must be one number or {rank} of them, not {sizes}", argument=name)
    return spread


def checked_layout(layout: str | None, rank: int) -> str:
    if layout not in (None, *LAYOUTS[rank]):
        raise BadArgument(f"layout must be one of {LAYOUTS[rank]}, not {layout!r}", argument="layout")
    return layout or LAYOUTS[rank][0]


class _Conv(Affine):
    """Convolves with `channels` filters. `in_channels` may be left to the first call."""

    _rank: ClassVar[int]
    _op_name = "Convolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._channels, self._in_channels = channels, in_channels
        self._kwargs: dict[str, Any] = {
            "kernel": per_axis(kernel_size, self._rank, "kernel_size"),
            "stride": per_axis(strides, self._rank, "strides"),
            "dilate": per_axis(dilation, self._rank, "dilation"),
            "pad": per_axis(padding, self._rank, "padding"),
            "num_filter": channels,
            "num_group": groups,
            "no_bias": not use_bias,
            "layout": checked_layout(layout, self._rank),
        }
        if channels % groups or max(in_channels, 0) % groups:
            raise BadArgument(
                f"channels={channels} and in_channels={in_channels} must be multiples of groups={groups}"
            )
        first, second = self._weight_channels(channels, max(in_channels, 0), groups)
        kernel = self._kwargs["kernel"]
        shape = (first, *kernel, second) if self._kwargs["layout"].endswith("C") else (first, second, *kernel)
        self._declare(shape, channels, use_bias, activation, (weight_initializer, bias_initializer))

    @staticmethod
    def _weight_channels(channels: int, in_channels: int, groups: int) -> tuple[int, int]:
        return channels, in_channels // groups

    def _alias(self) -> str:
        return "conv"

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        settings = self._kwargs | {"no_bias": bias is None}
        return self._activate(getattr(F, self._op_name)(x, weight, bias, name="fwd", **settings))

    def __repr__(self) -> str:
        settings, shape = self._kwargs, self.weight.shape
        parts = [f"{shape[1] if shape[1] > 0 else None} -> {shape[0]}"]
        parts += [f"kernel_size={settings['kernel']}", f"stride={settings['stride']}"]
        parts += [f"padding={settings['pad']}"] * any(settings["pad"])
        parts += [f"dilation={settings['dilate']}"] * (max(settings["dilate"]) > 1)
        parts += [f"groups={settings['num_group']}"] * (settings["num_group"] > 1)
        parts += ["bias=False"] * (self.bias is None) + [repr(self.act)] * (self.act is not None)
        return f"{type(self).__name__}({', '.join(parts)})"


class Conv1D(_Conv):
    _rank = 1


class Conv2D(_Conv):
    _rank = 2


class Conv3D(_Conv):
    _rank = 3
