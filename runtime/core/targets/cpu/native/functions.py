"""The operations of `terms` on vectors. Library calls would be scalar, so these are polynomials."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....compile.terms import Formula, Instruction
from .code import Code, Int, Numbers, Register, Vector

_LOG_2_HIGH = 355 / 512  # Its products with small integers are exact.
_LOG_2_LOW = math.log(2) - _LOG_2_HIGH
_ROUNDER = 1.5 * 2**23  # Adding it leaves the nearest integer in the low bits.
_ERF_REACH = 4.0  # Beyond it, erf is 1 in float32.


def _is_number(x: Vector) -> bool:
    return x.name.startswith("splat")


def _extreme(relation: str, a: Vector, other: Vector | float) -> Vector:
    """A NaN on either side gives NaN. Against a number, that is one instruction."""
    b = a.like(other)
    if _is_number(a):
        a, b = b, a
    takes_b = b.test(relation, a)
    if not _is_number(b) or "0x7ff8" in b.name or "0xfff8" in b.name:
        takes_b |= b.test("uno", b)
    return a.code.select(takes_b, b, a)


maximum, minimum = functools.partial(_extreme, "ogt"), functools.partial(_extreme, "olt")


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.fma(x, coefficient)
    return total


def _reduced(x: Vector) -> tuple[Int, Vector]:
    """(n, p) such that exp(x) = 2ⁿ·(1 + p)."""
    shifted = x.fma(math.log2(math.e), _ROUNDER)
    whole, bits = shifted - _ROUNDER, x.code.bits_type
    rest = whole.fma(-_LOG_2_LOW, whole.fma(-_LOG_2_HIGH, x))
    series = _polynomial(rest, [1 / math.factorial(order) for order in range(2, 8)])
    return shifted.cast(bits) - x.like(_ROUNDER).cast(bits), (rest * rest).fma(series, rest)


def _power_of_two(n: Int) -> Vector:
    power: Vector = (n + 127).apply("shl", 23).cast(n.code.vector_type)
    return power


def exp(x: Vector) -> Vector:
    n, p = _reduced(minimum(maximum(x, -105), 89))
    half = n.apply("ashr", 1)  # In two factors, the result overflows and underflows when it should.
    first = _power_of_two(half)
    return p.fma(first, first) * _power_of_two(n - half)


def _moderate_expm1(x: Vector) -> Vector:
    """For |x| < 87."""
    n, p = _reduced(x)
    scale = _power_of_two(n)
    return p.fma(scale, scale - 1)


def expm1(x: Vector) -> Vector:
    return x.code.select(x.call("fabs").test("olt", 20), _moderate_expm1(x), exp(x) - 1)


def tanh(x: Vector) -> Vector:
    grown = _moderate_expm1(minimum(x.call("fabs") * 2, 20))
    return (grown / (grown + 2)).call("copysign", x)


def log(x: Vector) -> Vector:
    code = x.code
    is_tiny = x.test("olt", 2**-126)
    bits = code.select(is_tiny, x * 2**24, x).cast(code.bits_type)
    n = (bits - x.like(0.5**0.5).cast(code.bits_type)).apply("ashr", 23)
    near_one = (bits - n.apply("shl", 23)).cast(x.type)
    whole = n.cast(x.type, "sitofp") - code.select(is_tiny, x.like(24), 0)
    ratio = (near_one - 1) / (near_one + 1)
    series = _polynomial(ratio * ratio, [2 / order for order in range(1, 11, 2)])
    result = whole.fma(_LOG_2_HIGH, ratio.fma(series, whole * _LOG_2_LOW))
    result = code.select(x.test("olt", math.inf), result, x)
    result = code.select(x.test("oeq", 0), x.like(-math.inf), result)
    return code.select(x.test("olt", 0), x.like(math.nan), result)


def log1p(x: Vector) -> Vector:
    """The logarithm of the rounded sum, corrected by how much was rounded away."""
    total = x + 1
    kept = total - 1
    result = log(total) * x.code.select(kept.test("oeq", x), x.like(1), x / kept)
    return x.code.select(kept.test("oeq", 0), x, result)


@functools.cache
def _erf_exponent() -> list[float]:
    """The polynomial P with erfc(x) = exp(x·P(x)), fitted where an error in it shows in erf."""
    x = np.linspace(1e-3, _ERF_REACH, 400)
    tail = np.array([math.erfc(each) for each in x])
    fitted = np.polynomial.Polynomial.fit(x, np.log(tail) / x, 8, w=x * tail / (1 - tail))
    return [float(f"{each:.8g}") for each in fitted.convert().coef]


def erf(x: Vector) -> Vector:
    size = minimum(x.call("fabs"), _ERF_REACH)
    return _moderate_expm1(size * _polynomial(size, _erf_exponent())).call("copysign", x)


def _intrinsic(name: str) -> Callable[..., Vector]:
    return lambda x, *others: x.call(name, *others)


def _comparison(relation: str) -> Callable[[Vector, Vector], Register]:
    return lambda a, b: a.test(relation, b)


OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    **{name: _intrinsic(name) for name in ("sqrt", "floor", "ceil", "trunc", "copysign")},
    **{function.__name__: function for function in (exp, expm1, tanh, log, log1p, erf)},
    **{name: _comparison(f"o{name}") for name in ("lt", "le", "eq")},
    "ne": _comparison("une"),
    "div": operator.truediv,
    "abs": _intrinsic("fabs"),
    "fma": Vector.fma,
    "max": maximum,
    "min": minimum,
    "sigmoid": lambda x: x.like(1) / (exp(-x) + 1),
    "select": lambda condition, then, otherwise: then.code.select(condition, then, otherwise),
}
_LONG = frozenset({"exp", "expm1", "tanh", "log", "log1p", "erf", "sigmoid"})


@functools.lru_cache(maxsize=1024)
def length(formula: Formula) -> int:
    """Roughly, its instructions."""
    return sum(20 if name in _LONG else name != "number" for name, *_ in formula.instructions)


def opened(formula: Formula, numbers: Numbers) -> Formula:
    """With its constants left open, but for those that make shorter code: 0, 1 and the limits of a clip."""
    instructions, results = formula
    limits = {each for name, *details in instructions if name in ("max", "min") for each in details}

    def instruction(position: int, given: Instruction) -> Instruction:
        if given[0] != "number" or position in limits or (value := float.fromhex(given[1])) in (0, 1):
            return given
        return "number", numbers.real(value)

    return Formula(tuple(map(instruction, range(len(instructions)), instructions)), results)


def evaluate(
    code: Code, formula: Formula, operands: Sequence[Vector], produced: Vector | None = None
) -> list[Vector]:
    values: list[Any] = []
    for name, *details in formula.instructions:
        if name == "load":
            values.append(operands[details[0]])
        elif name == "number":
            values.append(code.number(float.fromhex(details[0])) if type(details[0]) is str else details[0])
        elif name == "produced":
            values.append(produced)
        else:
            values.append(OPERATIONS[name](*[values[position] for position in details]))
    return [values[position] for position in formula.results]
