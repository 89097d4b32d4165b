"""The arguments and results of each block call inside a trace, from which exporters rebuild the blocks."""

from __future__ import annotations

import weakref

from ..core.compat.dialect import dialect
from ..core.ir.graph import Value
from ..core.record import Frame
from ..core.trace.pytrees import leaves_of
from ..core.trace.traced import Traced
from ..core.trace.tracer import Trace
from ..frontend.control_flow import ungrouped
from ..frontend.facade import is_facade
from .block_protocols import BlockLike, is_hybridized
from .call_arguments import Args, Kwargs
from .forward_methods import array_names


class TracedCall:
    """One call's traced arguments and results. `guards` indexes the guards that it added to the trace."""

    def __init__(self, trace: Trace, frame: Frame, block: BlockLike, args: Args, kwargs: Kwargs) -> None:
        args, kwargs = ungrouped((tuple(args), dict(kwargs)))
        pairs = zip(array_names(type(block), args, kwargs), _values((args, kwargs)))
        self.block = weakref.ref(block)
        self.arguments = [(name, value) for name, value in pairs if value]
        outer = frame.parent and frame.parent.traced
        self.is_hybridized = runs_as_graph(block) or bool(outer and outer.is_hybridized)
        self.results: list[Value] = []
        self.guards = range(len(trace.guards), len(trace.guards))

    def returned(self, trace: Trace, out: object) -> None:
        self.results = [value for value in _values(ungrouped(out)) if value]
        self.guards = range(self.guards.start, len(trace.guards))


def runs_as_graph(block: BlockLike) -> bool:
    """Under 1.x rules, a hybridized block that defines `forward` still runs eagerly when it is outermost."""
    if not is_hybridized(block) or (block._cached and block._cached.needs_values):
        return False
    return dialect.gluon2 or block._traces_symbols()


def _values(tree: object) -> list[Value | None]:
    handles = [leaf._handle for leaf in leaves_of(tree) if is_facade(leaf)]
    return [each._value if type(each) is Traced else None for each in handles]
