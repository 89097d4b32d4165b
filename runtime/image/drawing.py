"""Boxes and their names, drawn over an image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np


def with_boxes(
    pixels: np.ndarray,
    objects: np.ndarray,
    color: Sequence[int] | None,
    thickness: int,
    names: Mapping[int, str] | None,
) -> np.ndarray:
    """`objects` has rows of (class, left, top, right, bottom, ...). A negative `thickness` fills them."""
    from PIL import Image, ImageDraw

    height, width, _ = pixels.shape
    image = Image.fromarray(np.broadcast_to(pixels, (height, width, 3)))
    pen, reach = ImageDraw.Draw(image), (thickness + 1) // 2 if thickness > 1 else 0
    for row in objects:
        left, top, right, bottom = map(int, row[1:5] * (width, height, width, height))
        ink = tuple(map(int, np.random.rand(3) * 255 if color is None else color))
        corners = left - reach, top - reach, right + reach, bottom + reach
        pen.rectangle(corners, fill=ink if thickness < 0 else None, outline=ink, width=2 * reach + 1)
        if names and int(row[0]) in names:
            pen.text((left + reach + 2, top + reach + 1), str(names[int(row[0])]), ink)
    return np.asarray(image)
