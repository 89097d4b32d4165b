"""VGG: Simonyan and Zisserman 2014."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

from .... import initializer
from ....core.errors import BadArgument
from ... import nn
from ...nn.block_options import BlockOptions
from ._parts import (
    Classifier,
    Layers,
    build,
    chosen,
    norm_relu,
    publish,
    relu,
)


class VGG(Classifier):
    """VGG: stages of 3x3 convolutions, each ending in max pooling, and then three dense layers.

    Args:
        layers: The number of convolutions in each stage.
        filters: The number of channels in each stage.
        classes: The number of classes, which is the width of the output.
        batch_norm: Whether batch normalization follows each convolution.
        prefix, params: See `Block`.
    """

    def __init__(
        self,
        layers: Sequence[int],
        filters: Sequence[int],
        classes: int = 1000,
        batch_norm: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        if len(layers) != len(filters):
            raise BadArgument(f"{len(layers)} stages need as many filter counts, not {len(filters)}")
        super().__init__(**kwargs)
        dense, init = partial(nn.Dense, weight_initializer="normal"), initializer.Xavier("gaussian", "out", 2)

        def features() -> Layers:
            for count, width in zip(layers, filters):
                for _ in range(count):
                    yield nn.Conv2D(width, 3, padding=1, weight_initializer=init)
                    yield from norm_relu() if batch_norm else [relu()]
                yield nn.MaxPool2D()
            for _ in range(2):
                yield from (dense(4096, "relu"), nn.Dropout(0.5))

        self._assemble(features(), lambda: dense(classes))


# By depth: how many convolutions are in each of the first two stages, and in each of the last three.
_COUNTS = {11: (1, 2), 13: (2, 2), 16: (2, 3), 19: (2, 4)}
vgg_spec = {
    depth: ([early] * 2 + [late] * 3, [64, 128, 256, 512, 512]) for depth, (early, late) in _COUNTS.items()
}


def get_vgg(num_layers: int, *args: Any, batch_norm: bool = False, **kwargs: Any) -> Classifier:
    """The VGG of this depth. The other arguments are those of `get_model`."""
    layers, filters = chosen(vgg_spec, num_layers, "num_layers")
    network = partial(VGG, layers, filters, batch_norm=batch_norm)
    return build(network, f"vgg{num_layers}" + "_bn" * batch_norm, *args, **kwargs)


MODELS = {
    f"vgg{depth}{suffix}": partial(get_vgg, depth, batch_norm=bool(suffix))
    for depth in vgg_spec
    for suffix in ("", "_bn")
}
__all__ = publish(globals(), "VGG", "get_vgg")
