"""Elementwise functions and activations."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from ...ir.op import REGISTRY, Op
from ...ops.activation import SELU_ALPHA, SELU_SCALE, Activation, LeakyReLU
from ...ops.binary import BINARY, AddN, Broadcasting, Promoting, PromotingScalar, WithScalar, common_dtype
from ...ops.gather import Where
from ...ops.loss_heads import LogisticRegressionOutput
from ...ops.numpy_elementwise import Around, NanToNum
from ...ops.numpy_search import NumpyWhere
from ...ops.unary import Clip, HardSigmoid, SmoothL1, Unary
from ..builder import by_name
from ..terms import BOOL, FLOAT64, INT64, Term
from ..translator import Translator
from .table import rule

Formula = Callable[..., Term]


def _direct(kind: str) -> Formula:
    return lambda b, *terms: b.emit(kind, *terms)


def truncated(b: Translator, x: Term) -> Term:
    return b.Where(x < 0, b.Ceil(x), b.Floor(x))


def _rounded(b: Translator, x: Term) -> Term:
    whole = truncated(b, x)
    return b.Where(abs(x - whole) >= 0.5, whole + b.Sign(x), whole)


def _log1p(b: Translator, x: Term) -> Term:
    """ONNX has only Log. Scaling by the error of the sum keeps small values accurate."""
    more = x + 1
    return b.Where(more.equals(1) | more.equals(math.inf), x, b.Log(more) * (x / (more - 1)))


def _expm1(b: Translator, x: Term) -> Term:
    series = x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x / 120))))
    return b.Where(abs(x) < (1e-3 if x.dtype == FLOAT64 else 0.05), series, b.Exp(x) - 1)


def _cbrt(b: Translator, x: Term) -> Term:
    return b.Sign(x) * abs(x) ** (1 / 3)


def _softplus(b: Translator, x: Term) -> Term:
    return b.Softplus(x) if x.dtype != FLOAT64 else x.maximum(0) + _log1p(b, b.Exp(-abs(x)))


def is_nan(b: Translator, x: Term) -> Term:
    return b.IsNaN(x) if x.is_float else ~x.equals(x)


def is_finite(b: Translator, x: Term) -> Term:
    return abs(x.floating()) < math.inf


# On floats. Integers are converted first.
_FRACTIONAL: dict[str, Formula] = {
    **{name.lower(): _direct(name) for name in ("Sqrt", "Reciprocal", "Exp", "Log", "Erf", "Sigmoid")},
    **{name.lower(): _direct(name) for name in ("Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh")},
    **{f"arc{name}": _direct(f"A{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "rsqrt": lambda b, x: b.Reciprocal(b.Sqrt(x)),
    "cbrt": _cbrt,
    "rcbrt": lambda b, x: 1 / _cbrt(b, x),
    "log1p": _log1p,
    "expm1": _expm1,
    "log2": lambda b, x: b.Log(x) / math.log(2),
    "log10": lambda b, x: b.Log(x) / math.log(10),
    "degrees": lambda b, x: x * math.degrees(1),
    "radians": lambda b, x: x * math.radians(1),
    "softsign": lambda b, x: x / (1 + abs(x)),
    "softrelu": _softplus,
    "log_sigmoid": lambda b, x: -_softplus(b, -x),
    "mish": lambda b, x: x * b.Tanh(_softplus(b, x)),
    "isinf": lambda b, x: abs(x).equals(math.inf),
    "isposinf": lambda b, x: x.equals(math.inf),
    "isneginf": lambda b, x: x.equals(-math.inf),
}
# These leave integers as they are.
_ROUNDING = by_name(
    {
        "floor": _direct("Floor"),
        "ceil": _direct("Ceil"),
        "trunc fix": truncated,
        "round round_ste": _rounded,
        "rint": lambda b, x: b.Where(x - b.Floor(x) > 0.5, b.Ceil(x), b.Floor(x)),
    }
)
_EXACT = by_name(
    {
        "negative": _direct("Neg"),
        "abs absolute": _direct("Abs"),
        "sign sign_ste": _direct("Sign"),
        "square": lambda b, x: x * x,
        "relu": lambda b, x: b.Relu(x) if x.is_float else x.maximum(0),
        "logical_not": lambda b, x: ~x.astype(BOOL),
        "bitwise_not": lambda b, x: ~x if x.dtype == BOOL else b.BitwiseNot(x),
        "isnan": is_nan,
        "isfinite": is_finite,
    }
)


def _stem(name: str) -> str:
    return name.removeprefix("_npi_").removeprefix("_contrib_")


def _function(b: Translator, name: str, x: Term) -> Term:
    if name in _FRACTIONAL:
        return _FRACTIONAL[name](b, x.astype(b.result.dtype) if b.result.dtype.kind == "f" else x.floating())
    if name in _ROUNDING:
        return _ROUNDING[name](b, x) if x.is_float else x
    return _EXACT[name](b, x)


_UNARY = _FRACTIONAL | _ROUNDING | _EXACT


@rule(" ".join(k.name for k in REGISTRY.values() if issubclass(k, Unary) and _stem(k.name) in _UNARY))
def unary(b: Translator, op: Unary, x: Term) -> Term:
    return _function(b, _stem(op.name), x)


@rule("Activation")
def activation(b: Translator, op: Activation, x: Term) -> Term:
    return _function(b, op.act_type, x)


@rule("LeakyReLU")
def leaky_relu(b: Translator, op: LeakyReLU, x: Term, *gamma: Term) -> Term:
    rank, x = x.ndim, x.floating()
    match op.act_type:
        case "prelu":
            slopes = gamma[0].unsqueeze(*range(1, rank - 1)) if gamma[0].ndim == 1 else gamma[0]
            return b.PRelu(x, slopes.astype(x.dtype))
        case "elu":
            return b.Elu(x, alpha=op.slope)
        case "selu":
            return b.Selu(x, alpha=SELU_ALPHA, gamma=SELU_SCALE)
        case "gelu":
            return x * (b.Erf(x / math.sqrt(2)) + 1) * 0.5
    return b.LeakyRelu(x, alpha=op.slope if op.act_type == "leaky" else (op.lower_bound + op.upper_bound) / 2)


@rule("Cast")  # A rule that is not typed has its result converted for it.
@rule(
    """_copy BlockGrad _contrib_gradientmultiplier MakeLoss make_loss IdentityAttachKLSparseReg SVMOutput
    LinearRegressionOutput MAERegressionOutput _loop_state cast_storage""",
    typed=True,
)
def identity(b: Translator, op: Op, x: Term, *for_training: Term) -> Term:
    return x


@rule("LogisticRegressionOutput", typed=True)
def logistic_output(b: Translator, op: LogisticRegressionOutput, x: Term, label: Term) -> Term:
    return b.Sigmoid(x.floating()).astype(x.dtype).shaped(x.shape)


@rule("clip")
def clip(b: Translator, op: Clip, x: Term) -> Term:
    return x.floating().clip(op.a_min, op.a_max)


@rule("hard_sigmoid")
def hard_sigmoid(b: Translator, op: HardSigmoid, x: Term) -> Term:
    return (x.floating() * op.alpha + op.beta).clip(0, 1)


@rule("smooth_l1")
def smooth_l1(b: Translator, op: SmoothL1, x: Term) -> Term:
    scale, size = op.scalar**2, abs(x.floating())
    slope = (size * scale).minimum(1)
    return slope * (size - slope * (0.5 / (scale or 1)))


@rule("_npi_around")
def around(b: Translator, op: Around, x: Term) -> Term:
    x, scale = x.floating(), 10.0 ** abs(op.decimals)
    return b.Round(x * scale) / scale if op.decimals >= 0 else b.Round(x / scale) * scale


@rule("_npi_nan_to_num")
def nan_to_num(b: Translator, op: NanToNum, x: Term) -> Term:
    if not x.is_float:
        return x
    largest = np.finfo(x.dtype).max
    high, low = largest if op.posinf is None else op.posinf, -largest if op.neginf is None else op.neginf
    return b.Where(
        b.IsNaN(x), op.nan, b.Where(x.equals(math.inf), high, b.Where(x.equals(-math.inf), low, x))
    )


def _unless_zero(formula: Formula) -> Formula:
    """A divisor of 0 gives 0. For integers, runtimes would stop at it."""

    def guarded(b: Translator, x: Term, y: Term) -> Term:
        if y.value is not None and y.value.all():
            return formula(b, x, y)
        is_zero = y.equals(0)
        return b.Where(is_zero, 0, formula(b, x, b.Where(is_zero, 1, y)))

    return guarded


def _floor_divide(b: Translator, x: Term, y: Term) -> Term:
    if x.is_float:
        return b.Where(y.equals(0), x / y, x // y)
    return _unless_zero(lambda b, x, y: x // y)(b, x, y)


def _fmod(b: Translator, x: Term, y: Term) -> Term:
    return b.Mod(x, y, fmod=1) if x.is_float else _unless_zero(lambda b, x, y: x - x / y * y)(b, x, y)


def _is_negative(y: Term) -> Term:
    """True for -0.0 too."""
    return (y < 0) | (1 / y.floating() < 0)


def _arctan2(b: Translator, y: Term, x: Term) -> Term:
    angle = b.Atan(b.Where(y.equals(0), 0, abs(y) / abs(x)))
    angle = b.Where(_is_negative(x), math.pi - angle, angle)
    return b.Where(_is_negative(y), -angle, angle)


def _hypot(b: Translator, x: Term, y: Term) -> Term:
    x, y = x.astype(FLOAT64), y.astype(FLOAT64)
    return b.Sqrt(x * x + y * y)


def _bitwise(kind: str) -> Formula:
    return lambda b, x, y: b.emit(kind if x.dtype == BOOL else f"Bitwise{kind}", x, y)


def _logical(kind: str) -> Formula:
    return lambda b, x, y: b.emit(kind, x.astype(BOOL), y.astype(BOOL))


def _power_of_two(b: Translator, y: Term) -> Term:
    return b.BitShift(b.constant(1, "uint64"), y.astype("uint64"), direction="LEFT").astype(INT64)


_BINARY: dict[str, Formula] = {
    "add": _direct("Add"),
    "subtract": _direct("Sub"),
    "multiply": _direct("Mul"),
    "true_divide": lambda b, x, y: x.floating() / y.floating(),
    "mod": _unless_zero(lambda b, x, y: x % y),
    "fmod": _fmod,
    "floor_divide": _floor_divide,
    "power": lambda b, x, y: x**y if x.is_float else x.astype(FLOAT64) ** y.astype(FLOAT64),
    "maximum": _direct("Max"),
    "minimum": _direct("Min"),
    "fmax": lambda b, x, y: b.Where(is_nan(b, y) | (x > y), x, y),
    "fmin": lambda b, x, y: b.Where(is_nan(b, y) | (x < y), x, y),
    "hypot": _hypot,
    "arctan2": _arctan2,
    "logaddexp": lambda b, x, y: x.maximum(y) + _softplus(b, b.Where(x.equals(y), 0, -abs(x - y))),
    "copysign": lambda b, x, y: b.Where(_is_negative(y), -abs(x), abs(x)),
    "ldexp": lambda b, x, y: x * b.constant(2, y.dtype) ** y,
    "equal": _direct("Equal"),
    "not_equal": lambda b, x, y: ~x.equals(y),
    "greater": _direct("Greater"),
    "greater_equal": _direct("GreaterOrEqual"),
    "less": _direct("Less"),
    "less_equal": _direct("LessOrEqual"),
    **{f"logical_{kind.lower()}": _logical(kind) for kind in ("And", "Or", "Xor")},
    **{f"bitwise_{kind.lower()}": _bitwise(kind) for kind in ("And", "Or", "Xor")},
    "bitwise_left_shift": lambda b, x, y: x.astype(INT64) * _power_of_two(b, y),
    "bitwise_right_shift": lambda b, x, y: x.astype(INT64) // _power_of_two(b, y),
}
_FORMULAS = {spellings.numpy.rule: _BINARY[name] for name, spellings in BINARY.items() if name in _BINARY}


def _family(base: type[Broadcasting | WithScalar]) -> str:
    return " ".join(k.name for k in REGISTRY.values() if issubclass(k, base) and k.rule in _FORMULAS)


@rule(_family(Broadcasting))
def binary(b: Translator, op: Broadcasting, x: Term, y: Term) -> Term:
    dtype = x.dtype
    if isinstance(op, Promoting):
        dtype = common_dtype(x.dtype, y.dtype) if op.rule.result == "bool" else b.result.dtype
    return _FORMULAS[op.rule](b, x.astype(dtype), y.astype(dtype))


@rule(_family(WithScalar))
def with_scalar(b: Translator, op: WithScalar, x: Term) -> Term:
    if isinstance(op, PromotingScalar) and op.rule.result != "bool":
        x = x.astype(b.result.dtype)
    elif isinstance(op, PromotingScalar) and not x.is_float:
        x = x.astype(INT64 if isinstance(op.scalar, int) else FLOAT64)
    scalar = b.lift(op.scalar, x.dtype)
    return _FORMULAS[op.rule](b, *((scalar, x) if op.reflected else (x, scalar)))


@rule("add_n")
def add_n(b: Translator, op: AddN, *parts: Term) -> Term:
    return functools.reduce(Term.__add__, parts)


@rule("where")
def where(b: Translator, op: Where, condition: Term, x: Term, y: Term) -> Term:
    return b.Where(condition.astype(BOOL).unsqueeze(*range(condition.ndim, x.ndim)), x, y)


@rule("_npi_where _npi_where_lscalar _npi_where_rscalar _npi_where_scalar2")
def numpy_where(b: Translator, op: NumpyWhere, condition: Term, *arrays: Term) -> Term:
    return b.Where(condition.astype(BOOL), *(b.lift(each, b.result.dtype) for each in op.branches(*arrays)))
