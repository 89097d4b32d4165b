"""Keeps the reference's small products on one thread.

OpenBLAS's threads spin while they wait for each other. If another process takes a core and two of them
share one, a product of 0.1 ms takes 10 to 30. Only a large product can be sure to gain from them.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir.env import Array, Env
from ...ir.op import Op

_LAYERS = "FullyConnected", "Convolution", "_convolution_data_gradient", "_convolution_weight_gradient"
PRODUCTS = frozenset({*_LAYERS, "dot", "batch_dot", "_npi_matmul"})
_FEWEST, _MOST = 2e4, 2e8  # multiplications


@functools.cache
def _controls() -> tuple[Any, Any] | None:
    """What gets and sets the threads of NumPy's OpenBLAS, if that is what it has."""
    core = "numpy.core" if np.__version__.startswith("1.") else "numpy._core"
    for name in ("scipy_openblas_{}_num_threads64_", "openblas_{}_num_threads64_", "openblas_{}_num_threads"):
        with contextlib.suppress(OSError, KeyError):
            library = ctypes.PyDLL(sys.modules[f"{core}._multiarray_umath"].__file__)
            if hasattr(library, name.format("get")):
                return library[name.format("get")], library[name.format("set")]
    return None


def on_one_thread(op: Op, env: Env, inputs: Sequence[Array]) -> Any:
    """What `op.compute` gives, or None if it can be left to BLAS."""
    work = math.sqrt(inputs[0].size * inputs[1].size * math.prod(env.shape))
    if not _FEWEST < work < _MOST or not (controls := _controls()) or (threads := controls[0]()) == 1:
        return None
    controls[1](1)
    try:
        with np.errstate(all="ignore"):
            return op.compute(env, *inputs)
    finally:
        controls[1](threads)
