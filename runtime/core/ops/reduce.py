"""Reductions. The legacy ops give shape (1,) where the `mx.np` ones give a scalar."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from ..ir.dtypes import is_half
from ..ir.op import lookup
from ._common import (
    FLOAT32,
    Array,
    DType,
    Env,
    Functional,
    Gradients,
    Op,
    Operand,
    Relations,
    ResultDType,
    Shape,
    Type,
    derive,
    op,
)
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

    def kept(self, shape: tuple[int, ...]) -> list[int]:
        """`shape` with 1 for each axis that is reduced."""
        axes = self.axes(len(shape))
        return [1 if axis in axes else size for axis, size in enumerate(shape)]

    def result_dtype(self, s: Relations, data: Type) -> ResultDType:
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
        if self.function == "mean" and not data.size:
            return env.xp.full(env.shape, np.nan)  # without NumPy's warning
        wide = data.astype(FLOAT32) if is_half(data.dtype) else data
        axes = self.axes(data.ndim)
        reduce: Callable[..., Array] = getattr(env.xp, self.function)
        if env.xp is np and self.function in ("sum", "mean") and _would_drift(wide, axes):
            return reduce(wide, axis=axes, keepdims=self.keepdims, dtype=np.float64)
        return reduce(wide, axis=axes, keepdims=self.keepdims)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        (data,), axes = inputs, self.axes(inputs[0].ndim)
        kept, count = self.kept(data.shape), math.prod(data.shape[axis] for axis in axes)
        spread = type(self).spread(F, grad.reshape(kept), data.astype(out.dtype), out.reshape(kept), count)
        return spread.broadcast_to(data.shape)


def _would_drift(data: Array, axes: tuple[int, ...]) -> bool:
    """NumPy adds in pairs only along the last axes. Along others, a long float32 sum loses digits."""
    if data.size <= 4096 or data.dtype != FLOAT32:
        return False
    kept = [axis for axis in range(data.ndim) if axis not in axes]
    return math.prod(data.shape[axis] for axis in axes if kept and axis < kept[-1]) > 4096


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

    def result_dtype(self, s: Relations, data: Type) -> ResultDType:
        if self.dtype is not None:
            return self.dtype
        if self.function == "mean":
            return s.derived_dtype(float_dtype, data)
        counts = self.function in ("sum", "prod")
        return s.derived_dtype(lambda dtype: "int64" if counts and dtype.kind == "b" else dtype, data)


def reduction(function: str, spread: Callable[..., Operand], legacy: str, numpy: str) -> None:
    derive(LegacyReduction, *legacy.split(), function=function, spread=spread)
    derive(NumpyReduction, *numpy.split(), function=function, spread=spread)


def _product_of_others(F: Functional, grad: Operand, x: Operand, y: Operand, count: int) -> Operand:
    """`y / x`, in a form that holds where `x` is 0 too."""
    is_zero = x.equals(0)
    nonzero = x + is_zero
    axes = [axis for axis, size in enumerate(y.shape) if size == 1]
    product = F.prod(nonzero, axis=axes, keepdims=True) if axes else nonzero
    return grad * product / nonzero * is_zero.sum_to(y.shape).equals(is_zero)


def _product_of_other_numbers(F: Functional, grad: Operand, x: Operand, y: Operand, count: int) -> Operand:
    is_number = x.equals(x)
    return is_number * _product_of_others(F, grad, F.where(is_number, x, F.ones_like(x)), y, count)


reduction("sum", lambda F, g, x, y, n: g, "sum sum_axis", "_np_sum _npi_sum")
reduction("mean", lambda F, g, x, y, n: g / max(n, 1), "mean", "_npi_mean")
reduction("max", lambda F, g, x, y, n: g * x.equals(y), "max max_axis", "_np_max _npi_max")
reduction("min", lambda F, g, x, y, n: g * x.equals(y), "min min_axis", "_np_min _npi_min")
reduction("prod", _product_of_others, "prod", "_np_prod _npi_prod _np_product")
derive(LegacyReduction, "nansum", function="nansum", spread=lambda F, g, x, y, n: g * x.equals(x))
derive(LegacyReduction, "nanprod", function="nanprod", spread=_product_of_other_numbers)


class ArgReduction(Op):
    """The position of the first extreme value along an axis, or in the flattened array."""

    differentiable = False
    function: ClassVar[str]
    legacy: ClassVar[bool] = True  # gives positions in the input's dtype
    axis: int | None = None
    keepdims: bool = False

    def relate(self, s: Relations, data: Type) -> Type:
        axes = range(data.rank) if self.axis is None else [s.axis(data, self.axis)]
        for axis in axes:
            s.check(lambda size: size > 0, [data.shape[axis]], f"there is no {self.function} of nothing")
        dims = [1 if i in axes else dim for i, dim in enumerate(data.shape) if self.keepdims or i not in axes]
        return s.tensor(dims or [1] * self.legacy, data.dtype if self.legacy else "int64")

    def compute(self, env: Env, data: Array) -> Array:
        places: Array = getattr(env.xp, self.function)(data, axis=self.axis, keepdims=self.keepdims)
        return places


for _function in ("argmax", "argmin"):
    derive(ArgReduction, _function, function=_function)
    derive(ArgReduction, f"_npi_{_function}", function=_function, legacy=False)


@op("argmax_channel")
class ArgmaxChannel(Op):
    """`argmax` along axis 1."""

    differentiable = False

    def relate(self, s: Relations, data: Type) -> Type:
        first, _, *rest = s.min_rank(data, 2)
        return s.tensor([first, *rest], data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        places: Array = data.argmax(axis=1)
        return places


@op("norm", npx="norm")
class Norm(Reduction):
    """The L1 or L2 norm of all the elements along `axis`."""

    function, scalar_rank = "norm", 1
    signature = ("ord", "axis", "out_dtype", "keepdims")
    ord: int = 2
    out_dtype: DType | None = None

    def validate(self) -> None:
        if self.ord not in (1, 2):
            raise self.invalid(f"ord must be 1 or 2, not {self.ord}")

    def axes(self, rank: int) -> tuple[int, ...]:
        return super().axes(rank) or tuple(range(rank))

    def result_dtype(self, s: Relations, data: Type) -> ResultDType:
        return data.dtype if self.out_dtype is None else self.out_dtype

    def compute(self, env: Env, data: Array) -> Array:
        # In float64, where the squares of a large gradient neither overflow nor vanish.
        sizes = env.xp.square(data, dtype="float64") if self.ord == 2 else env.xp.abs(data)
        total = sizes.sum(self.axes(data.ndim), "float64", keepdims=self.keepdims)
        return env.xp.sqrt(total) if self.ord == 2 else total

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        data, kept = inputs[0].astype(out.dtype), self.kept(inputs[0].shape)
        return grad.reshape(kept) * (F.sign(data) if self.ord == 1 else data / out.reshape(kept))


@op("moments")
class Moments(Op):
    """The mean and the variance over `axes`."""

    output_count = 2
    axes: Shape | None = None
    keepdims: bool = False

    @property
    def _mean(self) -> Op:
        return lookup("mean")(axis=self.axes, keepdims=self.keepdims)

    def relate(self, s: Relations, data: Type) -> list[Type]:
        return [self._mean.relate(s, data)] * 2

    def expand(self, F: Functional, data: Operand) -> list[Operand]:
        centred = data - F.mean(data, axis=self.axes, keepdims=True)
        return [F(self._mean, data), F(self._mean, centred * centred)]
