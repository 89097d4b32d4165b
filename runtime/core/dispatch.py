"""The one point of interception: every op call from a facade is computed, recorded or traced here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .devices import Context, default_device
from .eager.tape import Leaf, Output, is_tracked
from .eager.tensor import Tensor, Version, birthplace
from .errors import MXNetError, NotImplementedForSymbol, Unsupported
from .execute.quiet import quietly
from .execute.run import observer, run_op
from .ir.op import Op
from .policy import permits, refuses
from .record import Origin, Site, here
from .state import state
from .trace.traced import Traced
from .trace.tracer import add_node, assign, value_of

Handle = Tensor | Traced


def invoke(
    op: Op,
    inputs: Sequence[Any],
    *,
    device: Context | None = None,
    view: bool = False,
    symbolic: bool = False,
    name: str | None = None,
    hint: str = "",
    attrs: Mapping[str, str] | None = None,
) -> Sequence[Handle]:
    """Apply `op`. With `view`, the result may share the storage of the first input."""
    if symbolic or Traced in map(type, inputs) or (state.trace is not None and _must_trace(op)):
        if state.trace is None and Tensor in map(type, inputs):
            raise _escaped(op.name, next((value_of(x).node.site for x in inputs if type(x) is Traced), None))
        node = add_node(op, [value_of(handle) for handle in inputs], name, hint, attrs)
        if view and type(inputs[0]) is Traced:
            return [Traced(node.outputs[0], inputs[0], op)]
        return [Traced(value) for value in node.outputs]
    capture = state.capture
    mirror = capture.add(op, inputs, name, hint) if capture else None
    site, watcher = here(2) if inputs else birthplace(), observer()
    elapsed = watcher and (inputs[0].device if inputs else device or default_device()).stopwatch()
    outputs = run_op(op, inputs, device, site, view)
    if watcher:
        graph = capture.log.id if mirror else None
        watcher.ran(op, inputs, outputs, site, state.frame, mirror, graph, elapsed())
    if mirror:
        capture.bind(mirror, outputs)
    return outputs


_UFUNCS = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "true_divide": np.divide}
QUICK = {name: quietly(ufunc) for name, ufunc in _UFUNCS.items()}


def arithmetic(function: Any, first: Any, other: Any, reflected: bool) -> Tensor | None:
    """A short way for the commonest eager call, which needs no op and no solver; None if it does not apply.

    `function` is one of `QUICK`, on floats on the host: arrays of one shape, or an array and a number.
    """
    if type(first) is not Tensor or type(data := first.data) is not np.ndarray or data.dtype.kind != "f":
        return None
    if type(other) is Tensor:
        if (
            other.device is not first.device
            or other.data.shape != data.shape
            or other.data.dtype != data.dtype
        ):
            return None
        other = other.data
    elif type(other) is not float and not (type(other) is int and abs(other) < 2**53):
        return None
    if (
        not (data.ndim and data.size)
        or state.taping
        or state.trace is not None
        or state.capture
        or observer()
    ):
        return None
    try:
        result = function(other, data) if reflected else function(data, other)
    except MemoryError:
        return None
    if result.dtype != data.dtype:  # NumPy 1 widens for a large number.
        return None
    site, origin = here(2), first.origin
    return Tensor(result, first.device, origin if origin.made is site else Origin(site, *origin[1:]))


def _must_trace(op: Op) -> bool:
    """Ops on fixed arrays run at once, even in a trace, unless that would freeze something."""
    return bool(op.sized) or (op.is_random and not refuses("array-in-trace"))


def write(target: Handle, source: Handle) -> Handle:
    """Make `target` hold `source`, which has its shape and dtype. Returns the handle to use from now on."""
    check_write_in_body(target)
    if isinstance(target, Traced):
        if target.is_borrowed:
            need_value(target, "writing to a parameter")
        assign(target, value_of(source))
    elif isinstance(source, Traced):
        if state.trace is None:
            raise _escaped("writing to an array")
        if state.trace.owns(target):
            return Traced(value_of(source))
        return need_value(source, "writing to an array from outside the block")
    elif state.taping and (is_tracked(source) or is_tracked(target)) and not isinstance(target.source, Leaf):
        _write_on_tape(target, source)
    else:
        target.overwrite(source.data)
        target.mirrored = source.mirrored
    return target


def check_write_in_body(target: Handle) -> None:
    """A body is traced once, however often it runs, so its writes to outer arrays would happen once too."""
    if (target.born if isinstance(target, Traced) else target.version.born) >= state.body_started:
        return
    if state.trace is not None and permits("outer-write-in-body"):
        state.trace.abandon()
    use = "writing to an outer array from a loop or branch"
    raise NotImplementedForSymbol(f"{use} cannot be traced: return the new value from the body", use=use)


def _write_on_tape(target: Tensor, source: Tensor) -> None:
    """The tape may still need what `target` holds now, so one of the two must move to new storage."""
    operands = source.source.entry.inputs if isinstance(source.source, Output) else ()
    is_in_place = is_tracked(target) or any(each.tensor.version is target.version for each in operands)
    if is_in_place and not permits("in-place-while-recording"):
        raise MXNetError("an array cannot be changed in place inside autograd.record()")
    if not target.is_view:
        target.data, target.version = source.copy_of_data(), Version(target.id)
    elif is_tracked(target):
        raise Unsupported(
            "writing through a view while recording: assign to the array itself, as x[i, j] = y"
        )
    else:
        source.source.entry.keep_own_copy(target.version)
        target.overwrite(source.data)
    target.source, target.mirrored = source.source, source.mirrored


def need_value(handle: Handle, use: str) -> Tensor:
    """The array behind a handle. In a trace there is none, so the trace is given up."""
    if isinstance(handle, Tensor):
        return handle
    trace = state.trace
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
