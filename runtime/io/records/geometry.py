"""Lazy geometric transforms of uint8 images.

Decoding, resizing and warping wait for the crop, to skip what it leaves out.
"""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import NamedTuple

import numpy as np

from ...core.ops import resampling

_AUTOMATIC, _RANDOM = 9, 10
_WARP_BORDER = 2
_MODES = {1: "L", 3: "RGB", 4: "CMYK"}  # In RGBA, Pillow would weigh the colours by alpha.


class Picture(NamedTuple):
    """A lazy image of (height, width, channels): `render(rows, columns)` computes only those slices."""

    height: int
    width: int
    render: Callable[[slice, slice], np.ndarray]

    @staticmethod
    def of(pixels: np.ndarray) -> Picture:
        return Picture(pixels.shape[0], pixels.shape[1], lambda rows, columns: pixels[rows, columns])

    def pixels(self) -> np.ndarray:
        return self.crop(0, 0, self.height, self.width)

    def crop(self, top: int, left: int, height: int, width: int) -> np.ndarray:
        return self.render(slice(top, top + height), slice(left, left + width))

    def _method(self, method: int, height: int, width: int, draw: Random) -> int:
        if method != _AUTOMATIC:
            return draw.randrange(5) if method == _RANDOM else method
        if height > self.height and width > self.width:
            return resampling.CUBIC
        return resampling.AREA if height < self.height and width < self.width else resampling.LINEAR

    def resized(self, height: int, width: int, method: int, draw: Random) -> Picture:
        """`method` is an `inter_method`."""
        from ...core.targets.cpu.native.resizing import resized_window

        if (height, width) == (self.height, self.width):
            return self
        method = self._method(method, height, width, draw)
        return Picture(
            height, width, lambda *window: resized_window(self.pixels(), height, width, method, window)
        )

    def with_shorter_side(self, size: int, method: int, draw: Random) -> Picture:
        """A `size` that is not positive changes nothing."""
        shorter = min(self.height, self.width)
        if size <= 0:
            return self
        return self.resized(self.height * size // shorter, self.width * size // shorter, method, draw)

    def padded(self, top: int, left: int, height: int, width: int, fill: int) -> Picture:
        """At (top, left) on a canvas of this height and width."""
        pixels = self.pixels()
        canvas = np.full((height, width, pixels.shape[2]), min(max(fill, 0), 255), "uint8")
        canvas[top : top + self.height, left : left + self.width] = pixels
        return Picture.of(canvas)

    def warped(
        self, matrix: np.ndarray, height: float, width: float, method: int, fill: int, draw: Random
    ) -> Picture:
        """`matrix` moves each (x, y), about the middles of this picture and of the new one."""
        from PIL import Image

        method, border = self._method(method, int(height), int(width), draw), _WARP_BORDER
        smooth = Image.Resampling.BICUBIC if method in (resampling.CUBIC, resampling.LANCZOS) else None
        kind = (
            Image.Resampling.NEAREST if method == resampling.NEAREST else smooth or Image.Resampling.BILINEAR
        )
        # With a border, the edges blend into the fill.
        pixels = self.padded(border, border, self.height + 2 * border, self.width + 2 * border, fill).pixels()
        channels, inverse = pixels.shape[2], np.linalg.inv(matrix)
        image = Image.frombytes(_MODES[channels], pixels.shape[1::-1], pixels.tobytes())

        def render(rows: slice, columns: slice) -> np.ndarray:
            # Pillow counts from a pixel's corner, and MXNet from its middle.
            corner = columns.start - (width + 1) / 2, rows.start - (height + 1) / 2
            shift = inverse @ corner + ((self.width + 1) / 2 + border, (self.height + 1) / 2 + border)
            size, terms = (
                (columns.stop - columns.start, rows.stop - rows.start),
                np.c_[inverse, shift].ravel(),
            )
            colour = tuple(pixels[0, 0].tolist())
            part = image.transform(size, Image.Transform.AFFINE, terms.tolist(), kind, fillcolor=colour)
            return np.atleast_3d(np.asarray(part))

        return Picture(max(int(height), 1), max(int(width), 1), render)
