"""The accelerator of GPUs: tuned kernels for single ops, and CUDA graphs for whole graphs.

A kernel that fails, to compile or to launch, is not tried again. The reference runs in its place, on the
device, and the reason is recorded.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compile.terms import Formula
from ...devices import Context, array_module
from ...execute.accelerators import Executor
from ...ir.env import Array, Env
from ...ir.graph import Graph
from ...ir.op import Op
from . import formulas, many, ops, recurrent
from .launching import attempt, is_float
from .replay import Replayer
from .taped_norms import taped_norm


def executor_for(graph: Graph, device: Context) -> Executor | None:
    return Replayer(graph, device) if device.gpu and graph.nodes else None


def executor_of(op: Op, count: int, device: Context) -> Executor | None:
    return taped_norm(op) if op.name in ops.NORMS and op.output_count == 1 and device.gpu else None


def compute(op: Op, env: Env, inputs: Sequence[Array]) -> Any:
    if (gpu := env.device.gpu) is None or not inputs:
        return None
    kernel = ops.FORWARD.get(op.name) or (ops.chain_of(op, len(inputs)) and ops.elementwise)
    return attempt(gpu, op.name, inputs, kernel, op, env, *inputs) if kernel and all(env.shape) else None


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
    return attempt(gpu, name, arrays, kernel, op, env, grads[0], inputs, outputs, needs)


def launch(op: Any, env: Env, inputs: Sequence[Array]) -> Any:
    """For a composition that is being taped: its outputs, and a function from their gradients."""
    if op.name != "RNN" or (gpu := env.device.gpu) is None or not recurrent.covers(op):
        return None
    return attempt(gpu, op.name, inputs, recurrent.run, op, env, inputs, True)


def update(
    formula: Formula, results: Sequence[Array], operands: Sequence[Array], numbers: Sequence[float]
) -> bool:
    """Each operand may be a list, with an array for each of several weights."""
    is_many = type(operands[0]) is list
    firsts = [each[0] for each in operands] if is_many else operands
    xp: Any = array_module(firsts[0])
    if xp is np or not is_float(*firsts):
        return False
    places = {id(each): index for index, each in enumerate(operands)}
    targets = tuple([places[id(each)] for each in results])
    name, kernel = ("many updates", many.update) if is_many else ("an update", formulas.update)
    return bool(attempt(xp.gpu, name, firsts, kernel, formula, targets, operands, numbers))
