"""SqueezeNet: Iandola et al. 2016."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

from ... import nn
from ...hybrid_block import HybridBlock
from ...nn.block_options import BlockOptions
from ._parts import (
    Classifier,
    Layers,
    branches,
    build,
    chain,
    chosen,
    publish,
    relu,
)

# By version: the first convolution's channels and kernel, and which modules pooling comes before.
_VERSIONS = {"1.0": (96, 7, (0, 3, 7)), "1.1": (64, 3, (0, 2, 4))}
_SQUEEZED = (16, 16, 32, 32, 48, 48, 64, 64)


def _activated(channels: int, kernel: int) -> HybridBlock:
    return chain([nn.Conv2D(channels, kernel, padding=kernel // 2), relu()])


def _features(channels: int, kernel: int, pooled: Sequence[int]) -> Layers:
    yield from (nn.Conv2D(channels, kernel, 2), relu())
    for index, narrow in enumerate(_SQUEEZED):
        if index in pooled:
            yield nn.MaxPool2D(3, 2, ceil_mode=True)
        yield chain([_activated(narrow, 1), branches(_activated(4 * narrow, size) for size in (1, 3))])
    yield nn.Dropout(0.5)


class SqueezeNet(Classifier):
    """SqueezeNet: eight fire modules, which squeeze the channels and then expand them.

    Args:
        version: "1.0", or "1.1", which has a smaller first convolution and pools earlier.
        classes: The number of classes, which is the width of the output.
        prefix, params: See `Block`.
    """

    def __init__(self, version: str, classes: int = 1000, **kwargs: Unpack[BlockOptions]) -> None:
        features = _features(*chosen(_VERSIONS, version, "version"))
        super().__init__(**kwargs)
        self._assemble(
            features, lambda: chain([nn.Conv2D(classes, 1), relu(), nn.AvgPool2D(13), nn.Flatten()])
        )


def get_squeezenet(version: str, *args: Any, **kwargs: Any) -> Classifier:
    """The SqueezeNet of this version. The other arguments are those of `get_model`."""
    return build(partial(SqueezeNet, version), f"squeezenet{version}", *args, **kwargs)


MODELS = {f"squeezenet{version}": partial(get_squeezenet, version) for version in _VERSIONS}
__all__ = publish(globals(), "SqueezeNet")
