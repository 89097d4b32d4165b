"""Keeps the matrix products of the reference (NumPy) kernels on one BLAS thread, unless they are large.

OpenBLAS's threads spin while they wait. If another process takes a core and two of them share one, a product
of 0.1 ms takes 10 to 30. They also spin for a tenth of a second after it, on cores that our own pool needs.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...ir.env import Array, Env
from ...ir.op import Op

if TYPE_CHECKING:
    from threadpoolctl import LibController

_LAYERS = "FullyConnected", "Convolution", "_convolution_data_gradient", "_convolution_weight_gradient"
PRODUCTS = frozenset({*_LAYERS, "dot", "batch_dot", "_npi_matmul"})
# Multiplications. BLAS keeps to one thread by itself under the first.
_FEWEST, _MOST, _MOST_BESIDE_OUR_POOL = 2.6e5, 2e8, 5e9
_most = _MOST


def note_own_pool() -> None:
    global _most
    _most = _MOST_BESIDE_OUR_POOL


@functools.cache
def libraries() -> list[LibController]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def compute(op: Op, env: Env, inputs: Sequence[Array]) -> Array:
    work = math.sqrt(inputs[0].size * inputs[1].size * math.prod(env.shape))
    if not _FEWEST < work < _most:
        product: Array = op.compute(env, *inputs)
        return product
    # `ThreadpoolController.limit` would take longer than many of these products.
    limited = [(each, threads) for each in libraries() if (threads := each.get_num_threads()) != 1]
    try:
        for library, _ in limited:
            library.set_num_threads(1)
        serial: Array = op.compute(env, *inputs)
        return serial
    finally:
        for library, threads in limited:
            library.set_num_threads(threads)
