"""Choosing the nodes that will compute in int8."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...core.compat.dialect import dialect
from ...core.errors import BadArgument
from ...core.formats.for_mxnet import inlined
from ...core.ir.graph import Graph, Node, Value
from ...core.ops.convolution import Convolution
from ...core.ops.dense import FullyConnected
from ...core.ops.fused_regions import Region
from ...core.ops.normalization import BatchNorm
from ...core.ops.numpy_joining import NumpyConcatenate
from ...core.ops.pooling import Pooling

# The ops that pass bytes on, with their quantized forms.
PASSING = {
    "Pooling": "_contrib_quantized_pooling",
    "Flatten": "_contrib_quantized_flatten",
    "Concat": "_contrib_quantized_concat",
    "_npi_concatenate": "_contrib_quantized_concat",
}
_CHOICES = {
    "calib_mode": ("none", "naive", "entropy", "custom", "customize"),
    "quantized_dtype": ("auto", "int8", "uint8"),
    "quantize_mode": ("full", "smart"),
    "quantize_granularity": ("tensor-wise", "channel-wise"),
}
# MXNet numbers its fused layers by kind, and scripts exclude them by those names.
_REGION_NAME = re.compile(r"sg_(?:mkldnn|onednn)_(conv|fully_connected)\w*?_(\d+)")


@dataclass(frozen=True)
class Settings:
    """The user's choices, under MXNet's names. With `fuses`, a layer takes in the ops that follow it."""

    calib_mode: str
    quantized_dtype: str
    quantize_mode: str
    quantize_granularity: str
    excluded_names: Sequence[str] = ()
    excluded_ops: Sequence[str] = ()
    excluded_patterns: Sequence[str] = ()
    fuses: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise BadArgument(f"{name} must be one of {', '.join(choices)}, not {value!r}", argument=name)
        for names in (self.excluded_names, self.excluded_ops, self.excluded_patterns):
            if isinstance(names, str):
                raise BadArgument(f"what is excluded must be a list of names, such as [{names!r}]")

    @property
    def calibrates(self) -> bool:
        return self.calib_mode != "none"

    def excludes(self, names: Collection[str], ops: Collection[str]) -> bool:
        patterns = self.excluded_patterns if dialect.gluon2 else map(re.escape, self.excluded_patterns)
        return (
            any(name in self.excluded_names for name in names)
            or any(op in self.excluded_ops for op in ops)
            or any(re.search(pattern, name) for pattern in patterns for name in names)
        )


def has_regions(graph: Graph) -> bool:
    return any(isinstance(node.op, Region) for node in graph.nodes)


def for_inference(graph: Graph) -> Graph:
    """Without regions, whose chains int8 may not have kernels for, and without dropout."""

    def change(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value] | None:
        if isinstance(node.op, Region):
            return inlined(node, node.op.graphs[0], inputs)
        is_idle = node.op.name == "Dropout" and node.op.given.get("mode") != "always"
        return inputs if is_idle and Value(node) not in graph.outputs else None

    return graph.rewritten(change)


class Plan:
    """The choice of nodes to quantize: `chains` of them, each under its last node.

    `weights` name float32 arrays.
    """

    def __init__(self, graph: Graph, weights: Collection[str], settings: Settings) -> None:
        self.graph, self._weights, self._settings = graph, weights, settings
        self.chains: dict[Node, list[Node]] = {}
        self._counts: Counter[str] = Counter()
        for node in graph.nodes:
            if chain := self._chain_from(node):
                self.chains[chain[-1]] = chain
        self._starts = {chain[0] for chain in self.chains.values()}
        if settings.quantize_mode == "smart":
            for node in reversed(graph.nodes):
                if node.op.name in PASSING and node in self.chains and not any(self._readers(Value(node))):
                    del self.chains[node]
                    self._starts.remove(node)

    def _readers(self, value: Value) -> list[bool]:
        """For each use of `value`, whether that takes bytes."""
        users = self.graph.uses.get(value, [])
        takes_bytes = [user in self._starts and user.op.name != "Embedding" for user in users]
        return takes_bytes + [False] * (value in self.graph.outputs)

    def is_read_as_floats(self, value: Value) -> bool:
        return not all(self._readers(value))

    def _chain_from(self, node: Node) -> list[Node]:
        op, settings = node.op, self._settings
        if isinstance(op, Convolution | FullyConnected):
            return self._layer(node)
        if op.name == "Embedding":
            is_fit = settings.quantize_mode == "full" and self._has_weights(node)
        else:
            is_fit = op.name in PASSING and all(value.node in self.chains for value in node.inputs)
            is_fit &= _has_kernel(node)
        return [node] if is_fit and not settings.excludes([node.name], [op.name]) else []

    def _has_weights(self, node: Node) -> bool:
        return all(value.node.is_variable and value.name in self._weights for value in node.inputs[1:])

    def _layer(self, node: Node) -> list[Node]:
        kind = "conv" if isinstance(node.op, Convolution) else "fully_connected"
        number, chain = self._counts[kind], [node]
        self._counts[kind] += 1
        if not self._has_weights(node) or not _has_kernel(node):
            return []
        if self._settings.fuses:
            if kind == "conv" and (norm := self._only_reader(node)) and self._is_foldable(norm):
                chain.append(norm)
            if (activation := self._only_reader(chain[-1])) and self._is_rectifier(activation):
                chain.append(activation)
        regions = [f"sg_{library}_{kind}" for library in ("mkldnn", "onednn")]
        found = filter(None, map(_REGION_NAME.fullmatch, self._settings.excluded_names))
        names = [each.name for each in chain] + [f"{each}_{number}" for each in regions]
        names += [each[0] for each in found if each.groups() == (kind, str(number))]
        return [] if self._settings.excludes(names, [node.op.name, *(f"_{x}" for x in regions)]) else chain

    def _only_reader(self, node: Node) -> Node | None:
        users = self.graph.uses.get(Value(node), [])
        return users[0] if len(users) == 1 and Value(node) not in self.graph.outputs else None

    def _is_foldable(self, node: Node) -> bool:
        op = node.op
        return type(op) is BatchNorm and op.axis == 1 and op.output_count == 1 and self._has_weights(node)

    def _is_rectifier(self, node: Node) -> bool:
        given = node.op.given
        if node.op.name == "clip":  # MXNet applies it to uncalibrated sums without rescaling its bound.
            return given["a_min"] == 0 and self._settings.calibrates
        return node.op.name == "relu" or (node.op.name == "Activation" and given["act_type"] == "relu")


def _has_kernel(node: Node) -> bool:
    """Whether MXNet runs its quantized form rightly. It mixes up the scales of a group's several filters."""
    op = node.op
    if isinstance(op, Convolution):
        return len(op.kernel) == 2 and not op.channels_last and op.num_group in (1, op.num_filter)
    if isinstance(op, Pooling):
        return len(op.kernel) == 2 and not op.channels_last and op.pool_type in ("max", "avg")
    return not isinstance(op, NumpyConcatenate) or op.axis is not None
