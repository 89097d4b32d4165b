"""Converting between floats, bytes and the int32 sums of quantized layers."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ._common import FLOAT32, Array, Env, Op, Relations, Type, op
from ._int8 import (
    INT8,
    INT32,
    LEVELS,
    UINT8,
    Calibrated,
    Quantized,
    as_real,
    dequantized,
    expect_ranges,
    limit_of,
    quantized,
    with_range,
)

_RANGED = ("data", "min_range", "max_range")


def _to_bytes(env: Env, values: Array, low: Array, high: Array, levels: float | None = None) -> list[Array]:
    """The range of int8 is symmetric. In uint8, negative values become zero."""
    limit = limit_of(env.xp, low, high)
    ends = (-limit, limit) if env.dtype == INT8 else (low, high)
    return [quantized(env.xp, values, limit, env.dtype, levels), *ends]


@op("_contrib_quantize", npx="contrib_quantize")
class Quantize(Quantized):
    """Convert floats in a given range to bytes."""

    inputs = _RANGED
    out_type: Literal["int8", "uint8"] = "uint8"

    def relate(self, s: Relations, data: Type, *ends: Type) -> list[Type]:
        s.check_dtype(data, "f")
        expect_ranges(s, ends)
        return with_range(s, data, self.out_type)

    def compute(self, env: Env, data: Array, low: Array, high: Array) -> list[Array]:
        return _to_bytes(env, data, low, high, np.iinfo(env.dtype).max)


class _ToBytes(Calibrated):
    out_type: Literal["auto", "int8", "uint8"] = "int8"
    signature = ("out_type", "min_calib_range", "max_calib_range")

    @property
    def dtype(self) -> np.dtype:
        if self.out_type != "auto":
            return np.dtype(self.out_type)
        return UINT8 if self.min_calib_range is not None and self.min_calib_range >= 0 else INT8

    def converted(self, env: Env, values: Array, levels: float | None = None) -> list[Array]:
        xp = env.xp
        if self.is_calibrated:
            low, high = self.calibrated_range(xp)
        else:
            seen = values if values.size else xp.zeros(1)
            low, high = xp.asarray(seen.min(), FLOAT32), xp.asarray(seen.max(), FLOAT32)
        return _to_bytes(env, values, low, high, levels)


@op("_contrib_quantize_v2", npx="contrib_quantize_v2")
class QuantizeV2(_ToBytes):
    """Convert floats to bytes, in the calibrated range or else in their own. Bytes are quantized already."""

    def relate(self, s: Relations, data: Type) -> list[Type]:
        return with_range(s, data, self.dtype)

    def compute(self, env: Env, data: Array) -> list[Array]:
        xp = env.xp
        if data.dtype not in (INT8, UINT8):
            return self.converted(env, data.astype(FLOAT32, copy=False))
        limit = xp.asarray(LEVELS[data.dtype])
        ends = self.calibrated_range(xp) if self.is_calibrated else (-limit * (data.dtype == INT8), limit)
        return (
            [data, *ends] if data.dtype == env.dtype else _to_bytes(env, dequantized(xp, data, *ends), *ends)
        )


@op("_contrib_requantize", npx="requantize")
class Requantize(_ToBytes):
    """Convert int32 sums to bytes, in the calibrated range or else in their own."""

    inputs = _RANGED

    def relate(self, s: Relations, data: Type, *ends: Type) -> list[Type]:
        expect_ranges(s, ends)
        return with_range(s, as_real(s, data, INT32), self.dtype)

    def compute(self, env: Env, *ranged: Array) -> list[Array]:
        return self.converted(env, dequantized(env.xp, *ranged), np.iinfo(env.dtype).max)


@op("_contrib_dequantize")
class Dequantize(Op):
    """Convert bytes and their range to floats."""

    inputs, differentiable = _RANGED, False
    out_type: Literal["float32"] = "float32"

    def relate(self, s: Relations, data: Type, *ends: Type) -> Type:
        expect_ranges(s, ends)
        return as_real(s, data)

    def compute(self, env: Env, *ranged: Array) -> Array:
        return dequantized(env.xp, *ranged)
