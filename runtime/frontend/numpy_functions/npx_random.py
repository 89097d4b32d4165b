"""`mx.npx.random`: the samplers that NumPy lacks."""

from __future__ import annotations

from ...core.devices import Context
from ...core.errors import BadArgument
from ..facade import Facade
from ..namespace import Namespace
from ..type_aliases import ArrayData, DTypeLike, ShapeLike
from .random import draw, seed

__all__ = ["bernoulli", "categorical", "normal_n", "seed", "uniform_n"]


def bernoulli(
    ns: Namespace,
    prob: ArrayData | None = None,
    logit: ArrayData | None = None,
    size: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    ctx: Context | None = None,
    out: Facade | None = None,
) -> Facade:
    """Draw 1 with the chance `prob`, or the chance that `logit` stands for, and otherwise 0."""
    given = {name: each for name, each in (("prob", prob), ("logit", logit)) if each is not None}
    if len(given) != 1:
        raise BadArgument("bernoulli takes exactly one of prob and logit", op="bernoulli")
    return draw(ns, "bernoulli", given, size, ctx, out, dtype=dtype, is_logit=logit is not None)


def normal_n(
    ns: Namespace,
    loc: ArrayData = 0.0,
    scale: ArrayData = 1.0,
    batch_shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    ctx: Context | None = None,
) -> Facade:
    """Normal draws, with `batch_shape` in front of the parameters' shape."""
    return draw(ns, "normal_n", {"loc": loc, "scale": scale}, batch_shape, ctx, dtype=dtype)


def uniform_n(
    ns: Namespace,
    low: ArrayData = 0.0,
    high: ArrayData = 1.0,
    batch_shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    ctx: Context | None = None,
) -> Facade:
    """Uniform draws, with `batch_shape` in front of the parameters' shape."""
    return draw(ns, "uniform_n", {"low": low, "high": high}, batch_shape, ctx, dtype=dtype)


def categorical(
    ns: Namespace,
    data: Facade,
    shape: ShapeLike | None = None,
    get_prob: bool = False,
    dtype: DTypeLike | None = None,
    out: Facade | None = None,
) -> Facade:
    """Draw positions along the last axis of `data`, which holds their chances."""
    return ns.call("_sample_multinomial", data, shape=shape, get_prob=get_prob, dtype=dtype, out=out)
