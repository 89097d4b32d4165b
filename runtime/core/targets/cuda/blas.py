"""Matrix products by cuBLAS, on handles of our own: CuPy's `matmul` refuses to run during a capture."""

from __future__ import annotations

import ctypes
import importlib
import math
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import NamedTuple

from ...compile.builder import Builder
from ...compile.terms import Term, read
from ...compile.views import View
from ...devices import gpu_settings
from ...devices.cuda import Gpu
from ...ir.env import Array

WORKSPACE_BYTES = 32 << 20
# From cublas_api.h and library_types.h.
_DEFAULT_MATH, _TF32_MATH, _REAL_16F, _COMPUTE_32F, _DEFAULT_ALGORITHM = 0, 3, 2, 68, -1
_NO_NARROW_SUMS = 16  # Otherwise the parts of a long float16 product may be added up in float16.


def load_library(cupy: ModuleType) -> ctypes.CDLL:
    cupy.ones((2, 2), "f") @ cupy.ones((2, 2), "f")  # CuPy loads it first, so both use one copy.
    found = importlib.import_module("cuda.pathfinder").load_nvidia_dynamic_lib("cublas")
    # PyDLL keeps the GIL. Threads share a workspace, so the launches of two products must not interleave.
    return ctypes.PyDLL(found.abs_path)


class Blas:
    """One GPU's cuBLAS handles: one for each stream and precision, so that none changes once it is made."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu, self._library = gpu, load_library(gpu.cupy)
        self._handles: dict[tuple[int, bool], tuple[ctypes.c_void_p, Array]] = {}

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, name)(*arguments):
            raise RuntimeError(f"{name} returned the status {status}")

    def handle(self) -> ctypes.c_void_p:
        """That of the current stream. It must be used once before the stream is captured."""
        key = stream, tf32 = self._gpu.cupy.cuda.get_current_stream().ptr, gpu_settings.tf32
        if key not in self._handles:
            handle, workspace = ctypes.c_void_p(), self._gpu.xp.empty(WORKSPACE_BYTES, "B")
            start = ctypes.c_void_p(workspace.data.ptr)
            self.call("cublasCreate_v2", ctypes.byref(handle))
            self.call("cublasSetStream_v2", handle, ctypes.c_void_p(stream))
            self.call("cublasSetWorkspace_v2", handle, start, ctypes.c_size_t(WORKSPACE_BYTES))
            self.call("cublasSetMathMode", handle, (_TF32_MATH if tf32 else _DEFAULT_MATH) | _NO_NARROW_SUMS)
            self._handles[key] = handle, workspace
        return self._handles[key][0]


class Matrices(NamedTuple):
    """The memory layout of a stack of matrices, in elements."""

    is_transposed: int
    leading: int
    stride: int


class Product(NamedTuple):
    """A cuBLAS matrix product, as a step's action.

    It takes the right side, the left side and the result: cuBLAS is column-major, and computes bᵀ · aᵀ.
    """

    kind: str  # NumPy's letter for the dtype
    sizes: tuple[int, int, int]  # columns, rows and depth
    stacked: int
    layouts: tuple[Matrices, ...]
    accumulates: bool = False

    @property
    def name(self) -> str:
        return "product"

    @property
    def source(self) -> str:
        if self.kind == "e":
            return "cublasGemmStridedBatchedEx"
        return (
            f"cublas{'D' if self.kind == 'd' else 'S'}gemm{'StridedBatched' if self.stacked > 1 else '_v2'}"
        )

    def bound(self, gpu: Gpu) -> Callable[[Iterable[int]], None]:
        blas, function, is_half = gpu.companion(Blas), self.source, self.kind == "e"
        real, is_stack = ctypes.c_double if self.kind == "d" else ctypes.c_float, is_half or self.stacked > 1
        alpha, beta = ctypes.byref(real(1)), ctypes.byref(real(self.accumulates))
        head = self.layouts[0].is_transposed, self.layouts[1].is_transposed, *self.sizes, alpha
        of_a, of_b, of_c = (
            [*[_REAL_16F] * is_half, leading, *[ctypes.c_longlong(stride)] * is_stack]
            for _, leading, stride in self.layouts
        )
        tail = [self.stacked] * is_stack + [_COMPUTE_32F, _DEFAULT_ALGORITHM] * is_half

        def launch(addresses: Iterable[int]) -> None:
            a, b, c = map(ctypes.c_void_p, addresses)
            blas.call(function, blas.handle(), *head, a, *of_a, b, *of_b, beta, c, *of_c, *tail)

        return launch


def warm_up(gpu: Gpu) -> None:
    """cuBLAS cannot set a stream's handle up during a capture."""
    matrices = gpu.xp.zeros((3, 8, 8), "float32")
    Product("f", (8, 8, 8), 1, (Matrices(0, 8, 0),) * 3).bound(gpu)([each.data.ptr for each in matrices])


def _layout(view: View) -> Matrices | None:
    """None unless cuBLAS can read this stack of matrices as it lies."""
    (count, stride), (height, down), (width, across) = view.axes
    if (stride := stride * (count > 1)) < 0:
        return None
    if (width == 1 or across == 1) and (height == 1 or down >= width):
        return Matrices(0, down if height > 1 else width, stride)
    if (height == 1 or down == 1) and (width == 1 or across >= height):
        return Matrices(1, across if width > 1 else height, stride)
    return None


def multiply(b: Builder, left: View, right: View, out: View, accumulates: bool = False) -> None:
    """All three are stacks of matrices, and the rows of `out` are contiguous."""
    views = [*(view if _layout(view) else b.copy(view) for view in (right, left)), out]
    (count, rows, columns), layouts = out.shape, tuple(filter(None, map(_layout, views)))
    b.call(Product(out.dtype.char, (columns, rows, left.shape[2]), count, layouts, accumulates), views, out)


def product(b: Builder, left: View, right: View, batch: int) -> Term:
    *outer, depth = left.shape
    count, rows, columns = math.prod(outer[:batch]), math.prod(outer[batch:]), right.shape[-1]
    out = b.new((*outer, columns), None, left.is_fixed and right.is_fixed, left.dtype)
    sides = b.reshaped(left, (count, rows, depth)), b.reshaped(right, (count, depth, columns))
    multiply(b, *sides, b.reshaped(out, (count, rows, columns)))
    return read(out)
