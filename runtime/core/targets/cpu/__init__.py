"""The CPU target. Importing it costs little: LLVM is loaded when something first gets hot."""

from __future__ import annotations

import os

from ...compile.target import Costs, Generator, Guard
from ...devices import Context
from . import blas
from .updates import Updates

# The ops that NumPy is slow at, and the compositions.
_SLOW = """Pooling BatchNorm softmax log_softmax LeakyReLU Activation sigmoid erf
RNN LayerNorm InstanceNorm GroupNorm Deconvolution LRN"""


class CpuTarget:
    """The CPU's `Target`."""

    costs = Costs(20e-6, 0.6e-9, 0.03e-9, start=0.15, lowering=100e-6, fewest_elements=4096)
    compiled_alone = blas.PRODUCTS | frozenset(_SLOW.split())
    guarded: dict[str, Guard] = dict.fromkeys(blas.PRODUCTS, blas.compute)

    def __init__(self) -> None:
        self.update = Updates(self).update

    def generator(self, device: Context) -> Generator:
        from .generator import generator

        blas.note_own_pool()
        return generator(os.environ.get("HYBRIDVIZ_VECTORS", ""))
