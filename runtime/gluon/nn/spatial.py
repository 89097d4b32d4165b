"""Reflection padding and pixel shuffle layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar, Unpack

from ...core.errors import BadArgument
from ...frontend.facade import Facade
from ...frontend.type_aliases import OpModule
from ..hybrid_block import HybridBlock
from .block_options import BlockOptions
from .convolution import Sizes, per_axis
from .inherited_docs import inherits_args

__all__ = ["PixelShuffle1D", "PixelShuffle2D", "PixelShuffle3D", "ReflectionPad2D"]

_KEEP, _REST, _MERGE, _SPLIT = 0, -1, -3, -4  # reshape's codes


class ReflectionPad2D(HybridBlock):
    """Pads images of shape (batch, channels, height, width) by mirroring them at their edges.

    Args:
        padding: One width for all four edges, or eight numbers: before and after each axis, the first four 0.
        prefix, params: See `Block`.
    """

    def __init__(self, padding: Sizes = 0, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._padding = tuple(padding) if isinstance(padding, Sequence) else (0,) * 4 + (padding,) * 4
        if len(self._padding) != 8:
            raise BadArgument(f"padding must be one number or 8 of them, not {padding}", argument="padding")

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return F.pad(x, mode="reflect", pad_width=self._padding)


class _PixelShuffle(HybridBlock):
    """The base of pixel shuffles, which upsample by moving channels into space.

    Args:
        factor: How many times each spatial axis grows: one number, or one for each.
        prefix, params: See `Block`.
    """

    _rank: ClassVar[int]

    def __init__(self, factor: Sizes, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._factors = tuple(map(int, per_axis(factor, self._rank, "factor")))

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        # One axis at a time, the last first, since MXNet cannot transpose more than six axes.
        for axis in reversed(range(self._rank)):
            x = F.reshape(x, (_KEEP, _SPLIT, _REST, self._factors[axis], *[_KEEP] * self._rank))
            space = list(range(3, 3 + self._rank))
            x = F.transpose(x, (0, 1, *space[: axis + 1], 2, *space[axis + 1 :]))
            x = F.reshape(x, (*[_KEEP] * (2 + axis), _MERGE, *[_KEEP] * (self._rank - axis - 1)))
        return x

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors if self._rank > 1 else self._factors[0]})"


@inherits_args
class PixelShuffle1D(_PixelShuffle):
    """Sub-pixel upsampling: (N, C * f, W) becomes (N, C, W * f)."""

    _rank = 1


@inherits_args
class PixelShuffle2D(_PixelShuffle):
    """Sub-pixel upsampling: (N, C * f1 * f2, H, W) becomes (N, C, H * f1, W * f2)."""

    _rank = 2

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        # Both axes at once: one copy fewer, and the nodes that exported models have.
        x = F.reshape(x, (_KEEP, _SPLIT, _REST, math.prod(self._factors), _KEEP, _KEEP))
        x = F.reshape(x, (_KEEP, _KEEP, _SPLIT, *self._factors, _KEEP, _KEEP))
        return F.reshape(F.transpose(x, (0, 1, 4, 2, 5, 3)), (_KEEP, _KEEP, _MERGE, _MERGE))


@inherits_args
class PixelShuffle3D(_PixelShuffle):
    """Sub-pixel upsampling: (N, C * f1 * f2 * f3, D, H, W) becomes (N, C, D * f1, H * f2, W * f3)."""

    _rank = 3
