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
dtype_name: Callable[[np.dtype], str] = functools.cache(str)  # NumPy takes microseconds to spell one.
BFLOAT16_CODE = 12
# NumPy has no bfloat16. MXNet spells it as this record, and ml_dtypes gives it arithmetic.
MXNET_BFLOAT16 = np.dtype([("bfloat16", "uint16")])


@functools.cache
def bfloat16() -> np.dtype:
    import ml_dtypes

    dtype: np.dtype = np.dtype(ml_dtypes.bfloat16)
    return dtype


def is_bfloat16(dtype: np.dtype) -> bool:
    return dtype.type.__name__ == "bfloat16"


def is_float(dtype: np.dtype) -> bool:
    return dtype.kind == "f" or is_bfloat16(dtype)


def is_half(dtype: np.dtype) -> bool:
    """Whether it is float16 or bfloat16."""
    return dtype.itemsize == 2 and is_float(dtype)


def dtype_of_code(code: int) -> np.dtype | None:
    return bfloat16() if code == BFLOAT16_CODE else DTYPE_BY_CODE.get(code)


def code_of(dtype: np.dtype) -> int:
    return BFLOAT16_CODE if is_bfloat16(dtype) else CODE_BY_DTYPE[dtype]


def as_dtype(spelling: Any) -> np.dtype:
    """The dtype that a user or a file means. None is float32, as everywhere in MXNet."""
    if hasattr(type(spelling), "asnumpy"):  # An array stands for its own.
        spelling = spelling.dtype
    if isinstance(spelling, str) and spelling == "bfloat16":
        return bfloat16()
    try:
        dtype = FLOAT32 if spelling is None else np.dtype(spelling)
    except TypeError:
        raise BadArgument(f"{spelling!r} is not a dtype") from None
    if dtype not in CODE_BY_DTYPE:
        if is_bfloat16(dtype) or dtype == MXNET_BFLOAT16:
            return bfloat16()
        choices = _NAMES.replace(" ", ", ")
        raise BadArgument(f"the dtype {dtype} is not supported; choose from {choices}, bfloat16")
    return dtype
