"""Residual networks: He et al. 2015 (V1) and 2016 (V2, which normalizes before each convolution)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

from ....core.errors import BadArgument
from ....frontend.facade import Facade
from ....frontend.type_aliases import OpModule
from ... import nn
from ...hybrid_block import HybridBlock
from ...nn.block_options import BlockOptions
from ...nn.inherited_docs import inherits_args
from ._parts import (
    Classifier,
    Layers,
    build,
    chain,
    chosen,
    conv,
    large_stem,
    norm_relu,
    publish,
)


class _Unit(HybridBlock):
    """The base of residual blocks, which add a few convolutions of their input to that input.

    Args:
        channels: The number of output channels.
        stride: The factor by which the block lowers the resolution.
        downsample: Whether the shortcut is a 1x1 convolution, as it must be when the shape changes.
        in_channels: The number of input channels. 0 infers it at the first call.
        prefix, params: See `Block`.
    """

    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._add_body(self._convolutions(channels, stride, in_channels))
        self.downsample = (
            self._projection(conv(channels, 1, stride, in_channels=in_channels)) if downsample else None
        )

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        return [
            conv(channels, 3, stride, 1, in_channels=in_channels),
            conv(channels, 3, 1, 1, in_channels=channels),
        ]

    def _add_body(self, convolutions: list[nn.Conv2D]) -> None:
        raise NotImplementedError

    def _projection(self, convolution: nn.Conv2D) -> HybridBlock:
        return convolution


@inherits_args
class BasicBlockV1(_Unit):
    """A residual block of two 3x3 convolutions, with ReLU after the sum."""

    def _add_body(self, convolutions: list[nn.Conv2D]) -> None:
        inner = [layer for each in convolutions[:-1] for layer in (each, *norm_relu())]
        self.body = chain([*inner, convolutions[-1], nn.BatchNorm()])

    def _projection(self, convolution: nn.Conv2D) -> HybridBlock:
        return chain([convolution, nn.BatchNorm()])

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        change, shortcut = self.body(x), x if self.downsample is None else self.downsample(x)
        # The order of a sum decides the order of a symbol's arguments.
        total = change + shortcut if isinstance(self, BottleneckV1) else shortcut + change
        return F.Activation(total, act_type="relu")


@inherits_args
class BottleneckV1(BasicBlockV1):
    """A residual block of 1x1, 3x3 and 1x1 convolutions. The first has the stride."""

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        narrow = channels // 4
        return [
            nn.Conv2D(narrow, 1, stride),
            conv(narrow, 3, 1, 1, in_channels=narrow),
            nn.Conv2D(channels, 1),
        ]


@inherits_args
class BasicBlockV2(_Unit):
    """A pre-activation residual block: two 3x3 convolutions, each after normalization and ReLU."""

    def _add_body(self, convolutions: list[nn.Conv2D]) -> None:
        self._depth = len(convolutions)
        for number, convolution in enumerate(convolutions, 1):
            setattr(self, f"bn{number}", nn.BatchNorm())
            setattr(self, f"conv{number}", convolution)

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        shortcut = x
        for number in range(1, self._depth + 1):
            x = F.Activation(getattr(self, f"bn{number}")(x), act_type="relu")
            if number == 1 and self.downsample is not None:
                shortcut = self.downsample(x)
            x = getattr(self, f"conv{number}")(x)
        return x + shortcut


@inherits_args
class BottleneckV2(BasicBlockV2):
    """A pre-activation residual block of 1x1, 3x3 and 1x1 convolutions. The second has the stride."""

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        narrow = channels // 4
        return [conv(narrow, 1), conv(narrow, 3, stride, 1, in_channels=narrow), conv(channels, 1)]


def _stage(block: Callable[..., HybridBlock], count: int, source: int, width: int, stride: int) -> Layers:
    yield block(width, stride, width != source, in_channels=source, prefix="")
    for _ in range(count - 1):
        yield block(width, 1, False, in_channels=width, prefix="")


class ResNetV1(Classifier):
    """ResNet: stages of residual blocks. Each stage after the first halves the resolution.

    Args:
        block: The class of the residual blocks.
        layers: The number of blocks in each stage.
        channels: The channels of the first convolution, and then those of each stage.
        classes: The number of classes, which is the width of the output.
        thumbnail: Start with one 3x3 convolution that keeps the resolution, as suits small images.
        prefix, params: See `Block`.
    """

    def __init__(
        self,
        block: Callable[..., HybridBlock],
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        if len(channels) != len(layers) + 1:
            raise BadArgument(
                f"{len(layers)} stages need {len(layers) + 1} channel counts, not {len(channels)}"
            )
        super().__init__(**kwargs)

        def trunk() -> Layers:
            yield from [conv(channels[0], 3, 1, 1)] if thumbnail else large_stem(channels[0])
            for number, sizes in enumerate(zip(layers, channels, channels[1:]), 1):
                yield chain(_stage(block, *sizes, min(number, 2)), f"stage{number}_")

        self._assemble(self._around(trunk()), lambda: nn.Dense(classes, in_units=channels[-1]))

    def _around(self, trunk: Layers) -> Layers:
        yield from (*trunk, nn.GlobalAvgPool2D())


@inherits_args
class ResNetV2(ResNetV1):
    """Pre-activation ResNet, made of `BasicBlockV2` or `BottleneckV2`."""

    def _around(self, trunk: Layers) -> Layers:
        yield nn.BatchNorm(scale=False, center=False)
        yield from (*trunk, *norm_relu(), nn.GlobalAvgPool2D(), nn.Flatten())


_NARROW, _WIDE = [64, 64, 128, 256, 512], [64, 256, 512, 1024, 2048]
resnet_spec = {18: ("basic_block", [2] * 4, _NARROW), 34: ("basic_block", [3, 4, 6, 3], _NARROW)}
resnet_spec |= {
    depth: ("bottle_neck", [3, *middle, 3], _WIDE)
    for depth, middle in {50: (4, 6), 101: (4, 23), 152: (8, 36)}.items()
}
_VERSIONS = {1: (ResNetV1, BasicBlockV1, BottleneckV1), 2: (ResNetV2, BasicBlockV2, BottleneckV2)}


def get_resnet(version: int, num_layers: int, *args: Any, **kwargs: Any) -> Classifier:
    """The ResNet of this version and depth. The other arguments are those of `get_model`."""
    cls, basic, bottleneck = chosen(_VERSIONS, version, "version")
    kind, layers, channels = chosen(resnet_spec, num_layers, "num_layers")
    network = partial(cls, basic if kind == "basic_block" else bottleneck, layers, channels)
    return build(network, f"resnet{num_layers}_v{version}", *args, **kwargs)


MODELS = {
    f"resnet{depth}_v{version}": partial(get_resnet, version, depth)
    for version in _VERSIONS
    for depth in resnet_spec
}
__all__ = publish(
    globals(),
    "BasicBlockV1",
    "BasicBlockV2",
    "BottleneckV1",
    "BottleneckV2",
    "ResNetV1",
    "ResNetV2",
    "get_resnet",
)
