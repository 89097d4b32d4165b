"""`Term`: a value in an ONNX graph under construction, with Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..export.sizes import Extent, varies
from ..ir.size import Size

BOOL, INT32, INT64, FLOAT32, FLOAT64 = map(np.dtype, ("bool", "int32", "int64", "float32", "float64"))
END = np.iinfo(np.int64).max

Number = float | np.number | Size
Lifted: TypeAlias = "Term | Number | np.ndarray"  # what `lift` makes a term of
Input: TypeAlias = "Lifted | Sequence[Term | Extent] | None"  # of a node. None is one that is left out.


class Emitter(Protocol):
    """The part of `Builder` through which a term's operators add nodes."""

    def __getattr__(self, kind: str) -> Callable[..., Term]: ...
    def emit(
        self, kind: str, *items: Input, dtype: DTypeLike | None = None, **attributes: object
    ) -> Term: ...
    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> Term: ...
    def lift(self, item: Lifted | list[int], dtype: DTypeLike) -> Term: ...


def _operator(kind: str, reflected: bool = False) -> Callable[[Term, Lifted], Term]:
    return lambda term, other: term.builder.emit(kind, *((other, term) if reflected else (term, other)))


def _unary(kind: str) -> Callable[[Term], Term]:
    return lambda term: term.builder.emit(kind, term)


class Term:
    """A named ONNX value. A constant has a `value`.

    The inputs of a rule have a `shape`; for what it computes on the way, that is None.
    Operators broadcast. They do not promote: a number takes the dtype of the term.
    """

    __slots__ = ("builder", "dtype", "name", "shape", "value")
    __array_ufunc__ = None

    def __init__(
        self,
        builder: Emitter,
        name: str,
        dtype: np.dtype,
        shape: tuple[Extent | None, ...] | None = None,
        value: np.ndarray | None = None,
    ) -> None:
        self.builder, self.name, self.dtype, self.value = builder, name, dtype, value
        self.shape: tuple[Extent, ...] | Any = shape  # Rules read only those that are not None.

    def shaped(self, shape: Sequence[Extent | None] | None) -> Term:
        """The same value, known to have this shape."""
        return Term(self.builder, self.name, self.dtype, None if shape is None else tuple(shape), self.value)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", True)  # Integers are truncated.
    __pow__, __matmul__ = _operator("Pow"), _operator("MatMul")
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__, __xor__ = _operator("And"), _operator("Or"), _operator("Xor")
    equals, maximum, minimum = _operator("Equal"), _operator("Max"), _operator("Min")
    __neg__, __invert__, __abs__ = _unary("Neg"), _unary("Not"), _unary("Abs")

    def __mod__(self, other: Lifted) -> Term:
        """With the sign of the divisor, as in Python."""
        b = self.builder
        if not self.is_float:
            return b.Mod(self, other)
        other = b.lift(other, self.dtype)
        left = b.Mod(self, other, fmod=1)
        return b.Where(~left.equals(0) & ((left < 0) ^ (other < 0)), left + other, left)

    def __floordiv__(self, other: Lifted) -> Term:
        whole = (self - self % other) / other
        return self.builder.Round(whole) if self.is_float else whole

    def astype(self, dtype: DTypeLike) -> Term:
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self
        if self.value is not None and self.value.size <= 16:
            return self.builder.constant(self.value, dtype)
        return self.builder.Cast(self, to=dtype, dtype=dtype).shaped(self.shape)

    def floating(self) -> Term:
        return self if self.is_float else self.astype(FLOAT64 if self.dtype.itemsize > 2 else FLOAT32)

    def widened(self) -> Term:
        """In float32, if it is float16."""
        return self.astype(FLOAT32) if self.dtype == np.float16 else self

    def reshape(self, shape: Sequence[Extent]) -> Term:
        """As NumPy does. The target is a constant wherever ONNX's 0 and -1 can stand for what varies."""
        own, is_empty = self.shape or (), any(not varies(size) and size == 0 for size in shape)
        if not is_empty:
            kept = [axis < len(own) and varies(size) and size is own[axis] for axis, size in enumerate(shape)]
            codes = [0 if is_kept else size for is_kept, size in zip(kept, shape)]
            if sum(varies(code) or code == -1 for code in codes) <= 1:
                return self.builder.Reshape(self, [-1 if varies(code) else code for code in codes])
        has_rest = any(not varies(size) and size == -1 for size in shape)
        return self.builder.Reshape(self, list(shape), allowzero=int(not has_rest))

    def flat(self) -> Term:
        return self.builder.Reshape(self, [-1])

    def transpose(self, axes: Sequence[int]) -> Term:
        if list(axes) == sorted(axes):
            return self
        return self.builder.Transpose(self, perm=axes).shaped(self.shape and [self.shape[i] for i in axes])

    def moveaxis(self, source: int, destination: int, rank: int) -> Term:
        order = [axis for axis in range(rank) if axis != source % rank]
        order.insert(destination % rank, source % rank)
        return self.transpose(order)

    def unsqueeze(self, *axes: int) -> Term:
        return self.builder.Unsqueeze(self, axes) if axes else self

    def squeeze(self, *axes: int) -> Term:
        return self.builder.Squeeze(self, axes) if axes else self

    def expand(self, shape: Term | Sequence[Extent]) -> Term:
        return self.builder.Expand(self, shape)

    def cut(self, axis: int, start: Extent, stop: Extent = END, step: int = 1) -> Term:
        return self.builder.Slice(self, [start], [stop], [axis], [step])

    def at(self, axis: int, index: Lifted | list[int]) -> Term:
        return self.builder.Gather(self, self.builder.lift(index, INT64), axis=axis)

    def reduce(self, kind: str, axes: Sequence[int], keepdims: bool = False) -> Term:
        """`kind` is Sum, Mean, Max, Min or Prod."""
        return self.builder.emit(f"Reduce{kind}", self, list(axes), keepdims=keepdims) if axes else self

    def clip(self, low: Lifted, high: Lifted) -> Term:
        return self.builder.Clip(self, low, high)
