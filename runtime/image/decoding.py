"""Decoding image files into uint8 arrays of (height, width, channels)."""

from __future__ import annotations

import os

import numpy as np

from ..core.errors import BadArgument
from ..core.formats.files import PathLike, read_bytes
from ..core.formats.image_files import decode
from ..core.formats.records import Record, record_of
from ..frontend.array import Array, from_host
from ..frontend.namespace import default_arrays


def imread(filename: PathLike, flag: int = 1, to_rgb: bool = True, out: Array | None = None) -> Array:
    """Read an image in colour or, with `flag=0`, in gray. Without `to_rgb` the channels are blue first."""
    return _decode(read_bytes(filename), os.fspath(filename), flag, to_rgb, out)


def imdecode(
    buf: bytes | bytearray | memoryview | np.ndarray | Array,
    flag: int = 1,
    to_rgb: bool = True,
    out: Array | None = None,
) -> Array:
    """`imread` for a file's content, as bytes or an array of uint8."""
    if not isinstance(buf, bytes | bytearray | memoryview | np.ndarray | Array):
        raise BadArgument(f"imdecode takes the bytes of an image file, not a {type(buf).__name__}")
    content = bytes(buf.asnumpy() if isinstance(buf, Array) else buf)
    return _decode(content, record_of(content) or "the buffer", flag, to_rgb, out)


def _decode(content: bytes, source: str | Record, flag: int, to_rgb: bool, out: Array | None) -> Array:
    if not isinstance(flag, int | np.integer) or flag < 0:
        raise BadArgument(f"flag must be 0 for gray or 1 for colour, not {flag!r}")
    pixels = decode(content, 3 if flag else 1, source)
    result = from_host(default_arrays(), pixels if to_rgb else pixels[..., ::-1], None, "uint8")
    return result if out is None else result.copyto(out)
