"""Layers that rearrange or extend space, and learn nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from ...core.errors import BadArgument
from ..hybrid_block import HybridBlock
from .convolution import Sizes, per_axis

__all__ = ["PixelShuffle1D", "PixelShuffle2D", "PixelShuffle3D", "ReflectionPad2D"]

_KEEP, _REST, _MERGE, _SPLIT = 0, -1, -3, -4  # reshape's codes


class ReflectionPad2D(HybridBlock):
    """Mirrors an image at its edges. `padding` is one width, or a (before, after) pair for all four axes."""

    def __init__(self, padding: Sizes = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._padding = tuple(padding) if isinstance(padding, Sequence) else (0,) * 4 + (padding,) * 4
        if len(self._padding) != 8:
            raise BadArgument(f"padding must be one number or 8 of them, not {padding}", argument="padding")

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.pad(x, mode="reflect", pad_width=self._padding)


class _PixelShuffle(HybridBlock):
    """Trades channels for resolution: each spatial axis grows by its `factor`."""

    _rank: ClassVar[int]

    def __init__(self, factor: Sizes, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._factors = tuple(map(int, per_axis(factor, self._rank, "factor")))

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        # One axis at a time, the last first, since MXNet cannot transpose more than six axes.
        for axis in reversed(range(self._rank)):
            x = F.reshape(x, (_KEEP, _SPLIT, _REST, self._factors[axis], *[_KEEP] * self._rank))
            space = list(range(3, 3 + self._rank))
            x = F.transpose(x, (0, 1, *space[: axis + 1], 2, *space[axis + 1 :]))
            x = F.reshape(x, (*[_KEEP] * (2 + axis), _MERGE, *[_KEEP] * (self._rank - axis - 1)))
        return x

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors if self._rank > 1 else self._factors[0]})"


class PixelShuffle1D(_PixelShuffle):
    _rank = 1


class PixelShuffle2D(_PixelShuffle):
    _rank = 2

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        # Both axes at once: one copy fewer, and the nodes that exported models have.
        x = F.reshape(x, (_KEEP, _SPLIT, _REST, math.prod(self._factors), _KEEP, _KEEP))
        x = F.reshape(x, (_KEEP, _KEEP, _SPLIT, *self._factors, _KEEP, _KEEP))
        return F.reshape(F.transpose(x, (0, 1, 4, 2, 5, 3)), (_KEEP, _KEEP, _MERGE, _MERGE))


class PixelShuffle3D(_PixelShuffle):
    _rank = 3
