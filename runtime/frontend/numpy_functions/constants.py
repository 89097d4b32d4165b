"""The constants and dtypes of `mx.np`, and its functions on dtypes."""

from __future__ import annotations

import functools
from typing import TypeAlias

import numpy as np

from ...core.ir.dtypes import CODE_BY_DTYPE
from ...core.ops.binary import common_dtype
from ..facade import Facade

Typed: TypeAlias = type | str | np.dtype | np.ndarray | np.generic | Facade  # a dtype, or what has one


def _dtype_of(item: Typed) -> np.dtype:
    return np.dtype(item if isinstance(item, type | str | np.dtype) else item.dtype)


def result_type(*arrays_and_dtypes: Typed) -> np.dtype:
    """The dtype of arithmetic on these."""
    return functools.reduce(common_dtype, map(_dtype_of, arrays_and_dtypes))


def can_cast(from_: Typed, to: Typed) -> bool:
    """Whether every value of one dtype is a value of the other."""
    return np.can_cast(_dtype_of(from_), _dtype_of(to))


def _dtypes(kinds: str) -> list[np.dtype]:
    return [dtype for dtype in CODE_BY_DTYPE if dtype.kind in kinds]


CONSTANTS: dict[str, object] = {
    **{dtype.name: dtype.type for dtype in CODE_BY_DTYPE},
    **{
        name: getattr(np, name)
        for name in ("bool_", "dtype", "e", "inf", "nan", "newaxis", "pi", "promote_types")
    },
    "NAN": np.nan,
    "NaN": np.nan,
    "NINF": -np.inf,
    "PINF": np.inf,
    "NZERO": -0.0,
    "PZERO": 0.0,
    "boolean_dtypes": _dtypes("b"),
    "floating_dtypes": _dtypes("f"),
    "integer_dtypes": _dtypes("iu"),
    "numeric_dtypes": _dtypes("iuf"),
    "can_cast": can_cast,
    "result_type": result_type,
    "finfo": lambda dtype: np.finfo(_dtype_of(dtype)),
    "iinfo": lambda dtype: np.iinfo(_dtype_of(dtype)),
}
