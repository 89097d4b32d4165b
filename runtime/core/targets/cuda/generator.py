"""The CUDA code generator, which gathers the lowering rules and links their kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...compile import memory
from ...compile.builder import Step
from ...compile.target import Places, Routine
from ...devices.cuda import Gpu
from . import blas, convolution, loops, pooling
from .code import C_TYPES
from .routines import Launches

if TYPE_CHECKING:
    from cupy import ndarray as CupyArray


class CudaGenerator:
    """The `Generator` of one GPU."""

    dtypes, longest_term = frozenset(C_TYPES), 32  # Operands are arguments, and those have 4 KiB.
    loop, reduce = staticmethod(loops.loop), staticmethod(loops.reduce)
    product = staticmethod(blas.product)
    data_gradient = staticmethod(convolution.data_gradient)
    weight_gradient = staticmethod(convolution.weight_gradient)
    convolution = staticmethod(convolution.convolution)
    pooling_gradient = staticmethod(pooling.pooling_gradient)
    pooling = staticmethod(pooling.pooling)

    def __init__(self, gpu: Gpu) -> None:
        self._gpu, gpu.release_arenas = gpu, lambda: memory.release(self)

    def allocate(self, size: int) -> CupyArray:
        self._gpu.activate()
        return self._gpu.xp.empty(size, "uint8")

    def link(self, steps: Sequence[Step], places: Places) -> Routine:
        return Launches(self._gpu, steps, places)
