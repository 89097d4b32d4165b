"""What the kernels of convolution and pooling share. They see images: one dimension is a height of 1."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from ...devices.cuda import Gpu
from ...ir.env import Array
from ...ops.windows import Windowed
from .launching import Constants

# `i` as a place (n, c, y, x) in an image array, whose channels are last in memory if LAST is set.
_PLACE = """
    int rest = i, c = 0;
    if (LAST) {{ c = rest % {0}; rest /= {0}; }}
    int x = rest % {2}; rest /= {2};
    int y = rest % {1}; rest /= {1};
    if (!LAST) {{ c = rest % {0}; rest /= {0}; }}
    int n = rest;
    auto at = [=](int c, int y, int x) {{
      return LAST ? ((n * H + y) * W + x) * C + c : ((n * C + c) * H + y) * W + x;
    }};"""
IN_OUTPUT, IN_INPUT = _PLACE.format("F", "OH", "OW"), _PLACE.format("C", "H", "W")
# Each tap (ky, kx) of the window at (y, x), with the pixel (iy, ix) that it meets.
EACH_TAP = """
    for (int ky = 0, iy = y * SH - PH; ky < KH; ky++, iy += DH)
      for (int kx = 0, ix = x * SW - PW; kx < KW; kx++, ix += DW)"""
IS_INSIDE = "(iy >= 0 && iy < H && ix >= 0 && ix < W)"
# Each window (oy, ox) that meets the pixel (y, x), with the tap (ky, kx) that does.
EACH_WINDOW = """
    for (int ky = 0, ty = y + PH; ky < KH; ky++, ty -= DH)
      for (int kx = 0, tx = x + PW; kx < KW; kx++, tx -= DW)
        if (int oy = ty / SH, ox = tx / SW;
            ty >= 0 && tx >= 0 && ty % SH == 0 && tx % SW == 0 && oy < OH && ox < OW)"""


@functools.lru_cache(maxsize=1024)
def geometry(op: Any) -> Constants:
    settings = ("K", op.kernel, 1), ("S", op.strides, 1), ("P", op.pads, 0), ("D", op.dilations, 1)
    return tuple(
        (letter + axis, size)
        for letter, sizes, neutral in settings
        for axis, size in zip("HW", (neutral, *sizes)[-2:])
    )


def image_sizes(data: Array, out: Array) -> dict[str, int]:
    return dict(zip(("C", "H", "W", "F", "OH", "OW"), (*data.shape[1:], *out.shape[1:])))


def image_shape(op: Windowed, shape: Sequence[int]) -> tuple[int, ...]:
    batch, channels, space = op.split_axes(shape)
    return batch, channels, *(1, *space)[-2:]


def as_image(op: Windowed, array: Array) -> Array:
    """A view of the op's data, weight or result, with the axes (batch, channel, height, width)."""
    if array.ndim == 3:
        array = array[:, None] if op.channels_last else array[:, :, None]
    return array.transpose(0, 3, 1, 2) if op.channels_last else array


def from_image(op: Windowed, image: Array, rank: int) -> Array:
    image = image.transpose(0, 2, 3, 1) if op.channels_last else image
    return image if rank == 4 else image[:, 0] if op.channels_last else image[:, :, 0]


def is_channels_last(image: Array) -> bool:
    return image.transpose(0, 2, 3, 1).flags.c_contiguous


def new_image(gpu: Gpu, shape: Sequence[int], dtype: Any, last: bool) -> Array:
    if last:
        return gpu.xp.empty((shape[0], *shape[2:], shape[1]), dtype).transpose(0, 3, 1, 2)
    return gpu.xp.empty(tuple(shape), dtype)


def stored(gpu: Gpu, image: Array, last: bool) -> Array:
    """`image`, dense in memory with its channels last or first."""
    if last:
        return gpu.xp.ascontiguousarray(image.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
    return gpu.xp.ascontiguousarray(image)
