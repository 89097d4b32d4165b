"""Elementwise `mx.np` ops: twins of the legacy ones, logic, bits and rounding."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..errors import DtypeConflict
from ..ir.op import lookup
from ._bases import KeepsType
from ._common import Array, ArrayModule, Env, Functional, Gradients, Operand, Slopes, derive, op
from .binary import HYPOT, Rule, binary
from .unary import Unary, float_dtype, ufunc


def _whole_only(name: str) -> Callable[..., Array]:
    function = ufunc(name)

    def kernel(xp: ArrayModule, *operands: Array) -> Array:
        for each in operands:
            if each.dtype.kind == "f":
                raise DtypeConflict(f"{name} takes integers, not {each.dtype}; convert them with astype")
        return function(xp, *operands)

    return kernel


_FRACTIONAL = (
    "tan arcsin arccos arctan sinh cosh arcsinh arccosh arctanh expm1 log2 log10 cbrt degrees radians"
)
for _name in _FRACTIONAL.split():
    derive(lookup(_name), f"_npi_{_name}", result_dtype=float_dtype)
for _name in ("rint", "fix", "trunc"):
    derive(lookup(_name), f"_npi_{_name}")
for _name in ("isnan", "isinf", "isfinite", "isposinf", "isneginf", "logical_not"):
    derive(Unary, f"_npi_{_name}", kernel=ufunc(_name), result_dtype=lambda _: bool, differentiable=False)
derive(Unary, "_npi_bitwise_not", kernel=_whole_only("invert"), differentiable=False)


def _arctan2_slopes(F: Functional, g: Operand, a: Operand | float, b: Operand | float, y: Operand) -> Slopes:
    return lambda: g * b / (a * a + b * b), lambda: -g * a / (a * a + b * b)


def _choice_slopes(F: Functional, g: Operand, a: Operand | float, b: Operand | float, y: Operand) -> Slopes:
    return lambda: g * y.equals(a), lambda: g * (1 - y.equals(a))


for _name, _rule in {
    "hypot": HYPOT,
    "logaddexp": Rule(
        ufunc("logaddexp"),
        lambda F, g, a, b, y: (lambda: g * F.exp(a - y), lambda: g * F.exp(b - y)),
        "float",
    ),
    "fmax": Rule(ufunc("fmax"), _choice_slopes),
    "fmin": Rule(ufunc("fmin"), _choice_slopes),
    **{name: Rule(_whole_only(name)) for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "gcd", "lcm")},
}.items():
    binary(_name, _rule, mirror=_name)

for _name, _rule in {
    "arctan2": Rule(ufunc("arctan2"), _arctan2_slopes, "float"),
    "copysign": Rule(
        ufunc("copysign"), lambda F, g, a, b, y: (lambda: g * F.sign(y) * F.sign(a), lambda: g * 0)
    ),
    "ldexp": Rule(
        lambda xp, a, b: a * xp.exp2(b),
        lambda F, g, a, b, y: (lambda: g * 2.0**b, lambda: g * y * math.log(2)),
        "float",
    ),
    "fmod": Rule(ufunc("fmod"), lambda F, g, a, b, y: (lambda: g, lambda: -g * F.trunc(a / b))),
    "floor_divide": Rule(ufunc("floor_divide")),
    "bitwise_left_shift": Rule(_whole_only("left_shift")),
    "bitwise_right_shift": Rule(_whole_only("right_shift")),
}.items():
    binary(_name, _rule)


@op("_npi_around")
class Around(KeepsType):
    """Round to a number of decimals, with halves going to the even neighbour."""

    synonyms = {"decimal": "decimals"}  # 2.0 writes this name, although it cannot read it.
    differentiable = False
    decimals: int = 0

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.round(data, self.decimals)


@op("_npi_nan_to_num")
class NanToNum(KeepsType):
    """Replace NaN and the infinities, the latter by default with the dtype's extremes."""

    ignored = frozenset({"copy"})
    nan: float = 0.0
    posinf: float | None = None
    neginf: float | None = None

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.nan_to_num(data, nan=self.nan, posinf=self.posinf, neginf=self.neginf)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F._npi_where_rscalar(F._npi_isfinite(inputs[0]), grad, scalar=0)
