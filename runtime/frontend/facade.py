"""`Facade`, the base class of arrays and Symbols: Python's operators, and shape, dtype and context."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, TypeVar

import numpy as np

from ..core import dispatch
from ..core.compat.dialect import dialect
from ..core.devices import Context
from ..core.dispatch import Handle, write
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument, ShapeConflict, SymbolAttributeError
from ..core.ir.graph import Value
from ..core.ir.op import interned
from ..core.ir.size import concrete
from ..core.ops.binary import BINARY
from ..core.ops.unary import BlockGrad, Copy
from ..core.record import Site
from ..core.record.policy import permits, refuses
from ..core.trace.traced import Traced
from ..core.trace.tracer import Trace, tracing, value_of
from .namespace import Destination, Namespace, hint_for, namespace_for, not_an_array

if TYPE_CHECKING:
    from typing_extensions import TypeIs

# MXNet names the nodes of Python's operators after these, rather than after their ops.
_OPERATOR_HINTS = {
    "elemwise_add": "_plus",
    "elemwise_sub": "_minus",
    "elemwise_mul": "_mul",
    "elemwise_div": "_div",
}
SameFacade = TypeVar("SameFacade", bound="Facade")
Number: TypeAlias = int | float | np.number | np.bool_
_NUMBERS = int, float, numbers.Real, np.bool_
_ARITHMETIC = frozenset({"add", "subtract", "multiply", "true_divide", "mod", "power", "maximum", "minimum"})


def is_number(item: object) -> TypeIs[Number]:
    return isinstance(item, _NUMBERS)


def is_facade(item: object) -> TypeIs[Facade]:
    return isinstance(item, Facade)


def _holds_bools(array: Facade) -> bool:
    return isinstance(array._handle, Tensor) and array._handle.data.dtype.kind == "b"


def _type_of(handle: Handle) -> tuple[tuple[int | None, ...] | None, np.dtype | None]:
    """A shape and a dtype, each None if it is not known."""
    if isinstance(handle, Tensor):
        return handle.shape, handle.dtype
    if (trace := tracing.trace) is None:
        return None, None
    dtype = trace.look("dtype", value := value_of(handle))
    return trace.scope.types[value].sizes, dtype


def binary(
    namespace: Namespace,
    function: str,
    left: object,
    right: object,
    name: str | None = None,
    out: Destination | None = None,
) -> Any:
    """NumPy's `function` of two operands, of which one may be a number. Two numbers give a number."""
    spellings = BINARY[function]
    if isinstance(left, Facade) and isinstance(right, Facade):
        if namespace.numpy or left._namespace.numpy or right._namespace.numpy:
            op = interned(spellings.numpy, {})
        elif namespace.symbolic and spellings.same_shape:
            broadcasts = tracing.trace is not None and not refuses("implicit-broadcast")
            op = spellings.same_shape(broadcasts=True) if broadcasts else spellings.same_shape()
        else:
            assert spellings.broadcast is not None
            op = interned(spellings.broadcast, {})
        return namespace.run(op, (left, right), _OPERATOR_HINTS.get(op.name) or hint_for(op.name), name, out)
    is_reflected = isinstance(right, Facade)
    array, number = (right, left) if is_reflected else (left, right)
    if not is_number(number):
        raise not_an_array(function, number, namespace)
    if not isinstance(array, Facade):
        if not is_number(array):
            raise not_an_array(function, array, namespace)
        result = spellings.numpy.rule.kernel(np, np.asarray(left), np.asarray(right)).item()
        return result if namespace.numpy else result + 0  # Legacy comparisons give 0 or 1.
    if namespace.numpy or array._namespace.numpy or (function in _ARITHMETIC and _holds_bools(array)):
        is_int = not isinstance(number, float | np.floating)
        op = spellings.numpy_scalar[is_reflected](scalar=number, is_int=is_int)
        return namespace.run(op, (array,), hint_for(op.name), name, out)
    assert spellings.scalar is not None
    op = spellings.scalar[is_reflected](scalar=number if type(number) is not bool else int(number))
    hint = op.name.replace("_scalar", "scalar") if function in _ARITHMETIC else op.name
    return namespace.run(op, (array,), hint, name, out)


def _operator(function: str, reflected: bool = False) -> Callable[[SameFacade, object], SameFacade]:
    is_equality = function in ("equal", "not_equal")

    def method(self: SameFacade, other: object) -> SameFacade:
        if is_equality and not (is_facade(other) or is_number(other) or hasattr(other, "shape")):
            return NotImplemented
        left, right = (other, self) if reflected else (self, other)
        return binary(self._namespace, function, left, right)

    return method


def _in_place(function: str, symbol: str) -> Callable[[SameFacade, object], SameFacade]:
    def method(self: SameFacade, other: object) -> SameFacade:
        self._array_only(symbol)
        self._take(binary(self._namespace, function, self, other))
        return self

    return method


class Facade:
    """An array or a Symbol, of the legacy API or of NumPy's.

    It wraps a handle: a `Tensor`, or a `Traced` value. A block call may re-wrap that in another facade.
    """

    __slots__ = ()
    __array_priority__ = 1000.0  # NumPy's scalars then defer to our reflected operators.
    _namespace: ClassVar[Namespace]
    _kind: ClassVar[str]
    _handle: Any  # a `Handle`; hot paths know which kind, and do not check

    if TYPE_CHECKING:
        # Most methods are made from the op registry, and the rest differ between arrays and Symbols.
        def __getattr__(self, name: str) -> Callable[..., Self]: ...
        def __getitem__(self, key: object) -> Self: ...
        def __setitem__(self, key: object, value: object) -> None: ...
        def __iter__(self) -> Iterator[Self]: ...
        def __len__(self) -> int: ...
        def __int__(self) -> int: ...
        def __float__(self) -> float: ...

    @classmethod
    def _of(cls, handles: Sequence[Handle]) -> Self:
        raise NotImplementedError

    def _array_only(self, use: str, error: type[Exception] | None = None) -> None:
        """Symbols override this, to note or refuse what MXNet offers on arrays alone."""

    @property
    def _made_at(self) -> Site | None:
        handle = self._handle
        return handle.origin.made if isinstance(handle, Tensor) else value_of(handle).node.site

    def _as(self, *, symbolic: bool | None = None, numpy: bool | None = None) -> Any:
        own = self._namespace
        other = namespace_for(
            own.symbolic if symbolic is None else symbolic, own.numpy if numpy is None else numpy
        )
        return self if other is own else other.wrap(self._handle)

    def as_np_ndarray(self) -> Any:
        return self._as(numpy=True)

    def as_nd_ndarray(self) -> Any:
        return self._as(numpy=False)

    def _take(self, source: Facade) -> None:
        """Overwrite this array with `source`."""
        (shape, dtype), (given, given_dtype) = _type_of(self._handle), _type_of(source._handle)
        if shape != given and not any(each is None or None in each for each in (shape, given)):
            raise ShapeConflict(f"cannot write a result of {given} into an array of {shape}")
        if dtype is not None and given_dtype is not None and dtype != given_dtype:
            source = source._namespace.call("cast", source, dtype=dtype)
        write(self._handle, source._handle)

    def _same_if(self, result: Self, holds: Callable[[Trace, Value], bool]) -> Self:
        """`result`, which is this traced array itself wherever `holds(trace, its value)`."""
        if (trace := tracing.trace) is None or isinstance(base := dispatch.current(self._handle), Tensor):
            return result
        shares = functools.partial(holds, trace, value_of(base))
        return result._namespace.wrap(Traced(value_of(result._handle), base, Copy(), shares))

    def _cast(self, dtype: np.dtype, copy: bool, name: str | None = None) -> Self:
        result = self._namespace.call("cast", self, dtype=dtype, name=name)
        return result if copy else self._same_if(result, lambda trace, x: trace.look("dtype", x) == dtype)

    def _detached_in_trace(self) -> Self:
        return self._namespace.run(BlockGrad(), [self], "blockgrad", view=True)

    def _inspect(self, attribute: str, what: str) -> Any:
        """The "shape", "rank", "dtype" or "device" of a value that is being traced."""
        trace, code = tracing.trace, "shape-frozen" if dialect.gluon2 else "shape-in-trace"
        follows = trace is not None and (not trace.is_guarding or permits(code, attribute=attribute))
        found = None
        if trace is not None and (follows or dialect.gluon2):
            value = value_of(self._handle)
            with trace.guarding(follows and trace.is_guarding):
                found = trace.shape_of(value) if what == "shape" else trace.look(what, value)
            if found is None:
                permits("value-in-trace", use=f"`.{attribute}` of a value that cannot be inferred")
                trace.abandon()
        if found is None:
            message = f"{type(self).__name__!r} object has no attribute {attribute!r}"
            raise SymbolAttributeError(f"{message}: it is symbolic, and has no {what}", use=f"`.{attribute}`")
        return found if follows else concrete(found)

    @property
    def shape(self) -> tuple[int, ...]:
        handle = self._handle
        return handle.data.shape if isinstance(handle, Tensor) else self._inspect("shape", "shape")

    @property
    def ndim(self) -> int:
        handle = self._handle
        return handle.data.ndim if isinstance(handle, Tensor) else self._inspect("ndim", "rank")

    @property
    def size(self) -> int:
        handle = self._handle
        return handle.data.size if isinstance(handle, Tensor) else math.prod(self._inspect("size", "shape"))

    @property
    def dtype(self) -> Any:
        """A `numpy.dtype` under `mx.np`, and else a scalar type such as `numpy.float32`."""
        handle = self._handle
        dtype = handle.data.dtype if isinstance(handle, Tensor) else self._inspect("dtype", "dtype")
        return dtype if self._namespace.numpy else dtype.type

    @property
    def context(self) -> Context:
        handle = self._handle
        return handle.device if isinstance(handle, Tensor) else self._inspect("context", "device")

    ctx = device = context

    @property
    def T(self) -> Self:
        """A transposed copy; of an `mx.nd` vector, the vector itself."""
        if self._namespace.numpy:
            return self._namespace.call("_np_transpose", self)
        self._array_only("`.T`", SymbolAttributeError)
        if isinstance(dispatch.current(self._handle), Tensor) and self.ndim < 2:
            return self
        result = self._namespace.call("transpose", self)
        return self._same_if(result, lambda trace, value: trace.look("rank", value) in (0, 1))

    def __delitem__(self, key: object) -> None:
        raise BadArgument("elements of an array cannot be deleted")

    def __hash__(self) -> int:
        return id(self) >> 4

    def __neg__(self) -> Self:
        return self._namespace.call("_npi_negative", self) if self._namespace.numpy else self * -1.0

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> Self:
        return self._namespace.call("_npi_absolute" if self._namespace.numpy else "abs", self)

    __add__, __radd__, __iadd__ = _operator("add"), _operator("add", True), _in_place("add", "+=")
    __sub__, __rsub__, __isub__ = (
        _operator("subtract"),
        _operator("subtract", True),
        _in_place("subtract", "-="),
    )
    __mul__, __rmul__, __imul__ = (
        _operator("multiply"),
        _operator("multiply", True),
        _in_place("multiply", "*="),
    )
    __truediv__, __rtruediv__ = _operator("true_divide"), _operator("true_divide", True)
    __itruediv__ = _in_place("true_divide", "/=")
    __div__, __rdiv__, __idiv__ = __truediv__, __rtruediv__, __itruediv__
    __mod__, __rmod__, __imod__ = _operator("mod"), _operator("mod", True), _in_place("mod", "%=")
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
