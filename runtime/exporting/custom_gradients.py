"""Tracing the `forward` and `backward` of an `autograd.Function`."""

from __future__ import annotations

import copy
from typing import Any

from ..core.devices import CPU
from ..core.eager.tensor import Tensor
from ..core.export.sizes import reads_in, reads_only_sizes
from ..core.grad_mode import grad_mode
from ..core.ir.graph import Graph, Node, Value
from ..core.ir.size import map_sizes
from ..core.ops.custom import Function
from ..core.pytorch.outline import HandWritten, Stored
from ..core.shapes.declarations import Declaration
from ..core.shapes.scope import Scope
from ..core.support.scopes import aside
from ..core.trace.tracer import Trace, TraceAbandoned, value_of
from ..frontend.facade import Facade
from ..frontend.namespace import namespace_for


def hand_written(node: Node, scope: Scope, training: bool) -> HandWritten | str:
    """Its graphs, or why it has none."""
    op = node.op
    assert isinstance(op, Function)
    trace, twin = Trace(CPU), copy.copy(op.user)

    def stand_in(value: Value) -> Facade:
        found = scope.types[value]
        handle = trace.add_input("data", Declaration(found.sizes, found.dtype.value))
        return namespace_for(False, op.takes_numpy).wrap(handle)

    def listed(result: object) -> list[Any]:
        return list(result) if isinstance(result, list | tuple) else [result]

    try:
        with aside(), grad_mode.using(training=training), trace.active():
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
    ahead = set(Graph(outputs, given).nodes)
    behind = [each for each in Graph(gradients, given).nodes if each not in ahead]
    read = [*gradients, *(value for each in behind for value in (*each.inputs, *_measured(each)))]
    kept, count = list({value: None for value in read if value.node in ahead}), len(inputs)
    forward = Graph([*outputs, *kept], given[:count])
    backward = Graph(gradients, [*given[:count], *kept, *given[count:]])
    bound = [
        each for graph in (forward, backward) for each in graph.order if isinstance(each.binding, Tensor)
    ]
    constants = {Value(x): Stored(Value(x), x.name, x.binding.to_host(), "buffer", True) for x in bound}
    return HandWritten(
        forward, backward, constants, [x for x in trace.guards if reads_only_sizes(x.expression)]
    )


def _same_shape(trace: Trace, first: Facade, second: Facade) -> bool:
    with trace.guarding(False):
        return tuple(map(int, first.shape)) == tuple(map(int, second.shape))


def _measured(node: Node) -> list[Value]:
    """The values whose sizes its attributes are computed from."""
    found: list[Value] = []
    map_sizes(
        list(node.op.sized.values()), lambda size: found.extend(x.value for x in reads_in(size.expression))
    )
    return found
