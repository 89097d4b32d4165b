"""Running a whole graph: op by op until it is hot, and then by a program for each set of shapes."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import events, record
from ..compile.cache import Cache, Cached, Ledger, Work, estimate
from ..compile.decision_text import decided, interpreted
from ..compile.slots import NOWHERE, Slot, Unfit, is_inlined
from ..compile.target import Generator
from ..devices import Context
from ..eager.signatures import env_for
from ..eager.tape import is_tracked, record_op
from ..eager.tensor import Tensor
from ..errors import MXNetError
from ..grad_mode import grad_mode
from ..ir.env import Array
from ..ir.graph import Graph, Node, Value
from ..ir.op import defines
from ..ops._averaging import moves_forward
from ..ops._bases import MaybeSparse
from ..ops.custom import Opaque
from ..ops.updates import ManyDescents
from ..targets import target_for
from .moving_averages import Move, note_difference
from .observers import observing
from .taped_graph import Taped, WholeGraph

if TYPE_CHECKING:
    from ..compile.program import Program, Run

MOST_SIGNATURES = 128
_WEIGHTED = frozenset({"Convolution", "Deconvolution", "FullyConnected", "BatchNorm", "LayerNorm"})


def why_alone(node: Node, sparse: frozenset[Value] = frozenset(), taping: bool = False) -> str | None:
    """The reason that the graph is compiled around this node, if there is one.

    `sparse` are the values that are known to be so. A sparse gradient matters only when `taping`.
    """
    op: Any = node.op
    makes_sparse = isinstance(op, MaybeSparse) and op.is_sparse and (taping or op.asked_stype)
    if makes_sparse or not sparse.isdisjoint(node.inputs):
        return "sparse"
    if is_inlined(op):
        return next(filter(None, (why_alone(each, taping=taping) for each in op.subgraphs[0].nodes)), None)
    if op.subgraphs:
        return "other-backend" if getattr(op, "is_region", False) else "control-flow"
    if isinstance(op, Opaque | ManyDescents):
        return "updates-inputs"
    return "runs-python" if defines(type(op), "launch") else "dynamic-shape" if op.is_dynamic else None


def tell_alone(nodes: Sequence[Node], why_alone: Callable[[Node], str | None]) -> None:
    if observing.graph is not None and (recorder := record.current()):
        for node in nodes:
            if (why := why_alone(node)) != "other-backend" and recorder.is_first(
                (observing.graph, node.logged)
            ):
                recorder.emit(decided(observing.graph, node, str(why)))


def tell_interpreted(why: Unfit, graph: Graph) -> None:
    if (
        observing.graph is not None
        and (recorder := record.current())
        and recorder.is_first((observing.graph, why.reason, grad_mode.training, graph.nodes[0].id))
    ):
        recorder.emit(interpreted(observing.graph, why, grad_mode.training, graph))


class CompiledGraph:
    """Runs a graph through its cached compiled programs.

    From a graph's inputs to its outputs, in new storage; or None, and it runs op by op this time.
    """

    def __init__(self, graph: Graph, device: Context, ledger: Ledger, keeps_weights: bool = True) -> None:
        self._graph, self._device, self._keeps_weights = graph, device, keeps_weights
        self._cache: Cache[Program] = Cache(target_for(device), device, ledger, MOST_SIGNATURES)
        self.seeded = (True,) * len(graph.outputs)  # which outputs last got gradients
        self._last: tuple[object, Cached[Program] | None] = None, None

    def prepare(self, inputs: Sequence[Tensor]) -> Cached[Program]:
        """Count a call, compile if that is due, and record what was decided."""
        tracked = tuple(map(is_tracked, inputs)) if grad_mode.taping else ()
        key = (
            [(each.data.shape, each.data.dtype, each.device) for each in inputs],
            grad_mode.training,
            tracked,
            self.seeded,
        )
        last, entry = self._last
        if entry is None or last != key:
            entry = self._cache.entry((*key[0], *key[1:]))
            self._last = key, entry
        if not entry.is_settled:
            self._cache.advance(
                entry,
                lambda: self._estimate(inputs),
                lambda found: self._compile(found, inputs, tracked, entry),
            )
        if observing.graph is not None and self._keeps_weights and (recorder := record.current()):
            if entry.program is None:
                tell_interpreted(entry.obstacle or Unfit("not-hot"), self._graph)
            elif entry.told != (recorder.number, observing.graph):
                entry.told, program = (recorder.number, observing.graph), entry.program
                # A program that is older than this recording is scheduled again, to the same steps.
                report = program.report or self._compile(program.generator, inputs, tracked, entry).report
                program.report = list[events.Event]()
                for event in report:
                    recorder.emit(event)
        return entry

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor] | None:
        entry, device = self.prepare(inputs), self._device
        if (program := entry.program) is None:
            return None
        draws = device.random.bit_generator.state if program.draws else None
        try:
            if (run := program.run([each.data for each in inputs], inputs)) is None:
                entry.disown()
                tell_interpreted(Unfit("disowned"), self._graph)
        except MemoryError:
            run = None  # The reference names the op that does not fit.
        if run is None:
            if draws:
                device.random.bit_generator.state = draws
            return None
        outputs = [Tensor(data, device, NOWHERE) for data in run.outputs[: len(self._graph.outputs)]]
        moves = _moves(program, run, inputs) if program.layers else ()
        if grad_mode.taping:
            taped = Taped(self._graph, Pullback(self, entry, run, self.seeded), draws)
            record_op(WholeGraph(count=len(outputs)), inputs, outputs, None, taped)
            if moves:
                outputs[0].source.entry.moves = moves
        return outputs

    def _estimate(self, inputs: Sequence[Tensor]) -> tuple[float, float]:
        work: list[Work] = []
        # If this fails, the reference will say what is wrong, or find the size that is missing.
        with record.paused(), contextlib.suppress(MXNetError, TypeError):
            self._add_work(self._graph, inputs, work)
        return estimate(self._cache.target, work, 4 if grad_mode.taping else 1)

    def _add_work(self, graph: Graph, given: Sequence[Any], work: list[Work]) -> list[Any]:
        slots = dict(zip(graph.inputs, given))
        for node in graph.nodes:
            op, operands = node.op, [slots[value] for value in node.inputs]
            if op.subgraphs:
                outputs = self._add_work(op.subgraphs[0], operands, work)
            else:
                env = env_for(op, operands, self._device, node)
                work.append((op, [each.shape for each in operands], env.shapes))
                outputs = list(map(Slot, env.shapes, env.dtypes))
            slots.update(zip(node.outputs, outputs))
        return [slots[value] for value in graph.outputs]

    def _compile(
        self, generator: Generator, inputs: Sequence[Tensor], tracked: Sequence[bool], entry: Cached[Program]
    ) -> Program:
        from ..compile.decompose import Decomposition
        from ..compile.program import Program

        graph, F = self._graph, Decomposition(self._device, generator)
        if any(each.device != self._device for each in inputs):
            raise Unfit("several-devices")
        slots = [Slot(each.shape, each.dtype) for each in inputs]
        F.tracked.update(itertools.compress(slots, tracked))
        outputs = [each.handle for each in F.all(graph, *F.wrap(slots))]
        logged = observing.graph if self._keeps_weights else None
        if F.tracked:
            seeds = [
                (slot, Slot(slot.shape, slot.dtype)) for slot in itertools.compress(outputs, self.seeded)
            ]
            return Program(F, slots, outputs, entry.is_direct, seeds, logged=logged)
        weights = set(_weights(graph)) if self._keeps_weights and not grad_mode.training else set()
        fixed = [position for position, value in enumerate(graph.inputs) if value in weights]
        owner = self._device, *[(graph.inputs[each], slots[each].shape, slots[each].dtype) for each in fixed]
        return Program(F, slots, outputs, entry.is_direct, (), fixed, owner if fixed else object(), logged)


def _moves(program: Program, run: Run, inputs: Sequence[Tensor]) -> list[tuple[int, Move]]:
    """Those that wait for the backward pass. A GPU makes its own at once."""
    moves, is_now = [], moves_forward(program.device)
    for feeding, averages, shares, momentum, site in program.layers:
        if not feeding:
            note_difference(site)
        if feeding or is_now:
            moves.append(
                (feeding, Move([inputs[at] for at in averages], run.outputs[shares], momentum, site))
            )
    if is_now:
        Move.make_all([move for _, move in moves], program.device)
    return [] if is_now else moves


@dataclass(slots=True)
class Pullback:
    """The backward pass of one compiled run.

    The inputs' gradients, each in its room if that fits; or None, to have the graph replayed.
    """

    graph: CompiledGraph
    entry: Cached[Program]
    run: Run
    seeded: tuple[bool, ...]

    @property
    def reads(self) -> Sequence[int]:
        """The positions, among the inputs and then the outputs, of the arrays that it looks at."""
        return self.run.program.read_later

    def __call__(
        self, grads: Sequence[Array | None], rooms: Sequence[Array | None]
    ) -> Sequence[Array | None] | None:
        """Zeros in place of a missing gradient could turn into NaN, so each pattern has its own program."""
        self.graph.seeded = tuple([grad is not None for grad in grads])
        if self.graph.seeded != self.seeded or not self.run.arrays:
            return None
        if (found := self.run.gradients([grad for grad in grads if grad is not None], rooms)) is None:
            self.entry.disown()
        return found


def _weights(graph: Graph) -> Iterator[Value]:
    """The values that seldom change. A wrong guess costs time only."""
    yield from (value for value in graph.inputs if value.node.binding is not None)
    for node in graph.nodes:
        if node.op.subgraphs:
            body = node.op.subgraphs[0]
            inner = set(_weights(body))
            yield from (outer for outer, value in zip(node.inputs, body.inputs) if value in inner)
        elif node.op.name in _WEIGHTED or node.op.name == "RNN":
            yield from node.inputs[1 : 2 if node.op.name == "RNN" else None]
