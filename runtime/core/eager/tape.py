"""What the forward pass leaves for the backward pass."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import BadArgument
from ..ir.graph import next_id
from ..ir.op import Op
from ..record import Site
from ..state import state
from .tensor import Tensor, Version


@dataclass(eq=False, slots=True)
class Leaf:
    """The source of an array that collects its gradient. `is_fresh` is cleared by whoever consumes it."""

    grad: Tensor
    request: str
    is_fresh: bool = False


class Output(NamedTuple):
    entry: Entry
    position: int


@dataclass(eq=False, slots=True)
class Link:
    """The source of an array that was computed from recorded ones, through ops that have no gradient.

    A backward pass sends nothing along it, but still reaches `sources`, and so gives their leaves zeros.
    """

    sources: Sequence[Any]
    moves: Sequence[tuple[int, Any]] = ()  # as in `Entry`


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
        "moves",
        "op",
        "outputs",
        "peers",
        "place",
        "pullback",
        "returned",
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
        self.training, self.is_freed, self.place = state.training, False, state.place or state.frame
        self.returned: Any = None  # by the user's own backward, which a review must not run again
        self.sources = [tensor.source for tensor in inputs]
        self.peers: Sequence[Any] = ()  # further sources that a pass reaches, with no gradient for them
        if Link in map(type, self.sources):
            self.peers = [source for source in self.sources if type(source) is Link]
            self.sources = [None if type(source) is Link else source for source in self.sources]
        # What a backward pass does to moving averages, each after the inputs that feed its layer, as bits.
        self.moves: Sequence[tuple[int, Any]] = ()
        self.inputs = [Saved(tensor.detached(), tensor.version.count) for tensor in inputs]
        self.outputs = [Saved(tensor.detached(), tensor.version.count) for tensor in outputs]

    def keep_own_copy(self, storage: Version) -> None:
        """Copy the inputs that live in `storage`, which is about to be overwritten."""
        for index, (tensor, _) in enumerate(self.inputs):
            if tensor.version is storage:
                self.inputs[index] = Saved(Tensor(tensor.copy_of_data(), tensor.device, tensor.origin), 0)

    def free(self) -> None:
        self.inputs, self.outputs, self.sources, self.pullback, self.is_freed = [], [], [], None, True
        self.peers = self.moves = ()
        self.returned = None


def is_tracked(tensor: Tensor) -> bool:
    return tensor.source is not None and type(tensor.source) is not Link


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
    elif sources := [tensor.source for tensor in inputs if tensor.source is not None]:
        link = sources[0] if len(sources) == 1 and type(sources[0]) is Link else Link(sources)
        for tensor in outputs:
            tensor.source = link


def reach_also(tensor: Tensor, sources: Sequence[Any]) -> None:
    """Have a pass from `tensor`, the result of an op, reach `sources` as well."""
    if type(tensor.source) is Output:
        tensor.source.entry.peers = [*tensor.source.entry.peers, *sources]
    elif sources:
        tensor.source = Link([tensor.source, *sources])


def behind(sources: Iterable[Any], stop: Container[Any] = ()) -> list[Entry | Link]:
    """All that a pass from `sources` reaches, depth first and inputs first. MXNet runs it in reverse."""
    order: list[Entry | Link] = []
    seen: set[Entry | Link] = set()
    stack: list[tuple[Any, Iterator[Any]]] = [(None, iter(sources))]
    while stack:
        for source in stack[-1][1]:
            node = source.entry if type(source) is Output else source
            if node is not None and type(node) is not Leaf and node not in seen and source not in stop:
                seen.add(node)
                stack.append((node, iter(reached_by(node))))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


def reached_by(node: Entry | Link) -> Sequence[Any]:
    return [*node.sources, *node.peers] if type(node) is Entry and node.peers else node.sources


def attach_grad(tensor: Tensor, request: str = "write", grad: Tensor | None = None) -> None:
    if request not in ("write", "add", "null"):
        raise BadArgument(f"grad_req must be 'write', 'add' or 'null', not {request!r}")
    if request == "null":
        tensor.source = None
        return
    if not tensor.origin.is_weight:
        tensor.origin = tensor.origin.then("leaf", tensor.origin.made)
    if grad is None:
        zeros = tensor.device.xp.zeros_like(tensor.data)
        grad = Tensor(zeros, tensor.device, tensor.origin.then("gradient", tensor.origin.made))
    tensor.source = Leaf(grad, request)


def grad_of(tensor: Tensor) -> Tensor | None:
    if not isinstance(tensor.source, Leaf):
        return None
    tensor.source.grad.version.reads += 1
    return tensor.source.grad
