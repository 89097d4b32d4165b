"""Where a device's faster kernels come in: `kernels.cpu` and `kernels.cuda` are `Accelerator`s."""

from __future__ import annotations

import functools
import importlib
import importlib.util
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ..compile.terms import Formula
from ..devices import Context
from ..eager.tensor import Tensor
from ..ir.env import Array, Env
from ..ir.graph import Graph
from ..ir.op import Op

# From a graph's inputs to its outputs, in new storage; or None, and the graph runs op by op this time.
# While taping, it calls `whole.record_graph`.
Executor = Callable[[Sequence[Tensor]], list[Tensor] | None]


class Accelerator(Protocol):
    """Each function may answer None, which leaves the work to the reference.

    One more may be defined: `launch(op, env, inputs)`, for a composition that is being taped, gives its
    outputs and a function from their gradients to those of the inputs.
    So is `executor_of(op, input_count, device)`, which gives an `Executor` for a composition.
    """

    def executor_for(self, graph: Graph, device: Context) -> Executor | None:
        """Asked once for a graph and device. It is called with any shapes, but not while ops are watched."""

    def compute(self, op: Op, env: Env, inputs: Sequence[Array]) -> Any:
        """What `op.compute` gives, saved outputs included. Compositions are offered too."""

    def backward(
        self,
        op: Op,
        env: Env,
        grads: Sequence[Array],
        inputs: Sequence[Array],
        outputs: Sequence[Array],
        needs: Sequence[bool],
    ) -> Sequence[Array | None] | None:
        """A gradient for each input that `needs` one. Not asked when higher orders are wanted."""

    def update(
        self, formula: Formula, results: Sequence[Array], operands: Sequence[Array], numbers: Sequence[float]
    ) -> bool:
        """An optimizer's step, if it can. The formula reads `operands` and then `numbers`, in place."""


@functools.cache
def accelerator(device_type: str) -> Accelerator | None:
    name = "..targets.cuda" if device_type == "gpu" else "..targets.cpu"
    found: Any = importlib.util.find_spec(name, __package__) and importlib.import_module(name, __package__)
    return found
