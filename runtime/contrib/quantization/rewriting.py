"""Turning a float graph into a quantized one, and then writing calibrated ranges into that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...core.compat.dialect import dialect
from ...core.ir.graph import Graph, Node, Value, Variable
from ...core.ir.op import Op, lookup
from ...core.ops.convolution import Convolution
from ...core.ops.quantize import Dequantize, QuantizeV2, Requantize
from ...core.ops.quantized_layers import QuantizedConcat, QuantizedDense, QuantizedEmbedding
from ...core.ops.quantized_regions import QuantizedFusedConvolution, QuantizedFusedDense, QuantizedRegion
from .planning import PASSING, Plan, Settings

RANGE_OF = "__range_of__"  # on a node that awaits calibration: the float graph's value whose range it needs
WEIGHT_SUFFIXES = ("_quantize", "_quantize_min", "_quantize_max")

Ranged = Sequence[Value]  # integers, and the two ends of their range
Ranges = Mapping[str, Sequence[float]]


def _with_ranges(parts: Sequence[Ranged]) -> list[Value]:
    return [part[0] for part in parts] + [end for part in parts for end in part[1:]]


class Quantizer:
    """Builds the quantized graph of a `Plan`, as `outputs`. Values are converted only where needed."""

    def __init__(self, plan: Plan, settings: Settings) -> None:
        self._plan, self._settings = plan, settings
        self._floats = {value: value for value in plan.graph.inputs}
        self._bytes: dict[Value, Ranged] = {}
        self._weights: dict[str, Ranged] = {}
        members = {node for chain in plan.chains.values() for node in chain}
        for node in plan.graph.nodes:
            if node in plan.chains:
                self._add(plan.chains[node])
            elif node not in members:
                twin = node.copy(inputs=list(map(self._as_floats, node.inputs)))
                self._floats.update(zip(node.outputs, twin.outputs))
        self.outputs = list(map(self._as_floats, plan.graph.outputs))

    def _as_floats(self, value: Value) -> Value:
        if value not in self._floats:
            name = f"{value.node.name}_dequantize"
            self._floats[value] = Value(Node(Dequantize(), self._bytes[value], name))
        return self._floats[value]

    def _as_bytes(self, value: Value) -> Ranged:
        if value not in self._bytes:
            wanted = self._settings.quantized_dtype
            # Only of the model's input can the user know that it is never negative.
            op = QuantizeV2().replace(out_type="auto" if wanted == "uint8" and value.node.inputs else wanted)
            self._convert(value, op, [self._floats[value]], f"{value.name}_quantize")
        return self._bytes[value]

    def _convert(self, value: Value, op: Op, inputs: Sequence[Value], name: str) -> None:
        attrs = {RANGE_OF: value.name} if self._settings.calibrates else {}
        self._bytes[value] = Node(op, inputs, name, attrs=attrs).outputs

    def _weight(self, value: Value) -> Ranged:
        """The variables that hold a weight which is quantized beforehand."""
        if value.name not in self._weights:
            self._weights[value.name] = [Value(Node(Variable(), (), value.name + x)) for x in WEIGHT_SUFFIXES]
        return self._weights[value.name]

    def _add(self, chain: Sequence[Node]) -> None:
        first, result = chain[0], Value(chain[-1])
        op, inputs = self._quantized(chain)
        node = first.copy(op, inputs, f"quantized_{first.name}")
        if op.output_count == 1:
            self._floats[result] = Value(node)
        elif isinstance(op, QuantizedRegion | QuantizedDense):
            to_bytes = Requantize(out_type="int8" if self._settings.quantized_dtype == "int8" else "auto")
            self._convert(result, to_bytes, node.outputs, f"requantize_{first.name}")
        else:
            self._bytes[result] = node.outputs

    def _quantized(self, chain: Sequence[Node]) -> tuple[Op, Sequence[Value]]:
        node = chain[0]
        op, (data, *others) = node.op, node.inputs
        if op.name == "Embedding":
            return QuantizedEmbedding(**op.given), [self._as_floats(data), *self._weight(others[0])]
        if PASSING.get(op.name) == QuantizedConcat.name:
            axis = op.given.get("dim", 1) if op.name == "Concat" else op.given.get("axis", 0)
            joined = lookup(QuantizedConcat.name)(dim=axis, num_args=len(node.inputs))
            return joined, _with_ranges(list(map(self._as_bytes, node.inputs)))
        if op.name in PASSING:
            return lookup(PASSING[op.name])(**op.given), self._as_bytes(data)
        is_channel_wise = self._settings.quantize_granularity == "channel-wise"
        if isinstance(op, Convolution) or is_channel_wise:
            integers, *ends = self._as_bytes(data)
            inputs = [integers, *[value for each in chain for value in each.inputs[1:]], *ends]
        else:
            inputs = _with_ranges([self._as_bytes(data), *map(self._weight, others)])
            if not self._settings.fuses:
                return QuantizedDense(**op.given), inputs
        return self._region(chain, len(inputs), is_channel_wise), inputs

    def _region(self, chain: Sequence[Node], input_count: int, is_channel_wise: bool) -> Op:
        """A convolution is always a region: MXNet's CPU kernel for `quantized_conv` misplaces the bias."""
        first, last = chain[0], chain[-1]
        gives_floats = self._plan.is_read_as_floats(Value(last))
        if last.op.name == "relu":
            last = last.copy(lookup("Activation")(act_type="relu"))
        body = Graph(last.outputs, [first.inputs[0], *[value for each in chain for value in each.inputs[1:]]])
        has_norm = any(each.op.name == "BatchNorm" for each in chain)
        has_activation = len(chain) > 1 + has_norm
        kind: type[QuantizedRegion]
        if isinstance(first.op, Convolution):
            kind, flags = QuantizedFusedConvolution, {"with_bn": has_norm, "with_act": has_activation}
            flags["enable_float_output"] = gives_floats and dialect.gluon2  # 1.x lacks the option.
        else:
            kind, flags = QuantizedFusedDense, {"with_eltwise": has_activation}
            flags |= {"enable_float_output": gives_floats or is_channel_wise}
            flags |= {"channel_wise_quantize": is_channel_wise}
        return kind.of(body, input_count, {name: True for name, is_set in flags.items() if is_set})


def awaited_ranges(graph: Graph) -> list[str]:
    return list(dict.fromkeys(node.attrs[RANGE_OF] for node in graph.nodes if RANGE_OF in node.attrs))


def calibrated(graph: Graph, ranges: Ranges) -> Sequence[Value]:
    """The outputs of `graph` with these ranges. A node that has none goes on measuring each batch."""

    def change(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value] | None:
        if (found := ranges.get(node.attrs.get(RANGE_OF, ""))) is None:
            return None
        low, high = map(float, found)
        ends, producer = {"min_calib_range": low, "max_calib_range": high}, inputs[0].node
        if isinstance(node.op, Requantize) and isinstance(producer.op, QuantizedRegion):
            return producer.copy(producer.op.replace(**ends)).outputs
        op = node.op.replace(**ends)
        twin = node.copy(op.replace(out_type="int8") if low < 0 else op, inputs)
        del twin.attrs[RANGE_OF]
        return twin.outputs

    return graph.rewritten(change).outputs
