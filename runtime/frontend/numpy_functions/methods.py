"""The methods and operators of `mx.np.ndarray` and of its Symbol."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..facade import Facade, is_number
from ..type_aliases import Value
from . import elementwise, manipulation

# The functions that are also methods, as they are.
METHODS = """abs all any argmax argmin argsort broadcast_to cumsum diagonal dot expand_dims max mean
min nansum nonzero prod ravel repeat round sort squeeze std sum swapaxes take tile trace var""".split()  # noqa: SIM905


class NumpyMethods(Facade):
    """NumPy's operators, and those of its methods whose signatures differ from its functions'."""

    __slots__ = ()

    if TYPE_CHECKING:
        # These are set from the table below.
        def __floordiv__(self, other: object) -> Self: ...

        __rfloordiv__ = __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __floordiv__
        __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = __floordiv__

    def reshape(self, *shape: Any, order: str = "C") -> Self:
        if not shape:
            raise TypeError("reshape needs a shape")
        return manipulation.reshape(self._namespace, self, shape[0] if len(shape) == 1 else shape, order)

    def flatten(self, order: str = "C") -> Self:
        return manipulation.ravel(self._namespace, self, order)

    def transpose(self, *axes: Any) -> Self:
        return manipulation.transpose(self._namespace, self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def mT(self) -> Self:
        return manipulation.swapaxes(self._namespace, self, -1, -2)

    def clip(self, min: Value | None = None, max: Value | None = None, out: Facade | None = None) -> Self:
        return elementwise.clip(self._namespace, self, min, max, out)

    def __matmul__(self, other: Facade) -> Self:
        return self._namespace.call("_npi_matmul", self, other)

    def __rmatmul__(self, other: Facade) -> Self:
        return self._namespace.call("_npi_matmul", other, self)

    def __invert__(self) -> Self:
        return self._namespace.call("_npi_bitwise_not", self)

    def __round__(self, ndigits: int = 0) -> Self:
        return elementwise.around(self._namespace, self, ndigits)

    def __floor__(self) -> Self:
        return self._namespace.call("_npi_floor", self)

    def __ceil__(self) -> Self:
        return self._namespace.call("_npi_ceil", self)

    def __trunc__(self) -> Self:
        return self._namespace.call("_npi_trunc", self)

    def __divmod__(self, other: Value) -> tuple[Self, Self]:
        return elementwise.divmod(self._namespace, self, other)


def _operator(function: str, form: str) -> Callable[[Facade, object], Facade]:
    def method(self: Facade, other: object) -> Facade:
        if function.endswith("equal") and not (isinstance(other, Facade | np.ndarray) or is_number(other)):
            return NotImplemented
        result = elementwise.combine(
            self._namespace, function, *((other, self) if form == "r" else (self, other))
        )
        if form != "i":
            return result
        self._array_only("an operator that works in place")
        self._take(result)
        return self

    return method


_ARITHMETIC = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "true_divide", "floordiv": "floor_divide",
    "mod": "mod", "pow": "power", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift", "rshift": "bitwise_right_shift",
}  # fmt: skip
_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}

for _name, _function in (_ARITHMETIC | _COMPARISONS).items():
    for _form in ("", "r", "i") if _name in _ARITHMETIC else ("",):
        # The in-place operators that every facade has stay as they are.
        if _form != "i" or not hasattr(Facade, f"__i{_name}__"):
            setattr(NumpyMethods, f"__{_form}{_name}__", _operator(_function, _form))
