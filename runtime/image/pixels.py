"""The pixels that MXNet finds in an image file. Trained models depend on its ways."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

# Raster formats only: Pillow hands some others to outside programs.
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "GIF", "JPEG2000")
_JPEGS = ("JPEG", "MPO")
_END_OF_JPEG = b"\xff\xd9"
_ORIENTATION = 274
# For each EXIF orientation: whether the axes are swapped, and then which are reversed.
_TURNS = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}


def read_pixels(content: bytes, is_gray: bool) -> np.ndarray:
    """(height, width, 1 or 3) in uint8."""
    from PIL import Image

    image = Image.open(io.BytesIO(content), formats=FORMATS)
    if image.format in _JPEGS and not image.info.get("progressive") and not content.endswith(_END_OF_JPEG):
        image = Image.open(io.BytesIO(content + _END_OF_JPEG), formats=FORMATS)  # as far as it goes
    if is_gray:
        image.draft("L", image.size)  # A JPEG holds its gray values as they are.
    orientation = _orientation(image)
    pixels = _channels(image)
    if is_gray and pixels.shape[2] == 3:
        pixels = _gray(pixels, image.format)
    elif not is_gray and pixels.shape[2] == 1:
        pixels = pixels.repeat(3, axis=2)
    swaps, flips = _TURNS.get(orientation, (False, ()))
    if image.format == "TIFF":  # Pillow has turned it already; MXNet does the flips alone.
        return np.flip(np.flip(pixels, flips).swapaxes(0, 1), flips) if swaps else pixels
    return np.flip(pixels.swapaxes(0, 1) if swaps else pixels, flips)


def _orientation(image: Any) -> Any:
    """It counts in a JPEG as cameras write it, with no JFIF segment first, and never in a PNG."""
    from PIL import Image

    if image.format not in _JPEGS:
        return None if image.format == "PNG" else image.getexif().get(_ORIENTATION)
    first = next((content for marker, content in image.applist if marker == "APP1"), b"")
    if not first.startswith(b"Exif\0\0") or image.applist[0][1].startswith(b"JFIF"):
        return None
    exif = Image.Exif()
    try:
        exif.load(first)
        return exif.get(_ORIENTATION)
    except Exception:  # Damaged metadata raises many kinds, and leaves the picture whole.
        return None


def _channels(image: Any) -> np.ndarray:
    """One for a gray image, and three for any other."""
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
        return np.atleast_3d(np.asarray(image) >> 8).astype("uint8")
    if image.mode in ("1", "L", "LA", "F"):
        return np.atleast_3d(np.asarray(image.convert("L")))
    if image.mode == "CMYK":
        inks = np.asarray(image).astype("uint16")
        colours, light = inks[..., :3], 255 - inks[..., 3:]
        mixed = light - (colours * light >> 8) if image.format in _JPEGS else (255 - colours) * light // 255
        return mixed.astype("uint8")
    if image.mode == "RGBA" and image.format == "TIFF":  # shown over black
        return np.asarray(image.convert("RGBa"))[..., :3]
    return np.asarray((image.convert("RGBA") if image.mode == "P" else image).convert("RGB"))


def _gray(pixels: np.ndarray, kind: str | None) -> np.ndarray:
    """Luma in 15 bits, which is rounded down for a PNG and to the nearest otherwise."""
    weights, half = ([9797, 19234, 3737], 0) if kind == "PNG" else ([9798, 19234, 3736], 1 << 14)
    return ((pixels @ np.array(weights, "int32") + half) >> 15).astype("uint8")[..., None]
