"""Densely connected networks: Huang et al. 2016."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

from ... import nn
from ...nn.block_options import BlockOptions
from ._parts import (
    Classifier,
    Layers,
    branches,
    build,
    chain,
    chosen,
    conv,
    large_stem,
    norm_relu,
    publish,
)


def _stage(count: int, growth: int, widening: int, dropout: float) -> Layers:
    for _ in range(count):
        layers = [*norm_relu(), conv(widening * growth, 1), *norm_relu(), conv(growth, 3, 1, 1)]
        yield branches([nn.Identity(), chain([*layers, nn.Dropout(dropout)] if dropout else layers)])


class DenseNet(Classifier):
    """DenseNet: each layer appends its output to its input's channels, which are halved between stages.

    Args:
        num_init_features: The channels of the first convolution.
        growth_rate: The channels that each layer appends.
        block_config: The number of layers in each stage.
        bn_size: The width of each layer's 1x1 bottleneck, as a multiple of `growth_rate`.
        dropout: The dropout rate after each layer.
        classes: The number of classes, which is the width of the output.
        prefix, params: See `Block`.
    """

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = 1000,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)

        def features(width: int) -> Layers:
            yield from large_stem(width)
            for number, count in enumerate(block_config, 1):
                yield chain(_stage(count, growth_rate, bn_size, dropout), f"stage{number}_")
                if number < len(block_config):
                    width = (width + count * growth_rate) // 2
                    yield chain([*norm_relu(), conv(width, 1), nn.AvgPool2D()])
            yield from (*norm_relu(), nn.AvgPool2D(7), nn.Flatten())

        self._assemble(features(num_init_features), lambda: nn.Dense(classes))


# By depth: the growth rate, and the lengths of the last two stages.
_SIZES = {121: (32, 24, 16), 161: (48, 36, 24), 169: (32, 32, 32), 201: (32, 48, 32)}
densenet_spec = {depth: (2 * growth, growth, [6, 12, *late]) for depth, (growth, *late) in _SIZES.items()}


def get_densenet(num_layers: int, *args: Any, **kwargs: Any) -> Classifier:
    """The DenseNet of this depth. The other arguments are those of `get_model`."""
    network = partial(DenseNet, *chosen(densenet_spec, num_layers, "num_layers"))
    return build(network, f"densenet{num_layers}", *args, **kwargs)


MODELS = {f"densenet{depth}": partial(get_densenet, depth) for depth in densenet_spec}
__all__ = publish(globals(), "DenseNet")
