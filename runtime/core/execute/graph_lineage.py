"""The lineage of a graph's results, which is the same whether it runs compiled or op by op."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .. import record
from ..eager.tensor import Tensor
from ..ir.graph import Graph, Value
from ..record import Origin, lineage
from ..shapes.cells import Type
from ..support.memo import Bounded
from ..watch.data import DataWatch

MAX_REMEMBERED = 256


class Outline:
    """Computes and caches the lineage of one graph's outputs from that of its inputs."""

    def __init__(self, graph: Graph, types: Mapping[Value, Type]) -> None:
        self._graph = graph
        self._types = [  # of each node's outputs, in turn
            (each.sizes, each.dtype.value) if (each := types.get(value)) else (None, None)
            for node in graph.nodes
            for value in node.outputs
        ]
        self._known: Bounded[tuple[object, ...], tuple[list[Origin], list[int]]] = Bounded(MAX_REMEMBERED)

    def label(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        key = lineage.current_mode(), *[each.origin for each in inputs]
        if (known := self._known.get(key)) is None:
            data = [index for index, each in enumerate(inputs) if not each.origin.is_learned]
            origins = self._walk(lineage.parents_of(inputs))
            known = self._known.keep(key, (origins, data if any(each.is_learned for each in origins) else []))
        for tensor, origin in zip(outputs, known[0]):
            tensor.origin = origin
        if known[1] and (recorder := record.current()):
            recorder.companion(DataWatch).met([inputs[index] for index in known[1]])

    def _walk(self, inputs: Sequence[Origin]) -> list[Origin]:
        found, types = dict(zip(self._graph.inputs, inputs)), iter(self._types)
        for node in self._graph.nodes:
            parents, block = [found[value] for value in node.inputs], node.frame.block if node.frame else None
            for value in node.outputs:
                sizes, kind = next(types)
                found[value] = lineage.link(node.op, node.site, sizes, kind, parents, block)
        return [found[value] for value in self._graph.outputs]
