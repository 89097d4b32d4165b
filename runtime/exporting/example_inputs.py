"""Telling a graph's inputs from its labels and weights, and making up values for them."""

from __future__ import annotations

import math
import zlib
from collections.abc import Container

import numpy as np
from numpy.typing import DTypeLike

from ..core.export.loss_heads import LOSS_HEADS
from ..core.ir.graph import Graph, Value
from ..core.ir.op import Op

_WEIGHT_SLOTS = frozenset({"weight", "bias", "gamma", "beta", "moving_mean", "moving_var", "parameters"})
_WEIGHT_ENDINGS = ("weight", "bias", "gamma", "beta", "mean", "var", "alpha", "parameters", "rnn_param")
_LENGTH_SLOTS = frozenset({"length", "sequence_length", "valid_length"})
# Ops that hand an index on as it is.
_PASSING = frozenset(
    {"Cast", "Reshape", "Flatten", "SwapAxis", "transpose", "SliceChannel", "_copy", "BlockGrad"}
)


def _slots(graph: Graph, value: Value) -> list[tuple[Op, str]]:
    """Each op that reads `value`, with the name of that input."""
    found = []
    for node in graph.uses.get(value, ()):
        if node.op.name in _PASSING:
            found += [slot for output in node.outputs for slot in _slots(graph, output)]
        for body in node.op.subgraphs:
            found += [
                s
                for inner, outer in zip(body.inputs, node.inputs)
                if outer == value
                for s in _slots(body, inner)
            ]
        found += [(node.op, name) for name, each in zip(node.input_names(), node.inputs) if each == value]
    return found


def is_weight(graph: Graph, value: Value) -> bool:
    is_marked = value.name.endswith(_WEIGHT_ENDINGS) or "__wd_mult__" in value.node.attrs
    return is_marked or any(name in _WEIGHT_SLOTS for _, name in _slots(graph, value))


def is_label(graph: Graph, value: Value) -> bool:
    """Whether only loss heads read it, as their label."""
    is_read = all(name == "label" and op.name in LOSS_HEADS for op, name in _slots(graph, value))
    return is_read and value not in graph.outputs


def data_inputs(graph: Graph, weights: Container[str]) -> list[str]:
    """The variables that are left for the caller, in order, except that loss heads' labels go last."""
    left = [value for value in graph.inputs if value.name not in weights]
    left.sort(key=lambda value: is_label(graph, value))
    return list(dict.fromkeys(value.name for value in left))


def made_up(graph: Graph, value: Value, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Seeded values that suit how `value` is used. Weights keep the signal at about its size."""
    random, slots = np.random.default_rng(zlib.crc32(value.name.encode())), _slots(graph, value)
    names = {name for _, name in slots}
    if tables := [
        op.given["input_dim"] for op, name in slots if op.name.endswith("Embedding") and name == "data"
    ]:
        return random.integers(min(tables), size=shape).astype(dtype)
    if names & _LENGTH_SLOTS or np.dtype(dtype).kind != "f":
        return random.integers(1, 3, shape).astype(dtype)
    values: np.ndarray = random.random(shape, "float32") * 2 - 1
    if names & {"gamma", "moving_var"}:
        values = 1 + values / 5
    elif is_weight(graph, value):
        values *= math.sqrt(3 / math.prod(shape[1:])) if len(shape) > 1 else 0.1
    return np.asarray(values, dtype)
