"""`F` and `Operand`: the API that gradient rules and composite ops are written in, with no dispatcher."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..grad_mode import grad_mode
from .graph import Graph
from .op import Op, interned, lookup

Number = float | np.number


class Functional:
    """Applies ops to `Operand`s.

    `F.name(*operands, **attributes)` applies any registered op; `F(op, *operands)` applies an instance.

    `apply` takes an Op or a Graph and handles that have `shape` and `dtype`, and gives a list of handles.
    """

    def __init__(self, apply: Callable[[Any, Sequence[Any]], Sequence[Any]], infer: Any = None) -> None:
        self._apply, self._infer = apply, infer

    def __call__(self, op: Op, *operands: Operand) -> Operand:
        """For an op with several outputs this gives a list, as `all` does and is typed to."""
        outputs = self._apply(op, [operand.handle for operand in operands])
        return Operand(self, outputs[0]) if len(outputs) == 1 else self.wrap(outputs)  # type: ignore[return-value]

    def all(self, target: Op | Graph, *operands: Operand) -> list[Operand]:
        """The outputs of an op or a whole graph, as a list even if there is one."""
        return self.wrap(self._apply(target, [operand.handle for operand in operands]))

    def result_types(self, op: Op, *operands: Operand) -> list[tuple[tuple[int, ...], np.dtype]]:
        """The (shape, dtype) of each output of `op`, without running it. Only while running."""
        env = self._infer(op, [operand.handle for operand in operands])
        return list(zip(env.shapes, env.dtypes))

    def wrap(self, handles: Sequence[Any]) -> list[Operand]:
        return [Operand(self, handle) for handle in handles]

    def __getattr__(self, name: str) -> Callable[..., Operand]:
        cls = lookup(name)
        return lambda *operands, **attributes: self(interned(cls, attributes), *operands)

    @property
    def taping(self) -> bool:
        return grad_mode.taping

    @property
    def training(self) -> bool:
        """In a gradient: the mode of the forward pass."""
        return grad_mode.training


def _binary(op: str, scalar: str, reflected: bool = False) -> Callable[[Operand, Operand | Number], Operand]:
    def method(self: Operand, other: Operand | Number) -> Operand:
        if isinstance(other, Operand) and not reflected:
            return self.F(interned(lookup(op), {}), self, other)
        return self.F(interned(lookup(scalar), {"scalar": other}), self)

    return method


class Operand:
    """An array whose shape is known. Arithmetic broadcasts; a comparison gives 0 or 1 in the same dtype."""

    __slots__ = ("F", "handle")
    __array_ufunc__ = None

    def __init__(self, F: Functional, handle: Any) -> None:
        self.F, self.handle = F, handle

    @property
    def shape(self) -> tuple[int, ...]:
        return self.handle.shape  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype:
        return self.handle.dtype  # type: ignore[no-any-return]

    @property
    def is_csr(self) -> bool:
        return getattr(self.handle.data, "stype", None) == "csr"

    def item(self) -> Any:
        """The value of a single element. Only while running."""
        return self.handle.data.item()

    __add__ = __radd__ = _binary("broadcast_add", "_plus_scalar")
    __mul__ = __rmul__ = _binary("broadcast_mul", "_mul_scalar")
    __sub__ = _binary("broadcast_sub", "_minus_scalar")
    __rsub__ = _binary("", "_rminus_scalar", reflected=True)
    __truediv__ = _binary("broadcast_div", "_div_scalar")
    __rtruediv__ = _binary("", "_rdiv_scalar", reflected=True)
    __pow__ = _binary("broadcast_power", "_power_scalar")
    __rpow__ = _binary("", "_rpower_scalar", reflected=True)
    __gt__ = _binary("broadcast_greater", "_greater_scalar")
    __ge__ = _binary("broadcast_greater_equal", "_greater_equal_scalar")
    __lt__ = _binary("broadcast_lesser", "_lesser_scalar")
    __le__ = _binary("broadcast_lesser_equal", "_lesser_equal_scalar")
    equals = _binary("broadcast_equal", "_equal_scalar")

    def __neg__(self) -> Operand:
        return self.F.negative(self)

    def __matmul__(self, other: Operand) -> Operand:
        return self.F._npi_matmul(self, other)

    def __getitem__(self, key: object) -> Operand:
        """NumPy's basic indexing."""
        parts = key if isinstance(key, tuple) else (key,)
        encoded = [(part.start, part.stop, part.step) if isinstance(part, slice) else part for part in parts]
        return self.F._index(self, key=encoded)

    def reshape(self, shape: Sequence[int]) -> Operand:
        """As in NumPy: 0 is a size, and -1 is what remains."""
        return self if tuple(shape) == self.shape else self.F._np_reshape(self, newshape=tuple(shape))

    def transpose(self, axes: Sequence[int] | None = None) -> Operand:
        return self.F._np_transpose(self, axes=axes)

    def swapaxes(self, first: int, second: int) -> Operand:
        return self.F.swapaxes(self, dim1=first, dim2=second)

    def sum(self, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Operand:
        return self.F._np_sum(self, axis=axis, keepdims=keepdims).astype(self.dtype)

    def mean(self, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Operand:
        return self.F._npi_mean(self, axis=axis, keepdims=keepdims)

    def astype(self, dtype: DTypeLike) -> Operand:
        return self if self.dtype == dtype else self.F.cast(self, dtype=dtype)

    def broadcast_to(self, shape: Sequence[int]) -> Operand:
        return self if tuple(shape) == self.shape else self.F._np_broadcast_to(self, shape=tuple(shape))

    def sum_to(self, shape: Sequence[int]) -> Operand:
        """Undo broadcasting from `shape`."""
        if tuple(shape) == self.shape:
            return self
        extra = self.ndim - len(shape)
        axes = [axis for axis in range(self.ndim) if axis < extra or shape[axis - extra] == 1]
        return self.sum(axes).reshape(shape)


Gradient = Operand | Callable[[], Operand | None] | None  # A function is called only if it is needed.
Gradients = Gradient | Sequence[Gradient]  # one for each input, of which the last may be left out


def one_or_all(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)


def listed(grads: Any, needs: Sequence[bool]) -> list[Any]:
    """What a gradient rule gave, with None for each input that needs none."""
    grads = grads if isinstance(grads, list | tuple) else [grads]
    return [(grad() if callable(grad) else grad) if need else None for grad, need in zip(grads, needs)]
