"""The functions of `mx.np` that create arrays: filled ones, ranges, grids and windows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...core.compat.dialect import dialect
from ...core.devices import Context
from ...core.errors import BadArgument
from ...core.ir.dtypes import as_dtype
from ..facade import Facade, is_number
from ..namespace import Namespace
from ..type_aliases import ArrayData, DTypeLike, Number, ShapeLike
from .arguments import as_array, as_sizes, deliver, outputs, require
from .manipulation import broadcast_arrays

__all__ = [
    "arange", "blackman", "copy", "diag_indices_from", "empty", "empty_like", "eye", "full", "full_like",
    "hamming", "hanning", "identity", "indices", "linspace", "logspace", "meshgrid", "ones", "ones_like",
    "tri", "tril_indices", "tril_indices_from", "triu_indices", "triu_indices_from", "zeros", "zeros_like",
]  # fmt: skip


def _filled(name: str) -> Callable[..., Facade]:
    def function(
        ns: Namespace,
        shape: ShapeLike,
        dtype: DTypeLike | None = None,
        order: str = "C",
        ctx: Context | None = None,
    ) -> Facade:
        require(name, "order", order, "C")
        return ns.call(f"_npi_{name}", shape=as_sizes(shape), dtype=as_dtype(dtype), ctx=ctx)

    return function


zeros, ones = _filled("zeros"), _filled("ones")
empty = zeros


def full(
    ns: Namespace,
    shape: ShapeLike,
    fill_value: ArrayData,
    dtype: DTypeLike | None = None,
    order: str = "C",
    ctx: Context | None = None,
    out: Facade | None = None,
) -> Facade:
    """A truth value gives bool, and under 2.0 a whole number gives int64."""
    require("full", "order", order, "C")
    if not is_number(fill_value):
        filled = ns.call("_npi_broadcast_to", as_array(ns, fill_value), shape=as_sizes(shape))
        return deliver(_placed(filled if dtype is None else filled.astype(dtype), ctx), out)
    if dtype is None and isinstance(fill_value, bool | np.bool_):
        dtype = bool
    elif dtype is None and dialect.gluon2 and isinstance(fill_value, int | np.integer):
        dtype = "int64"
    return ns.call(
        "_npi_full", shape=as_sizes(shape), value=_plain(fill_value), dtype=as_dtype(dtype), ctx=ctx, out=out
    )


def _plain(number: Number) -> Number:
    return int(number) if isinstance(number, bool | np.bool_) else number


def _placed(array: Facade, ctx: Context | None) -> Facade:
    return array if ctx is None or array._namespace.symbolic else array.as_in_context(ctx)


def full_like(
    ns: Namespace,
    a: Facade,
    fill_value: Number,
    dtype: DTypeLike | None = None,
    order: str = "C",
    ctx: Context | None = None,
    out: Facade | None = None,
) -> Facade:
    require("full_like", "order", order, "C", "K", "A")
    return deliver(
        _placed(ns.call("_npi_full_like", a, fill_value=_plain(fill_value), dtype=dtype), ctx), out
    )


def zeros_like(
    ns: Namespace,
    a: Facade,
    dtype: DTypeLike | None = None,
    order: str = "C",
    ctx: Context | None = None,
    out: Facade | None = None,
) -> Facade:
    return full_like(ns, a, 0, dtype, order, ctx, out)


def ones_like(
    ns: Namespace,
    a: Facade,
    dtype: DTypeLike | None = None,
    order: str = "C",
    ctx: Context | None = None,
    out: Facade | None = None,
) -> Facade:
    return full_like(ns, a, 1, dtype, order, ctx, out)


def empty_like(
    ns: Namespace,
    prototype: Facade,
    dtype: DTypeLike | None = None,
    order: str = "C",
    subok: bool = False,
    shape: ShapeLike | None = None,
    ctx: Context | None = None,
) -> Facade:
    if shape is None:
        return full_like(ns, prototype, 0, dtype, order, ctx)
    return zeros(ns, shape, prototype.dtype if dtype is None else dtype, order, ctx)


def copy(ns: Namespace, a: Facade) -> Facade:
    return ns.call("_copy", a)


def arange(
    ns: Namespace,
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    ctx: Context | None = None,
) -> Facade:
    """Values from `start` up to `stop`. They are float32 by default, even for whole arguments."""
    start, stop = (0, start) if stop is None else (start, stop)
    return ns.call("_npi_arange", start=start, stop=stop, step=step, dtype=as_dtype(dtype), ctx=ctx)


def linspace(
    ns: Namespace,
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    ctx: Context | None = None,
) -> Facade | tuple[Facade, float]:
    require("linspace", "axis", axis, 0, -1)
    values = ns.call(
        "_npi_linspace", start=start, stop=stop, num=num, endpoint=endpoint, dtype=as_dtype(dtype), ctx=ctx
    )
    if not retstep:
        return values
    return values, (stop - start) / (num - endpoint) if num > endpoint else math.nan


def logspace(
    ns: Namespace,
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    ctx: Context | None = None,
) -> Facade:
    require("logspace", "axis", axis, 0, -1)
    return ns.call(
        "_npi_logspace",
        start=start,
        stop=stop,
        num=num,
        endpoint=endpoint,
        base=base,
        dtype=as_dtype(dtype),
        ctx=ctx,
    )


def _banded(name: str) -> Callable[..., Facade]:
    def function(
        ns: Namespace,
        N: int,
        M: int | None = None,
        k: int = 0,
        dtype: DTypeLike | None = None,
        ctx: Context | None = None,
    ) -> Facade:
        return ns.call(f"_npi_{name}", N=N, M=N if M is None else M, k=k, dtype=as_dtype(dtype), ctx=ctx)

    return function


def _taper(name: str) -> Callable[..., Facade]:
    return lambda ns, M, dtype=None, ctx=None: ns.call(f"_npi_{name}", M=M, dtype=as_dtype(dtype), ctx=ctx)


eye, tri = _banded("eye"), _banded("tri")
hanning, hamming, blackman = _taper("hanning"), _taper("hamming"), _taper("blackman")


def identity(ns: Namespace, n: int, dtype: DTypeLike | None = None, ctx: Context | None = None) -> Facade:
    return ns.call("_npi_identity", shape=(n, n), dtype=as_dtype(dtype), ctx=ctx)


def indices(
    ns: Namespace, dimensions: Sequence[int], dtype: DTypeLike | None = None, ctx: Context | None = None
) -> Facade:
    default = "int64" if dialect.gluon2 else "int32"
    return ns.call("_npi_indices", dimensions=dimensions, dtype=default if dtype is None else dtype, ctx=ctx)


def meshgrid(
    ns: Namespace, *xi: Facade, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> list[Facade]:
    """Coordinate arrays for the grid of these vectors. They are always copies."""
    if indexing not in ("xy", "ij"):
        raise BadArgument(f"meshgrid: indexing is 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shapes = [[-1 if each == axis else 1 for each in range(len(xi))] for axis in axes]
    lines = [ns.call("_np_reshape", x, newshape=shape) for x, shape in zip(xi, shapes)]
    return lines if sparse else broadcast_arrays(ns, *lines)


def tril_indices(
    ns: Namespace, n: int, k: int = 0, m: int | None = None, ctx: Context | None = None
) -> tuple[Facade, ...]:
    return tuple(outputs(ns.call("_npi_tril_indices", n=n, k=k, m=n if m is None else m, ctx=ctx)))


def triu_indices(
    ns: Namespace, n: int, k: int = 0, m: int | None = None, ctx: Context | None = None
) -> tuple[Facade, ...]:
    places = ns.call("_npx_nonzero", ns.call("_npi_bitwise_not", tri(ns, n, m, k - 1, bool, ctx)))
    return places[:, 0], places[:, 1]


def tril_indices_from(ns: Namespace, arr: Facade, k: int = 0) -> tuple[Facade, ...]:
    rows, columns = arr.shape
    return tril_indices(ns, rows, k, columns, arr.context)


def triu_indices_from(ns: Namespace, arr: Facade, k: int = 0) -> tuple[Facade, ...]:
    rows, columns = arr.shape
    return triu_indices(ns, rows, k, columns, arr.context)


def diag_indices_from(ns: Namespace, arr: Facade) -> tuple[Facade, ...]:
    table = ns.call("_npi_diag_indices_from", arr)
    return tuple(table[axis] for axis in range(arr.ndim))
