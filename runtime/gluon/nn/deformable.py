"""Deformable convolution layers, which learn offsets for their sampling positions."""

from __future__ import annotations

import math
from typing import ClassVar, Unpack

from ...core.errors import BadArgument
from ...frontend.facade import Facade
from ...frontend.type_aliases import OpModule
from ...initializer import InitializerLike
from ..hybrid_block import HybridBlock
from ..parameter import Parameter
from .activations import Activation
from .block_options import BlockOptions
from .convolution import ConvSettings, Sizes, describe_convolution, weight_shape, window_settings
from .inherited_docs import inherits_args

__all__ = ["DeformableConvolution", "ModulatedDeformableConvolution"]


class _Deformable(HybridBlock):
    """The base of deformable convolutions.

    Args:
        channels: The number of output channels.
        kernel_size: The size of the window: one number, or one for each spatial axis, as with the sizes
            below.
        strides: The step between windows.
        padding: The number of zeros added on both sides of the input.
        dilation: The spacing between the window's taps.
        groups: Splits the input and output channels into this many groups, which are convolved separately.
        num_deformable_group: The number of groups of input channels that get offsets of their own.
        layout: Must be "NCHW".
        use_bias: Whether to add a learned bias.
        in_channels: The number of input channels. 0 infers it at the first call.
        activation: The name of an `Activation` to apply to the output, such as "relu". None applies none.
        weight_initializer: Initializes the weight. None leaves it to `initialize()`.
        bias_initializer: Initializes the bias.
        offset_weight_initializer, offset_bias_initializer: Initialize the convolution that predicts the
            offsets.
        offset_use_bias: Whether that convolution has a bias.
        op_name, adj: Accepted as in MXNet. Leave them as None.
        prefix, params: See `Block`.
    """

    _is_modulated: ClassVar[bool]
    deformable_conv_weight: Parameter

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes = 1,
        strides: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        num_deformable_group: int = 1,
        layout: str = "NCHW",
        use_bias: bool = True,
        in_channels: int = 0,
        activation: str | None = None,
        weight_initializer: InitializerLike = None,
        bias_initializer: InitializerLike = "zeros",
        offset_weight_initializer: InitializerLike = "zeros",
        offset_bias_initializer: InitializerLike = "zeros",
        offset_use_bias: bool = True,
        op_name: str | None = None,
        adj: None = None,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._op_name = "Modulated" * self._is_modulated + "DeformableConvolution"
        if layout != "NCHW" or op_name not in (None, self._op_name) or adj is not None:
            raise BadArgument(f"{self._op_name} needs layout='NCHW', its own op_name, and no adj")
        self._channels, self._in_channels = channels, in_channels
        main = window_settings(channels, kernel_size, strides, padding, dilation, groups, layout)
        taps = math.prod(main["kernel"]) * num_deformable_group
        self.offset_split_index = 2 * taps
        self._kwargs_offset = main | {
            "num_filter": (2 + self._is_modulated) * taps,
            "no_bias": not offset_use_bias,
        }
        self._kwargs_deformable_conv = main | {
            "num_deformable_group": num_deformable_group,
            "no_bias": not use_bias,
        }
        parts = [
            ("offset", self._kwargs_offset, offset_weight_initializer, offset_bias_initializer),
            ("deformable_conv", self._kwargs_deformable_conv, weight_initializer, bias_initializer),
        ]
        for part in reversed(parts) if self._is_modulated else parts:  # MXNet's order
            self._declare(*part)
        with self.name_scope():
            self.act = None if activation is None else Activation(activation, prefix=f"{activation}_")

    def _declare(
        self, part: str, settings: ConvSettings, weight_init: InitializerLike, bias_init: InitializerLike
    ) -> None:
        shape = weight_shape(settings, self._in_channels)
        weight = self.params.get(f"{part}_weight", shape=shape, init=weight_init, allow_deferred_init=True)
        setattr(self, f"{part}_weight", weight)
        bias = None
        if not settings["no_bias"]:
            bias = self.params.get(f"{part}_bias", shape=shape[:1], init=bias_init, allow_deferred_init=True)
        setattr(self, f"{part}_bias", bias)

    def _alias(self) -> str:
        return "modulated_" * self._is_modulated + "deformable_conv"

    def hybrid_forward(
        self,
        F: OpModule,
        x: Facade,
        offset_weight: Facade,
        deformable_conv_weight: Facade,
        offset_bias: Facade | None = None,
        deformable_conv_bias: Facade | None = None,
    ) -> Facade:
        fields = [F.Convolution(x, offset_weight, offset_bias, **self._kwargs_offset)]
        if self._is_modulated:
            offset = F.slice_axis(fields[0], axis=1, begin=0, end=self.offset_split_index)
            gate = F.slice_axis(fields[0], axis=1, begin=self.offset_split_index, end=None)
            fields = [offset, F.sigmoid(gate) * 2]
        out = getattr(F.contrib, self._op_name)(
            x,
            *fields,
            deformable_conv_weight,
            deformable_conv_bias,
            name="fwd",
            **self._kwargs_deformable_conv,
        )
        return out if self.act is None else self.act(out)


@inherits_args
class DeformableConvolution(_Deformable):
    """A 2-D convolution whose taps are moved by offsets that a second convolution predicts."""

    _is_modulated = False

    def __repr__(self) -> str:
        return describe_convolution(self, self._kwargs_deformable_conv, self.deformable_conv_weight, self.act)


@inherits_args
class ModulatedDeformableConvolution(_Deformable):
    """A deformable convolution that also predicts a weight, from 0 to 2, for each tap."""

    _is_modulated = True
