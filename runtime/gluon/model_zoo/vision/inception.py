"""Inception V3: Szegedy et al. 2015. It takes images of 299 by 299."""

from __future__ import annotations

from functools import partial
from typing import TypeAlias, Unpack

from ... import nn
from ...hybrid_block import HybridBlock
from ...nn.block_options import BlockOptions
from ._parts import (
    Classifier,
    Layers,
    branches,
    build,
    chain,
    conv,
    publish,
    relu,
)

# A step is "max" or "avg" pooling; a convolution that keeps the size, as (channels, height, width), or an
# unpadded one, with its stride as a fourth number; a list of steps; or a `_Fork` of such lists.
_Step: TypeAlias = "str | tuple[int, ...] | list[_Step]"


class _Fork(list[_Step]):
    """Paths that run side by side."""


def _narrow(pooled: int) -> list[_Step]:
    return [
        [(64, 1, 1)],
        [(48, 1, 1), (64, 5, 5)],
        [(64, 1, 1), (96, 3, 3), (96, 3, 3)],
        ["avg", (pooled, 1, 1)],
    ]


def _factored(n: int) -> list[_Step]:
    once, twice = [(n, 1, 7), (192, 7, 1)], [(n, 7, 1), (n, 1, 7), (n, 7, 1), (192, 1, 7)]
    return [[(192, 1, 1)], [(n, 1, 1), *once], [(n, 1, 1), *twice], ["avg", (192, 1, 1)]]


_CROSS = _Fork([[(384, 1, 3)], [(384, 3, 1)]])
_WIDE: list[_Step] = [
    [(320, 1, 1)],
    [[(384, 1, 1)], _CROSS],
    [[(448, 1, 1), (384, 3, 3)], _CROSS],
    ["avg", (192, 1, 1)],
]
_STEM: list[_Step] = [(32, 3, 3, 2), (32, 3, 3, 1), (64, 3, 3), "max", (80, 1, 1), (192, 3, 3, 1), "max"]
_MODULES: dict[str, list[_Step]] = {
    **{f"A{number}": _narrow(pooled) for number, pooled in enumerate((32, 64, 64), 1)},
    "B": [[(384, 3, 3, 2)], [(64, 1, 1), (96, 3, 3), (96, 3, 3, 2)], ["max"]],
    **{f"C{number}": _factored(n) for number, n in enumerate((128, 160, 160, 192), 1)},
    "D": [[(192, 1, 1), (320, 3, 3, 2)], [(192, 1, 1), (192, 1, 7), (192, 7, 1), (192, 3, 3, 2)], ["max"]],
    "E1": _WIDE,
    "E2": _WIDE,
}


def _layer(step: _Step) -> HybridBlock:
    if isinstance(step, list):
        return (branches if isinstance(step, _Fork) else chain)(map(_layer, step))
    if isinstance(step, str):
        return nn.MaxPool2D(3, 2) if step == "max" else nn.AvgPool2D(3, 1, 1)
    channels, height, width, *stride = step
    window = (stride[0], 0) if stride else (1, (height // 2, width // 2))
    return chain([conv(channels, (height, width), *window), nn.BatchNorm(epsilon=1e-3), relu()])


def _features() -> Layers:
    yield from map(_layer, _STEM)
    for name, paths in _MODULES.items():
        yield branches(map(_layer, paths), f"{name}_")
    yield from (nn.AvgPool2D(8), nn.Dropout(0.5))


class Inception3(Classifier):
    """Inception V3: eleven modules, each of several paths side by side.

    Args:
        classes: The number of classes, which is the width of the output.
        prefix, params: See `Block`.
    """

    def __init__(self, classes: int = 1000, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._assemble(_features(), lambda: nn.Dense(classes))


MODELS = {"inceptionv3": partial(build, Inception3, "inceptionv3")}
__all__ = publish(globals(), "Inception3")
