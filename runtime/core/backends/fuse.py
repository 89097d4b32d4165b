"""The backend `fuse`, which turns the compiler on at once. That decides what is fused, and records why.

The regions here only spell a partitioned Symbol as MXNet does: a layer with the batch norm and the activation
that follow it. The compiler looks through them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..compile.decision_text import BACKEND
from ..ir.dtypes import FLOAT32
from ..ir.graph import Graph, Node
from ..ir.op import Op
from ..ops.convolution import Convolution
from ..ops.dense import FullyConnected
from ..ops.fused_regions import FusedConvolution, FusedDense
from ..passes.partition import TypedGraph, Verdict, accept, reject

_FOLLOWS = {"BatchNorm": ("Convolution",), "Activation": ("Convolution", "FullyConnected", "BatchNorm")}
_STARTS, _APART = accept("layer"), reject("no-pattern")


class Fusion:
    """A partition backend that groups a convolution or dense layer with its batch norm and activation."""

    name, maximal = BACKEND, False

    def judge(self, node: Node, graph: TypedGraph, regions: Mapping[Node, Sequence[Node]]) -> Verdict:
        if (dtype := graph.dtype(node.outputs[0])) is not None and dtype != FLOAT32:
            return _APART
        if isinstance(node.op, Convolution | FullyConnected):
            return _STARTS
        if node.op.name in _FOLLOWS and node.op.output_count == 1:
            producer = node.inputs[0].node
            is_chain = producer in regions and graph.only_reader[producer] is node
            if is_chain and producer.op.name in _FOLLOWS[node.op.name]:
                return accept("follows", joins=producer)
        return _APART

    def compile(self, region: Graph) -> Op:
        names = [node.op.name for node in region.nodes]
        if names[0] == "Convolution":
            flags = _set(with_bn="BatchNorm" in names, with_act="Activation" in names)
            return FusedConvolution(graphs=(region,), **flags)
        return FusedDense(graphs=(region,), **_set(with_eltwise="Activation" in names))


def _set(**flags: bool) -> dict[str, Any]:
    return {name: True for name, is_set in flags.items() if is_set}
