"""What the runtime tells its readers, and how that is written as JSON Lines.

Events are in the past tense and hold ids and plain values. Sites, blocks, parameters and frames share
one id space per log; nodes, cells and steps share another. `docs/trace-format.md` describes the file.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar, dataclass_transform

FORMAT_VERSION = 1

Sizes = list[int | None]


class Event:
    kind: ClassVar[str]


EVENT_TYPES: dict[str, type[Event]] = {}
E = TypeVar("E", bound=Event)


@dataclass_transform()
def event(kind: str) -> Callable[[type[E]], type[E]]:
    def register(cls: type[E]) -> type[E]:
        cls.kind = kind
        EVENT_TYPES[kind] = dataclass(eq=False)(cls)
        return cls

    return register


def encode(item: Event) -> bytes:
    return json.dumps({"e": item.kind, **vars(item)}, separators=(",", ":"), default=str).encode() + b"\n"


def decode(line: bytes) -> Event | None:
    """The event on one line, or ValueError. Kinds and fields that a later release added are skipped."""
    import msgspec  # Only readers need it.

    try:
        cls = EVENT_TYPES.get(line[6 : line.index(b'"', 6)].decode()) if line.startswith(b'{"e":"') else None
        if cls is not None:
            return msgspec.json.decode(line, type=cls)
    except msgspec.DecodeError:
        pass  # Python's own reader also takes NaN, and the lone surrogates of undecodable file names.
    record = json.loads(line)
    cls = EVENT_TYPES.get(record["e"])
    try:
        return msgspec.convert(record, cls) if cls else None
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


@event("run.started")
class RunStarted(Event):
    format: int
    target: str
    mxnet: str
    strict: bool
    values: bool = False


@event("run.finished")
class RunFinished(Event):
    pass


@event("source.read")
class SourceRead(Event):
    file: str
    text: str | None


@event("site.cited")
class SiteCited(Event):
    """A span of source. Columns count UTF-8 bytes. `caller` is a line further out on the stack."""

    id: int
    file: str
    line: int
    end_line: int
    column: int | None
    end_column: int | None
    function: str
    caller: int | None
    in_library: bool = False


@event("block.declared")
class BlockDeclared(Event):
    """`style` is "hybrid_forward" or "forward"; `method` is where a user's class defines that method."""

    id: int
    cls: str
    name: str
    style: str
    bases: list[str]
    site: int | None
    method: int | None


@event("member.attached")
class Attached(Event):
    """A block or a parameter became `parent`'s attribute or numbered child."""

    member: int
    parent: int
    key: str


@event("member.hidden")
class Hidden(Event):
    """A block or a parameter is `parent`'s only through the `container` in `attribute`, at `key`."""

    member: int
    parent: int
    key: str
    attribute: str
    container: str


@event("param.declared")
class ParamDeclared(Event):
    id: int
    name: str
    shape: Sizes | None
    dtype: str | None
    state: str
    site: int | None


@event("param.learned")
class ParamLearned(Event):
    """One axis became known: by solver step `because`, or without one by assignment at `site`."""

    param: int
    axis: int
    shape: Sizes
    because: int | None
    site: int | None


@event("param.changed")
class ParamChanged(Event):
    """`state` is "deferred", "initialized" or "loaded"; `source` is the initializer or the file."""

    param: int
    state: str
    shape: Sizes | None
    dtype: str | None
    source: str | None
    site: int | None


@event("block.entered")
class BlockEntered(Event):
    """One call of a block. `passed` and `received` are facades: "Symbol", "NDArray" or "np.ndarray"."""

    frame: int
    parent: int | None
    block: int
    site: int | None
    passed: str | None
    received: str | None


@event("block.left")
class BlockLeft(Event):
    frame: int
    failed: bool


@event("calls.counted")
class CallsCounted(Event):
    """Top-level calls per block. Only the first with each signature has events of its own."""

    counts: list[list[int]]


@event("graph.started")
class GraphStarted(Event):
    """`purpose` is "trace", "plan" (new shapes for an old trace), "eager", "deferred", "symbol" or "op"."""

    id: int
    purpose: str
    frame: int | None
    site: int | None


@event("graph.finished")
class GraphFinished(Event):
    graph: int
    outputs: list[list[int]]


@event("phase.entered")
class PhaseEntered(Event):
    """`phase` is "infer", "initialize", "partition" or "execute"."""

    graph: int
    phase: str


@event("node.added")
class NodeAdded(Event):
    """An op or, with a `role` ("input", "parameter", "constant"), a variable.

    An input's `origin` holds the sites where the array was made and its shape and dtype were decided.
    """

    graph: int
    id: int
    op: str
    name: str
    attrs: dict[str, str]
    inputs: list[list[int]]
    input_names: list[str]
    site: int | None
    frame: int | None
    role: str | None = None
    param: int | None = None
    origin: list[int | None] | None = None
    body: list[int] = field(default_factory=list)
    results: list[list[list[int]]] = field(default_factory=list)  # the outputs of each subgraph
    frozen: bool = False  # a parameter that takes no gradient


# One narrowing of a cell: (id, cell, low, high, node, rule, formula, premises). A dtype's name is its `low`.
StepRecord = tuple[int, int, int | str, int | float | None, int, str, str, list[int]]


@event("solver.stepped")
class Inferred(Event):
    """What one propagation learned.

    `values` holds [node, output, shape cell, dtype cell], `ranks` holds [shape cell, its dims], and
    `steps` holds `StepRecord`s in order.
    """

    graph: int
    values: list[tuple[int, int, int, int]]
    ranks: list[tuple[int, list[int]]]
    steps: list[StepRecord]


@event("trace.repeated")
class Retraced(Event):
    """A cached trace did not fit: `looked_at` is `now`, and was `before`."""

    block: int
    looked_at: str
    before: str
    now: str
    site: int | None


@event("trace.went_stale")
class WentStale(Event):
    """The graph of `block` ignores a change, or with `retraced`, a second graph sees what the first did not.

    `what` is "attribute", "counter", "variable", "mode", "hook" or "random"; `owner` is whose it is.
    """

    block: int
    what: str
    name: str
    owner: int | None
    before: str
    now: str
    read_at: int | None
    changed_at: int | None
    site: int | None
    retraced: bool


@event("params.never_trained")
class NeverTrained(Event):
    """`params` were given gradients, but nothing wrote to them in `steps` steps of the trainers."""

    params: list[int]
    trained: list[int]
    steps: int
    site: int | None


@event("array.overwritten")
class Overwritten(Event):
    """The gradient of `op`, which ran at `used_at`, read an array that had been written to since."""

    op: str
    used_at: int | None
    written_at: int | None
    made_at: int | None
    site: int | None


@event("op.measured")
class OpMeasured(Event):
    """One run of a node under `--values`, with the statistics of each output."""

    graph: int | None
    node: int
    seconds: float
    outputs: list[dict[str, Any]]


@event("fault.made")
class FaultMade(Event):
    """The run's first "nan" or "inf". If no op made it, `arrived_from` is where its array came from."""

    fault: str
    op: str
    backward: bool
    site: int | None
    frame: int | None
    graph: int | None
    node: int | None
    inputs: list[dict[str, Any]]
    input_names: list[str]
    outputs: list[dict[str, Any]]
    step: int
    call: int
    arrived_from: int | None


@event("fault.vanished")
class FaultVanished(Event):
    """After the first fault, the first op that took one in and gave only finite values."""

    op: str
    site: int | None


@event("ways.compared")
class Compared(Event):
    """Two `ways` of running a block "agreed" or "parted", or the first of them "failed".

    Where they parted, `gap` is None if shapes or NaNs differ, and an unmatched `op` ran in one way only.
    """

    block: int
    ways: list[str]
    call: int
    outcome: str
    op: str | None = None
    site: int | None = None
    frame: int | None = None
    is_unmatched: bool = False
    gap: float | None = None
    shapes: list[list[int]] = field(default_factory=list)


@event("partition.decided")
class PartitionDecided(Event):
    graph: int
    backend: str
    node: int
    accepted: bool
    reason: str
    details: dict[str, Any]


@event("region.formed")
class RegionFormed(Event):
    graph: int
    backend: str
    op: str
    nodes: list[int]


@event("array.transferred")
class Transferred(Event):
    """`op` copied `size` bytes from `device` to the host. Only its first copy at each site is told."""

    op: str
    device: str
    size: int
    site: int | None


@event("gpu.fell_back")
class FellBack(Event):
    """A GPU gave up `what`, a tuned kernel or a CUDA graph, for plain launches."""

    what: str
    reason: str
    site: int | None


@event("divergence.met")
class Diverged(Event):
    """A row of the divergence table applied. Under strict rules it was `refused`."""

    code: str
    refused: bool
    site: int | None
    frame: int | None
    details: dict[str, Any]


@event("limit.reached")
class Capped(Event):
    what: str
    limit: int


@event("error.raised")
class ErrorRaised(Event):
    """An exception, where it arose. It is a failure only if `RunFailed` cites it."""

    id: int
    classes: list[str]
    message: str
    code: str | None
    fields: dict[str, Any]
    site: int | None
    frame: int | None
    cause: int | None = None


@event("run.failed")
class RunFailed(Event):
    """`shown` says that the process has already printed `traceback`. Under pytest, only `test` failed."""

    error: int
    traceback: str
    shown: bool
    test: str | None = None
