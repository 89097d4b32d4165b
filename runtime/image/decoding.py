"""Image files as arrays of (height, width, channels) in uint8."""

from __future__ import annotations

import io
import os
from typing import Any

import numpy as np

from ..core.errors import BadArgument, BadFile
from ..core.formats.files import PathLike, read_bytes
from ..frontend.array import Array, from_host
from ..frontend.namespace import default_arrays

# Raster formats only: Pillow hands some others to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "GIF", "JPEG2000")


def imread(filename: PathLike, flag: int = 1, to_rgb: bool = True, out: Any = None) -> Any:
    """Read an image in colour or, with `flag=0`, in gray. Without `to_rgb` the channels are blue first."""
    return _decode(read_bytes(filename), os.fspath(filename), flag, to_rgb, out)


def imdecode(buf: Any, flag: int = 1, to_rgb: bool = True, out: Any = None) -> Any:
    """`imread` for a file's content, as bytes or an array of uint8."""
    if not isinstance(buf, bytes | bytearray | memoryview | np.ndarray | Array):
        raise BadArgument(f"imdecode takes the bytes of an image file, not a {type(buf).__name__}")
    content = buf.asnumpy() if isinstance(buf, Array) else buf
    return _decode(bytes(content), "the buffer", flag, to_rgb, out)


def _decode(content: bytes, source: str, flag: int, to_rgb: bool, out: Any) -> Any:
    from PIL import Image, ImageOps

    if flag not in (0, 1):
        raise BadArgument(f"flag must be 0 for gray or 1 for colour, not {flag!r}")
    try:
        opened = Image.open(io.BytesIO(content), formats=_FORMATS)
        if not flag:
            opened.draft("L", opened.size)  # A JPEG holds its gray values as they are.
        image = ImageOps.exif_transpose(opened)
        if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
            image = Image.fromarray((np.asarray(image) >> 8).astype("uint8"))
        if image.mode == "P":
            image = image.convert("RGBA")
        pixels = np.atleast_3d(np.asarray(image.convert("RGB" if flag else "L")))
    except Image.UnidentifiedImageError:
        raise BadFile(f"{source} is not an image in any of {', '.join(_FORMATS)}", file=source) from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise BadFile(f"{source} cannot be decoded: {error}", file=source) from None
    result = from_host(default_arrays(), pixels if to_rgb else pixels[..., ::-1], None, "uint8")
    return result if out is None else result.copyto(out)
