"""The functions of `mx.np` and `mx.sym.np`. Each takes its namespace first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from ..core.ir.op import REGISTRY
from ..core.ops.binary import BINARY
from ..core.ops.unary import Unary
from .facade import binary
from .namespace import Namespace

# The functions that are also methods.
METHODS = "argmax argmin clip max mean min squeeze sum swapaxes take".split()  # noqa: SIM905

__all__ = [
    "arange", "clip", "concatenate", "expand_dims", "full", "matmul", "ones", "ones_like", "reshape",
    "squeeze", "stack", "swapaxes", "transpose", "zeros", "zeros_like",
]  # fmt: skip


def zeros(ns: Namespace, shape: Any, dtype: Any = None, ctx: Any = None) -> Any:
    return ns.call("_npi_zeros", shape=shape, dtype=dtype, ctx=ctx)


def ones(ns: Namespace, shape: Any, dtype: Any = None, ctx: Any = None) -> Any:
    return ns.call("_npi_ones", shape=shape, dtype=dtype, ctx=ctx)


def full(ns: Namespace, shape: Any, fill_value: Any, dtype: Any = None, ctx: Any = None) -> Any:
    return ns.call("_npi_full", shape=shape, value=fill_value, dtype=dtype, ctx=ctx)


def zeros_like(ns: Namespace, a: Any) -> Any:
    return ns.call("zeros_like", a)


def ones_like(ns: Namespace, a: Any) -> Any:
    return ns.call("ones_like", a)


def arange(
    ns: Namespace, start: Any, stop: Any = None, step: Any = 1, dtype: Any = None, ctx: Any = None
) -> Any:
    return ns.call("_npi_arange", start=start, stop=stop, step=step, dtype=dtype, ctx=ctx)


def reshape(ns: Namespace, a: Any, newshape: Any, order: str = "C") -> Any:
    return ns.call("_np_reshape", a, newshape=newshape, order=order)


def transpose(ns: Namespace, a: Any, axes: Any = None) -> Any:
    return ns.call("_np_transpose", a, axes=axes)


def swapaxes(ns: Namespace, a: Any, axis1: int, axis2: int) -> Any:
    return ns.call("swapaxes", a, dim1=axis1, dim2=axis2)


def expand_dims(ns: Namespace, a: Any, axis: int) -> Any:
    return ns.call("expand_dims", a, axis=axis)


def squeeze(ns: Namespace, a: Any, axis: Any = None) -> Any:
    return ns.call("_np_squeeze", a, axis=axis)


def concatenate(ns: Namespace, seq: Sequence[Any], axis: int = 0, out: Any = None) -> Any:
    return ns.call("_npi_concatenate", *seq, dim=axis, out=out)


def stack(ns: Namespace, arrays: Sequence[Any], axis: int = 0, out: Any = None) -> Any:
    return ns.call("_npi_stack", *arrays, axis=axis, out=out)


def clip(ns: Namespace, a: Any, a_min: float, a_max: float, out: Any = None) -> Any:
    return ns.call("clip", a, a_min=a_min, a_max=a_max, out=out)


def matmul(ns: Namespace, a: Any, b: Any, out: Any = None) -> Any:
    return ns.call("_npi_matmul", a, b, out=out)


def _unary(op_name: str) -> Callable[..., Any]:
    return lambda ns, x, out=None: ns.call(op_name, x, out=out)


def _binary(function: str) -> Callable[..., Any]:
    return lambda ns, x1, x2, out=None: binary(ns, function, x1, x2, out=out)


def _reduction(op_name: str) -> Callable[..., Any]:
    return lambda ns, a, axis=None, **keywords: ns.call(op_name, a, axis=axis, **keywords)


_TABLED = {
    **{
        name[5:]: _unary(name)
        for name, cls in REGISTRY.items()
        if name.startswith("_npi_") and issubclass(cls, Unary)
    },
    **{function: _binary(function) for function in BINARY},
    **{name: _reduction(f"_npi_{name}") for name in ("sum", "mean", "max", "min", "argmax", "argmin")},
    "abs": _unary("_npi_absolute"),
    "divide": _binary("true_divide"),
}
globals().update(_TABLED)
__all__ += _TABLED


class NumpyMethods:
    """The methods of `mx.np.ndarray` and its Symbol whose signatures differ from the functions'."""

    __slots__ = ()
    _namespace: ClassVar[Any]

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        return reshape(self._namespace, self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> Any:
        return transpose(self._namespace, self, axes[0] if len(axes) == 1 else axes or None)

    def __matmul__(self, other: Any) -> Any:
        return matmul(self._namespace, self, other)
