"""A step for all of a GPU's weights at once. One by one, the host takes longer than the device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..core.devices import Context
from ..core.record import here
from .adaptive import Adam
from .builtin import Step
from .momentum import NAG, SGD
from .updater import Updater

# Their `_move` is only a `_descend`, which takes lists. A subclass may do more, and goes one by one.
_KINDS = SGD, NAG, Adam


def step_together(updater: Any, params: Sequence[tuple[int, Any]], device: Context) -> bool:
    """Update the numbered parameters, unless any needs more than the plain case. A first step does."""
    if not device.gpu or type(updater) is not Updater:
        return False
    optimizer: Any = updater.optimizer
    if type(optimizer) not in _KINDS or optimizer.multi_precision:
        return False
    rows = []
    for index, param in params:
        weight = param._tensors.get(device)
        if not (weight and getattr(weight.source, "is_fresh", False) and updater.states_synced.get(index)):
            return False
        if param._grad_stype != "default" or index not in updater.states:
            return False
        state = updater.states[index]
        held = () if state is None else state if isinstance(state, list | tuple) else (state,)
        tensors = weight, weight.source.grad, *[each._handle for each in held]
        if any(each.data.shape != weight.data.shape for each in tensors[1:]):
            return False
        rows.append((index, tensors))
    optimizer._set_current_context(device.device_id)
    groups: dict[Any, tuple[Step, list[Any]]] = {}
    for index, tensors in rows:
        step = optimizer._next_step(index, device)
        key = step.t, step.lr, step.wd, tensors[0].data.dtype, len(tensors)
        groups.setdefault(key, (step, []))[1].append(tensors)
    site = here()
    for step, group in groups.values():
        optimizer._move(step, *([each.data for each in column] for column in zip(*group)))
        for weight, _, *states in group:
            weight.source.is_fresh = False
            for tensor in weight, *states:
                tensor.touch(site)
    return True
