"""MXNet's updates for sparse gradients, which leave alone the rows that a batch did not use."""

from __future__ import annotations

from typing import Any

from ..frontend.array import Array
from .updater import Updater


def _arrays(held: Any) -> list[Any]:
    if isinstance(held, list | tuple):
        return [array for each in held for array in _arrays(each)]
    return [held] if isinstance(held, Array) else []


def update_used_rows(updater: Updater, index: int, grad: Any, weight: Any) -> None:
    """A dense update, after which rows whose gradient is zero get back their weights and states."""
    if not getattr(updater.optimizer, "lazy_update", False):
        updater(index, grad, weight)
        return
    unused = ~grad._handle.data.reshape(len(grad), -1).any(axis=1)
    tensors = [
        x._handle for x in _arrays([weight, updater._state_for(index, weight)]) if x.shape == weight.shape
    ]
    before = [tensor.data[unused] for tensor in tensors]
    updater(index, grad, weight)
    for tensor, rows in zip(tensors, before):
        tensor.data[unused] = rows
