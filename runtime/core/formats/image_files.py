"""Decoding and encoding image files, with the same pixels as MXNet: trained models depend on them."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import BadArgument, BadFile, Unsupported
from . import jpeg
from .records import Record

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

# Raster formats only: Pillow hands some others to outside programs.
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "GIF", "JPEG2000")
_JPEGS = ("JPEG", "MPO")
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


def decode(content: bytes, channels: int | None, source: str | Record) -> np.ndarray:
    """(height, width, channels), red first and perhaps read-only. `source` is what an error names.

    One or three channels are uint8. With None, the image keeps its alpha and its depth, and is not turned.
    """
    from PIL import Image

    try:
        image = _opened(content)
        return _upright(image, channels == 1) if channels else _as_stored(image)
    except Image.UnidentifiedImageError:
        problem = f"is not an image in any of {', '.join(FORMATS)}"
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        problem = f"cannot be decoded: {error}"
    if isinstance(source, str):
        raise BadFile(f"{source} {problem}", file=source)
    if content:
        raise source.error(problem, "pack the file again, without that image or with a good copy of it")
    raise source.error(
        "has a header, but no image", "read only the keys of images, as a face dataset lists them"
    )


def describe(content: bytes) -> tuple[str, str, int, int] | None:
    """The format, Pillow's mode, the width and the height, from the header alone. None for no image."""
    from PIL import Image

    try:
        image = _opened(content)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return "JPEG" if image.format in _JPEGS else str(image.format), image.mode, image.width, image.height


def _opened(content: bytes) -> ImageFile:
    from PIL import Image

    image = Image.open(io.BytesIO(content), formats=FORMATS)
    if image.format in _JPEGS and not image.info.get("progressive") and not content.endswith(jpeg.END):
        return Image.open(io.BytesIO(content + jpeg.END), formats=FORMATS)  # as far as it goes
    return image


def _as_stored(image: ImageFile) -> np.ndarray:
    if image.mode.startswith("I"):
        return np.atleast_3d(np.asarray(image).astype("uint16"))
    if image.format == "PNG" and ";16" in str(image.tile):
        raise Unsupported("16-bit colour images are not supported: pass iscolor=1 to read them in 8 bits")
    has_alpha = image.mode in ("RGBA", "LA") or (image.mode in ("P", "RGB") and "transparency" in image.info)
    return np.asarray(image.convert("RGBA")) if has_alpha else _channels(image)


def _upright(image: ImageFile, is_gray: bool) -> np.ndarray:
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
    return np.flip(pixels.swapaxes(0, 1) if swaps else pixels, flips) if swaps or flips else pixels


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


def _channels(image: ImageFile) -> np.ndarray:
    """One for a gray image, and three for any other."""
    if image.mode == "RGB":
        return np.asarray(image)
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
        return np.atleast_3d(np.asarray(image) >> 8).astype("uint8")
    if image.mode in ("1", "L", "LA", "F"):
        return np.atleast_3d(np.asarray(image.convert("L")))
    if image.mode == "CMYK":
        inks = np.asarray(image).astype("uint16")
        colours, light = inks[..., :3], 255 - inks[..., 3:]
        mixed: np.ndarray = (
            light - (colours * light >> 8) if image.format in _JPEGS else (255 - colours) * light // 255
        )
        return mixed.astype("uint8")
    if image.mode == "RGBA" and image.format == "TIFF":  # shown over black
        return np.asarray(image.convert("RGBa"))[..., :3]
    return np.asarray((image.convert("RGBA") if image.mode == "P" else image).convert("RGB"))


def _gray(pixels: np.ndarray, kind: str | None) -> np.ndarray:
    """Luma in 15 bits, which is rounded down for a PNG and to the nearest otherwise."""
    weights, half = ([9797, 19234, 3737], 0) if kind == "PNG" else ([9798, 19234, 3736], 1 << 14)
    luma: np.ndarray = (pixels @ np.array(weights, "int32") + half) >> 15
    return luma.astype("uint8")[..., None]


def write_pixels(pixels: np.ndarray, suffix: str, quality: int) -> bytes:
    """An image file of the kind that `suffix` names. Values are rounded to uint8, unless 16 bits can stay."""
    from PIL import Image

    if (kind := Image.registered_extensions().get(suffix.lower())) not in FORMATS:
        raise BadArgument(f"img_fmt must be a suffix such as '.jpg' or '.png', not {suffix!r}")
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)) or not pixels.size:
        raise BadArgument(f"an image must be (height, width, 1, 3 or 4 channels), not {pixels.shape}")
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    if pixels.dtype == np.uint16 and kind in ("PNG", "TIFF"):
        if pixels.ndim == 3:
            raise Unsupported("16-bit colour images are not supported: pass an image of uint8")
    elif pixels.dtype != np.uint8:
        pixels = np.rint(pixels).clip(0, 255).astype("uint8")
    image = Image.fromarray(pixels[..., :3] if kind == "JPEG" and pixels.ndim == 3 else pixels)
    options: dict[str, dict[str, int]] = {
        "JPEG": {"quality": min(max(quality, 0), 100)},
        "PNG": {"compress_level": min(max(quality, 0), 9)},
        "WEBP": {"lossless": True},
    }
    image.save(content := io.BytesIO(), kind, **options.get(kind, {}))
    return content.getvalue()
