"""The handwritten functions that `mx.nd` and `mx.sym` share. Each takes its namespace first."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.errors import BadArgument
from ..core.ir.op import interned, lookup
from ..core.ir.size import concrete
from .facade import Facade, SameFacade, binary, is_facade
from .namespace import Namespace
from .op_functions import op_function
from .type_aliases import ArrayData, ShapeLike, Value

# The functions that are also methods of NDArray and Symbol.
METHODS = """abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmax_channel argmin argsort
broadcast_axes broadcast_like broadcast_to cbrt ceil clip cos cosh degrees depth_to_space diag exp
expand_dims expm1 fix flatten flip floor log log10 log1p log2 log_softmax max mean min nanprod nansum
norm one_hot ones_like pad pick prod radians rcbrt reciprocal relu repeat reshape_like rint round rsqrt
shape_array sigmoid sign sin sinh size_array slice slice_axis slice_like softmax softmin sort
space_to_depth split split_v2 sqrt square squeeze sum swapaxes take tan tanh tile topk transpose trunc
zeros_like log_sigmoid mish""".split()  # noqa: SIM905


def _create(namespace: Namespace, op_name: str, **keywords: object) -> Any:
    if (stype := keywords.pop("stype", None)) not in (None, "default"):
        raise BadArgument(f"{op_name[1:]} makes dense arrays; call tostype({stype!r}) on its result")
    return op_function(namespace, lookup(op_name), op_name)(**keywords)


def zeros(namespace: Namespace, shape: ShapeLike, *rest: object, **keywords: object) -> Any:
    """An array of zeros."""
    return _create(namespace, "_zeros", shape=shape, **_placement(namespace, rest), **keywords)


def ones(namespace: Namespace, shape: ShapeLike, *rest: object, **keywords: object) -> Facade:
    """An array of ones."""
    return _create(namespace, "_ones", shape=shape, **_placement(namespace, rest), **keywords)


def full(namespace: Namespace, shape: ShapeLike, val: ArrayData, *rest: object, **keywords: Any) -> Facade:
    """An array that holds `val` throughout."""
    if is_facade(val) or np.ndim(concrete(val)):
        filled = keywords.get("out")
        filled = zeros(namespace, shape, *rest, **keywords) if filled is None else filled
        filled[:] = val
        return filled
    return _create(namespace, "_full", shape=shape, value=val, **_placement(namespace, rest), **keywords)


def _placement(
    namespace: Namespace, positional: tuple[object, ...], named: bool = False
) -> dict[str, object]:
    """The last positional arguments. Where arrays take a context, Symbols take nothing or a name."""
    names = ("name",) * named + ("dtype",) if namespace.symbolic else ("ctx", "dtype", "stype")
    if len(positional) > len(names):
        raise BadArgument(f"too many positional arguments: only {', '.join(names)} may follow")
    return dict(zip(names, positional))


def arange(
    namespace: Namespace,
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool | None = None,
    *rest: object,
    **keywords: object,
) -> Facade:
    """Evenly spaced values, each given `repeat` times."""
    keywords |= {"infer_range": infer_range, **_placement(namespace, rest, named=True)}
    return _create(namespace, "_arange", start=start, stop=stop, step=step, repeat=repeat, **keywords)


def linspace(
    namespace: Namespace,
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    *rest: object,
    **keywords: object,
) -> Facade:
    """`num` evenly spaced values from `start` to `stop`."""
    keywords |= _placement(namespace, rest, named=True)
    return _create(namespace, "_linspace", start=start, stop=stop, num=num, endpoint=endpoint, **keywords)


def eye(namespace: Namespace, N: int, M: int = 0, k: int = 0, *rest: object, **keywords: object) -> Facade:
    """An `N` by `M` matrix with ones on diagonal `k`. It is square if `M` is 0."""
    return _create(namespace, "_eye", N=N, M=M, k=k, **_placement(namespace, rest), **keywords)


def split_v2(
    namespace: Namespace,
    ary: Facade,
    indices_or_sections: int | Sequence[int],
    axis: int = 0,
    squeeze_axis: bool = False,
) -> Any:
    """Split an axis into so many parts, or at these positions."""
    cuts = indices_or_sections
    sections, indices = (cuts, ()) if isinstance(cuts, int | np.integer) else (0, (0, *cuts))
    return namespace.call(
        "_split_v2", ary, indices=indices, axis=axis, squeeze_axis=squeeze_axis, sections=sections
    )


def histogram(
    namespace: Namespace,
    a: Facade,
    bins: int | Facade = 10,
    range: Sequence[float] | None = None,
    **keywords: object,
) -> Any:
    """Counts and bin edges. `bins` is an array of edges, or a number of even bins over `range`."""
    if is_facade(bins):
        return namespace.call("_histogram", a, bins, **keywords)
    return namespace.call("_histogram", a, bin_cnt=bins, range=range, **keywords)


def hypot(namespace: Namespace, left: Value, right: Value) -> Value:
    """The hypotenuse for two legs, of which either may be a number."""
    if is_facade(left) and is_facade(right):
        return namespace.call("_hypot" if namespace.symbolic else "broadcast_hypot", left, right)
    if is_facade(left):
        return namespace.call("_hypot_scalar", left, scalar=right)
    if is_facade(right):
        return namespace.call("_hypot_scalar", right, scalar=left)
    return math.hypot(left, right)


def _two_operands(function: str) -> Callable[..., Value]:
    def apply(namespace: Namespace, *operands: Value, **named: Value) -> Value:
        """Combine two arrays, or an array and a number, elementwise."""
        # MXNet's names for the two differ between functions and between namespaces.
        names = ("lhs", "left", "base", "rhs", "right", "exp")
        operands += tuple(named.pop(name) for name in names if name in named)
        if named or len(operands) != 2:
            raise BadArgument(f"{function} takes two operands, and nothing else")
        return binary(namespace, function, operands[0], operands[1])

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

__all__ = ["arange", "eye", "full", "histogram", "hypot", "linspace", "ones", "split_v2", "zeros"]
__all__ += _TWO_OPERANDS


def reshape_method(array: SameFacade, *shape: ShapeLike, **keywords: Any) -> SameFacade:
    """Reshape with MXNet's codes. Unlike the function, the method gives a view."""
    if shape:
        keywords["shape"] = shape[0] if len(shape) == 1 else shape
    name = keywords.pop("name", None)
    return array._namespace.run(interned(lookup("Reshape"), keywords), (array,), "reshape", name, view=True)
