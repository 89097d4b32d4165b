"""The events of a trace file, which the runtime writes and hybridviz reads, and their JSON Lines encoding.

Events are in the past tense and hold ids and plain values. Sites, blocks, parameters and frames share
one id space per log; nodes, cells and steps share another. `docs/trace-format.md` describes the file.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Final, TypedDict, TypeVar, dataclass_transform

FORMAT_VERSION = 1
MARKED_EPOCHS = 2000  # whose first steps are always on the record

Sizes = list[int | None]
MOMENTS: Final = ("min", "max", "mean", "std")
Details = dict[str, Any]  # plain values, whose keys depend on the event's code or reason


class Moments(TypedDict):
    """The range, mean and standard deviation of an array's finite elements. Each is None if it has none."""

    min: float | None
    max: float | None
    mean: float | None
    std: float | None


class Statistics(Moments):
    """A summary of one array, with the counts of its NaNs, infinities and zeros."""

    shape: list[int]
    dtype: str
    nan: int
    inf: int
    zeros: int


class Event:
    """The base of all events. `kind` is the name that the file gives the class."""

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


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=str, check_circular=False)


def encode(item: Event) -> bytes:
    return _ENCODER.encode({"e": item.kind, **vars(item)}).encode() + b"\n"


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
    """The first line of a trace: its format, and the run's target and settings."""

    format: int
    target: str
    mxnet: str
    strict: bool
    values: bool = False
    ignore: list[str] = field(default_factory=list)  # the codes that `--ignore` named


@event("run.finished")
class RunFinished(Event):
    """The run ended.

    `progress` counts the calls of models, the batches loaded and the steps of optimizers.
    """

    progress: int = 0


@event("source.read")
class SourceRead(Event):
    """The text of a source file that some site cites."""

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
    """A block was first cited.

    `style` is "hybrid_forward" or "forward"; `method` is where a user's class defines that method.
    """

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
    """`parent` holds an unregistered block or parameter, in the `container` in `attribute`, at `key`."""

    member: int
    parent: int
    key: str
    attribute: str
    container: str


@event("param.declared")
class ParamDeclared(Event):
    """A parameter was first cited."""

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
    """A parameter's state changed.

    `state` is "deferred", "initialized" or "loaded"; `source` is the initializer or the file.
    """

    param: int
    state: str
    shape: Sizes | None
    dtype: str | None
    source: str | None
    site: int | None


@event("block.entered")
class BlockEntered(Event):
    """One call of a block. `passed` and `received` are facades: "Symbol", "NDArray" or "np.ndarray".

    For an outermost call, `stack` is `site` with its callers.
    """

    frame: int
    parent: int | None
    block: int
    site: int | None
    passed: str | None
    received: str | None
    stack: int | None = None


@event("block.left")
class BlockLeft(Event):
    """A call of a block returned, or `failed`."""

    frame: int
    failed: bool


@event("calls.counted")
class CallsCounted(Event):
    """Top-level calls per block. Only the first with each signature has events of its own."""

    counts: list[list[int]]


@event("graph.started")
class GraphStarted(Event):
    """The recording of a graph began.

    `purpose` is "trace", "plan" (new shapes for an old trace), "eager", "deferred", "symbol" or "op".
    """

    id: int
    purpose: str
    frame: int | None
    site: int | None


@event("graph.finished")
class GraphFinished(Event):
    """A graph is complete, with these outputs."""

    graph: int
    outputs: list[list[int]]


@event("phase.entered")
class PhaseEntered(Event):
    """Work on a graph entered a new phase. `phase` is "infer", "initialize", "partition" or "execute"."""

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
    lineage: int | None = None  # of an input or a constant
    argument: str = ""  # what the user's code calls one of several inputs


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
    """One run of a node under `--values`, with the statistics of each output.

    `variables` has those of the graph's inputs and parameters that it read, by their place among its inputs.
    """

    graph: int | None
    node: int
    seconds: float
    outputs: list[Statistics]
    variables: list[tuple[int, Statistics]] = field(default_factory=list)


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
    inputs: list[Statistics]
    input_names: list[str]
    outputs: list[Statistics]
    step: int
    call: int
    arrived_from: int | None
    carrier: int | None = None  # the lineage of an input that was not finite
    block: int | None = None  # whose op it is, also where the call or the graph is not on record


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
    """A backend accepted or refused a node.

    The compiler's backend name is `fuse`. It refuses what runs on the reference kernels; its `details` hold
    `advice`.
    """

    graph: int
    backend: str
    node: int
    accepted: bool
    reason: str
    details: Details


@event("region.formed")
class RegionFormed(Event):
    """A backend grouped `nodes` into one region.

    For `fuse`, `op` is the kernel that `nodes` end in, and `launches` are all that they take.
    """

    graph: int
    backend: str
    op: str
    nodes: list[int]
    launches: list[str] = field(default_factory=list)


@event("graph.compiled")
class GraphCompiled(Event):
    """The kernels that compute `nodes`, in order. Those of `weights` run only when a weight has changed."""

    graph: int
    device: str
    training: bool
    nodes: list[int]
    weights: list[str]
    forward: list[str]
    backward: list[str]


@event("graph.interpreted")
class GraphInterpreted(Event):
    """A call ran `nodes` op by op, because of `node` if there is one. `details` has `text` and `advice`."""

    graph: int
    training: bool
    nodes: list[int]
    reason: str
    details: Details
    node: int | None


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
    details: Details


@event("divergence.elsewhere")
class RefusedElsewhere(Event):
    """Strict rules allowed something that the versions of this row of the divergence table refuse."""

    code: str
    site: int | None
    frame: int | None
    details: Details


@event("limit.reached")
class Capped(Event):
    """A limit on recording was reached, so more of `what` is left out."""

    what: str
    limit: int


@event("error.raised")
class ErrorRaised(Event):
    """An exception, where it arose. It is a failure only if `RunFailed` cites it."""

    id: int
    classes: list[str]
    message: str
    code: str | None
    fields: Details
    site: int | None
    frame: int | None
    cause: int | None = None
    layer: int | None = None  # the site that made the block in which it arose


@event("run.failed")
class RunFailed(Event):
    """An exception ended the run.

    `shown` says that the process has already printed `traceback`. Under pytest, only `test` failed.

    `stack` is the user's innermost line, with its callers. `arrays` are the lineages of what it passed to us.
    """

    error: int
    traceback: str
    shown: bool
    test: str | None = None
    stack: int | None = None
    arrays: list[int] = field(default_factory=list)


@event("module.loaded")
class ModuleLoaded(Event):
    """One of the user's modules, and the SHA-256 of its text."""

    name: str
    file: str
    digest: str


@event("variables.seen")
class VariablesSeen(Event):
    """Sizes, dtypes and whole numbers that the variables of a function held at `site`."""

    site: int
    values: dict[str, dict[str, Any]]


@event("array.derived")
class Derived(Event):
    """One record of lineage: `op` made an array from those of `parents`, while `taped` or not."""

    id: int
    op: str
    attrs: Details
    shape: Sizes | None
    dtype: str | None
    parents: list[int]
    site: int | None
    block: int | None
    param: int | None
    taped: bool
    training: bool


@event("data.sampled")
class DataSampled(Event):
    """The finite values of data of one lineage, the `count`th time that it met a model."""

    lineage: int
    count: int
    low: float
    high: float
    mean: float
    std: float
    is_whole: bool
    distinct: int
    digest: int


@event("data.merged")
class NumbersMerged(Event):
    """A cast to float lost precision.

    Of `before` different whole numbers up to `largest`, `after` are left once they are floats.
    """

    lineage: int
    before: int
    after: int
    largest: int


@event("epoch.empty")
class EpochEmpty(Event):
    """A loop over an iterator or a loader got no batch. If it `was_used`, an earlier loop got them all."""

    kind_of_source: str
    was_used: bool
    site: int | None
    made_at: int | None


@event("result.read")
class ResultRead(Event):
    """Something that a model computed was copied to the host, for the `count`th time."""

    lineage: int
    site: int | None
    taping: bool
    count: int


@event("metric.updated")
class MetricUpdated(Event):
    """The first update of a metric with arrays of these lineages."""

    metric: str
    label: int
    prediction: int
    instances: int  # that it held before
    site: int | None
    made_at: int | None


@event("metric.accumulated")
class MetricAccumulated(Event):
    """A metric has been read `reads` times, with updates and no reset in between."""

    metric: str
    reads: int
    instances: int
    site: int | None
    updated_at: int | None
    made_at: int | None


@event("backward.ran")
class BackwardRan(Event):
    """The first backward pass from `heads` of these lineages. It gave gradients to `weights`."""

    heads: list[int]
    weights: list[int]
    site: int | None
    step: int


@event("gradients.mishandled")
class GradientsMishandled(Event):
    """Gradients were not applied as they should be between backward passes.

    Twice, a pass at `later` found those from `site` "overwritten" unused, "piled" up, or "unapplied".
    """

    how: str
    weights: list[int]
    site: int | None
    later: int | None


@event("weights.sampled")
class WeightsSampled(Event):
    """The state of the weights after the `count`th backward pass from `site`.

    Each is [lineage, writes so far, has a gradient, rows all alike].
    """

    count: int
    site: int | None
    weights: list[tuple[int, int, bool, bool]]


@event("optimizer.stepped")
class Stepped(Event):
    """The `count`th step of the optimizer numbered `optimizer`. Gradients are multiplied by `rescale`.

    `stale` are those of `weights` that no pass has reached since the step before.
    """

    optimizer: int
    name: str
    count: int
    rate: float
    rescale: float
    decay: float
    has_state: bool
    weights: list[int]
    stale: list[int]
    site: int | None
    made_at: int | None
    cleared_at: int | None  # the line that has set every gradient to zero since the pass


@event("loss.diverged")
class LossDiverged(Event):
    """By step `count` the loss has "exploded", "sank" without bound, or "rose" at every step.

    It has been high from step `since`, when `weight` had the steepest gradient.
    """

    how: str
    since: int
    count: int
    first: float
    last: float
    weight: int | None
    site: int | None


@event("step.began")
class StepBegan(Event):
    """The events that follow belong to this training step. Steps with no event are left out."""

    step: int
    epoch: int  # 0 if unknown
    site: int | None


@event("step.measured")
class StepMeasured(Event):
    """The learning rates, and for each weight its gradient's norm and the size of its update over its own.

    Null is not finite, or for an update, unknown. Without `weights`, they are those of the last such event.
    """

    rates: list[float | None]
    gradients: list[float | None]
    updates: list[float | None]
    weights: list[int] | None = None


@event("step.watched")
class StepWatched(Event):
    """Statistics for each watched name: [mean, standard deviation, greatest magnitude, share of zeros].

    The first three are null if an element is not finite.
    """

    values: dict[str, list[float | None]]


@event("losses.seen")
class LossesSeen(Event):
    """The losses of the backward passes from `site`.

    Each point is [step, loss], or for several up to that step, [step, mean, low, high].

    A loss that is not finite is null.
    """

    site: int | None
    points: list[list[float | None]]


@event("checkpoint.used")
class CheckpointUsed(Event):
    """`params` were "saved" to `file` or "loaded" from it, while it held `held` arrays."""

    how: str
    file: str
    params: list[int]
    held: int
    missing: int
    site: int | None
