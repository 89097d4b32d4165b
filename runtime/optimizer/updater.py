"""Updater: an optimizer together with the state that it keeps for each weight."""

from __future__ import annotations

import inspect
import io
from collections.abc import Sequence
from typing import IO, Any

from ..core.compat.dialect import dialect
from ..core.devices import Context
from ..core.formats.files import PathLike, replacing
from ..core.support.memo import per_class
from ..core.support.scopes import aside
from ..frontend.array import Array
from . import state_files
from .optimizer import Index, Optimizer, listed
from .state_files import Shapes


@per_class
def _takes_lists(cls: type[Optimizer]) -> bool:
    """Whether its methods are in 2.0's style. Those from 1.x take an `index`."""
    methods = cls.update, cls.update_multi_precision
    return any("index" not in inspect.signature(method).parameters for method in methods)


class Updater:
    """Applies an optimizer, and keeps its state for each weight.

    Call it as `updater(index, grad, weight)`, or with a list of each.

    Args:
        optimizer: The `Optimizer` to apply.
    """

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[Index, Any] = {}
        self.states_synced: dict[Index, bool] = {}
        self.aggregate_updates = optimizer.aggregate_num > 0

    def __call__(
        self, index: Index | Sequence[Index], grad: Array | Sequence[Array], weight: Array | Sequence[Array]
    ) -> None:
        optimizer = self.optimizer
        as_lists = dialect.gluon2 and _takes_lists(type(optimizer))
        with aside():
            for key, slope, array in zip(*listed(index, grad, weight)):
                optimizer._set_current_context(array.context.device_id)
                arguments = (key, array, slope, self._state_for(key, array))
                optimizer.update_multi_precision(*([each] if as_lists else each for each in arguments))

    def _state_for(self, index: Index, weight: Array) -> object:
        if index not in self.states:
            self.states[index] = self.optimizer.create_state_multi_precision(index, weight)
        elif not self.states_synced.get(index, True):
            self.states[index] = self.sync_state_context(self.states[index], weight.context)
        self.states_synced[index] = True
        return self.states[index]

    def sync_state_context(self, state: Any, context: Context) -> Any:
        if isinstance(state, list | tuple):
            return type(state)(self.sync_state_context(each, context) for each in state)
        return state.as_in_context(context) if isinstance(state, Array) else state

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """The states and, with `dump_optimizer`, the optimizer's settings and step counts."""
        stream = io.BytesIO()
        state_files.dump(stream, self.states, self.optimizer if dump_optimizer else None)
        return stream.getvalue()

    def _save(self, path: PathLike, dump_optimizer: bool = False) -> None:
        with replacing(path) as stream:
            state_files.dump(stream, self.states, self.optimizer if dump_optimizer else None)

    def _load(self, stream: IO[bytes], source: str, shapes: Shapes | None = None) -> None:
        stream.seek(0)
        self.states, self.optimizer = state_files.load(stream, self.optimizer, source, shapes or {})
        self.states_synced = dict.fromkeys(self.states, False)

    def set_states(
        self, states: bytes, source: str = "the saved state", shapes: Shapes | None = None
    ) -> None:
        """Restore what `get_states` gave, here or in MXNet, if it fits weights of these `shapes`."""
        self._load(io.BytesIO(states), source, shapes)


def get_updater(optimizer: Optimizer) -> Updater:
    return Updater(optimizer)
