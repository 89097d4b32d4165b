"""Resizing images with OpenCV's sample positions and filters, which trained models have come to expect."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ._common import Array, ArrayModule

NEAREST, LINEAR, CUBIC, AREA, LANCZOS = METHODS = range(5)


def _cubic(distance: Array) -> Array:
    near = (1.25 * distance - 2.25) * distance**2 + 1
    weights: Array = np.where(distance <= 1, near, -0.75 * (distance - 1) * (distance - 2) ** 2)
    return weights


# How many pixels each filter reaches on either side, and its weight at a distance.
_FILTERS: dict[int, tuple[int, Callable[[Array], Array]]] = {
    LINEAR: (1, lambda distance: 1 - distance),
    CUBIC: (2, _cubic),
    LANCZOS: (4, lambda distance: np.sinc(distance) * np.sinc(distance / 4)),
}


@functools.lru_cache(maxsize=256)
def _taps(old: int, new: int, method: int, shrinks: bool) -> tuple[Array, Array]:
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


def resize(xp: ArrayModule, image: Array, height: int, width: int, method: int) -> Array:
    """`image` is (..., height, width, channels). The result has its dtype."""
    *batch, old_height, old_width, channels = image.shape
    shrinks, wide = height <= old_height and width <= old_width, np.result_type(image.dtype, "float32")
    rows, row_weights = _taps(old_height, height, method, shrinks)
    columns, column_weights = _taps(old_width, width, method, shrinks)
    # Channels are folded into the rows, so that every loop runs over a long stretch of memory.
    columns = (columns[:, None] * channels + np.arange(channels)[:, None]).reshape(width * channels, -1)
    passes = [(-2, rows, row_weights[..., None]), (-1, columns, column_weights.repeat(channels, axis=0))]
    flat = image.reshape(*batch, old_height, old_width * channels)
    # The pass along the rows is the slower, so it runs while there are fewer of them.
    for axis, pixels, weights in passes if height < old_height else passes[::-1]:
        if method == NEAREST:
            flat = flat.take(xp.asarray(pixels[:, 0]), axis)
        else:
            flat = _filtered(flat, axis, xp.asarray(pixels), xp.asarray(weights, wide))
    if image.dtype.kind in "iu" and method != NEAREST:
        flat = xp.rint(flat, out=flat)
    return saturated(flat, image.dtype).reshape(*batch, height, width, channels)


def _filtered(image: Array, axis: int, pixels: Array, weights: Array) -> Array:
    total: Array = image.take(pixels[:, 0], axis) * weights[:, 0].copy()
    for tap in range(1, pixels.shape[1]):
        total += image.take(pixels[:, tap], axis) * weights[:, tap].copy()
    return total


def saturated(values: Array, dtype: np.dtype) -> Array:
    """Cast, holding integers to their range."""
    if dtype.kind in "iu" and values.dtype != dtype:
        values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)
