"""Fuses a convolution or dense layer with the batch norm and activation that follow it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..eager.tensor import Tensor
from ..ir.functional import Functional, Operand
from ..ir.graph import Graph, Node, Value
from ..ir.op import Op
from ..ops.convolution import Convolution
from ..ops.dense import FullyConnected
from ..ops.normalization import BatchNorm
from ..ops.regions import FusedConvolution, FusedDense
from ..passes.partition import Verdict, accept, reject

ACTIVATIONS = frozenset({"Activation", "relu", "sigmoid", "tanh"})


class Fusion:
    name = "fuse"

    def judge(self, node: Node, graph: Graph, regions: Mapping[Node, Sequence[Node]]) -> Verdict:
        if isinstance(node.op, Convolution | FullyConnected):
            return accept("starts-region")
        if node.op.name not in ACTIVATIONS and type(node.op) is not BatchNorm:
            return reject("no-pattern", op=node.op.name)
        producer = node.inputs[0].node
        if producer not in regions:
            return reject("producer-not-fused", producer=producer.name)
        if producer.op.name in ACTIVATIONS:
            return reject("follows-activation", producer=producer.name)
        if not isinstance(node.op, BatchNorm):
            return accept("activation", joins=producer)
        if isinstance(producer.op, BatchNorm):
            return reject("follows-batch-norm", producer=producer.name)
        if node.op.output_count > 1:
            return reject("statistics-are-outputs")
        if node.op.axis not in _channel_axes(producer.op):
            return reject("not-the-channel-axis", axis=node.op.axis)
        return accept("batch-norm", joins=producer)

    def compile(self, region: Graph) -> Op:
        kinds = [node.op.name for node in region.nodes]
        has_norm, has_activation = "BatchNorm" in kinds, kinds[-1] in ACTIVATIONS
        kernel = _FoldedKernel(region) if has_norm else None
        if kinds[0] == "Convolution":
            return FusedConvolution(
                graphs=(region,), with_bn=has_norm, with_act=has_activation, kernel=kernel
            )
        return FusedDense(graphs=(region,), with_eltwise=has_activation, kernel=kernel)


def _channel_axes(op: Op) -> tuple[int, ...]:
    if isinstance(op, Convolution):
        return (-1, len(op.kernel) + 1) if op.channels_last else (1,)
    assert isinstance(op, FullyConnected)
    return (1, -1) if op.flatten else (-1,)


class _FoldedKernel:
    """Inference with the batch norm folded into the weights, folded again whenever one of them is written."""

    def __init__(self, region: Graph) -> None:
        self._region = region
        self._linear, self._norm, *self._rest = region.nodes
        self._folded: tuple[Any, list[Tensor]] = None, []

    def __call__(self, F: Functional, *operands: Operand) -> Operand:
        given: dict[Value, Operand] = dict(zip(self._region.inputs, operands))
        weights = [given[value] for value in (*self._linear.inputs[1:], *self._norm.inputs[1:])]
        stamp = [(each.handle.id, each.handle.version.count) for each in weights]
        if self._folded[0] != stamp:
            self._folded = stamp, [each.handle for each in self._fold(F, *weights)]
        out = F(
            self._linear.op.replace(no_bias=False), given[self._linear.inputs[0]], *F.wrap(self._folded[1])
        )
        for node in self._rest:
            out = F(node.op, out)
        return out

    def _fold(self, F: Functional, weight: Operand, *others: Operand) -> tuple[Operand, Operand]:
        norm = self._norm.op
        assert isinstance(norm, BatchNorm)
        *bias, gamma, beta, mean, variance = (each.astype("float64") for each in others)
        scale = F.rsqrt(variance + norm.eps)
        if not norm.fix_gamma:
            scale = scale * gamma
        shift = beta + scale * (bias[0] - mean if bias else -mean)
        folded = weight.astype("float64") * scale.reshape((-1,) + (1,) * (weight.ndim - 1))
        return folded.astype(weight.dtype), shift.astype(weight.dtype)
