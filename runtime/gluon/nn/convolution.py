"""Convolution layers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from ...core.compat.dialect import dialect
from ...core.errors import BadArgument
from ...core.ops.windows import LAYOUTS
from .dense import Affine, size_text

__all__ = ["Conv1D", "Conv1DTranspose", "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose"]

Sizes = int | Sequence[int]


def per_axis(sizes: Sizes, rank: int, name: str) -> tuple[int, ...]:
    spread = tuple(sizes) if isinstance(sizes, Iterable) else (sizes,) * rank
    if len(spread) != rank:
        raise BadArgument(f"{name} must be one number or {rank} of them, not {sizes}", argument=name)
    return spread


def checked_layout(layout: str | None, rank: int) -> str:
    if layout not in (None, *LAYOUTS[rank]):
        raise BadArgument(f"layout must be one of {LAYOUTS[rank]}, not {layout!r}", argument="layout")
    return layout or LAYOUTS[rank][0]


def window_settings(
    channels: int,
    kernel_size: Sizes,
    strides: Sizes,
    padding: Sizes,
    dilation: Sizes,
    groups: int,
    layout: str,
) -> dict[str, Any]:
    """The attributes that every convolution op takes."""
    rank = len(layout) - 2
    if groups < 1 or channels % groups:
        raise BadArgument(f"channels={channels} must be a multiple of groups={groups}", argument="groups")
    return {
        "kernel": per_axis(kernel_size, rank, "kernel_size"),
        "stride": per_axis(strides, rank, "strides"),
        "dilate": per_axis(dilation, rank, "dilation"),
        "pad": per_axis(padding, rank, "padding"),
        "num_filter": channels,
        "num_group": groups,
        "layout": layout,
    }


def weight_shape(settings: dict[str, Any], in_channels: int, transposed: bool = False) -> tuple[int, ...]:
    channels, groups, in_channels = settings["num_filter"], settings["num_group"], max(in_channels, 0)
    if in_channels % groups:
        raise BadArgument(
            f"in_channels={in_channels} must be a multiple of groups={groups}", argument="groups"
        )
    first, second = (in_channels, channels // groups) if transposed else (channels, in_channels // groups)
    kernel = settings["kernel"]
    return (first, *kernel, second) if settings["layout"].endswith("C") else (first, second, *kernel)


def describe_convolution(layer: Any, settings: dict[str, Any], weight: Any) -> str:
    target, source = weight.shape[:2]
    if "adj" in settings and dialect.gluon2:
        source, target = target, source
    parts = [f"{size_text(source)} -> {target}"]
    parts += [f"kernel_size={settings['kernel']}", f"stride={settings['stride']}"]
    parts += [f"padding={settings['pad']}"] * any(settings["pad"])
    parts += [f"dilation={settings['dilate']}"] * (max(settings["dilate"]) > 1)
    parts += [f"groups={settings['num_group']}"] * (settings["num_group"] > 1)
    parts += ["bias=False"] * settings["no_bias"] + [repr(layer.act)] * (layer.act is not None)
    return f"{type(layer).__name__}({', '.join(parts)})"


class _Conv(Affine):
    """Any convolution layer. Packages subclass it, so it has MXNet's signature."""

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes,
        padding: Sizes,
        dilation: Sizes,
        groups: int,
        layout: str,
        in_channels: int = 0,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        op_name: str = "Convolution",
        adj: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._channels, self._in_channels, self._op_name = channels, in_channels, op_name.capitalize()
        self._kwargs = window_settings(channels, kernel_size, strides, padding, dilation, groups, layout)
        self._kwargs |= {"no_bias": not use_bias} | ({} if adj is None else {"adj": adj})
        self._kernel_size, self._layout, self._groups = self._kwargs["kernel"], layout, groups
        shape = weight_shape(self._kwargs, in_channels, transposed=self._op_name == "Deconvolution")
        self._declare(shape, channels, use_bias, activation, (weight_initializer, bias_initializer))

    def _alias(self) -> str:
        return "conv"

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        settings = self._kwargs | {"no_bias": bias is None}
        return self._activate(getattr(F, self._op_name)(x, weight, bias, name="fwd", **settings))

    def __repr__(self) -> str:
        return describe_convolution(self, self._kwargs, self.weight)


class _Convolution(_Conv):
    """Convolves with `channels` filters. `in_channels` may be left to the first call."""

    _rank: ClassVar[int]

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
        window = kernel_size, strides, padding, dilation, groups, checked_layout(layout, self._rank)
        affine = activation, use_bias, weight_initializer, bias_initializer
        super().__init__(channels, *window, in_channels, *affine, **kwargs)


class _TransposedConvolution(_Conv):
    """Spreads each input over a window. `output_padding` lengthens the far side of the result."""

    _rank: ClassVar[int]

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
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
        window = kernel_size, strides, padding, dilation, groups, checked_layout(layout, self._rank)
        affine = activation, use_bias, weight_initializer, bias_initializer
        extra = per_axis(output_padding, self._rank, "output_padding")
        super().__init__(channels, *window, in_channels, *affine, "Deconvolution", extra, **kwargs)
        self.outpad = extra


class Conv1D(_Convolution):
    _rank = 1


class Conv2D(_Convolution):
    _rank = 2


class Conv3D(_Convolution):
    _rank = 3


class Conv1DTranspose(_TransposedConvolution):
    _rank = 1


class Conv2DTranspose(_TransposedConvolution):
    _rank = 2


class Conv3DTranspose(_TransposedConvolution):
    _rank = 3
