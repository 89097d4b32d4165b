"""The optimizer steps of `mx.nd.contrib`. Each function takes its namespace first."""

from __future__ import annotations

from collections.abc import Sequence

from .array import Array, from_host
from .namespace import Namespace

__all__ = ["adamw_update", "mp_adamw_update", "multi_adamw_update", "multi_mp_adamw_update"]


def _adamw(
    namespace: Namespace, arrays: Sequence[Array], rescale: Array | float, **settings: object
) -> Array:
    device = arrays[0].context
    scale = (
        rescale.as_in_context(device)
        if isinstance(rescale, Array)
        else from_host(namespace, [rescale], device, None)
    )
    return namespace.call(
        "_adamw_update" if len(arrays) == 4 else "_mp_adamw_update", *arrays, scale, **settings
    )


def _each(
    namespace: Namespace,
    columns: Sequence[Sequence[Array]],
    rescale: Array | float,
    rates: Sequence[Sequence[float]],
    out: Sequence[Array] | None,
    settings: dict[str, object],
) -> list[Array]:
    settings.pop("size", None)  # It repeats the number of weights.
    targets: Sequence[Array | None] = out if out else [None for _ in columns[0]]
    steps = zip(zip(*columns, strict=True), zip(*rates, strict=True), targets, strict=True)
    return [
        _adamw(namespace, arrays, rescale, lr=lr, wd=wd, eta=eta, out=target, **settings)
        for arrays, (lr, wd, eta), target in steps
    ]


def adamw_update(
    namespace: Namespace,
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    rescale_grad: Array | float,
    lr: float,
    eta: float,
    **settings: object,
) -> Array:
    """A step of Adam with separate weight decay. `rescale_grad` is a number or an array."""
    return _adamw(namespace, (weight, grad, mean, var), rescale_grad, lr=lr, eta=eta, **settings)


def mp_adamw_update(
    namespace: Namespace,
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    weight32: Array,
    rescale_grad: Array | float,
    lr: float,
    eta: float,
    **settings: object,
) -> Array:
    """`adamw_update` on a float32 copy of the weight."""
    return _adamw(namespace, (weight, grad, mean, var, weight32), rescale_grad, lr=lr, eta=eta, **settings)


def multi_adamw_update(
    namespace: Namespace,
    weights: Sequence[Array],
    grads: Sequence[Array],
    mean: Sequence[Array],
    var: Sequence[Array],
    rescale_grad: Array | float,
    lrs: Sequence[float],
    wds: Sequence[float],
    etas: Sequence[float],
    out: Sequence[Array] | None = None,
    **settings: object,
) -> list[Array]:
    """`adamw_update` for lists of arrays."""
    return _each(namespace, (weights, grads, mean, var), rescale_grad, (lrs, wds, etas), out, settings)


def multi_mp_adamw_update(
    namespace: Namespace,
    weights: Sequence[Array],
    grads: Sequence[Array],
    mean: Sequence[Array],
    var: Sequence[Array],
    weights32: Sequence[Array],
    rescale_grad: Array | float,
    lrs: Sequence[float],
    wds: Sequence[float],
    etas: Sequence[float],
    out: Sequence[Array] | None = None,
    **settings: object,
) -> list[Array]:
    """`mp_adamw_update` for lists of arrays."""
    return _each(
        namespace, (weights, grads, mean, var, weights32), rescale_grad, (lrs, wds, etas), out, settings
    )
