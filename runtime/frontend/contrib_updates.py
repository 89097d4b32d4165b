"""The optimizer steps of `mx.nd.contrib`. Each function takes its namespace first."""

from __future__ import annotations

from typing import Any

from .array import Array, from_host
from .namespace import Namespace

__all__ = ["adamw_update", "mp_adamw_update", "multi_adamw_update", "multi_mp_adamw_update"]


def _adamw(namespace: Namespace, arrays: Any, rescale: Any, **settings: Any) -> Any:
    device = arrays[0].context
    scale = (
        rescale.as_in_context(device)
        if isinstance(rescale, Array)
        else from_host(namespace, [rescale], device, None)
    )
    return namespace.call(
        "_adamw_update" if len(arrays) == 4 else "_mp_adamw_update", *arrays, scale, **settings
    )


def _each(namespace: Namespace, columns: Any, rescale: Any, rates: Any, out: Any, settings: Any) -> list[Any]:
    settings.pop("size", None)  # It repeats the number of weights.
    return [
        _adamw(namespace, arrays, rescale, lr=lr, wd=wd, eta=eta, out=target, **settings)
        for *arrays, lr, wd, eta, target in zip(
            *columns, *rates, out or [None] * len(columns[0]), strict=True
        )
    ]


def adamw_update(
    namespace: Namespace,
    weight: Any,
    grad: Any,
    mean: Any,
    var: Any,
    rescale_grad: Any,
    lr: float,
    eta: float,
    **settings: Any,
) -> Any:
    """A step of Adam with separate weight decay. `rescale_grad` is a number or an array."""
    return _adamw(namespace, (weight, grad, mean, var), rescale_grad, lr=lr, eta=eta, **settings)


def mp_adamw_update(
    namespace: Namespace,
    weight: Any,
    grad: Any,
    mean: Any,
    var: Any,
    weight32: Any,
    rescale_grad: Any,
    lr: float,
    eta: float,
    **settings: Any,
) -> Any:
    """The same, on a float32 copy of the weight."""
    return _adamw(namespace, (weight, grad, mean, var, weight32), rescale_grad, lr=lr, eta=eta, **settings)


def multi_adamw_update(
    namespace: Namespace,
    weights: Any,
    grads: Any,
    mean: Any,
    var: Any,
    rescale_grad: Any,
    lrs: Any,
    wds: Any,
    etas: Any,
    out: Any = None,
    **settings: Any,
) -> list[Any]:
    """`adamw_update` for lists of arrays."""
    return _each(namespace, (weights, grads, mean, var), rescale_grad, (lrs, wds, etas), out, settings)


def multi_mp_adamw_update(
    namespace: Namespace,
    weights: Any,
    grads: Any,
    mean: Any,
    var: Any,
    weights32: Any,
    rescale_grad: Any,
    lrs: Any,
    wds: Any,
    etas: Any,
    out: Any = None,
    **settings: Any,
) -> list[Any]:
    """`mp_adamw_update` for lists of arrays."""
    return _each(
        namespace, (weights, grads, mean, var, weights32), rescale_grad, (lrs, wds, etas), out, settings
    )
