"""Elementwise functions and arithmetic."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable

import numpy as np

from ...export.sizes import varies
from ...ir.op import REGISTRY, Op
from ...ops._bases import KeepsType
from ...ops.activation import Activation
from ...ops.binary import BINARY, AddN, Broadcasting, Promoting, PromotingScalar, WithScalar, common_dtype
from ...ops.gather import Where
from ...ops.numpy_elementwise import Around, NanToNum
from ...ops.numpy_search import NumpyWhere
from ...ops.unary import BlockGrad, Clip, GradientMultiplier, HardSigmoid, SmoothL1, Unary
from ..code import DEVICE, Code, Default, F, attribute, infix, named, torch
from ..members import make
from ..tensors import Tensor, converted
from ..translator import Translator
from .table import equals, rule, support, with_axes

Formula = Callable[..., Code]
BOOL = np.dtype(bool)


def _functions(names: str) -> dict[str, Formula]:
    return {name: attribute(torch, name) for name in names.split()}


# These have a layer too.
_ACTIVATIONS: dict[str, tuple[str, Code]] = {
    "relu": ("ReLU", F.relu),
    "sigmoid": ("Sigmoid", torch.sigmoid),
    "tanh": ("Tanh", torch.tanh),
    "softrelu": ("Softplus", F.softplus),
    "softsign": ("Softsign", F.softsign),
    "log_sigmoid": ("LogSigmoid", F.logsigmoid),
    "mish": ("Mish", F.mish),
}
# On floats. Integers are converted first.
_FRACTIONAL: dict[str, Formula] = {
    **{name: function for name, (_, function) in _ACTIVATIONS.items() if name != "relu"},
    **_functions("sqrt rsqrt reciprocal exp expm1 log log1p log2 log10 erf erfinv digamma sin cos tan"),
    **_functions("sinh cosh arcsin arccos arctan arcsinh arccosh arctanh"),
    "degrees": torch.rad2deg,
    "radians": torch.deg2rad,
    "gammaln": torch.lgamma,
    "gamma": lambda x: torch.lgamma(x).exp() * torch.where((x < 0) & (x % 2 > 1), -1, 1),
    "cbrt": lambda x: x.sign() * x.abs() ** infix(1, "/", 3),
    "rcbrt": lambda x: x.sign() * x.abs() ** infix(-1, "/", 3),
}
# These leave integers as they are. MXNet rounds a half away from zero, or in `rint` down.
_ROUNDING: dict[str, Formula] = {
    **_functions("floor ceil trunc fix"),
    "round": support("round_half_away"),
    "rint": lambda x: x.floor() + (x - x.floor() > 0.5),
}
_EXACT: dict[str, Formula] = {
    **_functions("abs sign square"),
    "absolute": torch.abs,
    "negative": operator.neg,
    "bitwise_not": operator.invert,
    "relu": F.relu,
}
_TESTS = _functions("logical_not isnan isinf isfinite isposinf isneginf")


def _function(b: Translator, name: str, x: Tensor) -> Code:
    if name in _ACTIVATIONS and x.is_float:
        layer, function = _ACTIVATIONS[name]
        return b.stateless(make(f"nn.{layer}"), function(x))
    if name in _FRACTIONAL:
        dtype = b.result.dtype if b.result.dtype.kind == "f" else np.dtype("float32")
        return b.cast(_FRACTIONAL[name](b.let(x.astype(dtype))), dtype)
    if name in _TESTS:
        return b.cast(_TESTS[name](x), BOOL)
    if name in _ROUNDING and not x.is_float:
        return x
    return b.cast((_ROUNDING | _EXACT)[name](x), x.numpy_dtype)


def _stem(name: str) -> str:
    return name.removeprefix("_npi_")


_UNARY = _FRACTIONAL | _ROUNDING | _EXACT | _TESTS


@rule(" ".join(k.name for k in REGISTRY.values() if issubclass(k, Unary) and _stem(k.name) in _UNARY))
@rule("log_sigmoid mish")
def unary(b: Translator, op: Op, x: Tensor) -> Code:
    return _function(b, _stem(op.name), x)


@rule("Activation")
def activation(b: Translator, op: Activation, x: Tensor) -> Code:
    return _function(b, op.act_type, x)


@rule("_contrib_round_ste _contrib_sign_ste")
def straight_through(b: Translator, op: Unary, x: Tensor) -> Code:
    hard = _function(b, op.name.split("_")[2], x)
    return hard.detach() + (x - x.detach()) if x.is_float else hard


@rule("_copy Cast cast_storage _loop_state")  # Sparse arrays are written as dense ones.
def convert(b: Translator, op: KeepsType, x: Tensor) -> Code:
    return x


@rule("BlockGrad")
def detach(b: Translator, op: BlockGrad, x: Tensor) -> Code:
    return x.detach()


@rule("_contrib_gradientmultiplier")
def gradient_multiplier(b: Translator, op: GradientMultiplier, x: Tensor) -> Code:
    return support("scale_gradient")(x, named(op.scalar, "factor")) if x.is_float else x


def _number(value: float) -> float:
    """6 for 6.0, which PyTorch treats alike beside floats."""
    is_whole = not varies(value) and isinstance(value, float) and value.is_integer() and abs(value) < 1e6
    return int(value) if is_whole else value


@rule("clip")
def clip(b: Translator, op: Clip, x: Tensor) -> Code:
    code = x.clamp(named(_number(op.a_min), "low"), named(_number(op.a_max), "high"))
    if not x.is_float:
        return converted(code, x.numpy_dtype)
    return b.stateless(make("nn.ReLU6"), F.relu6(x)) if equals(op.a_min, 0) and equals(op.a_max, 6) else code


@rule("hard_sigmoid")
def hard_sigmoid(b: Translator, op: HardSigmoid, x: Tensor) -> Code:
    out = (x * named(op.alpha, "alpha") + named(op.beta, "beta")).clamp(0, 1)
    return out if x.is_float else b.cast(out, "float32")


@rule("smooth_l1")
def smooth_l1(b: Translator, op: SmoothL1, x: Tensor) -> Code:
    data = b.let(x.floating())
    if equals(op.scalar, 0):
        return torch.zeros_like(x)
    out = F.smooth_l1_loss(data, torch.zeros_like(data), reduction="none", beta=1 / op.scalar**2)
    return out if x.is_float else b.cast(out, "float32")


@rule("_npi_around")
def around(b: Translator, op: Around, x: Tensor) -> Code:
    out = torch.round(x.floating(), decimals=Default(op.decimals, 0))
    return out if x.is_float else b.cast(out, "float32")


@rule("_npi_nan_to_num")
def nan_to_num(b: Translator, op: NanToNum, x: Tensor) -> Code:
    limits = {"posinf": Default(op.posinf, None), "neginf": Default(op.neginf, None)}
    return torch.nan_to_num(x, nan=Default(op.nan, 0.0), **limits)


def _operator(symbol: str) -> Formula:
    return lambda x, y: infix(x, symbol, y)


# These take a plain number on either side.
_OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "true_divide": "/",
    "power": "**",
    "mod": "%",
    "floor_divide": "//",
    "equal": "==",
    "not_equal": "!=",
    "greater": ">",
    "greater_equal": ">=",
    "less": "<",
    "less_equal": "<=",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
    "bitwise_left_shift": "<<",
    "bitwise_right_shift": ">>",
}
_BINARY: dict[str, Formula] = {
    **{name: _operator(symbol) for name, symbol in _OPERATORS.items()},
    **_functions("maximum minimum fmax fmin fmod hypot arctan2 logaddexp copysign gcd lcm"),
    **_functions("logical_and logical_or logical_xor"),
    "ldexp": lambda x, y: x * 2**y,
}
_NAMES = {spellings.numpy.rule: name for name, spellings in BINARY.items() if name in _BINARY}
_ON_FLOATS = ("true_divide", "power", "hypot")


def _family(base: type[Broadcasting | WithScalar]) -> str:
    return " ".join(k.name for k in REGISTRY.values() if issubclass(k, base) and k.rule in _NAMES)


def _working_dtype(op: Broadcasting | WithScalar, dtype: np.dtype) -> np.dtype:
    return np.dtype("float64") if _NAMES[op.rule] in _ON_FLOATS and dtype.kind != "f" else dtype


def _combined(b: Translator, op: Broadcasting | WithScalar, x: Code, y: Code, dtype: np.dtype) -> Code:
    out = _BINARY[_NAMES[op.rule]](x, y)
    if _NAMES[op.rule] == "floor_divide" and dtype.kind == "f":
        out = out.detach()  # PyTorch refuses its gradient, which is 0.
    return b.cast(out, BOOL if op.rule.result == "bool" else dtype)


def _is_sigmoid_of(y: Tensor, x: Tensor) -> bool:
    if y.made_by is None:
        return False
    op, inputs = y.made_by
    return "sigmoid" in (op.name, getattr(op, "act_type", None)) and inputs[0] is x


@rule(_family(Broadcasting))
def binary(b: Translator, op: Broadcasting, x: Tensor, y: Tensor) -> Code:
    dtype = x.numpy_dtype
    if _NAMES[op.rule] == "multiply" and x.is_float and _is_sigmoid_of(y, x):
        return b.stateless(make("nn.SiLU"), F.silu(x))
    if isinstance(op, Promoting):
        dtype = common_dtype(x.numpy_dtype, y.numpy_dtype) if op.rule.result == "bool" else b.result.dtype
    dtype = _working_dtype(op, dtype)
    if _NAMES[op.rule] in ("mod", "fmod") and (_NAMES[op.rule] == "mod" or dtype.kind != "f"):
        left, right = x.astype(dtype), b.let(y.astype(dtype))  # MXNet's remainder by 0 is 0.
        is_zero = b.let(infix(right, "==", 0), "is_zero")
        return _combined(b, op, left, right.masked_fill(is_zero, 1), dtype).masked_fill(is_zero, 0)
    return _combined(b, op, x.astype(dtype), y.astype(dtype), dtype)


@rule(_family(WithScalar))
def with_scalar(b: Translator, op: WithScalar, x: Tensor) -> Code:
    name, dtype = _NAMES[op.rule], x.numpy_dtype
    scalar: Code | float = op.scalar
    is_compared = isinstance(op, PromotingScalar) and op.rule.result == "bool"
    if isinstance(op, PromotingScalar) and not is_compared:
        dtype = b.result.dtype
    if dtype.kind != "f" and not is_compared:
        scalar = Code("int")(scalar) if varies(scalar) else np.asarray(scalar).astype(dtype).item()
    dtype = _working_dtype(op, dtype)
    data, number = (
        x.astype(dtype),
        named(scalar if isinstance(scalar, Code) else _number(scalar), _role(name)),
    )
    if name in ("maximum", "minimum"):
        return data.clamp(**{"min" if name == "maximum" else "max": number})
    if name == "multiply" and equals(op.scalar, 1) and b.takes_layers:  # as in Swish, by default
        return data
    if name == "multiply" and equals(op.scalar, -1) and dtype.kind == "f":
        return -data
    if name == "mod" and not op.reflected and equals(op.scalar, 0):
        return torch.zeros_like(data)
    if name not in _OPERATORS or (name == "mod" and op.reflected):
        number = torch.tensor(number, dtype=dtype, device=DEVICE)
    return _combined(b, op, *((number, data) if op.reflected else (data, number)), dtype)


def _role(function: str) -> str:
    roles = {
        "multiply": "scale",
        "true_divide": "divisor",
        "add": "offset",
        "subtract": "offset",
        "power": "power",
    }
    return roles.get(function, "threshold")


@rule("add_n")
def add_n(b: Translator, op: AddN, *parts: Tensor) -> Code:
    return Code("sum")(b.listed(parts)) if len(parts) > 2 else functools.reduce(operator.add, parts)


@rule("where")
def where(b: Translator, op: Where, condition: Tensor, x: Tensor, y: Tensor) -> Code:
    return torch.where(with_axes(condition.truth(), condition.rank, x.rank - condition.rank), x, y)


@rule("_npi_where _npi_where_lscalar _npi_where_rscalar _npi_where_scalar2")
def numpy_where(b: Translator, op: NumpyWhere, condition: Tensor, *arrays: Tensor) -> Code:
    dtype = b.result.dtype
    branches = [x.astype(dtype) if isinstance(x, Tensor) else named(x, "value") for x in op.branches(*arrays)]
    out = torch.where(condition.truth(), *branches)
    return out if arrays and dtype.kind == "f" else converted(out, dtype)
