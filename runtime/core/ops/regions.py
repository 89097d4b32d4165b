"""Fused regions. Each keeps the nodes it was made from, for training, gradients and files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..errors import Unsupported
from ..ir.op import schema_of
from ._common import Functional, Operand, Relations, Type, op
from .control_flow import Wiring, WithSubgraphs


class Region(WithSubgraphs):
    """`kernel(F, *operands)`, if a backend supplied one, replaces the subgraph for inference."""

    is_region = True
    kernel: Any = None
    with_bn: bool = False
    with_act: bool = False
    with_eltwise: bool = False
    with_sum: bool = False
    with_postsum_act: bool = False

    @property
    def output_count(self) -> int:
        return len(self.graphs[0].outputs)

    def spelled(self) -> dict[str, str]:
        return {key: "true" for key, value in self.given.items() if value is True}

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        return s.subgraph(self.graphs[0], inputs)

    def expand(self, F: Functional, *inputs: Operand) -> Any:
        if self.kernel is None or F.training or F.taping:
            return F.all(self.graphs[0], *inputs)
        return self.kernel(F, *inputs)

    @classmethod
    def read_wiring(cls, attrs: Mapping[str, str], input_count: int) -> tuple[dict[str, Any], Wiring]:
        if attrs.get("quantized", "false").lower() in ("true", "1"):
            raise Unsupported(
                f"quantized {cls.name} is not supported: int8 execution is left out", op=cls.name
            )
        flags = {key: attrs[key] for key in schema_of(cls) if key.startswith("with_") and key in attrs}
        return flags, [range(input_count)]


@op("_sg_mkldnn_conv", "_sg_onednn_conv")
class FusedConvolution(Region):
    """A convolution with what follows it."""


@op("_sg_mkldnn_fully_connected", "_sg_onednn_fully_connected")
class FusedDense(Region):
    """A dense layer with what follows it."""


@op("_CachedOp")
class Subgraph(Region):
    """The region that MXNet's default partitioner and external backends form."""
