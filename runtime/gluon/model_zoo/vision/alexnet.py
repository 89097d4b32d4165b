"""AlexNet, in the single-tower form of Krizhevsky 2014."""

from __future__ import annotations

from functools import partial
from typing import Unpack

from ... import nn
from ...nn.block_options import BlockOptions
from ._parts import (
    Classifier,
    Layers,
    build,
    publish,
)

# Each stage's convolutions, as (channels, kernel, stride, padding). Pooling follows a stage.
_STAGES = [[(64, 11, 4, 2)], [(192, 5, 1, 2)], [(width, 3, 1, 1) for width in (384, 256, 256)]]


def _features() -> Layers:
    for stage in _STAGES:
        yield from (nn.Conv2D(*sizes, activation="relu") for sizes in stage)
        yield nn.MaxPool2D(3, 2)
    yield nn.Flatten()
    for _ in range(2):
        yield from (nn.Dense(4096, "relu"), nn.Dropout(0.5))


class AlexNet(Classifier):
    """AlexNet: five convolutions and three dense layers.

    Args:
        classes: The number of classes, which is the width of the output.
        prefix, params: See `Block`.
    """

    def __init__(self, classes: int = 1000, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._assemble(_features(), lambda: nn.Dense(classes))


MODELS = {"alexnet": partial(build, AlexNet, "alexnet")}
__all__ = publish(globals(), "AlexNet")
