"""Running a whole graph: by the reference until it is hot, and then by a program for each set of shapes."""

from __future__ import annotations

import contextlib
import itertools
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..compile import cache as warming
from ..compile.slots import Slot
from ..devices import Context
from ..eager.signatures import env_for
from ..eager.tape import is_tracked
from ..eager.tensor import Tensor
from ..errors import MXNetError
from ..ir.env import Array
from ..ir.graph import Graph, Node, Value
from ..ir.op import defines
from ..state import state
from .averages import Move, note_difference
from .run import distinct, is_inlined, program_for, run_graph
from .whole import record_graph

if TYPE_CHECKING:
    from ..compile.program import Program, Run

MOST_SIGNATURES = 128
_WEIGHTED = frozenset({"Convolution", "Deconvolution", "FullyConnected", "BatchNorm", "LayerNorm"})
_COMPILING_A_NODE, _MOST_COMPILING = 0.01, 3.0  # seconds
_WORTH_PREPARING = 0.005  # seconds a call: such a graph is compiled at once if `optimize_for` was called


@dataclass(eq=False, slots=True)
class _Signature:
    """What is known of one set of shapes and modes. `seeded` says which outputs last got gradients."""

    seeded: tuple[bool, ...]
    calls: int = 0
    is_direct: bool = False
    cost: tuple[float, float] | None = None
    programs: dict[tuple[bool, ...], Program | None] = field(default_factory=dict)

    def give_up(self, program: Program) -> None:
        """Data that spoiled Winograd's tiles once will do so again, so the direct method takes over."""
        if "Spread" in program.kernels:
            self.is_direct, self.calls, self.programs = True, 0, {}


def _stands_alone(node: Node) -> bool:
    """Users' code, control flow, another engine's regions, and ops whose shapes depend on values."""
    op: Any = node.op
    if is_inlined(op):
        return any(map(_stands_alone, op.subgraphs[0].nodes))
    return bool(op.subgraphs) or op.is_dynamic or defines(type(op), "launch")


class Compiling:
    def __init__(self, graph: Graph, device: Context, keeps_weights: bool) -> None:
        self._graph, self._device, self._keeps_weights = graph, device, keeps_weights
        self._signatures: OrderedDict[Any, _Signature] = OrderedDict()
        self._last: tuple[Any, Any] = None, None
        self._compiled = 0
        self._is_eager = warming.mode() == "tuned"
        self._is_optimized = any(getattr(node.op, "is_region", False) for node in graph.nodes)

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor] | None:
        tracked = tuple(map(is_tracked, inputs)) if state.taping else ()
        key = [(data.shape, data.dtype, each.device) for each in inputs for data in [each.data]]
        key += state.training, tracked  # type: ignore[arg-type]
        last, signature = self._last
        if last != key:
            signature = self._signature(tuple(key))
            self._last = key, signature
        seeded = signature.seeded
        if seeded not in signature.programs:
            if not self._is_hot(signature, inputs):
                return None
            self._compiled += 1
            signature.programs[seeded] = warming.attempt(
                "a graph", lambda compiler: self._compile(compiler, inputs, tracked, signature)
            )
        program = signature.programs.get(seeded)
        return program and self._run(program, signature, seeded, inputs)

    def _signature(self, key: tuple[Any, ...]) -> _Signature:
        found = self._signatures.pop(key, None) or _Signature((True,) * len(self._graph.outputs))
        self._signatures[key] = found
        if len(self._signatures) > MOST_SIGNATURES:
            self._signatures.popitem(last=False)
        return found

    def _is_hot(self, signature: _Signature, inputs: Sequence[Tensor]) -> bool:
        calls, signature.calls = signature.calls, signature.calls + 1
        if self._is_eager or not (calls or self._is_optimized):
            return self._is_eager
        if signature.cost is None:
            signature.cost = self._estimate(inputs)
        seconds, lowering = (each * (3 if state.taping else 1) for each in signature.cost)
        if self._is_optimized and not self._compiled and seconds > _WORTH_PREPARING:
            return True
        if self._compiled >= 4:  # Its shapes keep changing, so each has to earn its own kernels.
            lowering += min(_MOST_COMPILING, _COMPILING_A_NODE * len(self._graph.nodes))
        return calls * seconds > warming.HOT + lowering

    def _estimate(self, inputs: Sequence[Tensor]) -> tuple[float, float]:
        """The seconds that the reference takes, and that lowering takes."""
        costs: list[tuple[float, int]] = []
        # If this fails, the reference will say what is wrong, or find the size that is missing.
        with state.using(is_paused=True), contextlib.suppress(MXNetError, TypeError):
            self._add_costs(self._graph, inputs, costs)
        return sum(seconds for seconds, _ in costs), warming.LOWERING * sum(count for _, count in costs)

    def _add_costs(self, graph: Graph, given: Sequence[Any], costs: list[tuple[float, int]]) -> list[Any]:
        slots = dict(zip(graph.inputs, given))
        for node in graph.nodes:
            op, operands = node.op, [slots[value] for value in node.inputs]
            if op.subgraphs:
                outputs = self._add_costs(op.subgraphs[0], operands, costs)
            else:
                env, shapes = env_for(op, operands, self._device, node), [each.shape for each in operands]
                costs.append((warming.seconds(op, shapes, env.shapes), warming.unrolled(op, shapes)))
                outputs = list(map(Slot, env.shapes, env.dtypes))
            slots.update(zip(node.outputs, outputs))
        return [slots[value] for value in graph.outputs]

    def _compile(
        self, compiler: Any, inputs: Sequence[Tensor], tracked: Sequence[bool], signature: _Signature
    ) -> Program | None:
        from ..compile.decompose import Expansion
        from ..compile.program import Program

        graph, F = self._graph, Expansion(self._device)
        if any(each.device != self._device for each in inputs):
            return None
        slots = [Slot(each.shape, each.dtype) for each in inputs]
        F.tracked.update(itertools.compress(slots, tracked))
        outputs = [each.handle for each in F.all(graph, *F.wrap(slots))]
        if F.tracked:
            seeds = [
                (slot, Slot(slot.shape, slot.dtype)) for slot in itertools.compress(outputs, signature.seeded)
            ]
            return Program(compiler, F, slots, outputs, seeds, is_direct=signature.is_direct)
        weights = _weights(graph) if self._keeps_weights and not state.training else set()
        fixed = [position for position, value in enumerate(graph.inputs) if value in weights]
        owner = self._device, *[(graph.inputs[each], slots[each].shape, slots[each].dtype) for each in fixed]
        return Program(
            compiler, F, slots, outputs, (), fixed, owner if fixed else object(), signature.is_direct
        )

    def _run(
        self, program: Program, signature: _Signature, seeded: tuple[bool, ...], inputs: Sequence[Tensor]
    ) -> list[Tensor] | None:
        device = self._device
        draws = device.random.bit_generator.state if program.draws else None
        try:
            run = program.run([each.data for each in inputs], inputs)
        except MemoryError:
            run = None  # The reference names the op that does not fit.
        if run is None:
            signature.give_up(program)
            if draws:
                device.random.bit_generator.state = draws
            return None
        for site in program.frozen_sites:
            note_difference(site)
        slots = program.outputs[: len(self._graph.outputs)]
        outputs = [Tensor(data, device, slot.origin) for data, slot in zip(run.outputs, slots)]
        if state.taping:
            record_graph(self._graph, inputs, outputs, _Pullback(run, signature, seeded), draws)
            if program.layers:
                outputs[0].source.entry.moves = [
                    (feeding, Move([inputs[at] for at in averages], run.outputs[shares], momentum, site))
                    for feeding, averages, shares, momentum, site in program.layers
                ]
        return outputs


@dataclass(slots=True)
class _Pullback:
    run: Run
    signature: _Signature
    seeded: tuple[bool, ...]

    @property
    def reads(self) -> Sequence[int]:
        return self.run.program.read_later

    def __call__(self, grads: Sequence[Array | None]) -> Sequence[Array | None] | None:
        return self.into(grads, [None] * len(self.run.program.grads))

    def into(
        self, grads: Sequence[Array | None], rooms: Sequence[Array | None]
    ) -> Sequence[Array | None] | None:
        """Zeros in place of a missing gradient could turn into NaN, so each pattern has its own program."""
        self.signature.seeded = tuple(grad is not None for grad in grads)
        if self.signature.seeded != self.seeded:
            return None
        is_first = bool(self.run.arrays)
        found = self.run.gradients([grad for grad in grads if grad is not None], rooms)
        if is_first and found is None:
            self.signature.give_up(self.run.program)
        return found


def _weights(graph: Graph) -> set[Value]:
    """The values that seldom change. A wrong guess costs time only."""
    found = {value for value in graph.inputs if value.node.binding is not None}
    for node in graph.nodes:
        if node.op.subgraphs:
            body = node.op.subgraphs[0]
            inner = _weights(body)
            found.update(outer for outer, value in zip(node.inputs, body.inputs) if value in inner)
        elif node.op.name in _WEIGHTED or node.op.name == "RNN":
            found.update(
                each
                for each in node.inputs[1 : 2 if node.op.name == "RNN" else None]
                if each.node.is_variable
            )
    return found


class InStretches:
    """A graph with nodes that stand alone. Each stretch between them is a graph of its own."""

    def __init__(self, graph: Graph, device: Context) -> None:
        self._graph, self._device = graph, device
        self._stretches: list[tuple[Graph, bool, list[Value]]] = []
        needed = set(graph.outputs)
        runs = [(alone, list(nodes)) for alone, nodes in itertools.groupby(graph.nodes, key=_stands_alone)]
        for alone, nodes in reversed(runs):
            members = set(nodes)
            read = dict.fromkeys(
                value for node in nodes for value in node.inputs if value.node not in members
            )
            stretch = Graph([value for node in nodes for value in node.outputs if value in needed], read)
            stretch.nodes = nodes  # Random numbers are drawn in this order.
            self._stretches.insert(0, (stretch, alone, [value for value in read if value not in needed]))
            needed.update(read)

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        tensors = dict(zip(self._graph.inputs, inputs))
        for stretch, alone, finished in self._stretches:
            given = [tensors[value] for value in stretch.inputs]
            found = (
                program_for(stretch).run(given, self._device)
                if alone
                else run_graph(stretch, given, self._device)
            )
            tensors.update(zip(stretch.outputs, found))
            for value in finished:
                del tensors[value]
        return distinct([tensors[value] for value in self._graph.outputs], inputs, None)


def executor_for(graph: Graph, device: Context, keeps_weights: bool = True) -> Compiling | InStretches | None:
    alone = [_stands_alone(node) for node in graph.nodes]
    if warming.mode() == "reference" or all(alone):
        return None
    return InStretches(graph, device) if any(alone) else Compiling(graph, device, keeps_weights)
