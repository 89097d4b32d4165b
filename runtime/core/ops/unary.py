"""Elementwise functions of one array."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from typing import ClassVar, Literal, cast

import numpy as np

from ..devices.array_module import ArrayFunctions
from ..ir.dtypes import is_float
from ._bases import KeepsData, KeepsType, MaybeSparse
from ._common import (
    FLOAT32,
    Array,
    ArrayModule,
    DType,
    Env,
    Functional,
    Gradients,
    Item,
    Op,
    Operand,
    Relations,
    Type,
    derive,
    op,
)

Kernel = Callable[[ArrayModule, Array], Array]
Slope = Callable[[Functional, Operand, Operand], Operand | float]  # the derivative, from (F, input, output)


def float_dtype(dtype: np.dtype) -> np.dtype:
    """What `mx.np` computes in when a result need not be whole."""
    return dtype if is_float(dtype) else FLOAT32


def special_functions(xp: ArrayModule) -> ArrayFunctions:
    """`scipy.special`, which is slow to import, or a GPU's equal of it."""
    return importlib.import_module("scipy.special") if xp is np else cast(ArrayFunctions, xp.special)


def ufunc(name: str) -> Callable[..., Array]:
    return lambda xp, *operands: getattr(xp, name)(*operands)


def special(name: str) -> Kernel:
    return lambda xp, x: getattr(special_functions(xp), name)(x)


def sigmoid(xp: ArrayModule, x: Array) -> Array:
    squashed: Array = 1 / (1 + xp.exp(-x))
    return squashed


def _round(xp: ArrayModule, x: Array) -> Array:
    """Halves go away from zero."""
    whole = xp.trunc(x)
    rounded: Array = whole + xp.sign(x) * (xp.abs(x - whole) >= 0.5)
    return rounded


class Unary(Op):
    """Apply a function to each element."""

    kernel: ClassVar[Kernel]
    slope: ClassVar[Slope | None] = None  # Without one, the gradient is zero.
    result_dtype: ClassVar[Callable[[np.dtype], np.dtype | type] | None] = None

    def relate(self, s: Relations, data: Type) -> Type:
        rule = type(self).result_dtype
        return s.like(data, s.derived_dtype(rule, data)) if rule else data

    def compute(self, env: Env, data: Array) -> Array:
        if env.dtype.kind == "f":
            data = data.astype(env.dtype, copy=False)
        return type(self).kernel(env.xp, data)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        slope = type(self).slope
        return grad * slope(F, inputs[0].astype(out.dtype), out) if slope else None


def unary(
    name: str,
    kernel: str | Kernel,
    slope: Slope | None,
    *,
    numpy: str = "",
    floats: bool = True,
    npx: str | None = None,
) -> None:
    """Define the legacy op and, if `numpy` names it, `_npi_<numpy>`, which promotes integers if `floats`."""
    function = ufunc(kernel) if isinstance(kernel, str) else kernel
    derive(Unary, name, npx=npx, kernel=function, slope=slope)
    if numpy:
        derive(
            Unary, f"_npi_{numpy}", kernel=function, slope=slope, result_dtype=float_dtype if floats else None
        )


unary("negative", "negative", lambda F, x, y: -1, numpy="negative", floats=False)
unary("abs", "abs", lambda F, x, y: F.sign(x), numpy="absolute", floats=False)
unary("sign", "sign", None, numpy="sign", floats=False)
unary("floor", "floor", None, numpy="floor", floats=False)
unary("ceil", "ceil", None, numpy="ceil", floats=False)
unary("trunc", "trunc", None)
unary("fix", "trunc", None)
unary("round", _round, None)
unary("rint", lambda xp, x: xp.floor(x) + (x - xp.floor(x) > 0.5), None)  # Halves go down.
unary("logical_not", "logical_not", None)
unary("square", "square", lambda F, x, y: 2 * x, numpy="square", floats=False)
unary("sqrt", "sqrt", lambda F, x, y: 0.5 / y, numpy="sqrt")
unary("rsqrt", lambda xp, x: 1 / xp.sqrt(x), lambda F, x, y: -0.5 * y / x)
unary("reciprocal", lambda xp, x: 1 / x, lambda F, x, y: -y * y, numpy="reciprocal")
unary("exp", "exp", lambda F, x, y: y, numpy="exp")
unary("log", "log", lambda F, x, y: 1 / x, numpy="log")
unary("log1p", "log1p", lambda F, x, y: 1 / (1 + x), numpy="log1p")
unary("sin", "sin", lambda F, x, y: F.cos(x), numpy="sin")
unary("cos", "cos", lambda F, x, y: -F.sin(x), numpy="cos")
unary("tanh", "tanh", lambda F, x, y: 1 - y * y, numpy="tanh")
unary("cbrt", "cbrt", lambda F, x, y: 1 / (3 * y * y))
unary("rcbrt", lambda xp, x: 1 / xp.cbrt(x), lambda F, x, y: y / (-3 * x))
unary("expm1", "expm1", lambda F, x, y: F.exp(x))
unary("log2", "log2", lambda F, x, y: math.log2(math.e) / x)
unary("log10", "log10", lambda F, x, y: math.log10(math.e) / x)
unary("tan", "tan", lambda F, x, y: 1 + y * y)
unary("sinh", "sinh", lambda F, x, y: F.cosh(x))
unary("cosh", "cosh", lambda F, x, y: F.sinh(x))
unary("arcsin", "arcsin", lambda F, x, y: F.rsqrt(1 - x * x))
unary("arccos", "arccos", lambda F, x, y: -F.rsqrt(1 - x * x))
unary("arctan", "arctan", lambda F, x, y: 1 / (1 + x * x))
unary("arcsinh", "arcsinh", lambda F, x, y: F.rsqrt(x * x + 1))
unary("arccosh", "arccosh", lambda F, x, y: F.rsqrt(x * x - 1))
unary("arctanh", "arctanh", lambda F, x, y: 1 / (1 - x * x))
unary("degrees", "degrees", lambda F, x, y: math.degrees(1))
unary("radians", "radians", lambda F, x, y: math.radians(1))
unary("gamma", special("gamma"), lambda F, x, y: y * F.digamma(x), npx="gamma")
unary("gammaln", special("gammaln"), lambda F, x, y: F.digamma(x), npx="gammaln")
unary("digamma", special("digamma"), lambda F, x, y: F._polygamma(x, order=1), npx="digamma")
unary("erfinv", special("erfinv"), lambda F, x, y: np.pi**0.5 / 2 * F.exp(y * y), npx="erfinv")
unary("erf", special("erf"), lambda F, x, y: 2 / np.pi**0.5 * F.exp(-x * x), npx="erf")
unary("relu", lambda xp, x: xp.maximum(x, 0), lambda F, x, y: y > 0, npx="relu")
unary("sigmoid", sigmoid, lambda F, x, y: y * (1 - y), npx="sigmoid")
unary("softsign", lambda xp, x: x / (1 + xp.abs(x)), lambda F, x, y: (1 + F.abs(x)) ** -2, npx="softsign")
# Straight-through estimators: the gradient passes as if nothing had been done.
unary("_contrib_round_ste", _round, lambda F, x, y: 1, npx="round_ste")
unary("_contrib_sign_ste", "sign", lambda F, x, y: 1, npx="sign_ste")


@op("_polygamma")
class Polygamma(KeepsType):
    """A derivative of `digamma`."""

    is_internal = True
    order: int

    def compute(self, env: Env, data: Array) -> Array:
        return special_functions(env.xp).polygamma(env.xp.asarray(self.order), data.astype("float64"))

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return grad * F._polygamma(*inputs, order=self.order + 1)


@op("_copy", "identity", "_copyto", "_CrossDeviceCopy", "_np_copy", "_npi_copy")
class Copy(KeepsType, KeepsData):
    """A copy of the input."""

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return grad

    def write_back(self, base: Item, view: Item) -> tuple[Op, tuple[Item, ...]]:
        return Copy(), (view,)


@op("BlockGrad", "stop_gradient", npx="stop_gradient")
class BlockGrad(Copy):
    """The input, with no gradient flowing back."""

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return None


@op("Cast", "cast", npx="cast")
class Cast(Copy):
    """Convert to another dtype."""

    dtype: DType

    def relate(self, s: Relations, data: Type) -> Type:
        return s.like(data, self.dtype)


@op("clip", "_npi_clip")
class Clip(KeepsType):
    """Limit each element to a range."""

    a_min: float
    a_max: float

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.clip(data, self.a_min, self.a_max)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return grad * out.equals(inputs[0])


@op("cast_storage")
class CastStorage(Copy, MaybeSparse):
    """Convert to a storage type."""

    stype: Literal["default", "csr", "row_sparse"]

    @property
    def asked_stype(self) -> str:
        return self.stype


@op("_contrib_gradientmultiplier")
class GradientMultiplier(Copy):
    """The input, with its gradient multiplied by `scalar`."""

    ignored = frozenset({"is_int"})
    scalar: float = 1.0

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return grad * self.scalar


@op("smooth_l1", npx="smooth_l1")
class SmoothL1(KeepsType):
    """Quadratic within `1 / scalar²` of zero, and linear beyond."""

    ignored = frozenset({"is_int"})
    scalar: float = 1.0

    def compute(self, env: Env, data: Array) -> Array:
        scale, size = self.scalar**2, env.xp.abs(data)
        slope = env.xp.minimum(size * scale, 1)
        loss: Array = slope * (size - slope * (0.5 / (scale or 1)))
        return loss

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return grad * F.clip(inputs[0] * self.scalar**2, a_min=-1, a_max=1)


@op("_contrib_quadratic")
class Quadratic(KeepsType):
    """`a·x² + b·x + c`."""

    a: float = 0.0
    b: float = 0.0
    c: float = 0.0

    def expand(self, F: Functional, data: Operand) -> Operand:
        return (data * self.a + self.b) * data + self.c


@op("hard_sigmoid")
class HardSigmoid(KeepsType):
    """`alpha · x + beta`, limited to between 0 and 1."""

    alpha: float = 0.2
    beta: float = 0.5

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.clip(self.alpha * data + self.beta, 0, 1)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return grad * self.alpha * (out > 0) * (out < 1)


class NamedActivation(KeepsType):
    """The activation function of this name."""

    def expand(self, F: Functional, data: Operand) -> Operand:
        return F.Activation(data, act_type=self.name)


derive(NamedActivation, "log_sigmoid")
derive(NamedActivation, "mish")
