"""The Protocol through which tracing uses a Gluon Parameter."""

from __future__ import annotations

from typing import Protocol, runtime_checkable

from ..devices import Context
from ..eager.tensor import Tensor
from ..shapes.cells import Type
from ..shapes.declarations import Declaration


@runtime_checkable
class Weight(Protocol):
    """The members of a Gluon Parameter that tracing uses, through the `binding` of its variable."""

    name: str

    def _declaration(self) -> Declaration: ...
    def _is_deferred(self) -> bool: ...
    def _learn(self, shape: tuple[int | None, ...], because: list[int | None] | None = None) -> None: ...
    def _finish_deferred_init(self, found: Type | None = None) -> None: ...
    def _tensor(self, device: Context | None) -> Tensor: ...
