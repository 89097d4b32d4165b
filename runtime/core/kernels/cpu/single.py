"""One eager op, or its gradient, as a program of its own. Only ops that NumPy is slow at are counted."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ...devices import Context
from ...ir.dtypes import FLOAT32
from ...ir.env import Array, Env
from ...ir.graph import Graph, Node, Value, Variable
from ...ir.op import Op
from ...state import state
from . import warming
from .graphs import executor_for
from .slots import Slot

MOST_SIGNATURES = 2048
_FEWEST_ELEMENTS = 4096
_WORTHWHILE = frozenset(
    "Convolution FullyConnected dot batch_dot _npi_matmul Pooling BatchNorm softmax log_softmax "  # noqa: SIM905
    "LeakyReLU Activation sigmoid erf".split()
)
_COMPOSITIONS = frozenset({"RNN", "LayerNorm", "InstanceNorm", "GroupNorm", "Deconvolution", "LRN"})
# For each signature: the seconds spent so far, or its program, or None if it can have none.
_known: dict[tuple[Any, ...], Any] = {}


def _program(key: tuple[Any, ...], arrays: Sequence[Array], seconds: float, write: Callable[..., Any]) -> Any:
    found = _known.get(key, 0.0)
    if type(found) is not float:
        return found
    if len(_known) > MOST_SIGNATURES:
        _known.clear()
    mode = warming.mode()
    if mode == "reference" or (mode == "auto" and found < warming.HOT):
        _known[key] = found + seconds
        return None

    def build(compiler: Any) -> Any:
        from .lowering.expansion import Expansion
        from .program import Program

        F, slots = Expansion(key[1]), [Slot(each.shape, each.dtype) for each in arrays]
        outputs = write(F, slots)
        program = Program(compiler, F, slots, [each for each in outputs if each])
        return None if program.draws else (program, outputs)

    found = _known[key] = warming.attempt(key[0], build)
    return found


def _run(op: Op, env: Env, mode: Any, inputs: Sequence[Array], arrays: Sequence[Array], write: Any) -> Any:
    if inputs[0].dtype != FLOAT32 or inputs[0].size < _FEWEST_ELEMENTS:
        return None
    key = op, env.device, state.training, mode, *[(each.shape, each.dtype) for each in arrays]
    seconds = warming.seconds(op, [each.shape for each in inputs], env.shapes)
    if not (found := _program(key, arrays, seconds, write)) or not (run := found[0].run(arrays)):
        return None
    made = iter(run.outputs)
    return [slot and next(made) for slot in found[1]]


@functools.lru_cache(maxsize=256)
def _as_graph(op: Op, count: int, device: Context) -> Any:
    inputs = [Value(Node(Variable(), (), f"input {index}")) for index in range(count)]
    return executor_for(Graph(Node(op, inputs, op.name).outputs, inputs), device, keeps_weights=False)


def executor_of(op: Op, count: int, device: Context) -> Any:
    """A composition runs as a graph of one node, which gives it a compiled gradient too."""
    return _as_graph(op, count, device) if op.name in _COMPOSITIONS else None


def compute(op: Op, env: Env, inputs: Sequence[Array]) -> Any:
    if op.name not in _WORTHWHILE:
        return None
    return _run(op, env, None, inputs, inputs, lambda F, slots: F.outputs_of(op, slots))


def backward(
    op: Op,
    env: Env,
    grads: Sequence[Array],
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    needs: Sequence[bool],
) -> Sequence[Array | None] | None:
    if op.name not in _WORTHWHILE:
        return None

    def write(F: Any, slots: list[Slot]) -> list[Slot | None]:
        first, last = len(grads), len(grads) + len(inputs)
        found = F.gradients_of(op, F.wrap(slots[:first]), slots[first:last], slots[last:], needs)
        return [each and each.handle for each in found]

    return _run(op, env, tuple(needs), inputs, [*grads, *inputs, *outputs], write)
