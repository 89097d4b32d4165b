"""The autograd tape: what the forward pass records for the backward pass."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from ..devices import Context
from ..errors import BadArgument
from ..grad_mode import grad_mode
from ..ir.env import Array
from ..ir.graph import Node, next_id
from ..ir.op import Op
from ..record import Frame, Site, call_stack
from ..sparse.arrays import stype_of, zeros_on
from ..support.scopes import ThreadModes
from .tensor import Tensor, Version


@dataclass(eq=False, slots=True)
class Leaf:
    """A leaf of the tape, with its gradient buffer. `is_fresh` is cleared by whoever consumes it."""

    grad: Tensor
    request: str
    is_fresh: bool = False


class Output(NamedTuple):
    """An array's place on the tape, as one output of a recorded op."""

    entry: Entry
    position: int


@dataclass(eq=False, slots=True)
class Link:
    """A tape node for an array that depends on recorded ones only through ops with no gradient.

    A backward pass sends nothing along it, but still reaches `sources`, and so gives their leaves zeros.
    """

    sources: Sequence[Source]
    moves: Sequence[tuple[int, Any]] = ()  # as in `Entry`
    peers = ()


Source = Leaf | Output | Link | None  # an array's place on the tape


class TapeModes(ThreadModes):
    """This thread's settings for recording and replaying the tape."""

    place: Node | Frame | None = None  # a graph's node that is running, or the call of a replayed op
    loss_scale = 1.0  # what AMP has multiplied the loss by, inside `scale_loss`
    is_replaying = False  # a graph that ran compiled runs again op by op, for its gradient
    is_reviewing = False  # a step that gave NaN runs again, which must change nothing


tape_modes = TapeModes()


class Entry:
    """One op on the tape, with its inputs and outputs as it saw them.

    Those are held without their places on the tape, so there are no cycles.

    A tape has thousands, so `held` is flat: the data, version, count of writes, origin and device of each.
    """

    __slots__ = (
        "held",
        "id",
        "is_freed",
        "is_sparse",
        "moves",
        "op",
        "peers",
        "place",
        "pullback",
        "returned",
        "site",
        "sources",
        "training",
    )

    def __init__(
        self, op: Op, sources: list[Source], tensors: Sequence[Tensor], site: Site | None, pullback: object
    ) -> None:
        self.id, self.op, self.site = next_id(), op, site
        self.pullback: Any = pullback  # of a compiled graph, or of the user's own op
        self.training, self.is_freed = grad_mode.training, False
        self.place = tape_modes.place or call_stack.frame
        self.returned: Any = None  # by the user's own backward, which a review must not run again
        self.is_sparse = False  # It ran by a sparse form, and its gradient is not for the compiler.
        self.sources = sources
        self.peers: Sequence[Source] = ()  # further sources that a pass reaches, with no gradient for them
        # What a backward pass does to moving averages, each after the inputs that feed its layer, as bits.
        self.moves: Sequence[tuple[int, Any]] = ()
        self.held: list[Any] = []
        for each in tensors:
            self.held += each.data, each.version, each.version.count, each.origin, each.device

    def tensor(self, position: int) -> Tensor:
        """An input or, after those, an output."""
        data, version, _, origin, device = self.held[5 * position : 5 * position + 5]
        return Tensor(data, device, origin, version)

    @property
    def inputs(self) -> list[Tensor]:
        return list(map(self.tensor, range(len(self.sources))))

    @property
    def outputs(self) -> list[Tensor]:
        return list(map(self.tensor, range(len(self.sources), len(self.held) // 5)))

    @property
    def device(self) -> Context:
        device: Context = self.held[-1]
        return device

    @property
    def arrays(self) -> list[Any]:
        return self.held[::5]

    @property
    def versions(self) -> list[Version]:
        return self.held[1::5]

    @property
    def is_untouched(self) -> bool:
        """Whether nothing that it holds has been written to since."""
        return list(map(_count_of, self.held[1::5])) == self.held[2::5]

    def written_since(self) -> list[int]:
        return [at for at, (now, then) in enumerate(zip(self.versions, self.held[2::5])) if now.count != then]

    def keep_own_copy(self, storage: Version) -> None:
        """Copy the inputs that live in `storage`, which is about to be overwritten."""
        for position, tensor in enumerate(self.inputs):
            if tensor.version is storage:
                self.held[5 * position : 5 * position + 3] = tensor.copy_of_data(), Version(next_id()), 0

    def free(self) -> None:
        self.held, self.sources, self.pullback, self.is_freed = [], [], None, True
        self.peers = self.moves = ()
        self.returned = None


_count_of = attrgetter("count")


def is_tracked(tensor: Tensor) -> bool:
    return tensor.source is not None and type(tensor.source) is not Link


def record_op(
    op: Op,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    site: Site | None,
    pullback: object = None,
) -> None:
    sources = [tensor.source for tensor in inputs]
    kinds = set(map(type, sources))
    if op.differentiable and (Output in kinds or Leaf in kinds):
        entry = Entry(op, sources, [*inputs, *outputs], site, pullback)
        if Link in kinds:
            entry.peers = [source for source in sources if type(source) is Link]
            entry.sources = [None if type(source) is Link else source for source in sources]
        for position, tensor in enumerate(outputs):
            tensor.source = tuple.__new__(Output, (entry, position))  # in half the time of its constructor
    elif sources := [source for source in sources if source is not None]:
        link = sources[0] if len(sources) == 1 and type(sources[0]) is Link else Link(sources)
        for tensor in outputs:
            tensor.source = link


def reach_also(tensor: Tensor, sources: Sequence[Source]) -> None:
    """Have a pass from `tensor`, the result of an op, reach `sources` as well."""
    if type(tensor.source) is Output:
        tensor.source.entry.peers = [*tensor.source.entry.peers, *sources]
    elif sources:
        tensor.source = Link([tensor.source, *sources])


def behind(sources: Iterable[Source], stop: Container[Source] = ()) -> list[Entry | Link]:
    """All that a pass from `sources` reaches, depth first and inputs first. MXNet runs it in reverse."""
    order: list[Entry | Link] = []
    seen: set[Entry | Link] = set()
    stack: list[tuple[Any, Iterator[Any]]] = [(None, iter(sources))]
    while stack:
        for source in stack[-1][1]:
            node = source.entry if type(source) is Output else source
            if node is not None and type(node) is not Leaf and node not in seen and source not in stop:
                seen.add(node)
                stack.append((node, iter(reached_by(node) if node.peers else node.sources)))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


def reached_by(node: Entry | Link) -> Sequence[Source]:
    return [*node.sources, *node.peers] if node.peers else node.sources


def gradient_buffers(
    sources: Iterable[Source], leaves: Container[Leaf], device: Context
) -> list[Array | None]:
    """For each source that is one of `leaves`, its gradient buffer if that is on `device`; else None."""
    return [
        each.grad.data if type(each) is Leaf and each in leaves and each.grad.device == device else None
        for each in sources
    ]


def attach_grad(
    tensor: Tensor, request: str = "write", grad: Tensor | None = None, stype: str | None = None
) -> None:
    """Without `grad`, a buffer of `stype` is made; by default, of the tensor's own storage type."""
    if request not in ("write", "add", "null"):
        raise BadArgument(f"grad_req must be 'write', 'add' or 'null', not {request!r}")
    if request == "null":
        tensor.source = None
        return
    if not tensor.origin.is_weight:
        tensor.origin = tensor.origin.then("leaf", tensor.origin.made)
    if grad is None:
        zeros = zeros_on(tensor.device, stype or stype_of(tensor.data), tensor.shape, tensor.dtype)
        grad = Tensor(zeros, tensor.device, tensor.origin.then("gradient", tensor.origin.made))
    tensor.source = Leaf(grad, request)


def grad_of(tensor: Tensor) -> Tensor | None:
    if not isinstance(tensor.source, Leaf):
        return None
    tensor.source.grad.version.reads += 1
    return tensor.source.grad
