"""Reductions, running totals and other summaries."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..facade import Facade, binary, is_number
from ..namespace import Namespace
from .arguments import as_array, deliver, outputs, require

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "average", "bincount", "count_nonzero", "cumsum",
    "diff", "ediff1d", "histogram", "interp", "max", "mean", "median", "min", "nansum", "percentile",
    "polyval", "prod", "product", "ptp", "quantile", "sometrue", "std", "sum", "var",
]  # fmt: skip


def _total(name: str, step: str, neutral: int) -> Callable[..., Any]:
    def function(
        ns: Namespace,
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = None,
    ) -> Any:
        if where is not None and where is not True:
            a = ns.call("_npi_where_rscalar", as_array(ns, where, a), a, scalar=neutral)
        total = ns.call(f"_np_{name}", a, axis=axis, dtype=dtype, keepdims=bool(keepdims))
        return deliver(total if initial is None else binary(ns, step, total, initial), out)

    return function


def _along_axes(op_name: str) -> Callable[..., Any]:
    def function(ns: Namespace, a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
        return ns.call(op_name, a, axis=axis, keepdims=bool(keepdims), out=out)

    return function


def _spread(op_name: str) -> Callable[..., Any]:
    def function(
        ns: Namespace,
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: int = 0,
        keepdims: Any = False,
        correction: Any = None,
    ) -> Any:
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
    ns: Namespace, a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False
) -> Any:
    return ns.call("_npi_mean", a, axis=axis, dtype=dtype, keepdims=bool(keepdims), out=out)


def nansum(
    ns: Namespace, a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False
) -> Any:
    return sum(ns, a, axis, dtype, out, keepdims, where=a == a)


def ptp(ns: Namespace, a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    return binary(ns, "subtract", max(ns, a, axis, None, keepdims), min(ns, a, axis, None, keepdims), out=out)


def count_nonzero(ns: Namespace, a: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return sum(ns, a != 0, axis, keepdims=keepdims)


def average(
    ns: Namespace, a: Any, axis: Any = None, weights: Any = None, returned: bool = False, out: Any = None
) -> Any:
    given = [] if weights is None else [as_array(ns, weights, a)]
    first, *rest = outputs(
        ns.call("_npi_average", a, *given, axis=axis, returned=returned, weighted=bool(given))
    )
    return (deliver(first, out), *rest) if returned else deliver(first, out)


def cumsum(ns: Namespace, a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return ns.call("_np_cumsum", a, axis=axis, dtype=dtype, out=out)


def _ranked(scale: int) -> Callable[..., Any]:
    def function(
        ns: Namespace,
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: Any = None,
        interpolation: str = "linear",
        keepdims: bool = False,
    ) -> Any:
        options = {"axis": axis, "interpolation": interpolation, "keepdims": keepdims, "out": out}
        if is_number(q):
            return ns.call("_npi_percentile", a, q_scalar=q * scale, **options)
        return ns.call("_npi_percentile", a, as_array(ns, q, a, "float64") * scale, **options)

    return function


percentile, quantile = _ranked(1), _ranked(100)


def median(
    ns: Namespace,
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Any = None,
    keepdims: bool = False,
) -> Any:
    return percentile(ns, a, 50, axis, out, keepdims=keepdims)


def diff(ns: Namespace, a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    require("diff", "prepend", prepend, None)
    require("diff", "append", append, None)
    return ns.call("_npi_diff", a, n=n, axis=axis)


def ediff1d(ns: Namespace, ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    ends, attributes = [], {}
    for name, end in (("to_begin", to_begin), ("to_end", to_end)):
        is_array = attributes[f"{name}_arr_given"] = end is not None and not is_number(end)
        if is_array:
            ends.append(end if isinstance(end, Facade) else as_array(ns, end, ary, ary.dtype))
        else:
            attributes[f"{name}_scalar"] = end
    return ns.call("_npi_ediff1d", ary, *ends, **attributes)


def bincount(ns: Namespace, x: Any, weights: Any = None, minlength: int = 0) -> Any:
    given = [] if weights is None else [as_array(ns, weights, x)]
    return ns.call("_npi_bincount", x, *given, minlength=minlength, has_weights=bool(given))


def histogram(
    ns: Namespace,
    a: Any,
    bins: Any = 10,
    range: Any = None,
    normed: Any = None,
    weights: Any = None,
    density: Any = None,
) -> tuple[Any, Any]:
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


def polyval(ns: Namespace, p: Any, x: Any) -> Any:
    return ns.call("_npi_polyval", as_array(ns, p, x), as_array(ns, x, p))


def interp(
    ns: Namespace, x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    beside = next((each for each in (x, xp, fp) if isinstance(each, Facade)), None)
    arrays = [as_array(ns, each, beside, "float64").astype("float64") for each in (xp, fp, x)]
    return ns.call("_npi_interp", *arrays, left=left, right=right, period=period)
