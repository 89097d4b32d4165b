"""Element types, and their codes in MXNet's files."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import BadArgument

FLOAT32 = np.dtype("float32")
_NAMES = "float32 float64 float16 uint8 int32 int8 int64 bool int16 uint16 uint32 uint64"
DTYPE_BY_CODE = dict(enumerate(np.dtype(name) for name in _NAMES.split()))
CODE_BY_DTYPE = {dtype: code for code, dtype in DTYPE_BY_CODE.items()}
dtype_name: Callable[[Any], str] = functools.cache(str)  # NumPy takes microseconds to spell one.


def as_dtype(spelling: Any) -> np.dtype:
    """The dtype that a user or a file means. None is float32, as everywhere in MXNet."""
    if hasattr(type(spelling), "asnumpy"):  # An array stands for its own.
        spelling = spelling.dtype
    try:
        dtype = FLOAT32 if spelling is None else np.dtype(spelling)
    except TypeError:
        raise BadArgument(f"{spelling!r} is not a dtype") from None
    if dtype not in CODE_BY_DTYPE:
        raise BadArgument(f"the dtype {dtype} is not supported; choose from {_NAMES.replace(' ', ', ')}")
    return dtype
