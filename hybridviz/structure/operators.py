"""Classifies ops by name, ignoring case and the prefix of their family."""

from __future__ import annotations

import functools
import re

from ..replay import Node
from .flat_graph import Item

Op = Item | Node

_LINEAR = {"convolution", "deconvolution", "fullyconnected", "deformableconvolution"}
_NORMALIZATIONS = {
    "batchnorm",
    "syncbatchnorm",
    "batchnormwithrelu",
    "layernorm",
    "groupnorm",
    "instancenorm",
}
_ACTIVATIONS = {"activation", "leakyrelu", "relu", "sigmoid", "tanh", "softsign", "hard_sigmoid"}
_LAYOUT = {"reshape", "transpose", "flatten", "expand_dims", "squeeze", "swapaxis", "broadcast_axis"}


# What the quantized and the fused ops compute.
_FLOAT_NAMES = {
    "conv": "convolution",
    "fully_connected": "fullyconnected",
    "act": "activation",
    "batch_norm": "batchnorm",
}


@functools.cache
def plain_name(op: str) -> str:
    name = re.sub(r"^_(np[ix]?_|contrib_)?(quantized_|sg_(mkldnn|onednn)_)?", "", op).lower()
    return _FLOAT_NAMES.get(name, name)


def is_linear(item: Item) -> bool:
    return plain_name(item.op) in _LINEAR and not item.has_body


def is_normalization(item: Item) -> bool:
    return plain_name(item.op) in _NORMALIZATIONS


def is_activation(item: Item) -> bool:
    return plain_name(item.op) in _ACTIVATIONS or is_relu6(item)


def is_relu6(item: Op) -> bool:
    return item.op == "clip" and [
        item.attrs.get(key, "").removesuffix(".0") for key in ("a_min", "a_max")
    ] == ["0", "6"]


def is_layout(item: Item) -> bool:
    return plain_name(item.op) in _LAYOUT


def is_addition(item: Item) -> bool:
    return plain_name(item.op) in ("elemwise_add", "broadcast_add", "add", "add_n")


def is_concatenation(item: Item) -> bool:
    return plain_name(item.op) in ("concat", "concatenate")


def is_region(item: Item) -> bool:
    """Whether it is a region that a backend fused before the graph was saved."""
    return item.has_body and item.op.startswith("_sg_")


def sizes_in(item: Op, attribute: str) -> list[int]:
    return [int(each) for each in re.findall(r"-?\d{1,18}", item.attrs.get(attribute, ""))]


def is_set(item: Op, attribute: str) -> bool:
    return item.attrs.get(attribute, "").lower() in ("true", "1")
