"""`mx.np.random`. A distribution's parameters may be numbers or arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ...core.devices import Context, as_device, seed_streams
from ..facade import Facade, is_number
from ..namespace import Namespace
from ..type_aliases import ArrayData, DTypeLike, ShapeLike, Value
from . import linalg
from .arguments import as_array, as_sizes, device_of, is_sequence, require
from .manipulation import broadcast_arrays

__all__ = [
    "beta", "chisquare", "choice", "exponential", "f", "gamma", "gumbel", "laplace", "logistic",
    "lognormal", "multinomial", "multivariate_normal", "normal", "pareto", "permutation", "power", "rand",
    "randint", "randn", "rayleigh", "seed", "shuffle", "uniform", "weibull",
]  # fmt: skip


def seed(ns: Namespace, seed: int, ctx: Context | Literal["all"] = "all") -> None:
    """Seed one device or all of them. The streams are reproducible, but are not MXNet's."""
    seed_streams(operator.index(seed), None if ctx == "all" else as_device(ctx))


def draw(
    ns: Namespace,
    name: str,
    parameters: Mapping[str, ArrayData],
    size: ShapeLike | None,
    ctx: Context | None,
    out: Facade | None = None,
    **attributes: object,
) -> Facade:
    """Apply a sampler: numbers become its attributes, and the other parameters its inputs."""
    beside = next((each for each in parameters.values() if isinstance(each, Facade)), None)
    arrays = [as_array(ns, each, beside) for each in parameters.values() if not is_number(each)]
    attributes |= {key: each for key, each in parameters.items() if is_number(each)}
    if out is not None and size is None and not arrays:
        size = out.shape
    if arrays and is_sequence(size) and not as_sizes(size):
        size = None
    return ns.call(f"_npi_{name}", *arrays, size=size, ctx=ctx or device_of(out), out=out, **attributes)


def uniform(
    ns: Namespace,
    low: ArrayData = 0.0,
    high: ArrayData = 1.0,
    size: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    ctx: Context | None = None,
    out: Facade | None = None,
) -> Facade:
    return draw(ns, "uniform", {"low": low, "high": high}, size, ctx, out, dtype=dtype)


def _shifted(name: str) -> Callable[..., Facade]:
    def function(
        ns: Namespace,
        loc: ArrayData = 0.0,
        scale: ArrayData = 1.0,
        size: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        ctx: Context | None = None,
        out: Facade | None = None,
    ) -> Facade:
        return draw(ns, name, {"loc": loc, "scale": scale}, size, ctx, out, dtype=dtype)

    return function


def _shifted_float32(name: str) -> Callable[..., Facade]:
    return lambda ns, loc=0.0, scale=1.0, size=None, ctx=None, out=None: _shifted(name)(
        ns, loc, scale, size, None, ctx, out
    )


def _scaled(name: str) -> Callable[..., Facade]:
    return lambda ns, scale=1.0, size=None, ctx=None, out=None: draw(
        ns, name, {"scale": scale}, size, ctx, out
    )


def _shaped(name: str) -> Callable[..., Facade]:
    return lambda ns, a, size=None, ctx=None, out=None: draw(ns, name, {"a": a}, size, ctx, out)


normal, laplace = _shifted("normal"), _shifted("laplace")
gumbel, logistic = _shifted_float32("gumbel"), _shifted_float32("logistic")
exponential, rayleigh = _scaled("exponential"), _scaled("rayleigh")
weibull, pareto, power = _shaped("weibull"), _shaped("pareto"), _shaped("powerd")


def rand(ns: Namespace, *size: int, **keywords: Any) -> Facade:
    return uniform(ns, size=size, **keywords)


def randn(ns: Namespace, *size: int, **keywords: Any) -> Facade:
    return normal(ns, size=size, **keywords)


def lognormal(
    ns: Namespace,
    mean: ArrayData = 0.0,
    sigma: ArrayData = 1.0,
    size: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    ctx: Context | None = None,
    out: Facade | None = None,
) -> Facade:
    return ns.call("_npi_exp", normal(ns, mean, sigma, size, dtype, ctx), out=out)


def gamma(
    ns: Namespace,
    shape: ArrayData,
    scale: ArrayData = 1.0,
    size: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    ctx: Context | None = None,
    out: Facade | None = None,
) -> Facade:
    return draw(ns, "gamma", {"shape": shape, "scale": scale}, size, ctx, out, dtype=dtype)


def _gamma_pair(
    ns: Namespace, first: ArrayData, second: ArrayData, size: ShapeLike | None, ctx: Context | None
) -> list[Facade]:
    """Independent draws of one shape, even where only one of the parameters is an array."""
    shapes: Sequence[ArrayData] = [first, second]
    if not all(map(is_number, shapes)):
        shapes = broadcast_arrays(ns, as_array(ns, first, second), as_array(ns, second, first))
    return [gamma(ns, shape, 1, size, "float64", ctx) for shape in shapes]


def beta(
    ns: Namespace,
    a: ArrayData,
    b: ArrayData,
    size: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    ctx: Context | None = None,
) -> Facade:
    x, y = _gamma_pair(ns, a, b, size, ctx)
    return (x / (x + y)).astype(dtype)


def chisquare(
    ns: Namespace,
    df: Value,
    size: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    ctx: Context | None = None,
) -> Facade:
    return gamma(ns, df / 2, 2, size, dtype, ctx)


def f(
    ns: Namespace, dfnum: Value, dfden: Value, size: ShapeLike | None = None, ctx: Context | None = None
) -> Facade:
    x, y = _gamma_pair(ns, dfnum / 2, dfden / 2, size, ctx)
    return (x * dfden / (y * dfnum)).astype("float32")


def randint(
    ns: Namespace,
    low: int,
    high: int | None = None,
    size: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    ctx: Context | None = None,
    out: Facade | None = None,
) -> Facade:
    low, high = (0, low) if high is None else (low, high)
    if size is None:
        size = () if out is None else out.shape
    dtype = "int64" if dtype is None else dtype
    return ns.call("_npi_random_randint", low=low, high=high, shape=size, dtype=dtype, ctx=ctx, out=out)


def choice(
    ns: Namespace,
    a: ArrayData,
    size: ShapeLike | None = None,
    replace: bool = True,
    p: ArrayData | None = None,
    ctx: Context | None = None,
    out: Facade | None = None,
) -> Facade:
    """Draw from the slices of the array `a`, or from the whole numbers below the number `a`."""
    options = {
        "size": () if size is None else size,
        "replace": replace,
        "weighted": p is not None,
        "ctx": ctx,
    }
    chances = [] if p is None else [as_array(ns, p, a)]
    if is_number(a):
        return ns.call("_npi_choice", *chances, a=a, out=out, **options)
    pool = as_array(ns, a, p)
    return ns.call("take", pool, ns.call("_npi_choice", pool, *chances, **options), out=out)


def multinomial(
    ns: Namespace, n: int, pvals: ArrayData, size: ShapeLike | None = None, ctx: Context | None = None
) -> Facade:
    if isinstance(pvals, Facade):
        return ns.call("_npi_multinomial", pvals, n=n, size=size)
    return ns.call("_npi_multinomial", n=n, pvals=pvals, size=size, ctx=ctx)


def multivariate_normal(
    ns: Namespace,
    mean: ArrayData,
    cov: ArrayData,
    size: ShapeLike | None = None,
    check_valid: str | None = None,
    tol: float | None = None,
) -> Facade:
    """Draw vectors around `mean`. `size` goes in front of the shape that `mean` and `cov` give."""
    require("random.multivariate_normal", "check_valid", check_valid, None, "ignore")
    require("random.multivariate_normal", "tol", tol, None)
    mean, cov = as_array(ns, mean, cov), as_array(ns, cov, mean)
    origin = ns.call("_npi_full_like", mean + cov[..., 0], fill_value=0)
    noise = draw(ns, "normal_n", {"loc": origin, "scale": 1}, None if size is None else as_sizes(size), None)
    return mean + linalg.matmul(ns, linalg.cholesky(ns, cov), noise[..., None])[..., 0]


def permutation(ns: Namespace, x: int | Facade | Sequence[float] | np.ndarray) -> Facade:
    """The slices of an array, or the whole numbers below a number, in random order."""
    return choice(ns, x, x, replace=False) if is_number(x) else ns.call("_shuffle", as_array(ns, x))


def shuffle(ns: Namespace, x: Facade) -> None:
    """Put the slices of `x` itself in random order."""
    x[...] = ns.call("_shuffle", x)
