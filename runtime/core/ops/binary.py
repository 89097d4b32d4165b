"""Elementwise functions of two operands.

One `Rule` yields every spelling: same-shape, broadcasting and scalar, for both `mx.nd` and `mx.np`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..compat.dialect import dialect
from ..ir.dtypes import is_float
from ..shapes.cells import shape_text
from ._bases import KeepsType
from ._common import (
    Array,
    ArrayModule,
    Env,
    Functional,
    Gradients,
    Op,
    Operand,
    Relations,
    Scalar,
    Slopes,
    Type,
    derive,
    op,
)
from .unary import float_dtype, ufunc


@dataclass(frozen=True)
class Rule:
    """A function's kernel and gradients. `slopes` takes (F, grad, a, b, out); a or b may be a number."""

    kernel: Callable[[ArrayModule, Array, Array], Array]
    slopes: Callable[..., Slopes] | None = None
    result: str = "common"  # in mx.np: "common", "float" or "bool"


@dataclass(frozen=True)
class Spellings:
    """The ops that implement one Python operator or two-argument function, for each kind of operand."""

    same_shape: type[SameShape] | None
    broadcast: type[Op] | None
    scalar: tuple[type[Op], type[Op]] | None  # with the number on the right, and on the left
    numpy: type[Promoting]
    numpy_scalar: tuple[type[Op], type[Op]]


BINARY: dict[str, Spellings] = {}
_IN_NPX = {"greater": "broadcast_greater"}


def common_dtype(left: np.dtype, right: np.dtype) -> np.dtype:
    """As NumPy promotes, except that a float is never widened by an integer."""
    if is_float(left) != is_float(right):
        return left if is_float(left) else right
    return np.promote_types(left, right)


def _result_dtype(rule: Rule, common: np.dtype) -> np.dtype:
    return {"common": common, "float": float_dtype(common), "bool": np.dtype(bool)}[rule.result]


class Broadcasting(Op):
    """Combine two arrays elementwise, broadcasting them."""

    inputs = ("lhs", "rhs")
    rule: ClassVar[Rule]

    def relate(self, s: Relations, lhs: Type, rhs: Type) -> Type:
        dtype = s.same_dtype(lhs, rhs)
        return lhs if lhs.cell is rhs.cell else s.tensor(s.broadcast(lhs, rhs), dtype)

    def compute(self, env: Env, lhs: Array, rhs: Array) -> Array:
        return self.rule.kernel(env.xp, lhs, rhs)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        if self.rule.slopes is None:
            return None
        slopes = self.rule.slopes(F, grad, *(each.astype(out.dtype) for each in inputs), out)
        return [lambda slope=slope, x=x: slope().sum_to(x.shape) for slope, x in zip(slopes, inputs)]


class SameShape(Broadcasting):
    """Combine two arrays of one shape elementwise."""

    twin: ClassVar[str]
    broadcasts: bool = False  # set by Python's operators in a trace, which broadcast as they do eagerly

    def reads_no_attributes(self) -> bool:
        return True

    def relate(self, s: Relations, lhs: Type, rhs: Type) -> Type:
        if self.broadcasts:
            return super().relate(s, lhs, rhs)
        s.same_dtype(lhs, rhs)
        return s.same_shape(lhs, rhs)

    def divergence(self, shapes: Sequence[Sequence[int | None] | None]) -> tuple[str, dict[str, str]] | None:
        if (
            not self.broadcasts
            or shapes[0] == shapes[1]
            or any(each is None or None in each for each in shapes)
        ):
            return None
        return "implicit-broadcast", {
            "left": shape_text(shapes[0]),
            "right": shape_text(shapes[1]),
            "op": self.twin,
        }

    def portable(self, F: Functional, lhs: Operand, rhs: Operand) -> Operand | None:
        if not self.broadcasts:
            return None
        return F(type(self)(), lhs, rhs) if lhs.shape == rhs.shape else getattr(F, self.twin)(lhs, rhs)


class Promoting(Broadcasting):
    """Combine two arrays elementwise, with NumPy's broadcasting and mixed dtypes."""

    def relate(self, s: Relations, lhs: Type, rhs: Type) -> Type:
        dtype = s.derived_dtype(lambda a, b: _result_dtype(self.rule, common_dtype(a, b)), lhs, rhs)
        return s.like(lhs, dtype) if lhs.cell is rhs.cell else s.tensor(s.broadcast(lhs, rhs), dtype)


class WithScalar(KeepsType):
    """Combine each element with a number, which is first converted to the array's dtype."""

    rule: ClassVar[Rule]
    reflected: ClassVar[bool] = False
    ignored = frozenset({"is_int"})
    scalar: Scalar

    def compute(self, env: Env, data: Array) -> Array:
        return self._apply(env, data, np.asarray(self.scalar).astype(data.dtype)[()])

    def _apply(self, env: Env, data: Array, scalar: Any) -> Array:
        return self.rule.kernel(env.xp, *((scalar, data) if self.reflected else (data, scalar)))

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        if self.rule.slopes is None:
            return None
        data = inputs[0].astype(out.dtype)
        operands = (self.scalar, data) if self.reflected else (data, self.scalar)
        return self.rule.slopes(F, grad, *operands, out)[self.reflected]


class PromotingScalar(WithScalar):
    """Combine each element with a number, as `mx.np` does."""

    ignored = frozenset()
    is_int: bool | None = None

    def _common(self, dtype: np.dtype) -> np.dtype:
        is_int = isinstance(self.scalar, int) if self.is_int is None else self.is_int
        if dtype.kind == "b":
            return np.dtype("int64" if is_int else "float64" if dialect.gluon2 else "float32")
        return np.dtype("float64") if not is_float(dtype) and not is_int and dialect.gluon2 else dtype

    def relate(self, s: Relations, data: Type) -> Type:
        return s.like(
            data, s.derived_dtype(lambda dtype: _result_dtype(self.rule, self._common(dtype)), data)
        )

    def compute(self, env: Env, data: Array) -> Array:
        if self.rule.result == "bool":
            return self._apply(env, data, self.scalar)
        return super().compute(env, data.astype(env.dtype, copy=False))


def binary(
    function: str,
    rule: Rule,
    same_shape: str = "",
    broadcast: str = "",
    scalar: str = "",
    *,
    mirror: str = "",
) -> None:
    """Define every spelling of NumPy's `function`. Names are space-separated, with aliases after the first.

    `scalar` is the legacy scalar op's stem. With the number on the left, `mirror` names the function that
    takes it on the right instead; without one there are ops of their own for that.
    """

    def scalars(base: type[Op], prefix: str, stem: str, mirrored: Callable[[Spellings], Any]) -> Any:
        def names(reflected: str) -> list[str]:
            old = (
                f"_{reflected.upper()}{stem.title().replace('_', '')}Scalar"  # as files of MXNet 0.x have it
            )
            return [f"{prefix}{reflected}{stem}_scalar", *([old] if base is WithScalar else [])]

        right = derive(base, *names(""), rule=rule)
        if mirror:
            return right, lambda **attributes: mirrored(BINARY[mirror])[0](**attributes)
        return right, derive(base, *names("r"), rule=rule, reflected=True)

    twin = broadcast.partition(" ")[0]
    BINARY[function] = Spellings(
        derive(SameShape, *same_shape.split(), rule=rule, twin=twin) if same_shape else None,
        derive(Broadcasting, *broadcast.split(), npx=_IN_NPX.get(function), rule=rule) if broadcast else None,
        scalars(WithScalar, "_", scalar, lambda other: other.scalar) if scalar else None,
        derive(Promoting, f"_npi_{function}", rule=rule),
        scalars(PromotingScalar, "_npi_", function, lambda other: other.numpy_scalar),
    )


def _log(F: Functional, x: Operand | float) -> Operand | float:
    return F.log(x) if isinstance(x, Operand) else float(np.log(x))


def _modulo(xp: ArrayModule, a: Array, b: Array) -> Array:
    return xp.where(b == 0, 0, xp.mod(a, b))  # MXNet gives 0, not NaN.


def _power(xp: ArrayModule, a: Array, b: Array) -> Array:
    return xp.power(a, b) if a.dtype.kind == "f" else snapped(xp, xp.power(a, b, dtype="float64"))


def snapped(xp: ArrayModule, powers: Array) -> Array:
    """For float64 that is to be truncated: `pow` may fall just short of a whole result."""
    whole = xp.rint(powers)
    return xp.where(abs(powers - whole) <= 2.0**-48 * abs(whole), whole, powers)


_ADD = Rule(ufunc("add"), lambda F, g, a, b, y: (lambda: g, lambda: g))
_SUBTRACT = Rule(ufunc("subtract"), lambda F, g, a, b, y: (lambda: g, lambda: -g))
_MULTIPLY = Rule(ufunc("multiply"), lambda F, g, a, b, y: (lambda: g * b, lambda: g * a))
_DIVIDE = Rule(ufunc("true_divide"), lambda F, g, a, b, y: (lambda: g / b, lambda: -g * y / b), "float")
_MODULO = Rule(_modulo, lambda F, g, a, b, y: (lambda: g, lambda: -g * F.floor(a / b)))
_POWER = Rule(_power, lambda F, g, a, b, y: (lambda: g * b * a ** (b - 1), lambda: g * y * _log(F, a)))
_MAXIMUM = Rule(ufunc("maximum"), lambda F, g, a, b, y: (lambda: g * (a >= b), lambda: g * (a < b)))
_MINIMUM = Rule(ufunc("minimum"), lambda F, g, a, b, y: (lambda: g * (a <= b), lambda: g * (a > b)))

binary(
    "add",
    _ADD,
    "elemwise_add _plus _add _Plus _grad_add",
    "broadcast_add broadcast_plus",
    "plus",
    mirror="add",
)
binary("subtract", _SUBTRACT, "elemwise_sub _minus _sub _Minus", "broadcast_sub broadcast_minus", "minus")
binary("multiply", _MULTIPLY, "elemwise_mul _mul _Mul", "broadcast_mul", "mul", mirror="multiply")
binary("true_divide", _DIVIDE, "elemwise_div _div _Div", "broadcast_div", "div")
binary("mod", _MODULO, "_mod _Mod", "broadcast_mod", "mod")
binary("power", _POWER, "_power _Power", "broadcast_power", "power")
binary("maximum", _MAXIMUM, "_maximum _Maximum", "broadcast_maximum", "maximum", mirror="maximum")
binary("minimum", _MINIMUM, "_minimum _Minimum", "broadcast_minimum", "minimum", mirror="minimum")

HYPOT = Rule(ufunc("hypot"), lambda F, g, a, b, y: (lambda: g * a / y, lambda: g * b / y), "float")
derive(SameShape, "_hypot", "_Hypot", rule=HYPOT, twin="broadcast_hypot")
derive(Broadcasting, "broadcast_hypot", rule=HYPOT)
derive(WithScalar, "_hypot_scalar", "_HypotScalar", rule=HYPOT)

for _function, _stem, _mirror in (
    ("equal", "equal", "equal"),
    ("not_equal", "not_equal", "not_equal"),
    ("greater", "greater", "less"),
    ("greater_equal", "greater_equal", "less_equal"),
    ("less", "lesser", "greater"),
    ("less_equal", "lesser_equal", "greater_equal"),
    ("logical_and", "logical_and", "logical_and"),
    ("logical_or", "logical_or", "logical_or"),
    ("logical_xor", "logical_xor", "logical_xor"),
):
    binary(
        _function,
        Rule(ufunc(_function), None, "bool"),
        f"_{_stem} _{_stem.title()}",
        f"broadcast_{_stem}",
        _stem,
        mirror=_mirror,
    )


@op("add_n", "ElementWiseSum", npx="add_n")
class AddN(Op):
    """Sum any number of arrays of one shape."""

    variadic = True

    def relate(self, s: Relations, *parts: Type) -> Type:
        s.same_dtype(*parts)
        return s.same_shape(*parts)

    def compute(self, env: Env, *parts: Array) -> Array:
        return sum(parts[1:], parts[0])

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return [grad] * len(inputs)
