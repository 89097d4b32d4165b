"""Reductions. The legacy ops give shape (1,) where the `mx.np` ones give a scalar."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ._common import FLOAT32, Array, DType, Env, Functional, Op, Operand, Relations, Shape, Type, derive
from .unary import float_dtype


class Reduction(Op):
    """Reduce over axes."""

    function: ClassVar[str]
    # The gradient, from (F, grad, input, output, the count reduced), with the reduced axes kept as 1.
    spread: ClassVar[Callable[..., Operand]]
    scalar_rank: ClassVar[int] = 0
    axis: Shape | None = None
    keepdims: bool = False

    def axes(self, rank: int) -> tuple[int, ...]:
        return tuple(range(rank)) if self.axis is None else tuple(axis % rank for axis in self.axis)

    def result_dtype(self, s: Relations, data: Type) -> Any:
        return data.dtype

    def relate(self, s: Relations, data: Type) -> Type:
        if len({s.axis(data, axis) for axis in self.axis or ()}) < len(self.axis or ()):
            s.fail(f"axis={self.axis} names an axis twice")
        axes = self.axes(data.rank)
        if self.function in ("max", "min"):
            for axis in axes:
                s.check(lambda size: size > 0, [data.shape[axis]], f"there is no {self.function} of nothing")
        dims = [1 if i in axes else dim for i, dim in enumerate(data.shape) if self.keepdims or i not in axes]
        return s.tensor(dims or [1] * self.scalar_rank, self.result_dtype(s, data))

    def compute(self, env: Env, data: Array) -> Array:
        wide = data.astype(FLOAT32) if data.dtype == np.float16 else data
        return getattr(env.xp, self.function)(wide, axis=self.axes(data.ndim), keepdims=self.keepdims)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Any:
        (data,), axes = inputs, self.axes(inputs[0].ndim)
        kept = [1 if axis in axes else size for axis, size in enumerate(data.shape)]
        count = math.prod(data.shape[axis] for axis in axes)
        spread = type(self).spread(F, grad.reshape(kept), data.astype(out.dtype), out.reshape(kept), count)
        return spread.broadcast_to(data.shape)


class LegacyReduction(Reduction):
    """Reduce over `axis` or, with `exclude`, over the other axes."""

    scalar_rank = 1
    exclude: bool = False

    def axes(self, rank: int) -> tuple[int, ...]:
        if not self.axis:
            return tuple(range(rank))
        named = super().axes(rank)
        return tuple(axis for axis in range(rank) if axis not in named) if self.exclude else named


class NumpyReduction(Reduction):
    """Reduce over axes as NumPy does."""

    dtype: DType | None = None
    initial: float | None = None

    def validate(self) -> None:
        if self.initial is not None:
            raise self.invalid("initial is not supported")

    def result_dtype(self, s: Relations, data: Type) -> Any:
        if self.dtype is not None:
            return self.dtype
        if self.function == "mean":
            return s.derived_dtype(float_dtype, data)
        counts = self.function in ("sum", "prod")
        return s.derived_dtype(lambda dtype: "int64" if counts and dtype.kind == "b" else dtype, data)


def reduction(function: str, spread: Callable[..., Operand], legacy: str, numpy: str) -> None:
    derive(LegacyReduction, *legacy.split(), function=function, spread=spread)
    derive(NumpyReduction, *numpy.split(), function=function, spread=spread)


reduction("sum", lambda F, g, x, y, n: g, "sum sum_axis", "_np_sum _npi_sum")
reduction("mean", lambda F, g, x, y, n: g / max(n, 1), "mean", "_npi_mean")
reduction("max", lambda F, g, x, y, n: g * x.equals(y), "max max_axis", "_np_max _npi_max")
reduction("min", lambda F, g, x, y, n: g * x.equals(y), "min min_axis", "_np_min _npi_min")


class ArgReduction(Op):
    """The position of the first extreme value along an axis, or in the flattened array."""

    differentiable = False
    function: ClassVar[str]
    legacy: ClassVar[bool] = True  # gives positions in the input's dtype
    axis: int | None = None
    keepdims: bool = False

    def relate(self, s: Relations, data: Type) -> Type:
        axes = range(data.rank) if self.axis is None else [s.axis(data, self.axis)]
        dims = [1 if i in axes else dim for i, dim in enumerate(data.shape) if self.keepdims or i not in axes]
        return s.tensor(dims or [1] * self.legacy, data.dtype if self.legacy else "int64")

    def compute(self, env: Env, data: Array) -> Array:
        return getattr(env.xp, self.function)(data, axis=self.axis, keepdims=self.keepdims)


for _function in ("argmax", "argmin"):
    derive(ArgReduction, _function, function=_function)
    derive(ArgReduction, f"_npi_{_function}", function=_function, legacy=False)
