"""Computing our own gradients of a model's weights, and comparing PyTorch's with them."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from .. import autograd
from ..core.devices import CPU
from ..core.eager.tensor import Tensor
from ..core.execute.run import program_for
from ..core.export.loss_heads import with_true_derivatives
from ..core.export.model import Model
from ..core.ir.graph import Graph, Value
from ..core.passes.specialize import specialize
from ..frontend.namespace import ND
from .sources import Arrays, tensors_for

# One ReLU that rounds to the other side of zero moves every gradient before it by up to a percent.
GRADIENT_TOLERANCE = 0.02


def our_gradients(
    model: Model, feeds: Arrays, wanted: Collection[Value], heads: Mapping[int, np.ndarray]
) -> dict[Value, np.ndarray]:
    """In inference. `heads` has the gradient of each output, by its place."""
    with model.aside():
        scope = model.solve({name: array.shape for name, array in feeds.items()})
        graph = with_true_derivatives(specialize(Graph(model.outputs), scope))
        tensors = tensors_for(
            graph, scope, model.arrays | {model.inputs[name]: x for name, x in feeds.items()}
        )
        leaves = {value: ND.wrap(tensor) for value, tensor in zip(graph.inputs, tensors) if value in wanted}
        for each in leaves.values():
            each.attach_grad()
        with autograd.record(train_mode=False):
            given = [
                leaves[value]._handle if value in leaves else x for value, x in zip(graph.inputs, tensors)
            ]
            outputs = program_for(graph).run(given, CPU)
        if taped := {at: head for at, head in heads.items() if outputs[at].source is not None}:
            seeds = [ND.wrap(Tensor.from_host(each, CPU)) for each in taped.values()]
            autograd.backward([ND.wrap(outputs[at]) for at in taped], seeds, train_mode=False)
        return {value: each.grad.asnumpy() for value, each in leaves.items()}


def _size(array: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(array, dtype="float64")))) if array.size else 0.0


def judged_gradients(pairs: Mapping[str, tuple[np.ndarray, np.ndarray]], limit: float) -> tuple[str, bool]:
    """A sentence on each weight's gradients, ours and theirs, and whether they agree."""
    finite = {key: (ours[kept := np.isfinite(ours)], theirs[kept]) for key, (ours, theirs) in pairs.items()}
    if not any(each.any() for pair in finite.values() for each in pair):
        return "No gradient was compared: for these inputs, all are zero or not finite.", True
    floor = 1e-3 * max(_size(ours) for ours, _ in finite.values())  # for one that is zero but for rounding
    gaps = {
        key: _size(ours - theirs) / (max(_size(ours), floor) or 1) for key, (ours, theirs) in finite.items()
    }
    if wrong := [key for key, gap in gaps.items() if not gap <= limit]:
        found = f"{gaps[wrong[-1]]:.2g} relative for {wrong[-1]}, the last of {len(wrong)} weights"
        return f"The GRADIENTS differ by more than {limit:g}: {found}.", False
    return f"The gradients of {len(gaps)} weights differ by at most {max(gaps.values()):.2g} relative.", True
