"""Colour changes on float32 (channels, height, width), in place. Each leaves whole values from 0 to 255."""

from __future__ import annotations

from random import Random

import numpy as np

from ...core.ops.image import COLOR_AXES, COLOR_SPREADS, LUMA

_COMPONENTS = np.array(COLOR_AXES) * COLOR_SPREADS
_SECTORS = np.array([0, 8, 4], "float32")[:, None, None]  # of red, green and blue, in twelfths of a turn


def _settle(planes: np.ndarray) -> None:
    np.rint(planes, out=planes).clip(0, 255, out=planes)


def _gray(planes: np.ndarray) -> np.ndarray:
    """MXNet's jitter weighs red as blue, and blue as red."""
    if len(planes) == 1:
        return planes[0].copy()
    return planes[0] * LUMA[2] + planes[1] * LUMA[1] + planes[2] * LUMA[0]


def scale(planes: np.ndarray, factor: float, towards: float | np.ndarray = 0) -> None:
    """Multiply each value's distance from `towards`."""
    planes *= factor
    planes += (1 - factor) * towards
    _settle(planes)


def jitter(planes: np.ndarray, brightness: float, contrast: float, saturation: float, draw: Random) -> None:
    """The three changes in a random order, each by a factor that is within that much of 1."""
    changes = [
        (brightness, lambda: 0),
        (contrast, lambda: _gray(planes).mean()),
        (saturation, lambda: _gray(planes)),
    ]
    draw.shuffle(changes)
    for amount, towards in changes:
        if amount > 0:
            scale(planes, 1 + draw.uniform(-amount, amount), towards())


def add_lighting(planes: np.ndarray, spread: float, draw: Random) -> None:
    """Noise along the principal components of ImageNet's colours."""
    shift = _COMPONENTS @ [draw.gauss(0, spread) for _ in range(3)]
    planes += shift[: len(planes), None, None].astype("float32")
    np.floor(planes, out=planes).clip(0, 255, out=planes)


def shift_hsl(planes: np.ndarray, hue: int, saturation: int, lightness: int) -> None:
    """Add to the hue, which runs to 180 and does not wrap, and to the others, which run to 255."""
    if len(planes) == 1:
        planes += lightness
        _settle(planes)
        return
    red, green, blue = planes
    most, least = planes.max(axis=0), planes.min(axis=0)
    chroma, light = most - least, (most + least) / 2
    sixths = np.where(
        most == red, green - blue, np.where(most == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    )
    hues = sixths * 30 / np.maximum(chroma, 1)
    hues += np.float32(180) * (hues < 0)
    purity = chroma * 127.5 / np.maximum(np.minimum(light, 255 - light), 0.5)
    hues = (np.rint(hues) + hue).clip(0, 180)
    purity, light = (np.rint(purity) + saturation).clip(0, 255), (np.rint(light) + lightness).clip(0, 255)
    turn = hues / 15 + _SECTORS
    turn -= np.float32(12) * (turn >= 12)
    planes[...] = light - purity / 255 * np.minimum(light, 255 - light) * (3 - abs(turn - 6)).clip(-1, 1)
    _settle(planes)
