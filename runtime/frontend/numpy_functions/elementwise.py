"""The elementwise functions of `mx.np`, unary and binary."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ...core.compat.dialect import dialect
from ...core.errors import BadArgument
from ...core.ir.op import REGISTRY
from ...core.ir.size import Size
from ...core.ops.binary import BINARY
from ...core.ops.unary import Unary
from ..facade import Facade, binary, is_number
from ..namespace import Namespace
from ..type_aliases import ArrayData, Number, Value
from .arguments import as_array, deliver, require

__all__ = ["around", "clip", "divmod", "isclose", "nan_to_num", "positive", "round", "round_"]

SameValue = TypeVar("SameValue", bound=Value)
_OTHER_NAMES = {
    "absolute": "abs fabs",
    "arccos": "acos",
    "arccosh": "acosh",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctan2": "atan2",
    "arctanh": "atanh",
    "bitwise_left_shift": "left_shift",
    "bitwise_not": "bitwise_invert invert",
    "bitwise_right_shift": "right_shift",
    "degrees": "rad2deg",
    "mod": "remainder",
    "power": "pow",
    "radians": "deg2rad",
    "true_divide": "divide",
}
_UFUNC_DEFAULTS = {"where": True, "casting": "same_kind", "order": "K", "dtype": None, "subok": True}


def _on_numbers(name: str, *numbers: Number | None) -> Any:
    """NumPy's own answer. A Size stays a Size."""
    result = getattr(np, name)(*numbers)
    return result if type(result) is Size else result.item()


def _check_options(name: str, options: dict[str, object]) -> None:
    for key, value in options.items():
        if key not in _UFUNC_DEFAULTS:
            raise BadArgument(f"np.{name} has no argument {key!r}", op=name, argument=key)
        require(name, key, value, _UFUNC_DEFAULTS[key])


def _unary(name: str) -> Callable[..., Value]:
    def function(ns: Namespace, x: Value, out: Facade | None = None, **options: object) -> Value:
        _check_options(name, options)
        if not isinstance(x, Facade) and is_number(x):
            return _on_numbers(name, x)
        return ns.call(f"_npi_{name}", x, out=out)

    return function


def combine(ns: Namespace, name: str, left: object, right: object, out: Facade | None = None) -> Any:
    """`binary`, where 2.0 also takes a NumPy array on one side."""
    if dialect.gluon2:
        if isinstance(left, np.ndarray):
            left = as_array(ns, left, right, left.dtype)
        elif isinstance(right, np.ndarray):
            right = as_array(ns, right, left, right.dtype)
    return binary(ns, name, left, right, out=out)


def _binary(name: str) -> Callable[..., Any]:
    def function(ns: Namespace, x1: Value, x2: Value, out: Facade | None = None, **options: object) -> Value:
        _check_options(name, options)
        if not isinstance(x1, Facade) and is_number(x1) and is_number(x2):
            return _on_numbers(name, x1, x2)
        return combine(ns, name, x1, x2, out=out)

    return function


_TABLED = {name: _binary(name) for name in BINARY if f"_npi_{name}" in REGISTRY}
for _name, _cls in REGISTRY.items():
    if _name.startswith("_npi_") and issubclass(_cls, Unary):
        _TABLED[_name.removeprefix("_npi_")] = _unary(_name.removeprefix("_npi_"))
_TABLED |= {other: _TABLED[name] for name, others in _OTHER_NAMES.items() for other in others.split()}
globals().update(_TABLED)
__all__ += _TABLED


def positive(ns: Namespace, x: Value, out: Facade | None = None) -> Value:
    return x if is_number(x) else ns.call("_copy", x, out=out)


def divmod(ns: Namespace, x1: Value, x2: Value) -> tuple[Any, Any]:
    return _TABLED["floor_divide"](ns, x1, x2), _TABLED["mod"](ns, x1, x2)


def around(ns: Namespace, x: SameValue, decimals: int = 0, out: Facade | None = None) -> SameValue:
    """Round, with halves going to the even neighbour."""
    if is_number(x):
        return _on_numbers("round", x, decimals)
    return ns.call("_npi_around", x, decimals=decimals, out=out)


round = round_ = around


def clip(
    ns: Namespace, a: Value, a_min: Value | None = None, a_max: Value | None = None, out: Facade | None = None
) -> Any:
    """Limit elements to a range. A bound may be a number, an array, or None for no bound."""
    if a_min is None and a_max is None:
        raise BadArgument("clip needs a lower or an upper bound", op="clip")
    low, high = -math.inf if a_min is None else a_min, math.inf if a_max is None else a_max
    if not is_number(a) and is_number(low) and is_number(high):
        return ns.call("clip", a, a_min=low, a_max=high, out=out)
    raised: Any = a if a_min is None else _TABLED["maximum"](ns, a, a_min)
    return deliver(raised if a_max is None else _TABLED["minimum"](ns, raised, a_max), out)


def nan_to_num(
    ns: Namespace,
    x: Value,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Value:
    if is_number(x):
        return _on_numbers("nan_to_num", x, True, nan, posinf, neginf)
    return ns.call("_npi_nan_to_num", x, nan=nan, posinf=posinf, neginf=neginf, out=None if copy else x)


def isclose(
    ns: Namespace, a: ArrayData, b: ArrayData, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Facade:
    a, b = as_array(ns, a, b, "float64").astype("float64"), as_array(ns, b, a, "float64").astype("float64")
    near = ns.call("_npi_absolute", a - b) <= atol + rtol * ns.call("_npi_absolute", b)
    close = near & ns.call("_npi_isfinite", b) | (a == b)
    return close | binary(ns, "bitwise_and", a != a, b != b) if equal_nan else close
