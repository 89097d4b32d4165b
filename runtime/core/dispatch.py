"""The dispatcher: each op that is called on an array or a Symbol is computed, taped or traced from here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .devices import Context, default_device
from .eager.tape import Leaf, Output, is_tracked
from .eager.tensor import Tensor
from .eager.views import write_on_tape
from .errors import MXNetError, NotImplementedForSymbol
from .execute import settrace_pause
from .execute.observers import observer
from .execute.run import run_op
from .grad_mode import grad_mode
from .ir.op import Op
from .ops.unary import BlockGrad
from .record import Site, birthplace, call_stack, here
from .record.policy import permits, refuses
from .trace.bodies import body_scope
from .trace.traced import Traced
from .trace.tracer import Trace, add_node, assign, current_eager_code, tracing, value_of
from .watch import data_watch

if TYPE_CHECKING:
    from .execute.autocast import Autocast

Handle = Tensor | Traced
_SHARED_BY_BODY = "a write to an array that a loop or branch takes or passes on"

autocast: Autocast | None = None  # set by `amp.init`, for the whole process


def invoke(
    op: Op,
    inputs: Sequence[Any],
    device: Context | None = None,
    view: bool = False,
    symbolic: bool = False,
    name: str | None = None,
    hint: str = "",
    attrs: Mapping[str, str] | None = None,
) -> Sequence[Handle]:
    """Apply `op`. With `view`, the result may share the storage of the first input."""
    if autocast is not None and not view:
        op, inputs = _in_mixed_precision(autocast, op, inputs, symbolic)
    trace = tracing.trace
    for each in inputs:
        if type(each) is Traced:
            symbolic = True
    if symbolic or (trace is not None and _must_trace(trace, op, inputs)):
        if trace is None and Tensor in map(type, inputs):
            raise _escaped(op.name, next((value_of(x).node.site for x in inputs if type(x) is Traced), None))
        inputs = [current(handle) for handle in inputs]
        node = add_node(op, [value_of(handle) for handle in inputs], name, hint, attrs)
        if view and type(inputs[0]) is Traced:
            return [Traced(node.outputs[0], inputs[0], op)]
        return [Traced(value) for value in node.outputs]
    capture = tracing.capture
    mirror = capture.add(op, inputs, name, hint) if capture else None
    site, watcher = here(2) if inputs else birthplace(), observer()
    elapsed = (inputs[0].device if inputs else device or default_device()).stopwatch() if watcher else None
    if settrace_pause.tracer and settrace_pause.are_built_in([op]):
        outputs = settrace_pause.call(run_op, op, inputs, device, site, view)
    else:
        outputs = run_op(op, inputs, device, site, view)
    if outputs and outputs[0].origin.meets_data and (watch := data_watch()):
        watch.met(inputs)
    if view and outputs[0].is_view:
        outputs[0].link(inputs[0], op)
    if trace is not None:
        trace.fixed.computed(inputs, outputs)
    if watcher and elapsed:
        graph = capture.log.id if capture and mirror else None
        watcher.ran(op, inputs, outputs, site, call_stack.frame, mirror, graph, elapsed())
    if capture and mirror:
        capture.bind(mirror, outputs)
    return outputs


def _in_mixed_precision(
    rules: Autocast, op: Op, inputs: Sequence[Handle], symbolic: bool
) -> tuple[Op, Sequence[Handle]]:
    def cast(conversion: Op, handles: Sequence[Handle]) -> Sequence[Handle]:
        return invoke(conversion, handles, symbolic=symbolic)

    inputs = rules.cast_inputs(op, inputs, _dtype_of, cast)
    return rules.with_scaled_gradient(op, symbolic or Traced in map(type, inputs)), inputs


def _dtype_of(handle: Handle) -> np.dtype | None:
    if isinstance(handle := current(handle), Tensor):
        return handle.dtype
    return tracing.trace.look("dtype", value_of(handle)) if tracing.trace else None


def _must_trace(trace: Trace, op: Op, inputs: Sequence[Tensor]) -> bool:
    """Ops on fixed arrays run at once, even in a trace, unless that would freeze something."""
    promoted = trace.fixed.promoted
    if op.sized or any(tensor.version in promoted for tensor in inputs):
        return True
    return op.is_random and not refuses("array-in-trace")


def current(handle: Handle) -> Handle:
    return handle if tracing.trace is None else tracing.trace.current(handle)


def write(target: Handle, source: Handle) -> None:
    """Make `target`, and all that share its storage, hold `source`, which has its shape and dtype."""
    target, source = current(target), current(source)
    if isinstance(target, Tensor) and isinstance(source, Traced):
        if tracing.trace is None:
            raise _escaped("writing to an array")
        _check_write_in_body(target.version.born)
        if tracing.trace.fixed.is_own(target):
            target = tracing.trace.promote(target)
        else:
            source = need_value(source, "writing to an array from outside the block")
    if isinstance(target, Traced):
        _write_in_trace(target, source)
        return
    assert isinstance(source, Tensor)
    before_write(target, [source])
    if (
        grad_mode.taping
        and (is_tracked(source) or is_tracked(target))
        and not isinstance(target.source, Leaf)
    ):
        operands = source.source.entry.inputs if isinstance(source.source, Output) else ()
        is_in_place = is_tracked(target) or any(each.version is target.version for each in operands)
        if is_in_place and not permits("in-place-while-recording"):
            raise MXNetError("an array cannot be changed in place inside autograd.record()")
        write_on_tape(target, source, run_op)
    else:
        target.overwrite(source.data)
        target.mirrored = source.mirrored
        target.inherit(source.origin)


def _write_in_trace(target: Traced, source: Handle) -> None:
    chain = list(target.chain())
    _check_write_in_body(chain[-1].born)
    eager, before = current_eager_code(), chain[-1]._value
    if chain[-1].is_borrowed and not eager:
        need_value(target, "writing to a parameter")
    is_detached = any(isinstance(each.view_op, BlockGrad) for each in chain[:-1])
    if tracing.trace is not None and is_detached:
        tracing.trace.cannot_follow("a write through detach()")
    elif tracing.trace is not None and any(each.is_sealed for each in chain):
        tracing.trace.cannot_follow(_SHARED_BY_BODY)
    assign(target, value_of(source))
    if chain[-1].is_borrowed and eager:
        eager.write(before, chain[-1]._value)


def before_write(target: Tensor, sources: Sequence[Tensor] = ()) -> None:
    """To be called before an array that has a value is changed in place."""
    _check_write_in_body(target.version.born)
    if (trace := tracing.trace) is not None:
        if target.version in trace.fixed.sealed:
            trace.cannot_follow(_SHARED_BY_BODY)
        trace.fixed.before_write(target)
        trace.fixed.computed(sources, [target])


def _check_write_in_body(born: int) -> None:
    """A body is traced once, however often it runs, so its writes to outer arrays would happen once too."""
    if born >= body_scope.body_started:
        return
    if tracing.trace is not None and permits("outer-write-in-body"):
        tracing.trace.abandon()
    use = "writing to an outer array from a loop or branch"
    raise NotImplementedForSymbol(f"{use} cannot be traced: return the new value from the body", use=use)


def need_value(handle: Handle, use: str) -> Tensor:
    """The array behind a handle. In a trace there is none, so the trace is given up."""
    trace = tracing.trace
    if isinstance(handle := handle if trace is None else trace.current(handle), Tensor):
        return handle
    if trace is None:
        raise _escaped(use, value_of(handle).node.site)
    if permits("value-in-trace", use=use):
        trace.abandon()
    if trace.freeze is not None:
        return trace.freeze(value_of(handle))
    raise NotImplementedForSymbol(f"{use} needs a value, and a Symbol has none", use=use)


def _escaped(use: str, made: Site | None = None) -> NotImplementedForSymbol:
    return NotImplementedForSymbol(
        f"{use} needs a value, but this is a symbolic value: a Symbol, or an array kept from inside a "
        "hybridized block. Return it from the block to get its value.",
        use=use,
        made=made,
    )
