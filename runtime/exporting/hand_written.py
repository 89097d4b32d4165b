"""Tracing both methods of an `autograd.Function`."""

from __future__ import annotations

import copy
from typing import Any

from ..core.devices import CPU
from ..core.eager.tensor import Tensor
from ..core.export.sizes import reads_only_sizes
from ..core.ir.graph import Graph, Node, Value
from ..core.pytorch.outline import HandWritten, Stored
from ..core.shapes.scope import Declaration, Scope
from ..core.state import state
from ..core.trace.tracer import Trace, TraceAbandoned, value_of
from ..frontend.namespace import namespace_for


def hand_written(node: Node, scope: Scope) -> HandWritten | str:
    """Its graphs, or why it has none."""
    op: Any = node.op
    trace, twin = Trace(CPU), copy.copy(op.user)

    def stand_in(value: Value) -> Any:
        found = scope.types[value]
        handle = trace.add_input("data", Declaration(found.sizes, found.dtype.value))
        return namespace_for(False, op.takes_numpy).wrap(handle)

    def listed(result: Any) -> list[Any]:
        return list(result) if isinstance(result, list | tuple) else [result]

    try:
        with state.aside(), trace.active():
            inputs = list(map(stand_in, node.inputs))
            outputs = [value_of(each._handle) for each in listed(twin.forward(*inputs))]
            if [value_of(each._handle) for each in inputs] != list(trace.inputs):
                return "its forward writes to an input"
            slopes = zip(listed(twin.backward(*map(stand_in, node.outputs))), inputs, strict=True)
            whole = [
                x * 0 if slope is None else slope if _same_shape(trace, slope, x) else x * 0 + slope
                for slope, x in slopes
            ]
            gradients = [value_of(each._handle) for each in whole]
    except TraceAbandoned:
        return "its Python code reads a value"
    except Exception as error:  # The methods are the user's code.
        return f"its Python code cannot be traced: {type(error).__name__}: {error}"
    given = list(trace.inputs)
    forward, backward = Graph(outputs, given[: len(inputs)]), Graph(gradients, given)
    if any(each.op.is_random for each in set(forward.nodes) & set(backward.nodes)):
        return "its backward uses what its forward drew at random"
    bound = [
        each for graph in (forward, backward) for each in graph.order if isinstance(each.binding, Tensor)
    ]
    constants = {Value(x): Stored(Value(x), x.name, x.binding.to_host(), "buffer", True) for x in bound}
    return HandWritten(
        forward, backward, constants, [x for x in trace.guards if reads_only_sizes(x.expression)]
    )


def _same_shape(trace: Trace, first: Any, second: Any) -> bool:
    with trace.guarding(False):
        return tuple(map(int, first.shape)) == tuple(map(int, second.shape))
