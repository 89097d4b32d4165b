"""`mx.npx.random`."""

from __future__ import annotations

from typing import Any

from ...core.errors import BadArgument
from ..namespace import Namespace
from .random import draw, seed

__all__ = ["bernoulli", "categorical", "normal_n", "seed", "uniform_n"]


def bernoulli(
    ns: Namespace,
    prob: Any = None,
    logit: Any = None,
    size: Any = None,
    dtype: Any = None,
    ctx: Any = None,
    out: Any = None,
) -> Any:
    """Draw 1 with the chance `prob`, or the chance that `logit` stands for, and otherwise 0."""
    if (prob is None) == (logit is None):
        raise BadArgument("bernoulli takes exactly one of prob and logit", op="bernoulli")
    parameter = {"prob": prob} if logit is None else {"logit": logit}
    return draw(ns, "bernoulli", parameter, size, ctx, out, dtype=dtype, is_logit=logit is not None)


def normal_n(
    ns: Namespace,
    loc: Any = 0.0,
    scale: Any = 1.0,
    batch_shape: Any = None,
    dtype: Any = None,
    ctx: Any = None,
) -> Any:
    """Normal draws, with `batch_shape` in front of the parameters' shape."""
    return draw(ns, "normal_n", {"loc": loc, "scale": scale}, batch_shape, ctx, dtype=dtype)


def uniform_n(
    ns: Namespace,
    low: Any = 0.0,
    high: Any = 1.0,
    batch_shape: Any = None,
    dtype: Any = None,
    ctx: Any = None,
) -> Any:
    """Uniform draws, with `batch_shape` in front of the parameters' shape."""
    return draw(ns, "uniform_n", {"low": low, "high": high}, batch_shape, ctx, dtype=dtype)


def categorical(
    ns: Namespace, data: Any, shape: Any = None, get_prob: bool = False, dtype: Any = None, out: Any = None
) -> Any:
    """Draw positions along the last axis of `data`, which holds their chances."""
    return ns.call("_sample_multinomial", data, shape=shape, get_prob=get_prob, dtype=dtype, out=out)
