"""Reductions, running totals and other summaries."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..facade import Facade, binary, is_number
from ..namespace import Namespace
from ..type_aliases import ArrayData, Axes, DTypeLike, Value
from .arguments import as_array, deliver, outputs, require

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "average", "bincount", "count_nonzero", "cumsum",
    "diff", "ediff1d", "histogram", "interp", "max", "mean", "median", "min", "nansum", "percentile",
    "polyval", "prod", "product", "ptp", "quantile", "sometrue", "std", "sum", "var",
]  # fmt: skip


def _total(name: str, step: str, neutral: int) -> Callable[..., Facade]:
    def function(
        ns: Namespace,
        a: Facade,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Facade | None = None,
        keepdims: bool | None = False,
        initial: Value | None = None,
        where: ArrayData | None = None,
    ) -> Facade:
        if where is not None and where is not True:
            a = ns.call("_npi_where_rscalar", as_array(ns, where, a), a, scalar=neutral)
        total = ns.call(f"_np_{name}", a, axis=axis, dtype=dtype, keepdims=bool(keepdims))
        return deliver(total if initial is None else binary(ns, step, total, initial), out)

    return function


def _along_axes(op_name: str) -> Callable[..., Facade]:
    def function(
        ns: Namespace, a: Facade, axis: Axes = None, out: Facade | None = None, keepdims: bool | None = False
    ) -> Facade:
        return ns.call(op_name, a, axis=axis, keepdims=bool(keepdims), out=out)

    return function


def _spread(op_name: str) -> Callable[..., Facade]:
    def function(
        ns: Namespace,
        a: Facade,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Facade | None = None,
        ddof: int = 0,
        keepdims: bool | None = False,
        correction: int | None = None,
    ) -> Facade:
        ddof = ddof if correction is None else correction
        return ns.call(op_name, a, axis=axis, dtype=dtype, ddof=ddof, keepdims=bool(keepdims), out=out)

    return function


sum = _total("sum", "add", 0)
prod = product = _total("prod", "multiply", 1)
max = amax = _along_axes("_np_max")
min = amin = _along_axes("_np_min")
all = _along_axes("_np_all")
any = sometrue = _along_axes("_np_any")
argmax, argmin = _along_axes("_npi_argmax"), _along_axes("_npi_argmin")
std, var = _spread("_npi_std"), _spread("_npi_var")


def mean(
    ns: Namespace,
    a: Facade,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Facade | None = None,
    keepdims: bool | None = False,
) -> Facade:
    return ns.call("_npi_mean", a, axis=axis, dtype=dtype, keepdims=bool(keepdims), out=out)


def nansum(
    ns: Namespace,
    a: Facade,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Facade | None = None,
    keepdims: bool | None = False,
) -> Facade:
    return sum(ns, a, axis, dtype, out, keepdims, where=a == a)


def ptp(
    ns: Namespace, a: Facade, axis: Axes = None, out: Facade | None = None, keepdims: bool | None = False
) -> Facade:
    return binary(ns, "subtract", max(ns, a, axis, None, keepdims), min(ns, a, axis, None, keepdims), out=out)


def count_nonzero(ns: Namespace, a: Facade, axis: Axes = None, keepdims: bool | None = False) -> Facade:
    return sum(ns, a != 0, axis, keepdims=keepdims)


def average(
    ns: Namespace,
    a: Facade,
    axis: Axes = None,
    weights: ArrayData | None = None,
    returned: bool = False,
    out: Facade | None = None,
) -> Facade | tuple[Facade, ...]:
    given = [] if weights is None else [as_array(ns, weights, a)]
    first, *rest = outputs(
        ns.call("_npi_average", a, *given, axis=axis, returned=returned, weighted=bool(given))
    )
    return (deliver(first, out), *rest) if returned else deliver(first, out)


def cumsum(
    ns: Namespace,
    a: Facade,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Facade | None = None,
) -> Facade:
    return ns.call("_np_cumsum", a, axis=axis, dtype=dtype, out=out)


def _ranked(scale: int) -> Callable[..., Facade]:
    def function(
        ns: Namespace,
        a: Facade,
        q: ArrayData,
        axis: Axes = None,
        out: Facade | None = None,
        overwrite_input: bool | None = None,
        interpolation: str = "linear",
        keepdims: bool = False,
    ) -> Facade:
        options = {"axis": axis, "interpolation": interpolation, "keepdims": keepdims, "out": out}
        if is_number(q):
            return ns.call("_npi_percentile", a, q_scalar=q * scale, **options)
        return ns.call("_npi_percentile", a, as_array(ns, q, a, "float64") * scale, **options)

    return function


percentile, quantile = _ranked(1), _ranked(100)


def median(
    ns: Namespace,
    a: Facade,
    axis: Axes = None,
    out: Facade | None = None,
    overwrite_input: bool | None = None,
    keepdims: bool = False,
) -> Facade:
    return percentile(ns, a, 50, axis, out, keepdims=keepdims)


def diff(
    ns: Namespace, a: Facade, n: int = 1, axis: int = -1, prepend: object = None, append: object = None
) -> Facade:
    require("diff", "prepend", prepend, None)
    require("diff", "append", append, None)
    return ns.call("_npi_diff", a, n=n, axis=axis)


def ediff1d(
    ns: Namespace, ary: Facade, to_end: ArrayData | None = None, to_begin: ArrayData | None = None
) -> Facade:
    ends: list[Facade] = []
    attributes: dict[str, object] = {}
    for name, end in (("to_begin", to_begin), ("to_end", to_end)):
        if end is None or is_number(end):
            attributes |= {f"{name}_arr_given": False, f"{name}_scalar": end}
        else:
            attributes[f"{name}_arr_given"] = True
            ends.append(end if isinstance(end, Facade) else as_array(ns, end, ary, ary.dtype))
    return ns.call("_npi_ediff1d", ary, *ends, **attributes)


def bincount(ns: Namespace, x: Facade, weights: ArrayData | None = None, minlength: int = 0) -> Facade:
    given = [] if weights is None else [as_array(ns, weights, x)]
    return ns.call("_npi_bincount", x, *given, minlength=minlength, has_weights=bool(given))


def histogram(
    ns: Namespace,
    a: Facade,
    bins: ArrayData | str = 10,
    range: Sequence[float] | None = None,
    normed: bool | None = None,
    weights: ArrayData | None = None,
    density: bool | None = None,
) -> tuple[Facade, Facade]:
    """The counts and the edges. Without a `range`, the data's own is read, which needs its values."""
    require("histogram", "normed", normed, None, False)
    require("histogram", "weights", weights, None)
    if isinstance(bins, str):
        require("histogram", "bins", bins)
    if not is_number(bins):
        counts, edges = outputs(ns.call("_histogram", a, as_array(ns, bins, a)))
    else:
        low, high = (float(a.min()), float(a.max())) if range is None else range
        bounds = (low - 0.5, high + 0.5) if low == high else (low, high)
        counts, edges = outputs(ns.call("_histogram", a, bin_cnt=bins, range=bounds))
    return counts / diff(ns, edges) / counts.sum() if density else counts, edges


def polyval(ns: Namespace, p: ArrayData, x: ArrayData) -> Facade:
    return ns.call("_npi_polyval", as_array(ns, p, x), as_array(ns, x, p))


def interp(
    ns: Namespace,
    x: ArrayData,
    xp: ArrayData,
    fp: ArrayData,
    left: float | None = None,
    right: float | None = None,
    period: float | None = None,
) -> Facade:
    beside = next((each for each in (x, xp, fp) if isinstance(each, Facade)), None)
    arrays = [as_array(ns, each, beside, "float64").astype("float64") for each in (xp, fp, x)]
    return ns.call("_npi_interp", *arrays, left=left, right=right, period=period)
