"""The accelerator of GPUs: tuned kernels for single ops, and CUDA graphs for whole graphs.

A kernel that fails, to compile or to launch, is not tried again. The reference runs in its place, on the
device, and the reason is recorded.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...devices import Context, array_module
from ...devices.cuda import Gpu
from ...devices.notes import error_text, note_fallback
from ...execute.accelerators import Executor
from ...ir.env import Array, Env
from ...ir.graph import Graph
from ...ir.op import Op
from ..terms import Formula
from . import formulas, ops, recurrent
from .launching import TooLarge, is_float
from .replay import Replayer


def _failed_kernels(gpu: Gpu) -> set[tuple[str, Any]]:
    return set()


def _attempt(gpu: Gpu, name: str, arrays: Sequence[Array], kernel: Callable[..., Any], *rest: Any) -> Any:
    failed, dtype = gpu.companion(_failed_kernels), arrays[0].dtype
    if (name, dtype) in failed or not is_float(arrays[0]) or not all(each.size for each in arrays):
        return None
    try:
        return kernel(gpu, *rest)
    except Exception as error:
        if isinstance(error, MemoryError) or gpu.thread.capture:
            raise
        if not isinstance(error, TooLarge):
            failed.add((name, dtype))
        note_fallback(f"the {dtype} kernel of {name}", error_text(error))
        return None


def executor_for(graph: Graph, device: Context) -> Executor | None:
    return Replayer(graph, device) if device.gpu and graph.nodes else None


def compute(op: Op, env: Env, inputs: Sequence[Array]) -> Any:
    if (gpu := env.device.gpu) is None or not inputs:
        return None
    kernel = ops.FORWARD.get(op.name) or (ops.chain_of(op, len(inputs)) and ops.elementwise)
    return _attempt(gpu, op.name, inputs, kernel, op, env, *inputs) if kernel and all(env.shape) else None


def backward(
    op: Op,
    env: Env,
    grads: Sequence[Array],
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    needs: Sequence[bool],
) -> Sequence[Array | None] | None:
    if (gpu := env.device.gpu) is None or not (kernel := ops.BACKWARD.get(op.name)):
        return None
    name, arrays = f"{op.name}'s gradient", [*inputs, grads[0]]
    return _attempt(gpu, name, arrays, kernel, op, env, grads[0], inputs, outputs, needs)


def launch(op: Any, env: Env, inputs: Sequence[Array]) -> Any:
    """For a composition that is being taped: its outputs, and a function from their gradients."""
    if op.name != "RNN" or (gpu := env.device.gpu) is None or not recurrent.covers(op):
        return None
    return _attempt(gpu, op.name, inputs, recurrent.run, op, env, inputs, True)


def update(
    formula: Formula, results: Sequence[Array], operands: Sequence[Array], numbers: Sequence[float]
) -> bool:
    xp: Any = array_module(operands[0])
    if xp is np or not is_float(*operands):
        return False
    return bool(_attempt(xp.gpu, "an update", operands, formulas.update, formula, results, operands, numbers))
