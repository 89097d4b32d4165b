"""When compiling is worth it.

The reference's time is estimated from sizes, never measured, so a script switches at the same call in
every run, and a seed still fixes its results.
"""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..errors import BadArgument, Coded
from ..ir.op import Op
from .slots import Unfit

HOT = 0.2  # seconds spent in the reference
LOWERING = 80e-6  # seconds to compile an op whose kernel exists
VARIABLE = "HYBRIDVIZ_KERNELS"
_PER_OP, _PER_ELEMENT, _PER_PRODUCT = 8e-6, 0.4e-9, 0.03e-9
_SLOW = frozenset({"Pooling", "BatchNorm", "LayerNorm", "LeakyReLU", "softmax", "log_softmax", "erf"})
Compiled = TypeVar("Compiled")


def mode() -> str:
    chosen = os.environ.get(VARIABLE) or "auto"
    if chosen not in ("auto", "reference", "tuned"):
        raise BadArgument(f"{VARIABLE}={chosen} is not valid; choose from auto, reference and tuned")
    return chosen


def unrolled(op: Any, inputs: Sequence[Any]) -> int:
    """Roughly how many simple ops it runs, given shapes."""
    return 15 * inputs[0][0] * op.num_layers * (1 + op.bidirectional) if op.name == "RNN" else 1


def seconds(op: Any, inputs: Sequence[Any], outputs: Sequence[Any]) -> float:
    """Roughly what the reference takes, given shapes."""
    sizes = [math.prod(shape) for shape in (*inputs, *outputs)]
    total = _PER_OP * unrolled(op, inputs) + sum(sizes) * _PER_ELEMENT * (4 if op.name in _SLOW else 1)
    if op.name == "RNN":
        steps, batch, _ = inputs[0]
        return total + 2 * steps * batch * sizes[1] * _PER_PRODUCT
    if op.name in ("Convolution", "FullyConnected", "Deconvolution"):
        rows = sizes[0 if op.name == "Deconvolution" else -1] / max(inputs[1][0], 1)
        patches = sizes[0] * math.prod(getattr(op, "kernel", ()))
        return total + rows * sizes[1] * _PER_PRODUCT + patches * _PER_ELEMENT
    if op.name in ("dot", "batch_dot", "_npi_matmul"):
        batch = math.prod(outputs[0][:-2]) or 1
        return total + math.sqrt(math.prod(sizes) / batch) * _PER_PRODUCT
    return total


def attempt(what: Op | str, build: Callable[[Any], Compiled]) -> Compiled | None:
    """What `build(compiler)` gives, or None. The reference then runs, and raises what has to be raised."""
    from ..targets.cpu.native.jit import compiler

    if (found := compiler(os.environ.get("HYBRIDVIZ_VECTORS", ""))) is None:
        return None
    try:
        return build(found)
    except Exception as error:
        if isinstance(error, Unfit | Coded):
            return None
        if mode() == "tuned":
            raise
        warnings.warn(
            f"{what} runs on the reference kernels, as compiling it failed: {error!r}", stacklevel=2
        )
        return None
