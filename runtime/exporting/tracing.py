"""Tracing a block for export, without changing it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

from ..core.eager.tensor import Tensor
from ..core.errors import MXNetError, Unsupported
from ..core.ir.graph import Value
from ..core.ops.custom import Function
from ..core.record.sites import site_of_error
from ..core.trace.eager_side_effects import EagerCode
from ..core.trace.plan import FinishedTrace
from ..core.trace.traced import Traced
from ..core.trace.tracer import TraceAbandoned, tracing
from ..frontend.control_flow import ungrouped
from ..frontend.facade import is_facade
from ..gluon import calls
from ..gluon.base_block import Block
from ..gluon.cached_graphs import Arguments, trace_block
from ..gluon.hybrid_block import HybridBlock
from ..gluon.traced_calls import runs_as_graph


class Calling(HybridBlock):
    """A HybridBlock around any callable, so that it can be traced."""

    def __init__(self, call: Callable[..., object]) -> None:
        super().__init__(prefix="")
        self._call = call

    def forward(self, *args: object, **kwargs: object) -> Any:
        return self._call(*args, **kwargs)


@contextmanager
def _attributes_kept(block: Block, changed: dict[Tensor, Value]) -> Iterator[None]:
    """Traced code leaves no stand-in behind, and counts no call. `changed` gets each array's new value."""
    before = {each: dict(vars(each)) for each in block._descendants()}
    try:
        yield
    finally:
        for each, attributes in before.items():
            for key, now in list(vars(each).items()):
                old = attributes.get(key)
                is_traced = any(type(x._handle) is Traced for x in calls.facades_in(ungrouped(now)))
                if is_traced or type(old) in (int, float):
                    vars(each)[key] = old
                if is_traced and is_facade(old) and is_facade(now) and calls.is_concrete(old):
                    changed[old._handle] = now._handle._value


def trace_of(
    block: Block, traceable: HybridBlock, arguments: Arguments, is_fresh: bool, for_training: bool
) -> tuple[FinishedTrace, dict[Value, Value]]:
    """Unless it `is_fresh`, a hybridized block's own trace, since that is what it runs.

    With it comes the new value of each variable that the code assigns to.
    """
    eager = EagerCode() if for_training and not runs_as_graph(traceable) else None
    replaced: dict[Tensor, Value] = {}

    def afresh() -> FinishedTrace:
        with tracing.using(eager_code=eager), _attributes_kept(block, replaced):
            finished, scope = trace_block(traceable, arguments.signature(), arguments.tensors)
        finished.plan(scope, arguments.device, None)  # It sizes and initializes deferred parameters.
        return finished

    def trace(*ignored: object) -> FinishedTrace:
        cached = None if is_fresh else traceable._cached
        finished = afresh() if cached is None or cached.needs_values else cached.plan(traceable, arguments)[0]
        if not for_training and any(isinstance(node.op, Function) for node in finished.nodes):
            with suppress(TraceAbandoned, MXNetError), tracing.using(inlines_functions=True):
                return afresh()
        return finished

    try:
        finished = cast(FinishedTrace, calls.call(traceable, trace, (), {}))
    except TraceAbandoned as abandoned:
        first: BaseException = abandoned
        while isinstance(first.__context__, TraceAbandoned):
            first = first.__context__
        site = site_of_error(first)
        raise Unsupported(
            f"cannot export {type(block).__name__}: it reads a value{f' at {site}' if site else ''},"
            " so it has no graph. Use ops there, such as where, cond or while_loop.",
            made=site,
            sites=[site],
        ) from None
    held = [node for node in finished.nodes if isinstance(node.binding, Tensor) and node.binding in replaced]
    return finished, {Value(node): replaced[node.binding] for node in held} | (eager.written if eager else {})
