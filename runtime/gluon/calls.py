"""Running one call of a block: converting its arguments, and recording its frame in the trace."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from ..core import record
from ..core.compat.dialect import dialect
from ..core.eager.tensor import Tensor
from ..core.errors import BlockInputMismatch, KindMismatch
from ..core.execute.observers import observing
from ..core.record import Allowance, Frame, Recorder, call_stack, here
from ..core.record.policy import dry_run, permits, refuses
from ..core.record.sites import anchor
from ..core.support import recursion_limit
from ..core.trace.bodies import body_scope
from ..core.trace.eager_capture import Capture
from ..core.trace.pytrees import leaves_of, map_tree
from ..core.trace.tracer import tracing
from ..core.watch.traced_reads import read_scope
from ..frontend.control_flow import ungrouped
from ..frontend.facade import Facade, is_facade
from ..frontend.namespace import namespace_for
from . import watch_hooks
from .block_protocols import BlockLike
from .call_arguments import Args, Body, Kwargs, facades_among, facades_in
from .forward_methods import argument_names
from .traced_calls import TracedCall


def is_concrete(array: Facade) -> bool:
    return not array._namespace.symbolic and isinstance(array._handle, Tensor)


def are_concrete(arrays: Iterable[Facade]) -> bool:
    for each in arrays:  # noqa: SIM110
        if each._namespace.symbolic or type(each._handle) is not Tensor:
            return False
    return True


def rewrapped(tree: object, symbolic: bool) -> Any:
    """`tree` with its traced values as Symbols or as arrays."""

    def convert(leaf: object) -> object:
        return leaf._as(symbolic=symbolic) if is_facade(leaf) and not is_concrete(leaf) else leaf

    return map_tree(convert, tree if symbolic else ungrouped(tree))


def call_rewrapped(body: Body, args: Args, kwargs: Kwargs, symbolic: bool) -> object:
    """`body(args, kwargs)` on rewrapped arguments. What it does to a list or a dict reaches the caller's."""
    given = [*args, *kwargs.values()]
    passed = [each if _has_facade(each, symbolic) else rewrapped(each, symbolic) for each in given]
    copies = [
        (old, new, leaves_of(new))
        for old, new in zip(given, passed)
        if (type(old) is list or type(old) is dict) and new is not old
    ]
    out = body(tuple(passed[: len(args)]), dict(zip(kwargs, passed[len(args) :])))
    for old, new, before in copies:
        if list(map(id, leaves_of(new))) != list(map(id, before)):
            old.clear()
            (old.extend if isinstance(old, list) else old.update)(rewrapped(new, not symbolic))
    return out


def _has_facade(tree: object, symbolic: bool) -> bool:
    return all(is_concrete(each) or each._namespace.symbolic == symbolic for each in facades_in(tree))


def input_names(count: int) -> list[str]:
    return ["data"] if count == 1 else [f"data{index}" for index in range(count)]


def call(block: BlockLike, body: Body, args: Args, kwargs: Kwargs) -> object:
    """`body(args, kwargs)`, as a call of `block`."""
    arrays, symbols = facades_among(args, kwargs), []
    for each in arrays:
        if each._namespace.symbolic:
            symbols.append(each)
    passed = (symbols or arrays)[0]._kind if arrays else None
    outer, outer_depth, outer_anchor = call_stack.frame, call_stack.depth, anchor.at
    frame = Frame(block._identity, outer, here(1), passed, passed)
    recorder, capture, depth = record.current(), None, outer_depth + 1
    modes = tracing.__dict__
    before: dict[str, object] = {}
    if depth == 1:  # An interrupt can skip the end of a generator's scope further in.
        before = {"trace": tracing.trace, "capture": tracing.capture}
        scopes = read_scope.reads, body_scope.body_started, dry_run.is_on
    failed = True
    try:  # Not `using`, which would take a third of the call. No interrupt falls before a call.
        if symbols and tracing.trace is None:
            before["symbolic"], modes["symbolic"] = tracing.symbolic, True
        elif recorder and outer is None and tracing.trace is None:
            before["capture"] = tracing.capture
            capture = modes["capture"] = _capture_if_new(recorder, frame, arrays)
            if capture:
                capture.arguments = argument_names(type(block), args, kwargs)
        if recorder and frame.block.surveyed_by != recorder.number:
            watch_hooks.survey(recorder, block)
        if read_scope.reads is not None:
            read_scope.reads.block_entered(block, getattr(type(block), frame.block.style, None))
        call_stack.frame, call_stack.depth, anchor.at = frame, depth, (sys._getframe(), frame.site)
        try:
            if depth >= recursion_limit.SHALLOW:
                recursion_limit.descend(depth)
            if (activations := observing.activations) is not None:
                given = [] if symbols else [each._handle for each in arrays]
                activations.block_entered(block, frame, dict(zip(input_names(len(given)), given)))
            if (trace := tracing.trace) is not None:
                frame.traced = TracedCall(trace, frame, block, args, kwargs)
            if symbols and block._wants_arrays():
                out = _call_with_arrays(body, args, kwargs, frame, symbols)
            else:
                out = body(args, kwargs)
            if trace is not None:
                frame.traced.returned(trace, out)
            if dialect.np_array and not symbols:
                _check_flavour(block, out, arrays)
            if activations is not None:
                activations.block_returned(block, frame, [x._handle for x in facades_in(ungrouped(out))])
            if capture:
                capture.finish([each._handle for each in facades_in(out) if is_concrete(each)])
            if outer is None and observing.on_model_call and arrays and are_concrete(arrays):
                observing.on_model_call(block, args, kwargs)
            failed = False
            return out
        except Exception as error:
            # The cause of a full stack shows only in the whole traceback.
            if recorder and not isinstance(error, RecursionError):
                recorder.note_error(error, frame)
            raise
        finally:
            if depth == recursion_limit.SHALLOW:
                recursion_limit.ascend()
            frame.close(failed)
    finally:
        call_stack.frame, call_stack.depth, anchor.at = outer, outer_depth, outer_anchor
        if depth == 1:
            read_scope.reads, body_scope.body_started, dry_run.is_on = scopes
        modes |= before


def _call_with_arrays(
    body: Body,
    args: Args,
    kwargs: Kwargs,
    frame: Frame,
    symbols: list[Facade],
) -> object:
    """A block that defines `forward` was passed Symbols."""
    if not refuses("symbol-met-ndarray"):
        frame.received = namespace_for(False, symbols[0]._namespace.numpy).facade._kind
    if permits("symbol-met-ndarray", site=frame.block.method):
        return rewrapped(call_rewrapped(body, args, kwargs, False), True)
    if dialect.version == "2.0-dev":  # Those builds detach a forward block's inputs on entry.
        args = map_tree(lambda leaf: leaf.detach() if is_facade(leaf) else leaf, args)
    return body(args, kwargs)


def _check_flavour(block: BlockLike, out: object, inputs: Sequence[Facade]) -> None:
    """Under `npx.set_np()`, MXNet lets a block give only `mx.np` arrays."""
    if any(not each._namespace.numpy for each in facades_in(out)):
        name = type(block).__name__
        if not permits("mixed-flavours", use=f"{name} under npx.set_np()"):
            raise KindMismatch(
                f"under npx.set_np() a block must give mx.np arrays, but {name} gave an NDArray",
                use=name,
                wanted="np.ndarray",
                got="NDArray",
                made=next((each._made_at for each in inputs if not each._namespace.numpy), None),
            )


def refuse_mixed_inputs(block: BlockLike, arrays: Sequence[Facade]) -> None:
    """Outside a trace, a Symbol has no value to compute with."""
    symbol = next((each for each in arrays if each._namespace.symbolic), None)
    if symbol is not None and any(map(is_concrete, arrays)):
        where = f" made at {symbol._made_at}" if len(symbol) == 1 and symbol._made_at else ""
        raise BlockInputMismatch(
            f"{type(block).__name__} was given both NDArrays and a Symbol{where}",
            use=type(block).__name__,
            wanted="NDArray",
            got="Symbol",
            made=symbol._made_at if where else None,
        )


def _capture_if_new(recorder: Recorder, frame: Frame, arrays: Sequence[Facade]) -> Capture | None:
    block, signature = frame.block, []
    for each in arrays:
        if type(tensor := each._handle) is not Tensor:
            return None
        signature.append((tensor.data.shape, tensor.data.dtype))
    (number, last), id = block.last_call or ((0, None), 0)
    allowance = recorder.companion(Allowance)
    if number == recorder.number or recorder.knows(block) or allowance.covers(block):
        id = id if number == recorder.number else recorder.id_of(block)
        recorder.calls[id] += 1
        if number == recorder.number and last == signature:
            return None
        block.last_call = (recorder.number, signature), id
    if not allowance.takes_signature(block, tuple(signature)):
        return None
    return Capture(recorder, frame, dict(zip(input_names(len(arrays)), [each._handle for each in arrays])))
