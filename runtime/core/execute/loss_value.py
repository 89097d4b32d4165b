"""The scalar loss of a backward pass, for the training history."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..eager.tape import Output
from ..eager.tensor import Tensor
from ..sparse.arrays import Sparse, dense_on
from .taped_graph import WholeGraph

MAX_READ_WHOLE = 1 << 13  # elements, at each step
MAX_LISTED = 128
_ONES = np.ones(MAX_READ_WHOLE, "float32")
_BOUNDED = ("SoftmaxOutput", "LogisticRegressionOutput")
_KEEP_ORDER = ("Reshape", "Flatten", "Cast", "BlockGrad", "_copy")


def mean_of(tensor: Tensor) -> float:
    data = tensor.data
    if type(data) is Sparse:
        return float(data.values.sum(dtype="float64")) / max(data.size, 1)
    if (
        0 < data.size <= MAX_LISTED and data.ndim == 1
    ):  # For so few, a call into NumPy costs more than the sum.
        return float(sum(data.tolist()) / data.size)
    is_small = type(data) is np.ndarray and 0 < (size := data.size) <= MAX_READ_WHOLE
    # A product is quicker than a sum, and never warns. It may overflow where the mean does not.
    if is_small and data.dtype.kind == "f" and math.isfinite(total := float(np.vdot(data, _ONES[:size]))):
        return total / size
    with np.errstate(all="ignore"):
        return float(data.sum(dtype="float64")) / max(data.size, 1)


def total_of(heads: Sequence[Tensor]) -> float:
    """The parts of a loss add up, and the devices that share a batch are averaged."""
    return sum(map(mean_of, _minimized(heads))) / len({each.device for each in heads})


def gives_predictions(heads: Sequence[Tensor]) -> bool:
    """Whether one is the result of an op such as `SoftmaxOutput`, whose loss is never computed."""
    return any(hasattr(_head_op(each), "implied_loss") for each in heads)


def gives_probabilities(heads: Sequence[Tensor]) -> bool:
    """Their mean says nothing, unless it is NaN."""
    return all(getattr(_head_op(each), "name", None) in _BOUNDED for each in heads)


def implied_loss(heads: Sequence[Tensor]) -> float | None:
    """None if a label is computed inside a compiled graph, which keeps no such value."""
    total = 0.0
    for head in _minimized(heads):
        if not hasattr(op := _head_op(head), "implied_loss"):
            total += mean_of(head)
        elif (label := _label(head.source)) is None:
            return None
        else:
            targets = dense_on(head.device, label.data)
            with np.errstate(all="ignore"):
                total += float(op.implied_loss(head.device.xp, head.data.astype("float64"), targets))
    return total


def _minimized(heads: Sequence[Tensor]) -> list[Tensor]:
    """A symbol's blocked outputs are there for metrics."""
    return [each for each in heads if getattr(_head_op(each), "name", None) != "BlockGrad"]


def _head_op(head: Tensor) -> Any:
    if type(head.source) is not Output:
        return None
    entry, position = head.source
    return entry.pullback.graph.outputs[position].node.op if type(entry.op) is WholeGraph else entry.op


def _label(source: Output) -> Tensor | None:
    entry, position = source
    if type(entry.op) is not WholeGraph:
        return entry.tensor(1)
    graph = entry.pullback.graph
    value = graph.outputs[position].node.inputs[1]
    while value not in graph.inputs and value.node.op.name in _KEEP_ORDER:
        value = value.node.inputs[0]
    return entry.tensor(graph.inputs.index(value)) if value in graph.inputs else None
