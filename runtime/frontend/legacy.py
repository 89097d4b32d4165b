"""The functions of `mx.nd` and `mx.sym` that are more than one op's signature. Namespace first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..core.errors import Unsupported
from ..core.ir.op import lookup
from .facade import binary
from .generated import op_function
from .namespace import Namespace

# The functions that are also methods of NDArray and Symbol.
METHODS = """abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmax_channel argmin argsort
broadcast_axes broadcast_like broadcast_to cbrt ceil clip cos cosh degrees depth_to_space diag exp
expand_dims expm1 fix flatten flip floor log log10 log1p log2 log_softmax max mean min nanprod nansum
norm one_hot ones_like pad pick prod radians rcbrt reciprocal relu repeat reshape_like rint round rsqrt
shape_array sigmoid sign sin sinh size_array slice slice_axis slice_like softmax softmin sort
space_to_depth split split_v2 sqrt square squeeze sum swapaxes take tan tanh tile topk transpose trunc
zeros_like""".split()  # noqa: SIM905


def _create(namespace: Namespace, op_name: str, **keywords: Any) -> Any:
    if keywords.pop("stype", None) not in (None, "default"):
        raise Unsupported("sparse arrays are not supported: sparse arithmetic is left out")
    return op_function(namespace, lookup(op_name), op_name)(**keywords)


def zeros(namespace: Namespace, shape: Any, *rest: Any, **keywords: Any) -> Any:
    """An array of zeros."""
    return _create(namespace, "_zeros", shape=shape, **_placement(namespace, rest), **keywords)


def ones(namespace: Namespace, shape: Any, *rest: Any, **keywords: Any) -> Any:
    """An array of ones."""
    return _create(namespace, "_ones", shape=shape, **_placement(namespace, rest), **keywords)


def full(namespace: Namespace, shape: Any, val: float, *rest: Any, **keywords: Any) -> Any:
    """An array that holds `val` throughout."""
    return _create(namespace, "_full", shape=shape, value=val, **_placement(namespace, rest), **keywords)


def _placement(namespace: Namespace, positional: tuple[Any, ...]) -> dict[str, Any]:
    return dict(zip(("dtype",) if namespace.symbolic else ("ctx", "dtype"), positional))


def arange(
    namespace: Namespace,
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    **keywords: Any,
) -> Any:
    """Evenly spaced values, each given `repeat` times."""
    return _create(namespace, "_arange", start=start, stop=stop, step=step, repeat=repeat, **keywords)


def _two_operands(function: str) -> Callable[..., Any]:
    def apply(namespace: Namespace, lhs: Any, rhs: Any) -> Any:
        """Combine two arrays, or an array and a number, elementwise."""
        return binary(namespace, function, lhs, rhs)

    return apply


_ALIASES = {
    "divide": "true_divide",
    "modulo": "mod",
    "pow": "power",
    "lesser": "less",
    "lesser_equal": "less_equal",
}
_SAME = "add subtract multiply true_divide power maximum minimum equal not_equal greater greater_equal"
_TWO_OPERANDS = _ALIASES | {name: name for name in f"{_SAME} logical_and logical_or logical_xor".split()}
globals().update({name: _two_operands(function) for name, function in _TWO_OPERANDS.items()})

__all__ = ["arange", "full", "ones", "zeros"]
__all__ += _TWO_OPERANDS


def reshape_method(array: Any, *shape: Any, **keywords: Any) -> Any:
    """Reshape with MXNet's codes. Unlike the function, the method gives a view."""
    if shape:
        keywords["shape"] = shape[0] if len(shape) == 1 else shape
    name = keywords.pop("name", None)
    return array._namespace.apply(lookup("Reshape")(**keywords), array, name=name, hint="reshape", view=True)
