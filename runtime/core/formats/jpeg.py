"""Fast paths for an ordinary colour JPEG: reading its size, and decoding only its top rows."""

from __future__ import annotations

import struct
from typing import NamedTuple

import numpy as np

MAX_PIXELS = 1 << 26  # Larger images are left to Pillow's guard against decompression bombs.
_START, END = b"\xff\xd8", b"\xff\xd9"
_FRAMES, _SCAN, _EXIF = (0xFFC0, 0xFFC1, 0xFFC2), 0xFFDA, 0xFFE1
_SEGMENT = struct.Struct(">HHBHHB")  # A marker and a length. A frame goes on: bits, height, width, channels.
_CONTEXT_ROWS = 8  # Colour is stored at a lower resolution, and mixed with that of the rows below.


class PlainJpeg(NamedTuple):
    """A JPEG that the fast paths can read. `height_at` is the offset at which `content` states the height."""

    content: bytes
    height: int
    width: int
    height_at: int

    def top_rows(self, count: int) -> np.ndarray:
        """At least `count` rows of (width, 3), with pixels four bytes apart. Raises ValueError if damaged."""
        from PIL import Image

        content, height = self.content, min(count + _CONTEXT_ROWS, self.height)
        if height < self.height:  # Told of a shorter image, the decoder skips the rest.
            content = b"".join([content[: self.height_at], height.to_bytes(2), content[self.height_at + 2 :]])
        # This is Pillow's own layout, so it decodes straight into the array.
        pixels = np.empty((height, self.width, 4), "uint8")
        image = Image.frombuffer("RGBX", (self.width, height), pixels, "raw", "RGBX", 0, 1)
        image.frombytes(content, "jpeg", "RGB", "")
        return (pixels if image.readonly else np.asarray(image))[..., :3]  # unless it took a copy


def plain_jpeg(content: bytes) -> PlainJpeg | None:
    """None unless this is a complete JPEG of three channels that no EXIF orientation applies to."""
    if not (content.startswith(_START) and content.endswith(END)):
        return None
    at, found = len(_START), None
    while at + _SEGMENT.size <= len(content):
        marker, length, bits, height, width, channels = _SEGMENT.unpack_from(content, at)
        if marker == _SCAN:
            return found
        if marker < _FRAMES[0] or (marker == _EXIF and content[6:10] != b"JFIF"):
            break
        if marker in _FRAMES and (bits, channels) == (8, 3) and 0 < height * width <= MAX_PIXELS:
            if found:
                break
            found = PlainJpeg(content, height, width, at + 5)
        at += 2 + length
    return None
