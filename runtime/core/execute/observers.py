"""Observers of the ops and blocks that a thread runs: the debugger, the profiler and `--values`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from .. import record
from ..eager.tensor import Tensor
from ..ir.graph import Graph, Node
from ..ir.op import Op
from ..record import Frame, Site
from ..support.scopes import ThreadModes
from ..watch.values import ValueWatch


class OpObserver(Protocol):
    """Is told of each op, and of each op's gradient, once it has run."""

    def ran(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        site: Site | None,
        frame: Frame | None,
        node: Node | None,
        graph: int | None,
        seconds: float,
        /,
    ) -> None: ...

    def differentiated(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        grads: Sequence[Tensor],
        found: Sequence[Tensor],
        site: Site | None,
        /,
    ) -> None: ...


class BlockObserver(Protocol):
    """Is told of each block's call and each graph's run. The arrays are tensors or traced values."""

    def block_entered(self, block: object, frame: Frame, inputs: Mapping[str, Any]) -> None: ...
    def block_returned(self, block: object, frame: Frame, handles: Sequence[Any]) -> None: ...
    def running(self, graph: Graph, inputs: Sequence[Tensor]) -> AbstractContextManager[None]: ...


class Observing(ThreadModes):
    """This thread's observers."""

    observer: OpObserver | None = None  # in place of the recorder's value watch
    activations: BlockObserver | None = None  # the debugger's
    on_model_call: Callable[..., None] | None = (
        None  # given each outermost block or Module, and its arguments
    )
    graph: int | None = None  # the log's id of the graph that is running


observing = Observing()


def observer() -> OpObserver | None:
    """What is to be told of each of the user's ops, if anything."""
    if observing.observer is not None:
        return observing.observer
    recorder = record.current()
    return recorder.companion(ValueWatch) if recorder and recorder.watches_values else None
