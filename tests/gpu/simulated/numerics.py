"""Where CuPy's numbers are not NumPy's. Its flushing of subnormals is modelled only for `RawModule`."""

import functools

import numpy as np


def astype(host, dtype, order="K", copy=True):
    """A device converts floats to 32 or 64 bits, saturating, and to 0 if they are NaN."""
    dtype = np.dtype(dtype)
    if host.dtype.kind == "f" and dtype.kind in "iu":
        limits = np.iinfo(f"{dtype.kind}{max(dtype.itemsize, 4)}")
        wide = np.nan_to_num(host.astype("float64"))
        inside = wide.clip(limits.min, np.nextafter(limits.max + 1.0, 0))
        host = np.where(wide >= limits.max, limits.dtype.type(limits.max), inside.astype(limits.dtype))
    return host.astype(dtype, order=order, copy=copy)


def _for_floats(exact):
    """What the decorated function makes of the operands and NumPy's result stands in for a float result."""

    def decorate(inexact):
        def function(a, b, out=None, **keywords):
            found = exact(a, b, **keywords)
            if found.dtype.kind == "f":
                found = inexact(a, b, found).astype(found.dtype)
            if out is not None:
                out[...] = found
            return found

        return function

    return decorate


@_for_floats(np.floor_divide)
def floor_divide(a, b, exact):
    return np.floor(a / b)


@_for_floats(np.mod)
def mod(a, b, exact):
    return a - np.floor(a / b) * b


@_for_floats(np.power)
def power(a, b, exact):
    """CUDA's `pow` may be off in the last place, even where the result is a whole number."""
    is_exact = ~np.isfinite(exact) | (abs(np.frexp(exact)[0]) == 0.5) | (exact.dtype == "float16")
    return np.where(is_exact, exact, np.nextafter(exact, np.zeros_like(exact)))


def _ranked(function, a, *arguments, **keywords):
    """NaN sorts last, and nothing looks for it."""
    return function(np.nan_to_num(a, nan=6e4, posinf=np.inf, neginf=-np.inf), *arguments, **keywords)


def take(a, indices, axis=None, out=None):
    return a.take(indices, axis, out, mode="wrap")


def take_along_axis(a, indices, axis):
    """Indices wrap, as do those that hold nothing yet during a capture."""
    return np.take_along_axis(a, indices % max(a.size if axis is None else a.shape[axis], 1), axis)


UNLIKE_NUMPY = {
    **dict.fromkeys(("take", "ndarray.take"), take),
    "take_along_axis": take_along_axis,
    **dict.fromkeys(("astype", "ndarray.astype"), astype),
    **dict.fromkeys(("mod", "remainder"), mod),
    **{each.__name__: functools.partial(_ranked, each) for each in (np.median, np.percentile, np.quantile)},
    "floor_divide": floor_divide,
    "power": power,
}
