"""Helpers and base classes of the int8 ops. Each quantized array comes with its minimum and maximum."""

from __future__ import annotations

import functools
import math
import typing
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ..ir.op import schema_of
from ._common import FLOAT32, Array, ArrayModule, Env, Op, Relations, ResultDType, Type

INT8, UINT8, INT32 = np.dtype("int8"), np.dtype("uint8"), np.dtype("int32")
# The integer that stands for the larger end of a range. Zero always stands for zero.
LEVELS = {INT8: 127.5, UINT8: 255.5, INT32: 2.0**31 - 1}


def limit_of(xp: ArrayModule, low: Array, high: Array) -> Array:
    return xp.maximum(abs(low), abs(high)).reshape(())


def step_of(xp: ArrayModule, integers: Array, low: Array, high: Array) -> Array:
    """The real number that 1 stands for."""
    step: Array = limit_of(xp, low, high).astype("float64") / LEVELS[integers.dtype]
    return step


def dequantized(xp: ArrayModule, integers: Array, low: Array, high: Array) -> Array:
    reals: Array = integers.astype("float64") * step_of(xp, integers, low, high)
    return reals


def rounded(xp: ArrayModule, values: Array, dtype: np.dtype) -> Array:
    """To the nearest integer, ties to even, saturating."""
    bounds = np.iinfo(dtype)
    return xp.clip(xp.rint(values.astype("float64") if dtype == INT32 else values), bounds.min, bounds.max)


def divided(xp: ArrayModule, values: Array | float, divisor: Array) -> Array:
    """An array of zeros has a range and a step of zero, and any scale suits it."""
    quotient: Array = values / xp.where(divisor > 0, divisor, 1)
    return quotient


def quantized(
    xp: ArrayModule, values: Array, limit: Array, dtype: np.dtype, levels: float | None = None
) -> Array:
    """`values` as whole numbers that fit `dtype`, on the scale on which `limit` is `levels`."""
    return rounded(xp, values * divided(xp, levels or LEVELS[dtype], limit).astype(FLOAT32), dtype)


def ranges_of(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{end}_{name}" for name in names for end in ("min", "max"))


def expect_ranges(s: Relations, ends: Sequence[Type]) -> None:
    for end in ends:
        s.same_dtype(end, s.like(end, FLOAT32))
        s.expect(end, [1])


def as_real(s: Relations, integers: Type, dtype: np.dtype | None = None) -> Type:
    """The float type that a quantized input stands for. The input is `dtype`, or else int8 or uint8."""

    def check(found: np.dtype) -> np.dtype:
        if found not in (INT8, UINT8) and s.solver.check_dtypes:
            s.fail(f"{{0}} is {found}, but must be int8 or uint8", integers.dtype, kind="dtype")
        return found

    if dtype is None:
        s.derived_dtype(check, integers)
    else:
        s.same_dtype(integers, s.like(integers, dtype))
    return s.like(integers, FLOAT32)


def with_range(s: Relations, like: Type, dtype: ResultDType) -> list[Type]:
    return [s.like(like, dtype), s.tensor([1], FLOAT32), s.tensor([1], FLOAT32)]


def exactly(op: Op, env: Env, *integers: Array) -> Array:
    """A float op on whole numbers. Sums of products of bytes are exact in float64, for which BLAS works."""
    wide = np.dtype("float64")
    sums: Array = op.compute(replace(env, dtypes=(wide,)), *[each.astype(wide) for each in integers])
    return sums


class Quantized(Op):
    """An op whose outputs are integers and their range."""

    differentiable = False
    outputs = ("output", "min_output", "max_output")

    @property
    def output_count(self) -> int:
        return 3


class Calibrated(Quantized):
    """A quantized op that may know the range of its result beforehand, or give floats."""

    min_calib_range: float | None = None
    max_calib_range: float | None = None

    def validate(self) -> None:
        if (self.min_calib_range is None) != (self.max_calib_range is None):
            raise self.invalid("min_calib_range and max_calib_range go together")

    @property
    def is_calibrated(self) -> bool:
        return self.min_calib_range is not None

    @property
    def gives_floats(self) -> bool:
        return bool(self.given.get("enable_float_output"))

    @property
    def output_count(self) -> int:
        return 1 if self.gives_floats else 3

    def calibrated_range(self, xp: ArrayModule) -> tuple[Array, Array]:
        return xp.asarray(self.min_calib_range, FLOAT32), xp.asarray(self.max_calib_range, FLOAT32)

    def result_types(self, s: Relations, like: Type, narrow: ResultDType = INT8) -> list[Type]:
        """Floats if asked for; `narrow` if the range is known; or else the int32 sums."""
        if self.gives_floats:
            return [s.like(like, FLOAT32)]
        return with_range(s, like, narrow if self.is_calibrated else INT32)

    def results(self, env: Env, values: Array, step: Any = None, *factors: np.dtype) -> list[Array]:
        """The outputs for the real `values`. `step` and `factors` are as for `int32_results`."""
        xp = env.xp
        if self.gives_floats:
            return [values]
        if self.is_calibrated:
            ends = self.calibrated_range(xp)
            return [quantized(xp, values, limit_of(xp, *ends), env.dtype), *ends]
        return int32_results(xp, divided(xp, values, step), step, *factors)


def int32_results(xp: ArrayModule, sums: Array, step: Array, *factors: np.dtype) -> list[Array]:
    """`sums` and their range. 1 stands for `step`, and `factors` are the dtypes that were multiplied.

    MXNet states this range as if bytes had 127 or 255 levels, and `requantize` counts them that way too.
    """
    stretch = math.prod(LEVELS[dtype] / np.iinfo(dtype).max for dtype in factors)
    limit = step.reshape(()) * stretch * LEVELS[INT32]
    return [rounded(xp, sums, INT32), -limit, limit]


class FormOf(Op):
    """The base of the quantized versions of float ops.

    `class X(FormOf, of=Y)` is the quantized form of the op `Y`, and takes its attributes.
    """

    of: ClassVar[type[Op]]

    def __init_subclass__(cls, of: type[Op] | None = None) -> None:
        if of is not None:
            cls.of, cls.ignored, hints = of, of.ignored, typing.get_type_hints(of)
            cls.signature = of.signature or tuple(schema_of(of))
            cls.__annotations__ = {key: hints[key] for key in schema_of(of)} | cls.__annotations__
            for key in filter(functools.partial(hasattr, of), schema_of(of)):
                setattr(cls, key, getattr(of, key))

    def validate(self) -> None:
        self.plain: Any = self.of(**{key: self.given[key] for key in schema_of(self.of) if key in self.given})
        super().validate()
