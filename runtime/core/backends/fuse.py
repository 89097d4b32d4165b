"""Our own fusion: each region is one kernel on the tuned path, or is computed once."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence

from ..compile.elementwise import is_elementwise
from ..ir.dtypes import FLOAT32
from ..ir.graph import Graph, Node
from ..ir.op import Op
from ..ops.convolution import Convolution
from ..ops.dense import FullyConnected
from ..ops.normalization import BatchNorm
from ..ops.regions import FusedConvolution, FusedDense, Subgraph
from ..passes.partition import TypedGraph, Verdict, accept, reject
from ..passes.simplify import common_subexpressions, constants, dead_code

_LINEAR = Convolution, FullyConnected
_LAYERS = *_LINEAR, BatchNorm
_ACTIVATIONS = frozenset({"Activation", "LeakyReLU", "relu", "sigmoid", "tanh", "clip", "hard_sigmoid"})
_SUMS = frozenset({"elemwise_add", "broadcast_add", "_npi_add"})
_CONSTANT = accept("constant", "no input reaches it, so it is computed once")
_LAYER = accept("starts-region", "a convolution or dense layer takes in what follows it")
_CHAIN = accept("starts-chain", "it starts a chain of elementwise ops")


class _Survey:
    """What is known of one graph while it is judged."""

    def __init__(self, graph: Graph) -> None:
        self.constants = constants(graph)
        self.layers: dict[Node, Node] = {}  # for each node, the layer whose epilogue it is


class Fusion:
    name = "fuse"
    rewrites = dead_code, common_subexpressions

    def __init__(self) -> None:
        self._surveys: weakref.WeakKeyDictionary[Graph, _Survey] = weakref.WeakKeyDictionary()

    def judge(self, node: Node, graph: TypedGraph, regions: Mapping[Node, Sequence[Node]]) -> Verdict:
        survey = self._surveys.get(graph) or self._surveys.setdefault(graph, _Survey(graph))
        op = node.op
        if node in survey.constants:
            joins = [value.node for value in node.inputs if graph.only_reader[value.node] is node]
            return accept(_CONSTANT.reason, _CONSTANT.words, joins, stands_alone=True)
        if not isinstance(op, _LAYERS) and not is_elementwise(op, len(node.inputs)):
            return reject("no-pattern", "no fused kernel includes {op}", op=op.name)
        for value in node.inputs + node.outputs:
            if (dtype := graph.dtype(value)) is not FLOAT32 and dtype is not None and dtype != FLOAT32:
                return reject("unsupported-dtype", "{dtype}: fused kernels are float32", dtype=str(dtype))
        if isinstance(op, _LINEAR):
            survey.layers[node] = node
            return _LAYER
        if op.output_count > 1:
            return reject("statistics-are-outputs", "its mean and variance are outputs too")
        return _follow(node, graph, regions, survey)

    def compile(self, region: Graph) -> Op | Verdict:
        ops = [node.op for node in region.nodes]
        has_activation = ops[-1].name in _ACTIVATIONS
        if (layer := next((op for op in ops if isinstance(op, _LINEAR)), None)) is None:
            return Subgraph.around(region)
        if isinstance(layer, Convolution):
            has_norm = any(isinstance(op, BatchNorm) for op in ops)
            return FusedConvolution.around(region, with_bn=has_norm, with_act=has_activation)
        return FusedDense.around(region, with_eltwise=has_activation)


def _follow(
    node: Node, graph: TypedGraph, regions: Mapping[Node, Sequence[Node]], survey: _Survey
) -> Verdict:
    """An elementwise op joins each producer that it can. The verdict names the first that it cannot."""
    joins: list[Node] = []
    apart: list[Verdict] = []
    is_norm, shape = isinstance(node.op, BatchNorm), graph.shape(node.outputs[0])
    for value in dict.fromkeys(node.inputs[:1] if is_norm else node.inputs):
        producer, name = value.node, value.node.name
        if producer not in regions or producer in survey.constants:
            continue
        if shape and graph.shape(value) not in (shape, None):
            words = "`{producer}` is broadcast, so one loop would repeat its work"
            apart.append(accept("producer-is-broadcast", words, producer=name))
        elif producer in survey.layers and node in survey.layers:
            words = "it already follows `{layer}`, and a kernel holds one layer, so `{producer}` stays apart"
            apart.append(accept("second-layer", words, producer=name, layer=survey.layers[node].name))
        else:
            joins.append(producer)  # If others read it too, the partitioner says so.
            if producer in survey.layers and graph.only_reader[value.node] is node:
                survey.layers[node] = survey.layers[producer]
    if apart:
        return accept(apart[0].reason, apart[0].words, joins, stands_alone=True, **apart[0].details)
    if not joins:
        return _CHAIN
    if (layer := survey.layers.get(node)) is None:
        return accept(
            "elementwise", "it runs in one loop with `{producer}`", joins, True, producer=joins[0].name
        )
    if is_norm:
        return accept("batch-norm", "in inference it is folded into `{layer}`", joins, True, layer=layer.name)
    name = node.op.name
    reason = "activation" if name in _ACTIVATIONS else "residual" if name in _SUMS else "epilogue"
    return accept(reason, "it is applied as `{layer}` stores its results", joins, True, layer=layer.name)
