"""Layer, instance and group norm under a tape. Each is taped as a graph, so higher orders still work."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from ...eager.tensor import Tensor
from ...execute.accelerators import Executor
from ...execute.whole import record_graph
from ...ir.env import Array
from ...ir.graph import Graph, Node, Value, Variable
from ...state import state
from . import normalization
from .launching import attempt, is_float
from .pullbacks import PullInto


@functools.lru_cache(maxsize=256)
def taped_norm(op: Any) -> Executor:
    values = [Value(Node(Variable(), (), name)) for name in op.inputs]
    graph = Graph(Node(op, values, op.name).outputs, values)

    def run(inputs: Sequence[Tensor]) -> list[Tensor] | None:
        arrays, device = [each.data for each in inputs], inputs[0].device
        if not state.taping or not is_float(*arrays) or (gpu := device.gpu) is None:
            return None
        if (out := attempt(gpu, op.name, arrays, normalization.standardize, op, *arrays)) is None:
            return None

        def pull(grads: Sequence[Array], rooms: Sequence[Array]) -> Any:
            gpu.activate()
            name, kernel = f"{op.name}'s gradient", normalization.standardize_gradient
            return attempt(gpu, name, arrays, kernel, op, grads[0], *arrays[:2])

        outputs = [Tensor(out, device)]
        record_graph(graph, inputs, outputs, PullInto(pull, len(inputs), reads=(0, 1)))
        return outputs

    return run
