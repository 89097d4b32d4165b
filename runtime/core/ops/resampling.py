"""Resizing images with OpenCV's sample positions and filters, which trained models have come to expect."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ._common import Array

NEAREST, LINEAR, CUBIC, AREA, LANCZOS = METHODS = range(5)


def _cubic(distance: Any) -> Any:
    near = (1.25 * distance - 2.25) * distance**2 + 1
    return np.where(distance <= 1, near, -0.75 * (distance - 1) * (distance - 2) ** 2)


# How many pixels each filter reaches on either side, and its weight at a distance.
_FILTERS = {
    LINEAR: (1, lambda distance: 1 - distance),
    CUBIC: (2, _cubic),
    LANCZOS: (4, lambda distance: np.sinc(distance) * np.sinc(distance / 4)),
}


@functools.lru_cache(maxsize=256)
def _taps(old: int, new: int, method: int, shrinks: bool) -> tuple[Any, Any]:
    """For each new pixel along one axis, a row of old pixels and a row of their weights."""
    step, places = 1 / (new / old), np.arange(new)[:, None]
    if method == NEAREST:
        pixels, weights = np.floor(places * step), np.ones((new, 1))
    elif method == AREA and shrinks:
        pixels = np.floor(places * step) + np.arange(int(step) + 2)
        weights = (np.minimum(pixels + 1, (places + 1) * step) - np.maximum(pixels, places * step)).clip(0)
    elif method == AREA:
        pixels = np.floor(places * step) + np.arange(2)
        beyond = (places + 1 - pixels[:, 1:] * (new / old)).astype("float32").clip(0) % 1
        weights = np.hstack([1 - beyond, beyond])
    else:
        (reach, weigh), centres = _FILTERS[method], (places + 0.5) * step - 0.5
        pixels = np.floor(centres) + np.arange(1 - reach, reach + 1)
        weights = weigh(abs(pixels - centres))
    return pixels.clip(0, old - 1).astype(np.intp), weights / weights.sum(axis=1, keepdims=True)


def resize(xp: Any, image: Array, height: int, width: int, method: int) -> Array:
    """`image` is (..., height, width, channels). The result has its dtype."""
    dtype, shrinks = image.dtype, height <= image.shape[-3] and width <= image.shape[-2]
    wide = np.result_type(dtype, "float32")
    for axis, new in ((-3, height), (-2, width)):
        if new == image.shape[axis]:
            continue
        pixels, weights = map(xp.asarray, _taps(image.shape[axis], new, method, shrinks))
        if method == NEAREST:
            image = image.take(pixels[:, 0], axis)
            continue
        # Rows are whole, so that the loops below run over long stretches of memory.
        rows = xp.ascontiguousarray(xp.moveaxis(image, axis, 0))
        weights = weights.astype(wide).reshape(*weights.shape, *[1] * (image.ndim - 1))
        total = rows[pixels[:, 0]] * weights[:, 0]
        for tap in range(1, pixels.shape[1]):
            total += rows[pixels[:, tap]] * weights[:, tap]
        image = xp.moveaxis(total, 0, axis)
    return (
        saturated(xp.rint(image), dtype)
        if dtype.kind in "iu" and image.dtype != dtype
        else image.astype(dtype)
    )


def saturated(values: Array, dtype: Any) -> Array:
    """Cast, holding integers to their range."""
    if dtype.kind in "iu":
        values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)
