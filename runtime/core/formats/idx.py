"""The idx files of MNIST, gzipped or not."""

from __future__ import annotations

import gzip
import math
import zlib

import numpy as np

from ..errors import BadFile
from .files import PathLike, read_bytes


def read_idx(path: PathLike, rank: int) -> np.ndarray:
    content = read_bytes(path)
    try:
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error) as error:
        raise BadFile(f"{path} is damaged: {error}", file=str(path)) from None
    start = 4 + 4 * rank
    shape = [int.from_bytes(content[at : at + 4]) for at in range(4, start, 4)]
    if content[:4] != bytes([0, 0, 8, rank]) or len(content) != start + math.prod(shape):
        raise BadFile(f"{path} is not a complete idx file of bytes", file=str(path))
    return np.frombuffer(content, "uint8", offset=start).reshape(shape)
