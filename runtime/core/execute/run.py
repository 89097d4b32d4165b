"""Running one op, or a graph of them, on tensors. Both leave the same entries on the tape."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compile.cache import Ledger
from ..compile.slots import Unfit, is_inlined
from ..devices import Context, default_device
from ..devices.out_of_memory import out_of_memory
from ..devices.slow_paths import host_work
from ..eager.signatures import common_device, env_for
from ..eager.tape import Output, record_op, tape_modes
from ..eager.tensor import Tensor
from ..grad_mode import grad_mode
from ..ir.env import Env
from ..ir.functional import Functional, Operand
from ..ir.graph import Graph, Node, Value
from ..ir.op import Op, defines, lookup
from ..ops._averaging import Averaging
from ..ops._bases import MaybeSparse
from ..ops.custom import Opaque
from ..ops.unary import CastStorage
from ..record import Site
from ..record.lineage import derive
from ..sparse.arrays import DENSE, Sparse, as_stype, stype_of
from ..sparse.fallback_notes import note_densified
from ..sparse.kernels import Kernel, find_form
from ..support.memo import per_class
from ..support.silencing import quietly
from ..targets import target_of
from . import compiled_eager, moving_averages, settrace_pause
from .compiled import CompiledGraph, tell_alone, tell_interpreted, why_alone
from .observers import observer, observing

_SEVERAL = list, tuple
# From a graph's inputs to its outputs, in new storage; or None, and the graph runs op by op this time.
Executor = Callable[[Sequence[Tensor]], list[Tensor] | None]


def run_op(
    op: Op,
    inputs: Sequence[Tensor],
    device: Context | None = None,
    site: Site | None = None,
    view: bool = False,
    env: Env | None = None,
) -> list[Tensor]:
    """The visible outputs of `op`. They share no storage with the inputs, unless `view` allows it."""
    if env is None:
        env = env_for(op, inputs, common_device(inputs, op.name) if inputs else device or default_device())
    is_composition, is_foreign, is_sparse, fewest, compute = _route(type(op), env.xp is np)
    arrays, results, pullback = [], None, None
    is_sparse = is_sparse and op.is_sparse  # type: ignore[attr-defined]
    for tensor in inputs:
        arrays.append(data := tensor.data)
        if type(data) is Sparse:
            is_sparse = True
    try:
        if is_sparse:
            return _run_sparse(op, inputs, site, env)
        if is_composition:
            return _run_composition(op, inputs, site, env, fewest < math.inf)
        if arrays and arrays[0].size >= fewest:
            results = compiled_eager.outputs_of(op, env, arrays)
        elif is_foreign:
            with np.errstate(all="ignore"):
                results, pullback = op.launch(env, *arrays)
            for position in getattr(pullback, "written", ()):  # by the user's code
                inputs[position].touch(site)
        outputs = _computed(compute, op, env, arrays, results, inputs, site, view)
    except MemoryError as error:
        raise out_of_memory(error, op.name, env.device, env.shapes, env.dtypes) from None
    if grad_mode.taping:
        record_op(op, inputs, outputs, site, pullback)
    if op.auxiliary:
        _note_states(op, inputs, outputs, site)
    return outputs if len(outputs) == 1 else outputs[: op.output_count]


def _run_sparse(op: Op, inputs: Sequence[Tensor], site: Site | None, env: Env) -> list[Tensor]:
    found = find_form(op, [stype_of(each.data) for each in inputs], [each.shape for each in inputs])
    if found is None:
        return _run_densified(op, inputs, site, env)
    outputs = [_by_form(*found, op, env, inputs, site)]
    if grad_mode.taping:
        record_op(op, inputs, outputs, site)
        if type(source := outputs[0].source) is Output:
            source.entry.is_sparse = True
    if op.auxiliary:
        _note_states(op, inputs, outputs, site)
    return outputs


@quietly
def _by_form(
    kernel: Kernel, stype: str, op: Op, env: Env, inputs: Sequence[Tensor], site: Site | None
) -> Tensor:
    with host_work.using(op=op.name):  # Sparse kernels run on the host, whatever the device.
        result = as_stype(kernel(op, env, *[each.data for each in inputs]), stype)
    if stype == DENSE:
        result = env.xp.asarray(env.device.receive(result), order="C")
    data = result.astype(env.dtype, copy=False)
    return Tensor(data, env.device, derive(op, site, data, inputs))


def _run_densified(op: Op, inputs: Sequence[Tensor], site: Site | None, env: Env) -> list[Tensor]:
    """The casts are on the tape, so the op and its gradient meet only dense arrays."""
    sparse = [each for each in inputs if type(each.data) is Sparse]
    note_densified(op.name, sparse[0].data, site)
    copies = {each: run_op(CastStorage(stype="default"), [each], site=site)[0] for each in sparse}
    outputs = run_op(op, [copies.get(each, each) for each in inputs], site=site, env=env)
    for tensor, twin in copies.items():
        if twin.version.count:  # It is a state, which the op has updated.
            tensor.overwrite(twin.data)
    return outputs


def _note_states(op: Op, inputs: Sequence[Tensor], outputs: Sequence[Tensor], site: Site | None) -> None:
    if not isinstance(op, Averaging):
        for name, tensor in zip(itertools.cycle(op.input_names()), inputs):
            if name in op.auxiliary:
                tensor.touch(site)
    elif grad_mode.training and op.keeps_averages:
        moving_averages.after_forward(op, inputs, outputs, site)


@per_class
def _route(kind: type[Op], is_host: bool) -> tuple[bool, bool, bool, float, Any]:
    """The fourth is the size from which it gains from a program of its own."""
    # Kernels are chosen by name, and an opaque op may bear that of a real one.
    target, name = target_of(not is_host), "" if kind is Opaque else kind.name
    fewest = target.costs.fewest_elements if name in target.compiled_alone else math.inf
    traits = defines(kind, "expand"), defines(kind, "launch"), issubclass(kind, MaybeSparse)
    return *traits, fewest, target.guarded.get(name)


@quietly
def _computed(
    compute: Callable[..., Any] | None,
    op: Op,
    env: Env,
    arrays: list[Any],
    results: Any,
    inputs: Sequence[Tensor],
    site: Site | None,
    view: bool,
) -> list[Tensor]:
    if results is None:
        results = compute(op, env, arrays) if compute else op.compute(env, *arrays)
    if len(env.shapes) == 1 and not isinstance(results, _SEVERAL):
        return [_store(op, env, 0, results, inputs, site, view)]
    return [_store(op, env, index, each, inputs, site, view) for index, each in enumerate(results)]


def _store(
    op: Op, env: Env, index: int, result: Any, inputs: Sequence[Tensor], site: Site | None, view: bool
) -> Tensor:
    """Kernels may return any layout, a wider dtype, or a scalar for (1,). Storage is always contiguous."""
    data, shape = env.xp.asarray(result, dtype=env.dtypes[index], order="C"), env.shapes[index]
    if data.shape != shape and shape is not None and None not in shape:
        if data.shape != () or shape != (1,):
            raise AssertionError(f"the kernel of {op} gave {data.shape}, but its relation says {shape}")
        data = data.reshape(1)
    origin = derive(op, site, data, inputs)
    is_view = data.base is not None
    for tensor in inputs:
        if data is tensor.data or (is_view and env.xp.may_share_memory(data, tensor.data)):
            if view:
                return Tensor(data, env.device, origin, tensor.version)
            return Tensor(data.copy(), env.device, origin)
    return Tensor(data if env.xp is not np or data.flags.writeable else data.copy(), env.device, origin)


def _run_composition(
    op: Op, inputs: Sequence[Tensor], site: Site | None, env: Env, is_slow: bool
) -> list[Tensor]:
    compiled = (
        is_slow and not tape_modes.is_replaying and compiled_eager.as_graph(op, len(inputs), env.device)
    )
    if not compiled or (outputs := compiled(inputs)) is None:
        F = functional(env.device, site)
        results = op.expand(F, *F.wrap(inputs))
        tensors = [each.handle for each in ([results] if isinstance(results, Operand) else results)]
        outputs = distinct(tensors, inputs, site)
    for tensor in outputs:
        tensor.origin = derive(op, site, tensor.data, inputs)
    return outputs


def distinct(outputs: Sequence[Tensor], inputs: Sequence[Tensor], site: Site | None) -> list[Tensor]:
    """`outputs`, with copies in place of any that is an input or is repeated."""
    taken, kept = {tensor.id for tensor in inputs}, []
    for tensor in outputs:
        kept.append(run_op(lookup("_copy")(), [tensor], site=site)[0] if tensor.id in taken else tensor)
        taken.add(tensor.id)
    return kept


def functional(
    device: Context, site: Site | None, before: Callable[[Any, Sequence[Tensor]], None] | None = None
) -> Functional:
    """An `F` that runs at once, calling `before` ahead of each op."""

    def apply(target: Op | Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
        if before:
            before(target, inputs)
        if isinstance(target, Graph):
            return run_graph(target, inputs, device)
        return run_op(target, inputs, device, site)

    return Functional(apply, lambda op, inputs: env_for(op, inputs, device))


@dataclass(slots=True)
class _Instruction:
    node: Node
    reads: list[int]
    writes: list[int]
    frees: list[int]


class Program:
    """A graph as a flat list of instructions over numbered slots, each released after its last use."""

    def __init__(self, graph: Graph) -> None:
        slots = {value: slot for slot, value in enumerate(graph.inputs)}
        self._slot_count = len(graph.inputs)
        self._instructions: list[_Instruction] = []
        last_use: dict[int, _Instruction] = {}
        for node in graph.nodes:
            writes = list(range(self._slot_count, self._slot_count + node.op.output_count))
            instruction = _Instruction(node, [slots[value] for value in node.inputs], writes, [])
            self._slot_count += len(writes)
            slots.update(zip(node.outputs, writes))
            last_use.update(dict.fromkeys(instruction.reads + writes, instruction))
            self._instructions.append(instruction)
        self._outputs = [slots[value] for value in graph.outputs]
        for slot in last_use.keys() - self._outputs:
            last_use[slot].frees.append(slot)
        self.executors: dict[Context, Executor | None] = {}
        self.around_sparse: dict[tuple[Context, frozenset[Value], bool], Executor] = {}
        self.has_sparse_op = any(why_alone(node, taping=True) == "sparse" for node in graph.nodes)
        self._is_static = not is_dynamic(graph)
        self.is_built_in = settrace_pause.are_built_in(node.op for node in graph.nodes)
        self._last: tuple[object, list[Env | None]] = None, []

    def run(self, inputs: Sequence[Tensor], device: Context) -> list[Tensor]:
        signature = device, [(tensor.data.shape, tensor.data.dtype, tensor.device) for tensor in inputs]
        last_signature, envs = self._last
        if last_signature != signature or not self._is_static:
            envs = [None] * len(self._instructions)
            self._last = signature, envs
        slots: list[Any] = [*inputs, *[None] * (self._slot_count - len(inputs))]
        watcher, outer = observer(), tape_modes.place
        for position, step in enumerate(self._instructions):
            op, operands, env = step.node.op, [slots[slot] for slot in step.reads], envs[position]
            if env is None:
                where = common_device(operands, step.node.name) if operands else device
                env = envs[position] = env_for(op, operands, where, step.node)
            elapsed = env.device.stopwatch() if watcher else None
            try:
                tape_modes.place = step.node
                outputs = run_op(op, operands, site=step.node.site, env=env)
            finally:
                tape_modes.place = outer
            if watcher and elapsed and not is_inlined(op):  # Its own ops have been reported.
                node, seconds = step.node, elapsed()
                watcher.ran(op, operands, outputs, node.site, node.frame, node, observing.graph, seconds)
            for slot, tensor in zip(step.writes, outputs):
                slots[slot] = tensor
            for slot in step.frees:
                slots[slot] = None
        return distinct([slots[slot] for slot in self._outputs], inputs, None)


def is_dynamic(graph: Graph) -> bool:
    return any(node.op.is_dynamic or any(map(is_dynamic, node.op.subgraphs)) for node in graph.nodes)


def program_for(graph: Graph) -> Program:
    """The graph keeps it, so both go together. A `TypedGraph` copies attributes, and so may share it."""
    if (program := vars(graph).get("_program")) is None:
        program = vars(graph)["_program"] = Program(graph)
    return program


def _without_program(graph: Graph) -> Graph:
    """For an executor to hold. A cycle through `graph` would keep its packed weights after the model."""
    twin = copy.copy(graph)
    del vars(twin)["_program"]
    return twin


class _InStretches:
    """A graph with nodes that stand alone, for a reason `why`. Each stretch between is a graph of its own."""

    def __init__(
        self, graph: Graph, device: Context, ledger: Ledger, why: Callable[[Node], str | None] = why_alone
    ) -> None:
        self._graph, self._device, self._ledger, self._why = graph, device, ledger, why
        self._stretches: list[tuple[Graph, bool, list[Value]]] = []
        needed = set(graph.outputs)
        runs = itertools.groupby(graph.nodes, key=lambda node: bool(why(node)))
        for alone, nodes in reversed([(alone, list(nodes)) for alone, nodes in runs]):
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
            if alone:
                tell_alone(stretch.nodes, self._why)
                found = program_for(stretch).run(given, self._device)
            else:
                found = run_graph(stretch, given, self._device, self._ledger)
            tensors.update(zip(stretch.outputs, found))
            for value in finished:
                del tensors[value]
        return distinct([tensors[value] for value in self._graph.outputs], inputs, None)


def _ledger(graph: Graph, shared: Ledger | None) -> Ledger:
    # A Symbol with regions has been through `optimize_for`.
    return shared or Ledger(at_once=any(is_inlined(node.op) for node in graph.nodes))


def executor_for(graph: Graph, device: Context, ledger: Ledger | None) -> Executor | None:
    executors = program_for(graph).executors
    if device not in executors:
        ledger = _ledger(graph, ledger)
        kind = _InStretches if any(map(why_alone, graph.nodes)) else CompiledGraph
        executors[device] = kind(_without_program(graph), device, ledger) if graph.nodes else None
    return executors[device]


def _executor_for_inputs(
    graph: Graph, inputs: Sequence[Tensor], device: Context, ledger: Ledger | None
) -> Executor | None:
    """The readers of sparse inputs stand alone. What they give may in turn split a later stretch."""
    program, executor = program_for(graph), executor_for(graph, device, ledger)
    has_sparse = program.has_sparse_op and grad_mode.taping
    for each in inputs:
        if type(each.data) is Sparse:
            has_sparse = True
    if executor is None or not has_sparse:
        return executor
    sparse = frozenset(value for value, each in zip(graph.inputs, inputs) if type(each.data) is Sparse)
    if (key := (device, sparse, grad_mode.taping)) not in program.around_sparse:
        why = functools.partial(why_alone, sparse=sparse, taping=grad_mode.taping)
        program.around_sparse[key] = _InStretches(
            _without_program(graph), device, _ledger(graph, ledger), why
        )
    return program.around_sparse[key]


def prepare_graph(graph: Graph, inputs: Sequence[Tensor], device: Context, ledger: Ledger | None) -> None:
    """Compile for these inputs without running, if the user asked for that. It records the decisions."""
    found = _executor_for_inputs(graph, inputs, device, ledger) if ledger and ledger.at_once else None
    if isinstance(found, CompiledGraph):
        found.prepare(inputs)


def run_graph(
    graph: Graph, inputs: Sequence[Tensor], device: Context, ledger: Ledger | None = None
) -> list[Tensor]:
    """Run `graph` compiled if that is due, and else op by op. Graphs may share a `ledger`."""
    program = program_for(graph)
    if not tape_modes.is_replaying:
        executor = None if observer() else _executor_for_inputs(graph, inputs, device, ledger)
        if executor is None and graph.nodes:
            prepare_graph(graph, inputs, device, ledger)
            tell_interpreted(Unfit("watched"), graph)
        elif executor and (outputs := executor(inputs)) is not None:
            return outputs
    if observing.activations is None:
        return program.run(inputs, device)
    with observing.activations.running(graph, inputs):
        if settrace_pause.tracer and program.is_built_in:
            return settrace_pause.call(program.run, inputs, device)
        return program.run(inputs, device)
