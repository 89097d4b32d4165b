"""Concrete arrays inside a trace, which become constants: those that its code makes, and outer ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..eager.tensor import Tensor, Version
from ..ir.graph import Node, Value, Variable
from ..record import call_stack, here
from .traced import Traced


class FixedArrays:
    """Tracks reads and writes of the concrete arrays that one trace meets.

    What one trace knows of their storage. An array is *own* if the traced code made it.
    """

    def __init__(self, started: int) -> None:
        self._started, self._count = started, 0
        self._constants: dict[Version, dict[int, Value]] = {}
        self._computed_from: dict[Version, set[Version]] = {}  # own storage: the outer storage behind it
        self._undo: list[tuple[Tensor, Any, int]] = []
        self.promoted: dict[Version, Traced] = {}  # own storage that was given a traced value
        self.sealed: set[Version] = set()
        self.stamps: dict[Version, int] = {}  # The graph is right while these counts of writes hold.

    def is_own(self, tensor: Tensor) -> bool:
        return tensor.version.born > self._started

    def _outer_storage(self, tensor: Tensor) -> set[Version]:
        return self._computed_from.get(tensor.version, set()) if self.is_own(tensor) else {tensor.version}

    def constant(self, tensor: Tensor) -> Value:
        """A variable that reads `tensor` on each run, so later writes and its gradient are followed."""
        known = self._constants.setdefault(tensor.version, {})
        if tensor.id not in known:
            name, self._count = f"constant{self._count}", self._count + 1
            known[tensor.id] = Value(
                Node(Variable(), (), name, site=here(), frame=call_stack.frame, binding=tensor)
            )
            for storage in self._computed_from.get(tensor.version, ()):
                self.stamps.setdefault(storage, storage.count)
        return known[tensor.id]

    def computed(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        if behind := set().union(*map(self._outer_storage, inputs)):
            for tensor in filter(self.is_own, outputs):
                self._computed_from.setdefault(tensor.version, set()).update(behind)

    def before_write(self, tensor: Tensor) -> None:
        if not self.is_own(tensor):
            self._undo.append((tensor, tensor.copy_of_data(), tensor.version.count))
            return
        for value in self._constants.pop(tensor.version, {}).values():  # Earlier uses keep what they saw.
            seen = value.node.binding
            value.node.binding = Tensor(seen.copy_of_data(), seen.device, seen.origin)

    def reads_what_it_wrote(self) -> bool:
        """Whether the graph uses an outer array that the traced code changes, which it would do only once."""
        return any(each.version in self._constants or each.version in self.stamps for each, *_ in self._undo)

    def undo_outer_writes(self) -> None:
        """The code is about to run again, eagerly."""
        while self._undo:
            tensor, data, count = self._undo.pop()
            tensor.data[...], tensor.version.count = data, count
