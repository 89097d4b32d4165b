"""Convolutions that learn where to look."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from ...core.errors import BadArgument
from ..hybrid_block import HybridBlock
from .activations import Activation
from .convolution import Sizes, describe_convolution, weight_shape, window_settings

__all__ = ["DeformableConvolution", "ModulatedDeformableConvolution"]


class _Deformable(HybridBlock):
    _is_modulated: ClassVar[bool]
    deformable_conv_weight: Any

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
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        offset_weight_initializer: Any = "zeros",
        offset_bias_initializer: Any = "zeros",
        offset_use_bias: bool = True,
        op_name: str | None = None,
        adj: None = None,
        **kwargs: Any,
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

    def _declare(self, part: str, settings: dict[str, Any], weight_init: Any, bias_init: Any) -> None:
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
        F: Any,
        x: Any,
        offset_weight: Any,
        deformable_conv_weight: Any,
        offset_bias: Any = None,
        deformable_conv_bias: Any = None,
    ) -> Any:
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


class DeformableConvolution(_Deformable):
    """A 2-D convolution whose taps are moved by offsets that a second convolution predicts."""

    _is_modulated = False

    def __repr__(self) -> str:
        return describe_convolution(self, self._kwargs_deformable_conv, self.deformable_conv_weight)


class ModulatedDeformableConvolution(_Deformable):
    """A deformable convolution that also predicts a weight, from 0 to 2, for each tap."""

    _is_modulated = True
