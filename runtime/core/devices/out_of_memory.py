"""Out-of-memory errors that name the op, the device and the size of the result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..errors import OutOfMemory
from ..support.byte_counts import bytes_text


def out_of_memory(
    error: MemoryError, what: str, device: object, shapes: Sequence[Any], dtypes: Sequence[DTypeLike]
) -> OutOfMemory:
    """`shapes` and `dtypes` are those of the arrays that `what` was to give."""
    if isinstance(error, OutOfMemory):
        return error
    known = [(s, np.dtype(d)) for s, d in zip(shapes, dtypes) if s is not None and None not in s]
    size = sum(math.prod(shape) * dtype.itemsize for shape, dtype in known)
    arrays = " and ".join(f"{dtype} {shape}" for shape, dtype in known[:3])
    gives = f", which gives {arrays}: {bytes_text(size)}" if known else ""
    return OutOfMemory(f"{device} ran out of memory in {what}{gives}. {error}", op=what, size=size)
