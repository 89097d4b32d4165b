"""Resizing, cropping, padding and rotating. A `size` is (width, height).

Random choices come from Python's `random`, as in MXNet.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import BadArgument
from ..core.ops import resampling
from ..frontend.array import Array, from_host
from ..frontend.namespace import ND, not_an_array

Size = Sequence[int]
Span = float | Sequence[float]  # (least, most), or one number
Box = tuple[int, int, int, int]

_AUTOMATIC, _RANDOM = 9, 10
_BORDERS: dict[int, Literal["edge", "symmetric", "wrap", "reflect"]] = {
    1: "edge",
    2: "symmetric",
    3: "wrap",
    4: "reflect",
}


def _size_of(src: object) -> tuple[int, int]:
    if not isinstance(src, Array):
        raise not_an_array("mx.image", src, ND)
    if src.ndim != 3:
        raise BadArgument(f"an image has the shape (height, width, channels), not {src.shape}")
    return src.shape[1], src.shape[0]


def _get_interp_method(interp: int, sizes: Sequence[int] = ()) -> int:
    """0 is nearest, 1 linear, 2 cubic, 3 area and 4 Lanczos. 10 draws one of those.

    9 chooses by `sizes`, which is (old height, old width, new height, new width).
    """
    if interp == _RANDOM:
        return random.randint(0, 4)
    if interp == _AUTOMATIC:
        changes = {np.sign(new - old) for old, new in zip(sizes[:2], sizes[2:])}
        return (
            resampling.CUBIC if changes <= {1} else resampling.AREA if changes == {-1} else resampling.LINEAR
        )
    if interp not in resampling.METHODS:
        raise BadArgument(f"interp must be from 0 to 4, or 9 or 10, not {interp!r}")
    return interp


def imresize(src: Array, w: int, h: int, interp: int = 1, out: Array | None = None) -> Array:
    width, height = _size_of(src)
    method = _get_interp_method(interp, (height, width, h, w))
    return src._namespace.call("_image_resize", src, size=(w, h), interp=method, out=out)


def resize_short(src: Array, size: int, interp: int = 2) -> Array:
    """Resize so that the shorter side is `size`."""
    width, height = _size_of(src)
    shorter = min(width, height)
    return imresize(src, width * size // shorter, height * size // shorter, interp)


def scale_down(src_size: Size, size: Size) -> tuple[int, int]:
    """`size`, shrunk in proportion until it fits in `src_size`."""
    width, height = map(float, size)
    if height > src_size[1]:
        width, height = width * src_size[1] / height, src_size[1]
    if width > src_size[0]:
        width, height = src_size[0], height * src_size[0] / width
    return int(width), int(height)


def fixed_crop(
    src: Array, x0: int, y0: int, w: int, h: int, size: Size | None = None, interp: int = 2
) -> Array:
    """The rectangle at (x0, y0), as far as it lies in the image, resized to `size` if that is given."""
    _size_of(src)
    part = src[y0 : y0 + h, x0 : x0 + w]
    return part.copy() if size is None or tuple(size) == (w, h) else imresize(part, size[0], size[1], interp)


def _cropped(
    src: Array, extent: Size, place: Callable[[int], int], size: Size, interp: int
) -> tuple[Array, Box]:
    """`place` turns the room that is left along an axis into an offset."""
    left, top = (place(whole - part) for whole, part in zip(_size_of(src), extent))
    box = left, top, extent[0], extent[1]
    return fixed_crop(src, *box, size, interp), box


def _anywhere(room: int) -> int:
    return random.randint(0, room)


def center_crop(src: Array, size: Size, interp: int = 2) -> tuple[Array, Box]:
    """The middle of the image, enlarged to `size` if it is too small, and its (x, y, width, height)."""
    return _cropped(src, scale_down(_size_of(src), size), lambda room: room // 2, size, interp)


def random_crop(src: Array, size: Size, interp: int = 2) -> tuple[Array, Box]:
    """`center_crop` at a random place."""
    return _cropped(src, scale_down(_size_of(src), size), _anywhere, size, interp)


def random_size_crop(
    src: Array, size: Size, area: Span, ratio: Sequence[float], interp: int = 2, min_area: float | None = None
) -> tuple[Array, Box]:
    """A crop with a random share of the `area` and a random aspect `ratio`, resized to `size`."""
    extent = random_extent(_size_of(src), area if min_area is None else min_area, ratio)
    return _cropped(src, extent, _anywhere, size, interp) if extent else center_crop(src, size, interp)


def random_extent(whole: Size, area: Any, ratio: Sequence[float]) -> tuple[int, int] | None:
    """The size of such a crop, or None if ten draws gave none that fits in `whole`."""
    width, height = whole
    least, most = area if np.ndim(area) else (area, 1.0)
    for _ in range(10):
        pixels = random.uniform(least, most) * width * height
        aspect = math.exp(random.uniform(*map(math.log, ratio)))
        extent = round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))
        if 0 < extent[0] <= width and 0 < extent[1] <= height:
            return extent
    return None


def copyMakeBorder(
    src: Array,
    top: int,
    bot: int,
    left: int,
    right: int,
    type: int = 0,
    value: float = 0,
    values: ArrayLike = (),
    out: Array | None = None,
) -> Array:
    """Pad with `value`, or `values` by channel. Other types repeat (1), mirror (2, 4) or wrap (3)."""
    width, height = _size_of(src)
    if min(top, bot, left, right) < 0 or type not in (0, *_BORDERS):
        raise BadArgument("the borders must not be negative, and type must be from 0 to 4")
    padded = np.pad(src.asnumpy(), ((top, bot), (left, right), (0, 0)), _BORDERS.get(type, "constant"))
    if type == 0:
        is_border = np.ones(padded.shape[:2], bool)
        is_border[top : top + height, left : left + width] = False
        padded[is_border] = value if np.size(values) == 0 else np.ravel(values)[: padded.shape[2]]
    result = from_host(src._namespace, padded, src.context, src.dtype)
    return result if out is None else result.copyto(out)


def imrotate(src: Array, rotation_degrees: ArrayLike, zoom_in: bool = False, zoom_out: bool = False) -> Array:
    """Rotate float32 images whose channels come first, by one angle or by one each.

    `zoom_in` enlarges until no corner is empty, and `zoom_out` shrinks until nothing is cut off.
    """
    from scipy import ndimage

    if zoom_in and zoom_out:
        raise BadArgument("zoom_in and zoom_out exclude each other")
    if src.ndim not in (3, 4) or src.dtype != np.float32:
        raise BadArgument(
            f"imrotate takes float32 images of 3 or 4 axes, not {np.dtype(src.dtype)} {src.shape}"
        )
    images = src.asnumpy().reshape(-1, *src.shape[-3:])
    angles = np.radians(np.asarray(rotation_degrees, "float64")).ravel()
    if angles.size not in (1, len(images)):
        raise BadArgument(f"there are {angles.size} angles for {len(images)} images")
    extent = np.array(src.shape[-2:])
    middle = np.array([0, *(extent - 1) / 2])
    for image, angle in zip(images, np.broadcast_to(angles, len(images))):
        turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
        growth = max(abs(turn) @ extent / extent)
        matrix = np.eye(3)
        matrix[1:, 1:] = turn * (growth if zoom_out else 1 / growth if zoom_in else 1)
        image[...] = ndimage.affine_transform(
            image, matrix, middle - matrix @ middle, order=1, mode="grid-constant"
        )
    return from_host(src._namespace, images.reshape(src.shape), src.context, src.dtype)


def random_rotate(
    src: Array, angle_limits: Sequence[float], zoom_in: bool = False, zoom_out: bool = False
) -> Array:
    """Rotate each image by an angle that NumPy's global stream draws between the limits."""
    angles = np.random.uniform(angle_limits[0], angle_limits[1], src.shape[:-3])
    return imrotate(src, angles, zoom_in, zoom_out)
