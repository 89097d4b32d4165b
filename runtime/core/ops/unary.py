"""Elementwise functions of one array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ._common import FLOAT32, Array, DType, Env, Functional, Op, Operand, Relations, Type, derive, op


def float_dtype(dtype: np.dtype) -> np.dtype:
    """What `mx.np` computes in when a result need not be whole."""
    return dtype if dtype.kind == "f" else FLOAT32


def special(name: str) -> Callable[[Any, Array], Array]:
    """A kernel from `scipy.special`, which is slow to import."""

    def kernel(xp: Any, x: Array) -> Array:
        import scipy.special

        return getattr(scipy.special, name)(x)

    return kernel


def sigmoid(xp: Any, x: Array) -> Array:
    return 1 / (1 + xp.exp(-x))


class Unary(Op):
    """Apply a function to each element."""

    kernel: ClassVar[Callable[[Any, Array], Array]]
    # The derivative, from (F, input, output). Without one it is zero.
    slope: ClassVar[Callable[..., Any] | None] = None
    result_dtype: ClassVar[Callable[[np.dtype], Any] | None] = None

    def relate(self, s: Relations, data: Type) -> Type:
        rule = type(self).result_dtype
        return s.like(data, s.derived_dtype(rule, data)) if rule else data

    def compute(self, env: Env, data: Array) -> Array:
        return type(self).kernel(
            env.xp, data.astype(env.dtype, copy=False) if env.dtype.kind == "f" else data
        )

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Any:
        slope = type(self).slope
        return grad * slope(F, inputs[0].astype(out.dtype), out) if slope else None


def unary(
    name: str, kernel: Any, slope: Any, *, numpy: str = "", floats: bool = True, npx: str | None = None
) -> None:
    """Define the legacy op and, if `numpy` names it, `_npi_<numpy>`, which promotes integers if `floats`."""
    function = (lambda xp, x: getattr(xp, kernel)(x)) if isinstance(kernel, str) else kernel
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
unary("round", lambda xp, x: xp.trunc(x + xp.copysign(0.5, x)), None)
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
unary("erf", special("erf"), lambda F, x, y: 2 / np.pi**0.5 * F.exp(-x * x), npx="erf")
unary("relu", lambda xp, x: xp.maximum(x, 0), lambda F, x, y: y > 0, npx="relu")
unary("sigmoid", sigmoid, lambda F, x, y: y * (1 - y), npx="sigmoid")
unary("softsign", lambda xp, x: x / (1 + xp.abs(x)), lambda F, x, y: (1 + F.abs(x)) ** -2)


@op("_copy", "identity", "_np_copy", "_npi_copy")
class Copy(Op):
    """A copy of the input."""

    def relate(self, s: Relations, data: Type) -> Type:
        return data

    def compute(self, env: Env, data: Array) -> Array:
        return data

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Any:
        return grad

    def write_back(self, base: Any, view: Any) -> tuple[Op, tuple[Any, ...]]:
        return Copy(), (view,)


@op("BlockGrad", "stop_gradient", npx="stop_gradient")
class BlockGrad(Copy):
    """The input, with no gradient flowing back."""

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Any:
        return None


@op("Cast", "cast", npx="cast")
class Cast(Copy):
    """Convert to another dtype."""

    dtype: DType

    def relate(self, s: Relations, data: Type) -> Type:
        return s.like(data, self.dtype)


@op("clip", "_npi_clip")
class Clip(Op):
    """Limit each element to a range."""

    a_min: float
    a_max: float

    def relate(self, s: Relations, data: Type) -> Type:
        return data

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.clip(data, self.a_min, self.a_max)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Any:
        return grad * out.equals(inputs[0])
