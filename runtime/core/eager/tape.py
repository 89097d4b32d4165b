"""What the forward pass leaves for the backward pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import BadArgument
from ..ir.graph import next_id
from ..ir.op import Op
from ..record import Site
from ..state import state
from .tensor import Tensor, Version

# The source of an array that was computed from a recorded one, through an op that has no gradient.
UNTRACKED = "untracked"


@dataclass(eq=False, slots=True)
class Leaf:
    """The source of an array that collects its gradient. `is_fresh` is cleared by whoever consumes it."""

    grad: Tensor
    request: str
    is_fresh: bool = False


class Output(NamedTuple):
    entry: Entry
    position: int


class Saved(NamedTuple):
    """An array as an op saw it. The tensor itself may later be pointed at other storage."""

    tensor: Tensor
    version: int


class Entry:
    """One recorded op. It holds detached outputs, so that the tape has no reference cycles."""

    __slots__ = (
        "id",
        "inputs",
        "is_freed",
        "op",
        "outputs",
        "peers",
        "pullback",
        "site",
        "sources",
        "training",
    )

    def __init__(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        site: Site | None,
        pullback: Any,
    ) -> None:
        self.id, self.op, self.site, self.pullback = next_id(), op, site, pullback
        self.training, self.is_freed = state.training, False
        self.sources = [tensor.source if is_tracked(tensor) else None for tensor in inputs]
        self.peers: Sequence[Any] = ()  # see `join`
        self.inputs = [Saved(tensor.detached(), tensor.version.count) for tensor in inputs]
        self.outputs = [Saved(tensor.detached(), tensor.version.count) for tensor in outputs]

    def keep_own_copy(self, storage: Version) -> None:
        """Copy the inputs that live in `storage`, which is about to be overwritten."""
        for index, (tensor, _) in enumerate(self.inputs):
            if tensor.version is storage:
                self.inputs[index] = Saved(Tensor(tensor.copy_of_data(), tensor.device, tensor.origin), 0)

    def free(self) -> None:
        self.inputs, self.outputs, self.sources, self.pullback, self.is_freed = [], [], [], None, True
        self.peers = ()


def is_tracked(tensor: Tensor) -> bool:
    return tensor.source is not None and tensor.source is not UNTRACKED


def record_op(
    op: Op,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    site: Site | None,
    pullback: Any = None,
) -> None:
    if op.differentiable and any(map(is_tracked, inputs)):
        entry = Entry(op, inputs, outputs, site, pullback)
        for position, tensor in enumerate(outputs):
            tensor.source = Output(entry, position)
    elif any(tensor.source is not None for tensor in inputs):
        for tensor in outputs:
            tensor.source = UNTRACKED


def join(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    """MXNet tapes a graph as one op, so a pass from any output gives zeros to what only the others need."""
    sources = [tensor.source for tensor in inputs if is_tracked(tensor)]
    for tensor in outputs:
        if isinstance(tensor.source, Output) and tensor.source not in sources:
            tensor.source.entry.peers = sources


def attach_grad(tensor: Tensor, request: str = "write", grad: Tensor | None = None) -> None:
    if request not in ("write", "add", "null"):
        raise BadArgument(f"grad_req must be 'write', 'add' or 'null', not {request!r}")
    if request == "null":
        tensor.source = None
        return
    grad = grad or Tensor(tensor.device.xp.zeros_like(tensor.data), tensor.device, tensor.origin)
    tensor.source = Leaf(grad, request)


def grad_of(tensor: Tensor) -> Tensor | None:
    return tensor.source.grad if isinstance(tensor.source, Leaf) else None
