"""`mx.nd.random` and `mx.sym.random`. Each function takes its namespace first."""

from __future__ import annotations

from typing import Any

from .namespace import Namespace

__all__ = ["normal", "randn", "uniform"]


def _draw(namespace: Namespace, op_name: str, shape: Any, dtype: Any, out: Any, **keywords: Any) -> Any:
    if out is not None:
        shape, dtype, keywords["ctx"] = out.shape, out.dtype, out.context
    return namespace.call(op_name, shape=shape or None, dtype=dtype, out=out, **keywords)


def uniform(
    namespace: Namespace,
    low: Any = 0,
    high: Any = 1,
    shape: Any = None,
    dtype: Any = None,
    ctx: Any = None,
    out: Any = None,
    **keywords: Any,
) -> Any:
    """Draw uniformly from [low, high)."""
    return _draw(namespace, "_random_uniform", shape, dtype, out, low=low, high=high, ctx=ctx, **keywords)


def normal(
    namespace: Namespace,
    loc: Any = 0,
    scale: Any = 1,
    shape: Any = None,
    dtype: Any = None,
    ctx: Any = None,
    out: Any = None,
    **keywords: Any,
) -> Any:
    """Draw from a normal distribution."""
    return _draw(namespace, "_random_normal", shape, dtype, out, loc=loc, scale=scale, ctx=ctx, **keywords)


def randn(namespace: Namespace, *shape: int, **keywords: Any) -> Any:
    """Draw from a normal distribution, with the shape given as separate arguments."""
    return normal(namespace, shape=shape, **keywords)
