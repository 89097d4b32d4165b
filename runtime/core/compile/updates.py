"""An optimizer's step as one formula, found by running its rule on terms in place of arrays."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, cast

from ..ops.update_rules import scaled_gradient
from .elementwise import clip, power
from .terms import Formula, Term, formula_of, read

_Method = Callable[["_Array", "_Array | float"], "_Array"]


def _term(value: _Array | float) -> Term | float:
    return value.term if isinstance(value, _Array) else value


def _arithmetic(function: Callable[[Term | float, Term | float], Term]) -> tuple[_Method, _Method, _Method]:
    def in_place(self: _Array, other: _Array | float) -> _Array:
        self.term = function(self.term, _term(other))
        return self

    return (
        lambda self, other: _Array(function(self.term, _term(other))),
        lambda self, other: _Array(function(_term(other), self.term)),
        in_place,
    )


class _Array:
    """As much of an array as the rules use."""

    dtype = None

    def __init__(self, term: Term) -> None:
        self.term = term

    __add__, __radd__, __iadd__ = _arithmetic(operator.add)
    __sub__, __rsub__, __isub__ = _arithmetic(operator.sub)
    __mul__, __rmul__, __imul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic(operator.truediv)

    def __neg__(self) -> _Array:
        return _Array(-self.term)

    def __pow__(self, exponent: float) -> _Array:
        return _Array(cast(Term, power(self.term, exponent)))  # The rules take only square roots.

    def astype(self, dtype: None) -> _Array:
        return _Array(self.term)

    def clip(self, low: float, high: float, out: _Array) -> _Array:
        out.term = clip(self.term, low, high)
        return out


@functools.lru_cache(maxsize=256)
def update_formula(
    rule: Callable[..., None], states: int, scaling: tuple[Any, ...], settings: tuple[tuple[str, object], ...]
) -> Formula:
    """The new weight and states, from the weight, the gradient, the states, the rate and the rescaling.

    `scaling` is the rest of `scaled_gradient`'s arguments.
    """
    w, grad, *held, lr, rescale = arrays = [_Array(read(index)) for index in range(states + 4)]
    rule(w, scaled_gradient(w, grad, rescale, *scaling), *held, lr=lr, **dict(settings))  # type: ignore[arg-type]
    (instructions, results), order = formula_of([each.term for each in (arrays[0], *held)])
    return Formula(
        tuple(("load", order[each[1]]) if each[0] == "load" else each for each in instructions), results
    )
