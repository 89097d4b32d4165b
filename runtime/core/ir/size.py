"""Symbolic sizes: what `.shape` gives in a trace, as a number plus its expression over the inputs' axes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, SupportsIndex

import numpy as np


@dataclass(frozen=True, slots=True)
class Read:
    """A query about a traced value: the "size" of an axis, or its "rank", "dtype" or "device"."""

    what: str
    value: Any
    axis: int = 0


@dataclass(frozen=True, slots=True, eq=False)
class Apply:
    """Arithmetic on sizes, as a node of their expression."""

    function: Callable[..., float]
    operands: tuple[Expression, ...]


Expression = Read | Apply | float  # a size in terms of the inputs


def evaluate(expression: Expression, read: Callable[[Read], Any]) -> Any:
    if isinstance(expression, Read):
        return read(expression)
    if isinstance(expression, Apply):
        return expression.function(*(evaluate(operand, read) for operand in expression.operands))
    return expression


class Watcher(Protocol):
    """The trace that records a guard whenever Python uses a `Size`'s number."""

    is_open: bool

    def guard(self, expression: Expression, answer: object) -> None: ...


class Size:
    """A symbolic size. Arithmetic builds its expression, and any use of its number records a guard.

    It must not subclass `int`: `range(n)`, `xs[:n]` and `0.5 * n` would then bypass its hooks. It does
    report its number's `__class__`, so that `isinstance(n, int)` holds in users' code as it does eagerly.
    Test for it with `type(x) is Size`.
    """

    __slots__ = ("expression", "number", "watcher")

    def __init__(self, number: float, expression: Expression, watcher: Watcher) -> None:
        self.number, self.expression, self.watcher = number, expression, watcher

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.number)

    def _apply(self, function: Callable[..., float], *operands: Any) -> Any:
        if not all(isinstance(each, int | float | np.number) for each in operands):
            return NotImplemented
        number = function(*(each.number if type(each) is Size else each for each in operands))
        watchers = [each.watcher for each in operands if is_live(each)]
        if not watchers:
            return number
        parts = tuple(each.expression if is_live(each) else concrete(each) for each in operands)
        return Size(number, Apply(function, parts), watchers[0])

    def look(self) -> Any:
        """The number, at the price of a guard."""
        if self.watcher.is_open:
            self.watcher.guard(self.expression, self.number)
        return self.number

    def _compare(self, function: Callable[..., float], other: object) -> Any:
        # Guarding the outcome, not the number, lets `if n > 1` share a trace among many sizes.
        outcome = self._apply(function, self, other)
        return outcome.look() if type(outcome) is Size else outcome

    def __index__(self) -> int:
        return operator.index(self.look())

    def __int__(self) -> int:
        return int(self.look())

    def __float__(self) -> float:
        return float(self.look())

    def __bool__(self) -> bool:
        return bool(self._compare(operator.ne, 0))

    def __hash__(self) -> int:
        return hash(self.look())

    def __round__(self, digits: int | None = None) -> Any:
        return self._apply(round, self) if digits is None else self._apply(round, self, digits)

    def __repr__(self) -> str:
        return repr(self.number)

    def __format__(self, spec: str) -> str:
        return format(self.number, spec)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(self.number, name):
            raise AttributeError(f"{type(self.number).__name__!r} object has no attribute {name!r}")
        return getattr(self.look(), name)

    def __deepcopy__(self, memo: dict[int, object]) -> Size:
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        return type(self.number), (self.look(),)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: object) -> Any:
        if method == "__call__" and not options and ufunc.nout == 1:
            result = self._apply(ufunc, *inputs)
            if result is not NotImplemented:
                return result
        return getattr(ufunc, method)(*map_sizes(inputs, Size.look), **options)


def _install_operators() -> None:
    for name in "add sub mul truediv floordiv mod pow lshift rshift and or xor".split():  # noqa: SIM905
        function = getattr(operator, f"__{name}__")
        setattr(Size, f"__{name}__", lambda a, b, f=function: a._apply(f, a, b))
        setattr(Size, f"__r{name}__", lambda a, b, f=function: a._apply(f, b, a))
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        function = getattr(operator, name)
        setattr(Size, f"__{name}__", lambda a, b, f=function: a._compare(f, b))
    for function in (operator.neg, operator.pos, operator.invert, abs, math.ceil, math.floor, math.trunc):
        setattr(Size, f"__{function.__name__}__", lambda a, f=function: a._apply(f, a))
    setattr(Size, "__divmod__", lambda a, b: (a // b, a % b))  # noqa: B010
    setattr(Size, "__rdivmod__", lambda a, b: (b // a, b % a))  # noqa: B010


_install_operators()


def is_live(item: Any) -> bool:
    """A Size that outlives its trace is just its number."""
    return type(item) is Size and item.watcher.is_open


def holds_size(item: Any) -> bool:
    return any(map(holds_size, item)) if type(item) in (tuple, list) else is_live(item)


def map_sizes(item: Any, function: Callable[[Size], object]) -> Any:
    if type(item) in (tuple, list):
        return type(item)(map_sizes(each, function) for each in item)
    return function(item) if type(item) is Size else item


def concrete(item: Any) -> Any:
    """`item` with this call's numbers in place of Sizes, and no guard."""
    return map_sizes(item, lambda size: size.number)
