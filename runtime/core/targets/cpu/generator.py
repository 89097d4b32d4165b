"""The CPU's code generator, which gathers the lowering rules and links their kernels."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from ...compile.builder import Step
from ...compile.slots import Unfit
from ...compile.target import Places, Routine
from ...ir.dtypes import FLOAT32
from . import routines
from .lowering import convolution, loops, pooling, products
from .native.jit import Compiler, compiler

_ALIGNMENT = 64


class CpuGenerator:
    """The CPU's `Generator`, for the vector width that `compiler` targets."""

    dtypes, longest_term = frozenset({FLOAT32}), 48
    loop, reduce = staticmethod(loops.loop), staticmethod(loops.reduce)
    product = staticmethod(products.matrix_product)
    data_gradient = staticmethod(convolution.data_gradient)
    weight_gradient = staticmethod(convolution.weight_gradient)
    convolution = staticmethod(convolution.convolution)
    pooling_gradient = staticmethod(pooling.pooling_gradient)
    pooling = staticmethod(pooling.pooling)

    def __init__(self, compiler: Compiler) -> None:
        self.machine, self._compiler = compiler.machine, compiler

    def allocate(self, size: int) -> np.ndarray:
        memory = np.empty(size + _ALIGNMENT, np.uint8)
        start = -memory.ctypes.data % _ALIGNMENT
        return memory[start : start + size]

    def link(self, steps: Sequence[Step], places: Places) -> Routine:
        return routines.link(self._compiler, steps, places)


@functools.cache
def generator(vectors: str) -> CpuGenerator:
    if (found := compiler(vectors)) is None:
        raise Unfit("no-compiler")
    return CpuGenerator(found)
