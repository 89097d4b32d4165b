"""One eager op, or its gradient, as a program of its own. Only ops that NumPy is slow at are counted."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ...compile import cache as warming
from ...compile.slots import Slot
from ...devices import Context
from ...execute.compiled import executor_for
from ...ir.dtypes import FLOAT32
from ...ir.env import Array, Env
from ...ir.graph import Graph, Node, Value, Variable
from ...ir.op import Op
from ...state import state
from . import blas

MOST_SIGNATURES = 2048
_FEWEST_ELEMENTS = 4096
_WORTHWHILE = frozenset(
    "Convolution FullyConnected dot batch_dot _npi_matmul Pooling BatchNorm softmax log_softmax "  # noqa: SIM905
    "LeakyReLU Activation sigmoid erf".split()
)
_COMPOSITIONS = frozenset({"RNN", "LayerNorm", "InstanceNorm", "GroupNorm", "Deconvolution", "LRN"})
_OWN_SHARE = 0.2  # of `warming.HOT`: about what one op's kernels take to compile


class _Ledger:
    """The ops of a network earn the loading of the compiler together, and then each earns its kernels."""

    def __init__(self) -> None:
        self.total = 0.0
        self.spent: dict[Any, float] = {}
        self.programs: dict[Any, Any] = {}

    def is_hot(self, key: Any, seconds: float) -> bool:
        if (mode := warming.mode()) != "auto":
            return mode == "tuned"
        if state.is_reviewing:  # Or recording would move the call at which the last digits change.
            return False
        if len(self.spent) > MOST_SIGNATURES:
            self.spent.clear()
        spent = self.spent.get(key, 0.0)
        self.total, self.spent[key] = self.total + seconds, spent + seconds
        return self.total > 2 * warming.HOT and spent > _OWN_SHARE * warming.HOT


_ledger = _Ledger()


def _compiled(compiler: Any, device: Context, arrays: Sequence[Array], write: Callable[..., Any]) -> Any:
    from ...compile.decompose import Expansion
    from ...compile.program import Program

    F, slots = Expansion(device), [Slot(each.shape, each.dtype) for each in arrays]
    outputs = write(F, slots)
    program = Program(compiler, F, slots, [each for each in outputs if each])
    return None if program.draws else (program, [each is not None for each in outputs])


def _run(op: Op, env: Env, needs: Any, inputs: Sequence[Array], arrays: Sequence[Array], write: Any) -> Any:
    """`write(F, slots)` states the work, given a slot for each of `arrays`."""
    if inputs[0].dtype != FLOAT32 or inputs[0].size < _FEWEST_ELEMENTS:
        return None
    key = op, env.device, state.training, needs, *[(each.shape, each.dtype) for each in arrays]
    if (found := _ledger.programs.get(key, False)) is False:
        if not _ledger.is_hot(key, warming.seconds(op, [each.shape for each in inputs], env.shapes)):
            return None
        if len(_ledger.programs) > MOST_SIGNATURES:
            _ledger.programs.clear()
        found = warming.attempt(op, lambda compiler: _compiled(compiler, env.device, arrays, write))
        _ledger.programs[key] = found
    if not found or not (run := found[0].run(arrays)):
        return None
    made = iter(run.outputs)
    return [next(made) if exists else None for exists in found[1]]


@functools.lru_cache(maxsize=256)
def _as_graph(op: Op, count: int, device: Context) -> Any:
    inputs = [Value(Node(Variable(), (), f"input {index}")) for index in range(count)]
    return executor_for(Graph(Node(op, inputs, op.name).outputs, inputs), device, keeps_weights=False)


def executor_of(op: Op, count: int, device: Context) -> Any:
    """A composition runs as a graph of one node, which gives it a compiled gradient too."""
    return _as_graph(op, count, device) if op.name in _COMPOSITIONS else None


def compute(op: Op, env: Env, inputs: Sequence[Array]) -> Any:
    if op.name in _WORTHWHILE and (
        found := _run(op, env, None, inputs, inputs, lambda F, slots: F.outputs_of(op, slots))
    ):
        return found
    return blas.on_one_thread(op, env, inputs) if op.name in blas.PRODUCTS else None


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
