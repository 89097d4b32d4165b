"""The debugger's store of activations: detached from the tape, by call and output, within a memory budget."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from ..eager.tensor import Tensor
from ..record import BlockIdentity, Site

BUDGET_BYTES = 1 << 30
MAX_CALLS = 1000  # of one block or op in a pass; the latest are kept


class Held:
    """A tensor's storage, without its tape or lineage. `data` is None if the budget had no room."""

    __slots__ = ("__weakref__", "_budget", "_bytes", "_count", "_version", "data", "device", "dtype", "shape")

    def __init__(self, tensor: Tensor, data: Any, budget: Budget, size: int) -> None:
        self._budget, self._bytes = budget, size
        budget.used += size
        self.data, self.device, self.shape, self.dtype = data, tensor.device, tensor.shape, tensor.dtype
        self._version = tensor.version if data is tensor.data else None
        self._count = tensor.version.count

    def __del__(self) -> None:
        self._budget.used -= self._bytes

    @property
    def is_overwritten(self) -> bool:
        return self._version is not None and self._version.count != self._count

    @property
    def caveat(self) -> str:
        """Why `data` may no longer be what was computed."""
        if self._version is None:
            return ""
        if self.is_overwritten:
            site = self._version.site
            where = f" at {site}" if site else ""
            return f"It has since been written in place{where}. :watch keeps a copy from the next pass on."
        return "It is shared with NumPy or DLPack, which may have written to it." * self._version.is_lent


class Budget:
    """The memory that kept activations may take.

    Storage that several blocks and ops return is counted once.
    """

    def __init__(self) -> None:
        self.used = 0
        self._shared: weakref.WeakValueDictionary[int, Held] = weakref.WeakValueDictionary()

    def hold(self, tensor: Tensor, is_watched: bool) -> Held:
        if is_watched:
            return Held(tensor, tensor.copy_of_data(), self, 0)
        if (held := self._shared.get(tensor.id)) and held.data is tensor.data and not held.is_overwritten:
            return held
        size = 0 if tensor.origin.is_weight else tensor.data.nbytes
        if self.used + size > BUDGET_BYTES:
            return Held(tensor, None, self, 0)
        held = self._shared[tensor.id] = Held(tensor, tensor.data, self, size)
        return held


@dataclass(eq=False, slots=True)
class Track:
    """The outputs of one block, node or parameter in the latest pass that reached it.

    The keys of `calls` sort as Python made the calls. An output that no graph computed is None.
    """

    name: str = ""
    output_names: tuple[str, ...] = ()
    site: Site | None = None
    calls: dict[tuple[int, ...], list[Held | None]] = field(default_factory=dict)
    turns: dict[Hashable, int] = field(default_factory=dict)  # how often each value has come in this pass
    in_pass: Hashable = None
    step: int = 0
    serial: int = 0  # greater for a later pass
    dropped: int = 0  # calls
    is_recorded: bool = False
    is_training: bool = False
    on_pass_end: list[Callable[[Track], None]] = field(default_factory=list)  # It is watched if there is any.

    def in_order(self) -> list[list[Held | None]]:
        return [outputs for _, outputs in sorted(self.calls.copy().items())]

    def outputs_at(self, place: tuple[int, ...], count: int) -> list[Held | None]:
        if (outputs := self.calls.get(place)) is None:
            outputs = self.calls[place] = [None] * count
            if len(self.calls) > MAX_CALLS:
                del self.calls[next(iter(self.calls))]
                self.dropped += 1
        return outputs


@dataclass(eq=False, slots=True)
class Owner:
    """A block or a bound Symbol's graph, with what is kept for as long as that lives."""

    number: int
    subject: weakref.ref[Any]
    identity: BlockIdentity | None
    returned: Track = field(default_factory=Track)
    nodes: dict[str, Track] = field(default_factory=dict)
    # Only a first eager call has nodes. Later ones find their names by line, op and turn.
    eager_names: dict[Hashable, str] = field(default_factory=dict)
    eager_turns: dict[Hashable, int] = field(default_factory=dict)
    eager_pass: int = 0
