"""NumPy 1's scalars and arrays of one element, as `asscalar()` and `asnumpy()` gave them, on any NumPy.

The shim loads this file by path too, for scripts that never import the runtime. It imports only NumPy.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

import numpy as np

Binary = Callable[[object, object], object]

IS_NUMPY_2 = not np.__version__.startswith("1.")
_PYTHON_DTYPES = {kind: np.dtype(kind) for kind in (bool, float, complex)} | {int: np.dtype("int64")}
_CATEGORIES = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 2}
_ARITHMETIC = "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"


def _dtype_of(value: Any) -> np.dtype | None:
    """None for all but numbers and arrays of numbers."""
    kind = type(value)
    if issubclass(kind, np.ndarray | np.generic):
        return value.dtype if value.dtype.kind in _CATEGORIES else None
    if kind is int and not -(2**63) <= value < 2**63:
        return np.dtype("uint64") if 0 < value < 2**64 else None
    return _PYTHON_DTYPES.get(kind)


def _dtype_beside(array: np.dtype, number: Any, own: np.dtype) -> np.dtype:
    """What NumPy 1 computes in: within an array's category, a scalar's value counts and its type does not."""
    if _CATEGORIES[own.kind] <= _CATEGORIES[array.kind]:
        own = np.min_scalar_type(number)
        if own.kind == "u" and array.kind != "u" and int(number) < 2 ** (8 * own.itemsize - 1):
            own = np.dtype(f"i{own.itemsize}")
    return np.promote_types(array, own)


def promoted(a: object, b: object) -> tuple[Any, Any]:
    """Two operands, with scalars retyped so that NumPy 2 computes in the dtype that NumPy 1 chose."""
    a_dtype, b_dtype = _dtype_of(a), _dtype_of(b)
    if a_dtype is None or b_dtype is None or not IS_NUMPY_2:
        return a, b
    a_has_axes, b_has_axes = getattr(a, "ndim", 0) > 0, getattr(b, "ndim", 0) > 0
    if a_has_axes and b_has_axes:
        return a, b
    if a_has_axes:
        return a, _retyped(b, _dtype_beside(a_dtype, b, b_dtype))
    if b_has_axes:
        return _retyped(a, _dtype_beside(b_dtype, a, a_dtype)), b
    return (a if isinstance(a, np.ndarray) else a_dtype.type(a)), _retyped(b, b_dtype)


def _retyped(number: object, dtype: np.dtype) -> object:
    return number if hasattr(number, "mask") else dtype.type(number)


class _Scalar:
    """A mixin for scalars that, with their results, promote and print as in NumPy 1. They pickle as plain."""

    __slots__ = ()

    def as_plain_numpy(self) -> Any:
        return np.asarray(self)[()]

    def __repr__(self) -> str:
        return str(self.as_plain_numpy())

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        return self.as_plain_numpy().__reduce_ex__(protocol)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: object) -> object:
        operands = [each.as_plain_numpy() if isinstance(each, _Scalar) else each for each in inputs]
        is_pair = method == "__call__" and len(operands) == 2
        return scalar(getattr(ufunc, method)(*(promoted(*operands) if is_pair else operands), **options))


def _operator(apply: Binary, reflected: bool = False) -> Binary:
    def method(self: object, other: object) -> object:
        pair = (plain(other), plain(self)) if reflected else (plain(self), plain(other))
        return scalar(apply(*promoted(*pair)))

    return method


def _unary(apply: Callable[[object], object]) -> Callable[[object], object]:
    return lambda self: scalar(apply(self))


@functools.cache
def _scalar_class(base: type[np.number]) -> type:
    members: dict[str, object] = {"__slots__": (), "__hash__": base.__hash__, **vars(_Scalar)}
    for name in _ARITHMETIC:
        apply = getattr(operator, f"__{name}__")
        members |= {f"__{name}__": _operator(apply), f"__r{name}__": _operator(apply, reflected=True)}
    for name in "lt", "le", "gt", "ge", "eq", "ne":
        members[f"__{name}__"] = _operator(getattr(operator, name))
    for name in "__neg__", "__pos__", "__abs__":
        members[name] = _unary(getattr(base, name))
    # NumPy finds a scalar's dtype through its first base.
    return type(base.__name__, (base, _Scalar), members)


def scalar(value: Any) -> Any:
    """`value`, which behaves as in NumPy 1 if it is one of NumPy's numbers."""
    is_number = IS_NUMPY_2 and issubclass(type(value), np.number) and value.dtype.kind in "iuf"
    return _scalar_class(value.dtype.type)(value) if is_number else value


class OneElement(np.ndarray):
    """An array of one element that `float()` and `int()` accept, as in NumPy 1.

    It prints and pickles as a plain array. What is computed from it is plain, unless it is as small.
    """

    def as_plain_numpy(self) -> np.ndarray:
        return np.asarray(self)

    def _number(self) -> Any:
        if self.size != 1:
            raise TypeError(f"only an array of one element is a number, and this has the shape {self.shape}")
        return self.item()

    def __float__(self) -> float:
        return float(self._number())

    def __int__(self) -> int:
        return int(self._number())

    def __complex__(self) -> complex:
        return complex(self._number())

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        return np.asarray(self).__reduce_ex__(protocol)

    def __array_wrap__(self, array: np.ndarray, context: object = None, return_scalar: bool = False) -> Any:
        return array[()] if array.ndim == 0 else convertible(np.asarray(array))


def convertible(array: np.ndarray) -> np.ndarray:
    """`array`, which `float`, `int` and "%f" accept if it has one element."""
    return array.view(OneElement) if array.size == 1 and array.ndim else array


def with_items(value: Any) -> object:
    """Nested lists with a number for each array of one element, as NumPy 1 read them beside other numbers."""
    if type(value) in (list, tuple):
        return [with_items(each) for each in value]
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else value


def numbers(data: object) -> np.ndarray:
    try:
        return np.asarray(data)
    except ValueError:
        return np.asarray(with_items(data))


def plain(value: Any) -> Any:
    """Undoes `scalar` and `convertible`."""
    return value.as_plain_numpy() if hasattr(type(value), "as_plain_numpy") else value
