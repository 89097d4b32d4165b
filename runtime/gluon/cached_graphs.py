"""Tracing a hybridized block, and caching and running its graphs."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Sequence
from dataclasses import replace

from ..core import record
from ..core.compat.dialect import dialect
from ..core.dispatch import write
from ..core.eager.tensor import Tensor
from ..core.errors import BlockInputMismatch
from ..core.execute.run import program_for, run_op
from ..core.grad_mode import grad_mode
from ..core.ir.graph import Graph, Value
from ..core.ops.unary import Copy
from ..core.record import call_stack
from ..core.record.policy import permits, refuses
from ..core.shapes.scope import Scope
from ..core.support.scopes import aside
from ..core.trace.cache import TraceCache
from ..core.trace.deferred import resolve_weights
from ..core.trace.eager_capture import Hybridized
from ..core.trace.plan import FinishedTrace, Plan
from ..core.trace.pytrees import SLOT, flatten, leaves_of, unflatten
from ..core.trace.traced import Traced
from ..core.trace.tracer import Trace, TraceAbandoned, give_up_for, tracing, value_of
from ..frontend.control_flow import ungrouped
from ..frontend.facade import is_facade
from ..frontend.namespace import ND, NP, namespace_for
from . import mode_comparison, watch_hooks
from .base_block import Block
from .block_protocols import HybridLike
from .call_arguments import Arguments, Body, Signature
from .forward_methods import argument_names
from .parameter import Parameter, parameter_scope
from .private_names import format_of


def _run_body(
    block: HybridLike, trace: Trace, signature: Signature, tensors: Sequence[Tensor]
) -> tuple[list[Traced], object]:
    """Call the block's Python on stand-ins for its arguments. Gives those, and its result."""
    plain = [leaf for leaf in leaves_of(signature.skeleton) if leaf is not SLOT and leaf is not None]
    if plain and not permits("plain-argument", type=(kind := type(plain[0]).__name__)):
        raise BlockInputMismatch(f"a hybridized block takes only arrays and lists of them, but got a {kind}")
    names = block._input_names(len(signature.declarations))
    arguments = itertools.chain(argument_names(type(block), *signature.skeleton), itertools.repeat(""))
    handles = [
        trace.add_input(name, replace(declaration, argument=argument))
        for name, declaration, argument in zip(names, signature.declarations, arguments)
    ]
    symbolic = block._traces_symbols()
    stand_ins = [
        namespace_for(symbolic, numpy).wrap(handle) for numpy, handle in zip(signature.is_numpy, handles)
    ]
    args, kwargs = unflatten(signature.skeleton, stand_ins)
    if tensors and refuses("value-in-trace") and dialect.gluon2:
        trace.freeze = lambda value: _evaluate(trace, value, tensors)
    return handles, block._traced_body(*args, **kwargs)


def _evaluate(trace: Trace, value: Value, tensors: Sequence[Tensor]) -> Tensor:
    graph, given = Graph([value]), dict(zip(trace.inputs, tensors))
    with aside():
        resolve_weights(trace.scope, ())
        bindings = [given.get(each) or each.node.binding for each in graph.inputs]
        inputs = [each if isinstance(each, Tensor) else each._tensor(trace.device) for each in bindings]
        return program_for(graph).run(inputs, trace.device)[0]


def trace_block(
    block: HybridLike, signature: Signature, tensors: Sequence[Tensor] = ()
) -> tuple[FinishedTrace, Scope]:
    trace = Trace(signature.device)
    met: list[Parameter] = []
    try:
        with (
            parameter_scope.using(parameters=met),
            trace.active(),
            watch_hooks.noting_reads(Block, block) as reads,
        ):
            handles, out = _run_body(block, trace, signature, tensors)
            arrays, skeleton = flatten(ungrouped(out), is_facade)
            finals = [value_of(handle) for handle in handles]
            written = [index for index, pair in enumerate(zip(finals, trace.inputs)) if pair[0] != pair[1]]
            outputs = [value_of(each._handle) for each in arrays] + [finals[index] for index in written]
    except BaseException as error:
        if not trace.is_abandoned or isinstance(error, KeyboardInterrupt):
            raise
        raise TraceAbandoned from None
    flavours = tuple(each._namespace.numpy for each in arrays)
    finished = FinishedTrace(trace, outputs, (skeleton, flavours), written)
    finished.reads = reads
    vars(block).update(_in_format=format_of(signature.skeleton[0]), _out_format=format_of(skeleton))
    return finished, trace.scope


def infer_parameters(block: HybridLike, arguments: Arguments, required: Sequence[Parameter]) -> Scope:
    """Trace `block` only to learn parameters' shapes. What is traced before a value is needed may do."""
    trace = Trace(arguments.device, "deferred")
    outputs: list[Value] = []
    try:
        with trace.active():
            _, out = _run_body(block, trace, arguments.signature(), ())
            outputs = [value_of(each._handle) for each in flatten(ungrouped(out), is_facade)[0]]
    except BaseException as error:
        if not trace.is_abandoned or isinstance(error, KeyboardInterrupt):
            raise
    trace.scope.include([*outputs, *(param._value for param in required)])
    if trace.scope.log:
        trace.scope.log.finish(outputs)
    return trace.scope


class CachedGraphs:
    """The graph cache of one hybridized block: its traces, and their plans for each set of input shapes."""

    def __init__(self, block: HybridLike) -> None:
        self.cache = TraceCache(block._identity)
        self.needs_values = False
        self.loses_flavour = False
        self._lock = threading.RLock()

    def plan(self, block: HybridLike, arguments: Arguments) -> tuple[FinishedTrace, Plan, bool]:
        shapes = tuple([(tensor.data.shape, tensor.data.dtype) for tensor in arguments.tensors])
        with self._lock:
            return self.cache.lookup(
                arguments.key,
                shapes,
                lambda: arguments.signature().declarations,
                arguments.device,
                lambda: trace_block(block, arguments.signature(), arguments.tensors),
            )

    def run(self, block: HybridLike, arguments: Arguments, eagerly: Body) -> object:
        finished, plan, is_new = self.plan(block, arguments)
        if finished.stamps and any(storage.count != count for storage, count in finished.stamps.items()):
            give_up_for("a write to an array that one of its constants was computed from")
            raise TraceAbandoned
        tensors = arguments.tensors
        if finished.written:
            storages = [each.version for each in plan.bound(tensors, arguments.device)]
            if any(storages.count(storages[index]) > 1 for index in finished.written):
                give_up_for("a write to an input that shares its storage with another")
                return eagerly(*arguments.given)
            if grad_mode.taping:  # The backward pass needs them as they were.
                tensors = [
                    run_op(Copy(), [x])[0] if at in finished.written else x for at, x in enumerate(tensors)
                ]
        if recorder := record.current():
            if finished.reads and finished.has_run:
                finished.reads.check(recorder)
            if recorder.compares:
                mode_comparison.compare(recorder, block, arguments, plan, eagerly)
        finished.has_run = True
        if is_new and plan.log:
            plan.log.phase("execute")
        capture = tracing.capture
        outputs = block._hooked(plan, arguments.device).run(tensors, arguments.device)
        if capture and (capture.is_started or (call_stack.frame and call_stack.frame.parent)):
            stand_in = Hybridized(graph=plan.log.id if plan.log else 0, count=len(outputs))
            if node := capture.add(stand_in, arguments.tensors, "hybridized"):
                capture.bind(node, outputs)
        skeleton, flavours = plan.skeleton
        for index, tensor in zip(finished.written, outputs[len(flavours) :]) if finished.written else ():
            write(arguments.tensors[index], tensor)
        results = [
            (NP if numpy and not self.loses_flavour else ND).wrap(x) for numpy, x in zip(flavours, outputs)
        ]
        return results[0] if skeleton is SLOT else unflatten(skeleton, results)
