"""The elementwise ops as terms, for operands and results of one floating-point dtype."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable

from ..ir.op import Op
from ..ops.activation import SELU_ALPHA, SELU_SCALE, LeakyReLU
from ..ops.binary import BINARY, Broadcasting, Rule, WithScalar
from ..ops.unary import SmoothL1
from .terms import Term, number, read, select


def _named(operation: str) -> Callable[..., Term]:
    return functools.partial(Term, operation)


maximum, minimum, fma, sqrt, exp, log = map(_named, ("max", "min", "fma", "sqrt", "exp", "log"))
tanh, sigmoid, erf, expm1, log1p = map(_named, ("tanh", "sigmoid", "erf", "expm1", "log1p"))


def clip(x: Term, low: float, high: float) -> Term:
    return minimum(maximum(x, low), high)


def sign(x: Term) -> Term:
    return select(x > 0, 1, select(x < 0, -1, x))


def softplus(x: Term) -> Term:
    return maximum(x, 0) + log1p(exp(-abs(x)))


def power(x: Term, exponent: float) -> Term | None:
    """Only the powers that a few products or a root give."""
    if exponent == -0.5:  # Unlike a root, a power is defined at minus infinity, and positive at -0.
        return select(Term("eq", x, -math.inf), 0, 1 / sqrt(x + 0))
    if exponent < 0:
        return (positive := power(x, -exponent)) and 1 / positive
    if exponent == 0.5:
        return sqrt(x)
    return functools.reduce(operator.mul, [x] * int(exponent)) if exponent in (1, 2, 3, 4) else None


def _smooth_l1(op: SmoothL1, x: Term) -> Term:
    scale = op.scalar**2
    slope = minimum(abs(x) * scale, 1)
    return slope * (abs(x) - slope * (0.5 / (scale or 1)))


def _whether(operation: str, swapped: bool = False) -> Callable[[Term, Term], Term]:
    return lambda a, b: select(Term(operation, *((b, a) if swapped else (a, b))), 1, 0)


_UNARY: dict[str, Callable[[Term], Term]] = {
    **{name: _named(name) for name in ("sqrt", "exp", "expm1", "log", "log1p", "tanh", "sigmoid", "erf")},
    **{name: _named(name) for name in ("abs", "floor", "ceil", "trunc")},
    "absolute": _named("abs"),
    "fix": _named("trunc"),
    "negative": operator.neg,
    "sign": sign,
    "square": lambda x: x * x,
    "rsqrt": lambda x: 1 / sqrt(x),
    "reciprocal": lambda x: 1 / x,
    "log2": lambda x: log(x) * math.log2(math.e),
    "log10": lambda x: log(x) * math.log10(math.e),
    "logical_not": lambda x: select(Term("eq", x, 0), 1, 0),
    "relu": lambda x: maximum(x, 0),
    "softsign": lambda x: x / (1 + abs(x)),
    "softrelu": softplus,
    "log_sigmoid": lambda x: -softplus(-x),
    "mish": lambda x: x * tanh(softplus(x)),
    **dict.fromkeys(("_copy", "BlockGrad", "Cast", "_contrib_gradientmultiplier"), lambda x: x),
}

_BINARY: dict[str, Callable[[Term, Term], Term | None]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "true_divide": operator.truediv,
    "maximum": maximum,
    "minimum": minimum,
    "copysign": _named("copysign"),
    "power": lambda a, b: power(a, b.payload) if b.operation == "number" else None,
    "equal": _whether("eq"),
    "not_equal": _whether("ne"),
    "less": _whether("lt"),
    "less_equal": _whether("le"),
    "greater": _whether("lt", swapped=True),
    "greater_equal": _whether("le", swapped=True),
}

_LEAKY: dict[str, Callable[[LeakyReLU, Term], Term]] = {
    "leaky": lambda op, x: select(x > 0, x, x * op.slope),
    "elu": lambda op, x: select(x > 0, x, op.slope * expm1(x)),
    "selu": lambda op, x: SELU_SCALE * select(x > 0, x, SELU_ALPHA * expm1(x)),
    "gelu": lambda op, x: 0.5 * x * (1 + erf(x * 0.5**0.5)),
}

_WITH_ATTRIBUTES: dict[str, Callable[..., Term | None]] = {
    "Activation": lambda op, x, *_: _UNARY[op.act_type](x),
    "LeakyReLU": lambda op, x, *gamma: _LEAKY[op.act_type](op, x) if op.act_type in _LEAKY else None,
    "clip": lambda op, x, *_: clip(x, op.a_min, op.a_max),
    "hard_sigmoid": lambda op, x, *_: clip(op.alpha * x + op.beta, 0, 1),
    "smooth_l1": _smooth_l1,
    "add_n": lambda op, *parts: functools.reduce(operator.add, parts),
}


@functools.cache
def _by_rule() -> dict[Rule, Callable[[Term, Term], Term | None]]:
    return {BINARY[name].numpy.rule: each for name, each in _BINARY.items() if name in BINARY}


def term_for(op: Op, *operands: Term) -> Term | None:
    """What `op` computes from operands that broadcast as in NumPy, or None if it has no such form."""
    if isinstance(op, Broadcasting | WithScalar):
        if isinstance(op, WithScalar):
            operands = (number(op.scalar), *operands) if op.reflected else (*operands, number(op.scalar))
        function = _by_rule().get(op.rule)
        return function(*operands) if function else None
    if op.name in _WITH_ATTRIBUTES:
        return _WITH_ATTRIBUTES[op.name](op, *operands)
    unary = _UNARY.get(op.name.removeprefix("_npi_"))
    return unary(*operands) if unary else None


@functools.lru_cache(maxsize=1024)
def _has_term(op: Op, count: int) -> bool:
    return term_for(op, *map(read, range(count))) is not None


def is_elementwise(op: Op, input_count: int) -> bool:
    """Whether `term_for` covers `op`. The caller checks the dtypes."""
    return not op.subgraphs and _has_term(op, input_count)
