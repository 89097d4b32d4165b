"""The trainer's fast path: one step of a built-in optimizer for all of a device's weights at once."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Protocol

import numpy as np

from ..core.compat.module_paths import is_ours
from ..core.devices import Context
from ..core.devices.array_module import Array as RawArray
from ..core.eager.tensor import Tensor
from ..core.record import Site, here
from ..core.sparse.arrays import Sparse
from ..core.support.scopes import aside
from .adaptive import Adam
from .builtin import BuiltIn, Step
from .momentum import NAG, SGD
from .updater import Updater

# Their `_move` is only a `_descend`, which takes lists. One by one, Python takes longer than the kernels.
_TAKE_LISTS = SGD, NAG, Adam
_SEVERAL = list, tuple
_SKIPPED = {
    name: getattr(BuiltIn, name) for name in ("update_multi_precision", "update", "fused_step", "step")
}


class _Trained(Protocol):
    """A Gluon `Parameter`."""

    _tensors: dict[Context, Tensor]


def step_together(updater: object, params: Sequence[tuple[int, _Trained]], device: Context) -> bool:
    """Update the numbered parameters, unless any needs more than the plain case. A first step does."""
    if type(updater) is not Updater:
        return False
    optimizer: Any = updater.optimizer
    if not is_ours(type(optimizer)) or optimizer.multi_precision:
        return False
    if any(getattr(getattr(optimizer, name), "__func__", None) is not own for name, own in _SKIPPED.items()):
        return False
    rows = []
    for index, param in params:
        weight = param._tensors.get(device)
        if not (weight and getattr(weight.source, "is_fresh", False) and updater.states_synced.get(index)):
            return False
        if index not in updater.states:
            return False
        state, tensors = updater.states[index], [weight, weight.source.grad]
        for each in () if state is None else state if isinstance(state, _SEVERAL) else (state,):
            tensors.append(getattr(each, "_handle", None))
        arrays, shape = [], weight.data.shape
        for each in tensors:
            if type(each) is not Tensor or each.data.shape != shape:
                return False
            arrays.append(each.data)
        rows.append((index, tensors, arrays))
    optimizer._set_current_context(device.device_id)
    site, as_lists = here(), type(optimizer) in _TAKE_LISTS
    groups: dict[Hashable, tuple[Step, list[tuple[list[Tensor], list[RawArray]]]]] = {}
    with aside(), np.errstate(all="ignore"):
        for index, tensors, arrays in rows:
            step = optimizer._next_step(index, device)
            if as_lists and Sparse not in map(type, arrays):
                key = step.t, step.lr, step.wd, arrays[0].dtype, len(arrays)
                groups.setdefault(key, (step, []))[1].append((tensors, arrays))
            else:
                optimizer._apply(step, *arrays)
                _note_stepped(tensors, site)
        for step, group in groups.values():
            optimizer._move(step, *map(list, zip(*[arrays for _, arrays in group])))
            for tensors, _ in group:
                _note_stepped(tensors, site)
    return True


def _note_stepped(tensors: Sequence[Tensor], site: Site | None) -> None:
    """They are a weight, its gradient and its states."""
    tensors[0].source.is_fresh = False
    for tensor in tensors[0], *tensors[2:]:
        tensor.touch(site)
