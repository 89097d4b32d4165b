"""Convolution and transposed convolution layers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar, NotRequired, TypedDict, Unpack

from ...core.compat.dialect import dialect
from ...core.errors import BadArgument
from ...core.ops.windows import LAYOUTS
from ...frontend.facade import Facade
from ...frontend.type_aliases import OpModule
from ...initializer import InitializerLike
from ..base_block import Block
from ..parameter import Parameter
from .block_options import BlockOptions
from .dense import Affine, size_text
from .inherited_docs import inherits_args

__all__ = ["Conv1D", "Conv1DTranspose", "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose"]

Sizes = int | Sequence[int]


class ConvSettings(TypedDict):
    """The attributes of a convolution op."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilate: tuple[int, ...]
    pad: tuple[int, ...]
    num_filter: int
    num_group: int
    layout: str
    no_bias: NotRequired[bool]
    adj: NotRequired[Sequence[int]]
    num_deformable_group: NotRequired[int]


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
) -> ConvSettings:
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


def weight_shape(settings: ConvSettings, in_channels: int, transposed: bool = False) -> tuple[int, ...]:
    channels, groups, in_channels = settings["num_filter"], settings["num_group"], max(in_channels, 0)
    if in_channels % groups:
        raise BadArgument(
            f"in_channels={in_channels} must be a multiple of groups={groups}", argument="groups"
        )
    first, second = (in_channels, channels // groups) if transposed else (channels, in_channels // groups)
    kernel = settings["kernel"]
    return (first, *kernel, second) if settings["layout"].endswith("C") else (first, second, *kernel)


def describe_convolution(layer: Block, settings: ConvSettings, weight: Parameter, act: Block | None) -> str:
    target, source = (weight.shape or ())[:2]
    if "adj" in settings and dialect.gluon2:
        source, target = target, source
    parts = [f"{size_text(source)} -> {target}"]
    parts += [f"kernel_size={settings['kernel']}", f"stride={settings['stride']}"]
    parts += [f"padding={settings['pad']}"] * any(settings["pad"])
    parts += [f"dilation={settings['dilate']}"] * (max(settings["dilate"]) > 1)
    parts += [f"groups={settings['num_group']}"] * (settings["num_group"] > 1)
    parts += ["bias=False"] * settings["no_bias"] + [repr(act)] * (act is not None)
    return f"{type(layer).__name__}({', '.join(parts)})"


class _Conv(Affine):
    """The base of convolution layers. Packages subclass it, so it has MXNet's signature."""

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
        weight_initializer: InitializerLike = None,
        bias_initializer: InitializerLike = "zeros",
        op_name: str = "Convolution",
        adj: Sequence[int] | None = None,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._channels, self._in_channels, self._op_name = channels, in_channels, op_name.capitalize()
        self._kwargs = window_settings(channels, kernel_size, strides, padding, dilation, groups, layout)
        self._kwargs["no_bias"] = not use_bias
        if adj is not None:
            self._kwargs["adj"] = adj
        self._kernel_size, self._layout, self._groups = self._kwargs["kernel"], layout, groups
        shape = weight_shape(self._kwargs, in_channels, transposed=self._op_name == "Deconvolution")
        self._declare(shape, channels, use_bias, activation, (weight_initializer, bias_initializer))

    def _alias(self) -> str:
        return "conv"

    def hybrid_forward(self, F: OpModule, x: Facade, weight: Facade, bias: Facade | None = None) -> Facade:
        settings = self._kwargs | {"no_bias": bias is None}
        return self._activate(getattr(F, self._op_name)(x, weight, bias, name="fwd", **settings))

    def __repr__(self) -> str:
        return describe_convolution(self, self._kwargs, self.weight, self.act)


class _Convolution(_Conv):
    """The base of `Conv1D`, `Conv2D` and `Conv3D`.

    Args:
        channels: The number of output channels.
        kernel_size: The size of the window: one number, or one for each spatial axis, as with the sizes
            below.
        strides: The step between windows.
        padding: The number of zeros added on both sides of the input.
        dilation: The spacing between the window's taps.
        groups: Splits the input and output channels into this many groups, which are convolved separately.
        layout: The order of the axes. None means channels first, as in "NCHW"; "NHWC" and the like put them
            last.
        activation: The name of an `Activation` to apply to the output, such as "relu". None applies none.
        use_bias: Whether to add a learned bias.
        weight_initializer: Initializes the weight. None leaves it to `initialize()`.
        bias_initializer: Initializes the bias.
        in_channels: The number of input channels. 0 infers it at the first call.
        prefix, params: See `Block`.
    """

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
        weight_initializer: InitializerLike = None,
        bias_initializer: InitializerLike = "zeros",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        window = kernel_size, strides, padding, dilation, groups, checked_layout(layout, self._rank)
        affine = activation, use_bias, weight_initializer, bias_initializer
        super().__init__(channels, *window, in_channels, *affine, **kwargs)


class _TransposedConvolution(_Conv):
    """The base of the transposed convolutions.

    Args:
        channels: The number of output channels.
        kernel_size: The size of the window: one number, or one for each spatial axis, as with the sizes
            below.
        strides: The step between windows in the output, which is the upsampling factor.
        padding: How much is cropped from both sides of the output.
        output_padding: How much is added to the far side of the output.
        dilation: The spacing between the window's taps.
        groups: Splits the input and output channels into this many groups, which are convolved separately.
        layout: The order of the axes. None means channels first, as in "NCHW"; "NHWC" and the like put them
            last.
        activation: The name of an `Activation` to apply to the output, such as "relu". None applies none.
        use_bias: Whether to add a learned bias.
        weight_initializer: Initializes the weight. None leaves it to `initialize()`.
        bias_initializer: Initializes the bias.
        in_channels: The number of input channels. 0 infers it at the first call.
        prefix, params: See `Block`.
    """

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
        weight_initializer: InitializerLike = None,
        bias_initializer: InitializerLike = "zeros",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        window = kernel_size, strides, padding, dilation, groups, checked_layout(layout, self._rank)
        affine = activation, use_bias, weight_initializer, bias_initializer
        extra = per_axis(output_padding, self._rank, "output_padding")
        super().__init__(channels, *window, in_channels, *affine, "Deconvolution", extra, **kwargs)
        self.outpad = extra


@inherits_args
class Conv1D(_Convolution):
    """A 1-D convolution of inputs of shape (batch, in_channels, width).

    Each spatial size becomes `(size + 2 * padding - dilation * (kernel_size - 1) - 1) // strides + 1`.
    """

    _rank = 1


@inherits_args
class Conv2D(_Convolution):
    """A 2-D convolution of inputs of shape (batch, in_channels, height, width).

    Each spatial size becomes `(size + 2 * padding - dilation * (kernel_size - 1) - 1) // strides + 1`.
    """

    _rank = 2


@inherits_args
class Conv3D(_Convolution):
    """A 3-D convolution of inputs of shape (batch, in_channels, depth, height, width).

    Each spatial size becomes `(size + 2 * padding - dilation * (kernel_size - 1) - 1) // strides + 1`.
    """

    _rank = 3


@inherits_args
class Conv1DTranspose(_TransposedConvolution):
    """A 1-D transposed convolution of inputs of shape (batch, in_channels, width).

    Each spatial size becomes

        (size - 1) * strides - 2 * padding + dilation * (kernel_size - 1) + 1 + output_padding
    """

    _rank = 1


@inherits_args
class Conv2DTranspose(_TransposedConvolution):
    """A 2-D transposed convolution of inputs of shape (batch, in_channels, height, width).

    Each spatial size becomes

        (size - 1) * strides - 2 * padding + dilation * (kernel_size - 1) + 1 + output_padding
    """

    _rank = 2


@inherits_args
class Conv3DTranspose(_TransposedConvolution):
    """A 3-D transposed convolution of inputs of shape (batch, in_channels, depth, height, width).

    Each spatial size becomes

        (size - 1) * strides - 2 * padding + dilation * (kernel_size - 1) + 1 + output_padding
    """

    _rank = 3
