"""Fused regions. Each keeps the nodes it was made from, for training, gradients and files."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from ..ir.op import schema_of
from ._common import Functional, Op, Operand, Relations, Type, op
from .activation import Activation
from .control_flow import Wiring, WithSubgraphs
from .convolution import Convolution

_ACTIVATION = "( Activation:(relu|sigmoid|tanh|softrelu))?"


class Region(WithSubgraphs):
    """A fused subgraph. For inference, a backend's `kernel(F, *operands)` may run in its place."""

    is_region = True
    # The chains of ops that MXNet's kernel of this name computes.
    chains: ClassVar[str] = ""
    kernel: Callable[..., Operand | Sequence[Operand]] | None = None
    with_bn: bool = False
    with_act: bool = False
    with_eltwise: bool = False
    with_sum: bool = False
    with_postsum_act: bool = False

    def spelled(self) -> dict[str, str]:
        return {key: "true" for key, value in self.given.items() if value is True}

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        return s.subgraph(self.graphs[0], inputs)

    def expand(self, F: Functional, *inputs: Operand) -> Operand | Sequence[Operand]:
        if self.kernel is None or F.training or F.taping:
            return F.all(self.graphs[0], *inputs)
        return self.kernel(F, *inputs)

    @classmethod
    def read_wiring(cls, attrs: Mapping[str, str], input_count: int) -> tuple[Mapping[str, object], Wiring]:
        flags = {key: attrs[key] for key in schema_of(cls) if key.startswith("with_") and key in attrs}
        return flags, [range(input_count)]

    def file_attributes(self, wiring: Wiring) -> Mapping[str, object]:
        return self.spelled()

    @property
    def runs_in_mxnet(self) -> bool:
        """MXNet does not run the subgraph: it expects a chain that it knows, with inputs in order of use."""
        body = self.graphs[0]
        read = [value for node in body.nodes for value in node.inputs if value in body.inputs]
        chain = " ".join(_link(node.op) for node in body.nodes)
        if ("elemwise_add" in chain) != self.with_sum:  # Its kernel adds in place, which ours never assume.
            return False
        return tuple(read) == body.inputs and re.fullmatch(self.chains, chain) is not None


def _link(op: Op) -> str:
    if isinstance(op, Convolution) and (op.channels_last or len(op.kernel) != 2):
        return "other"
    return f"Activation:{op.act_type}" if isinstance(op, Activation) else op.name


@op("_sg_mkldnn_conv", "_sg_onednn_conv")
class FusedConvolution(Region):
    """A convolution with what follows it."""

    chains = "Convolution( BatchNorm)?( elemwise_add)?" + _ACTIVATION


@op("_sg_mkldnn_fully_connected", "_sg_onednn_fully_connected")
class FusedDense(Region):
    """A dense layer with what follows it."""

    chains = "FullyConnected" + _ACTIVATION


@op("_CachedOp")
class Subgraph(Region):
    """The region that MXNet's default partitioner and external backends form."""
