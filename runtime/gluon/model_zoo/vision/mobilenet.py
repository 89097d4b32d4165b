"""MobileNet: Howard et al. 2017, and V2: Sandler et al. 2018."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Unpack

from ....frontend.facade import Facade
from ....frontend.type_aliases import OpModule
from ... import nn
from ...hybrid_block import HybridBlock
from ...nn.block_options import BlockOptions
from ._parts import (
    Classifier,
    Layers,
    build,
    chain,
    conv,
    publish,
    relu,
)

# Each stage's (channels, blocks, stride of the first block).
_STAGES = [(64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)]
_STAGES_V2 = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]


class RELU6(HybridBlock):
    """ReLU capped at 6: clips to between 0 and 6."""

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return F.clip(x, 0, 6, name="relu6")


def _unit(
    activation: Callable[[], HybridBlock] | None,
    channels: int,
    kernel: int = 1,
    stride: int = 1,
    groups: int = 1,
) -> Layers:
    yield from (conv(channels, kernel, stride, kernel // 2, groups=groups), nn.BatchNorm())
    if activation:
        yield activation()


def _blocks(stages: Sequence[tuple[int, int, int]], multiplier: float) -> Iterator[tuple[int, int, int]]:
    """Each block's (channels in, channels out, stride)."""
    source = 32
    for width, count, stride in stages:
        for index in range(count):
            yield int(source * multiplier), int(width * multiplier), 1 if index else stride
            source = width


class MobileNet(Classifier):
    """MobileNet: depthwise 3x3 convolutions, each followed by a pointwise one.

    Args:
        multiplier: Scales the number of channels of every layer.
        classes: The number of classes, which is the width of the output.
        prefix, params: See `Block`.
    """

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)

        def features() -> Layers:
            yield from _unit(relu, int(32 * multiplier), 3, 2)
            for source, width, stride in _blocks(_STAGES, multiplier):
                yield from (*_unit(relu, source, 3, stride, source), *_unit(relu, width))
            yield from (nn.GlobalAvgPool2D(), nn.Flatten())

        self._assemble(features(), lambda: nn.Dense(classes))


class LinearBottleneck(HybridBlock):
    """MobileNet V2's inverted residual block. Its input is added to its output when their shapes agree.

    Args:
        in_channels, channels: The channels of the input and of the output.
        t: How many times wider than the input the depthwise convolution is.
        stride: The stride of that convolution.
        prefix, params: See `Block`.
    """

    def __init__(
        self, in_channels: int, channels: int, t: int, stride: int, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(**kwargs)
        self.use_shortcut, wide = (stride, in_channels) == (1, channels), in_channels * t
        with self.name_scope():
            layers = [*_unit(RELU6, wide), *_unit(RELU6, wide, 3, stride, wide), *_unit(None, channels)]
            self.out = chain(layers, prefix=None)

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return F.elemwise_add(self.out(x), x) if self.use_shortcut else self.out(x)


class MobileNetV2(Classifier):
    """MobileNet V2: seventeen inverted residual blocks with linear bottlenecks.

    Args:
        multiplier: Scales the number of channels of every layer.
        classes: The number of classes, which is the width of the output.
        prefix, params: See `Block`.
    """

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)

        def features() -> Layers:
            yield from _unit(RELU6, int(32 * multiplier), 3, 2)
            for index, (source, width, stride) in enumerate(_blocks(_STAGES_V2, multiplier)):
                yield LinearBottleneck(source, width, 6 if index else 1, stride)
            yield from (*_unit(RELU6, int(1280 * max(multiplier, 1))), nn.GlobalAvgPool2D())

        def output() -> Layers:
            yield from (conv(classes, 1, prefix="pred_"), nn.Flatten())

        self._assemble(features(), lambda: chain(output(), "output_"), "features_")


def get_mobilenet(multiplier: float, *args: Any, **kwargs: Any) -> Classifier:
    """The MobileNet of this width. The other arguments are those of `get_model`."""
    return build(partial(MobileNet, multiplier), f"mobilenet{float(multiplier)}", *args, **kwargs)


def get_mobilenet_v2(multiplier: float, *args: Any, **kwargs: Any) -> Classifier:
    """The MobileNetV2 of this width. The other arguments are those of `get_model`."""
    return build(partial(MobileNetV2, multiplier), f"mobilenetv2_{float(multiplier)}", *args, **kwargs)


MODELS = {
    f"{family}{multiplier}": partial(maker, multiplier)
    for family, maker in (("mobilenet", get_mobilenet), ("mobilenetv2_", get_mobilenet_v2))
    for multiplier in (0.25, 0.5, 0.75, 1.0)
}
__all__ = publish(globals(), "MobileNet", "MobileNetV2", "get_mobilenet", "get_mobilenet_v2")
