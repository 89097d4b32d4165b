"""Fused layers that compute in int8.

Files give them the names of the float regions, with `quantized` set. They are not `Region`s: their `body`
only says what to compute, and running or exporting it would give the float model's results.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import ClassVar, Self

from ..errors import Unsupported
from ..ir.graph import Graph, Value
from ..ir.op import interned, schema_of
from ._common import Array, ArrayModule, Env, Op, Relations, Type
from ._int8 import (
    INT8,
    INT32,
    LEVELS,
    UINT8,
    Calibrated,
    as_real,
    dequantized,
    divided,
    exactly,
    expect_ranges,
    quantized,
    ranges_of,
    rounded,
    step_of,
)
from .convolution import Convolution
from .dense import FullyConnected
from .normalization import BatchNorm, per_channel
from .quantized_layers import affine_form

_SUMS = ("elemwise_add", "_npi_add")
_NEVER_NEGATIVE = frozenset({"relu", "sigmoid", "softrelu", "abs", "absolute", "square", "sqrt", "exp"})
_ELEMENTWISE = _NEVER_NEGATIVE | {"Activation", "LeakyReLU", "clip"}


def _plain_name(each: Op) -> str:
    return each.name.removeprefix("_npi_")


def _on_scale(xp: ArrayModule, bias: Array, step: Array) -> Array:
    """The bias is added as an int32 on the scale of the sums, wherever it fits one."""
    whole = rounded(xp, divided(xp, bias, step), INT32)
    return xp.where((step > 0) & (abs(whole) < 2**30), whole * step, bias)


def _is_never_negative(each: Op) -> bool:
    if each.name == "clip":
        return bool(each.given["a_min"] >= 0)
    return each.given.get("act_type", _plain_name(each)) in _NEVER_NEGATIVE


class QuantizedRegion(Calibrated):
    """A layer, its batch norm, and then activations and a sum, each reading the one before.

    The inputs are those of `body`, and then the ranges of the `range_count` that are quantized.
    """

    layer_class: ClassVar[type[Op]]
    body: Graph
    range_count: int
    quantized: bool = True
    enable_float_output: bool = False
    channel_wise_quantize: bool = False
    dedup_sum: bool = False  # This and the flags below only repeat what the body says.
    with_bn: bool = False
    with_act: bool = False
    with_eltwise: bool = False
    with_sum: bool = False
    with_postsum_act: bool = False

    def __reduce__(self) -> tuple[Callable[[], Self], tuple[()]]:
        return functools.partial(type(self), **self.given), ()

    def validate(self) -> None:
        super().validate()
        nodes = self.body.nodes
        if not nodes or type(nodes[0].op) is not self.layer_class or self.body.outputs != nodes[-1].outputs:
            raise self._unsupported(f"a subgraph that is not one {self.layer_class.name} and what follows it")
        self.layer = nodes[0].op
        self.norm = next((node for node in nodes[1:2] if type(node.op) is BatchNorm), None)
        self.tail = nodes[2:] if self.norm else nodes[1:]
        self.slots = self._find_slots()
        self._names = {value: name for name, value in reversed(self.slots.items())}
        if set(self._names) != set(self.body.inputs):
            raise self._unsupported("a subgraph with other inputs than those of its layers")
        learned = [name for name in ("weight", "bias") if name in self.slots and self.has_int8_weights]
        self.ranged = [self.slots[name] for name in ("data", *learned)]
        if "sum" in self.slots and self.range_count > len(self.ranged):  # Or it is floats, or the data.
            self.ranged.append(self.slots["sum"])
        if len(self.ranged) != self.range_count:
            raise self.invalid(f"it takes {len(self.ranged)} ranges, not {self.range_count}")

    def _find_slots(self) -> dict[str, Value]:
        """The inputs of the body, by what they are for."""
        nodes = self.body.nodes
        slots = dict(zip(nodes[0].input_names(), nodes[0].inputs))
        for before, node in itertools.pairwise(nodes):
            others = [value for value in node.inputs if value != Value(before)]
            if node is self.norm:
                slots |= zip(BatchNorm.inputs[1:], others)
            elif node.op.name in _SUMS and len(others) == 1:
                slots["sum"] = others[0]
            elif others or _plain_name(node.op) not in _ELEMENTWISE:
                raise self._unsupported(node.op.name)
        return slots

    @classmethod
    def _unsupported(cls, what: str) -> Unsupported:
        return Unsupported(f"a quantized {cls.name} with {what} is not supported", op=cls.name)

    @property
    def has_int8_weights(self) -> bool:
        """Otherwise they are floats, which are quantized when it runs."""
        return self.layer_class is FullyConnected and not self.channel_wise_quantize

    def input_names(self) -> tuple[str, ...]:
        name_of = self._names.__getitem__
        return (*map(name_of, self.body.inputs), *ranges_of(list(map(name_of, self.ranged))))

    def auxiliary_names(self) -> tuple[str, ...]:
        return BatchNorm.auxiliary if self.norm else ()

    def file_attributes(self) -> dict[str, str]:
        own = {key: value for key, value in self.given.items() if key not in ("body", "range_count")}
        return {key: str(value).lower() for key, value in (own | {"quantized": True}).items()}

    def spelled(self) -> dict[str, str]:
        """With the layer's name and attributes and the ops after it, for those who show it."""
        layer, *others = self.body.nodes
        fused = " ".join(node.op.given.get("act_type", _plain_name(node.op)) for node in others)
        return self.layer.spelled() | self.file_attributes() | {"layer": layer.name, "fused": fused}

    @classmethod
    def of(cls, body: Graph, input_count: int, attributes: Mapping[str, object]) -> QuantizedRegion:
        """The op for a node with so many inputs."""
        if stray := next((key for key in attributes if key not in schema_of(cls)), None):
            raise cls._unsupported(stray)
        count = (input_count - len(body.inputs)) // 2
        region: QuantizedRegion = interned(cls, {**attributes, "body": body, "range_count": count})
        return region

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        types = dict(zip(self.body.inputs, inputs))
        expect_ranges(s, inputs[len(types) :])
        for value, given in types.items():
            if value in self.ranged:
                types[value] = as_real(s, given, INT8 if self._names[value] in ("weight", "bias") else None)
        for node in self.body.nodes:
            found = node.op.relate(s, *map(types.__getitem__, node.inputs))
            types[Value(node)] = found if isinstance(found, Type) else found[0]
        is_unsigned = bool(self.tail) and _is_never_negative(self.tail[-1].op)
        return self.result_types(s, types[self.body.outputs[0]], UINT8 if is_unsigned else INT8)

    def compute(self, env: Env, *inputs: Array) -> list[Array]:
        xp, count = env.xp, len(self.body.inputs)
        arrays = dict(zip(self.body.inputs, inputs))
        ends = dict(zip(self.ranged, zip(inputs[count::2], inputs[count + 1 :: 2])))

        def real(value: Value) -> Array:
            return dequantized(xp, arrays[value], *ends[value]) if value in ends else arrays[value]

        data, weight = arrays[self.slots["data"]], arrays[self.slots["weight"]]
        bias = real(self.slots["bias"]) if "bias" in self.slots else None
        if self.has_int8_weights:
            weight_step = step_of(xp, weight, *ends[self.slots["weight"]]).reshape(1)
        else:
            weight, bias = self._folded(arrays, weight, bias)
            weight, weight_step = self._quantized_weight(xp, weight)
        step = step_of(xp, data, *ends[self.slots["data"]]) * weight_step
        sums = exactly(self.layer, env, data, weight)
        axis = self.layer.split_axes(range(sums.ndim))[1] if isinstance(self.layer, Convolution) else -1
        values = sums * per_channel(step, axis, sums.ndim)
        if bias is not None:
            values += per_channel(_on_scale(xp, bias, step), axis, sums.ndim)
        for node in self.tail:
            operands = [real(each) if each in arrays else values for each in node.inputs]
            values = node.op.compute(replace(env, dtypes=(values.dtype,)), *operands)
        return self.results(env, values, step, data.dtype, INT8)

    def _folded(
        self, arrays: Mapping[Value, Array], weight: Array, bias: Array | None
    ) -> tuple[Array, Array | None]:
        if self.norm is None:
            return weight, bias
        assert isinstance(self.norm.op, BatchNorm)
        factor, shift = affine_form(self.norm.op, *[arrays[each] for each in self.norm.inputs[1:]])
        return weight * per_channel(factor, 0, weight.ndim), shift if bias is None else shift + bias * factor

    def _quantized_weight(self, xp: ArrayModule, weight: Array) -> tuple[Array, Array]:
        """The integers and their steps: one for each output channel, unless the int32 sums are the result."""
        limits = abs(weight).reshape(len(weight), -1).max(axis=1)
        if not (self.is_calibrated or self.gives_floats):
            limits = limits.max(keepdims=True)
        integers = quantized(xp, weight, per_channel(limits, 0, weight.ndim), INT8)
        return integers, limits.astype("float64") / LEVELS[INT8]


class QuantizedFusedConvolution(QuantizedRegion):
    """An int8 convolution with the ops that are fused into it."""

    name, aliases, layer_class = "_sg_mkldnn_conv", ("_sg_onednn_conv",), Convolution


class QuantizedFusedDense(QuantizedRegion):
    """An int8 dense layer with the ops that are fused into it."""

    name, aliases, layer_class = "_sg_mkldnn_fully_connected", ("_sg_onednn_fully_connected",), FullyConnected


QUANTIZED_REGIONS = {each.name: each for each in (QuantizedFusedConvolution, QuantizedFusedDense)}
