"""Matrix products by cuBLAS, on handles of our own: CuPy's `matmul` refuses to run during a capture."""

from __future__ import annotations

import ctypes
import importlib
import math
from typing import Any

import numpy as np

from ...devices import gpu_settings
from ...devices.cuda import Gpu
from ...ir.env import Array

WORKSPACE_BYTES = 32 << 20
# From cublas_api.h and library_types.h.
_DEFAULT_MATH, _TF32_MATH, _REAL_16F, _COMPUTE_32F, _DEFAULT_ALGORITHM = 0, 3, 2, 68, -1
_NO_NARROW_SUMS = 16  # Otherwise the parts of a long float16 product may be added up in float16.


def load_library(cupy: Any) -> Any:
    cupy.ones((2, 2), "f") @ cupy.ones((2, 2), "f")  # CuPy loads it first, so both use one copy.
    found = importlib.import_module("cuda.pathfinder").load_nvidia_dynamic_lib("cublas")
    # PyDLL keeps the GIL. Threads share a workspace, so the launches of two products must not interleave.
    return ctypes.PyDLL(found.abs_path)


class Blas:
    """A handle for each stream and precision, so that none changes once it is made."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu, self._library = gpu, load_library(gpu.cupy)
        self._handles: dict[tuple[int, bool], tuple[ctypes.c_void_p, Array]] = {}

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._library, name)(*arguments):
            raise RuntimeError(f"{name} returned the status {status}")

    def handle(self) -> ctypes.c_void_p:
        """That of the current stream. It must be asked for once before the stream is captured."""
        key = stream, tf32 = self._gpu.cupy.cuda.get_current_stream().ptr, gpu_settings.tf32
        if key not in self._handles:
            handle, workspace = ctypes.c_void_p(), self._gpu.xp.empty(WORKSPACE_BYTES, "B")
            self.call("cublasCreate_v2", ctypes.byref(handle))
            self.call("cublasSetStream_v2", handle, ctypes.c_void_p(stream))
            self.call("cublasSetWorkspace_v2", handle, _pointer(workspace), ctypes.c_size_t(WORKSPACE_BYTES))
            self.call("cublasSetMathMode", handle, (_TF32_MATH if tf32 else _DEFAULT_MATH) | _NO_NARROW_SUMS)
            self._handles[key] = handle, workspace
        return self._handles[key][0]


def _pointer(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.data.ptr)


def _layout(matrix: Array) -> tuple[int, int] | None:
    """Whether the last two axes are stored transposed, and the leading dimension, if cuBLAS can read it."""
    (height, width), (down, across) = matrix.shape[-2:], (n // matrix.itemsize for n in matrix.strides[-2:])
    if matrix.ndim == 3 and matrix.strides[0] < 0:
        return None
    if (width == 1 or across == 1) and (height == 1 or down >= width):
        return 0, down if height > 1 else width
    if (height == 1 or down == 1) and (width == 1 or across >= height):
        return 1, across if width > 1 else height
    return None


def _readable(matrix: Array) -> tuple[Array, int, int]:
    if layout := _layout(matrix):
        return matrix, *layout
    return matrix.copy(), 0, matrix.shape[-1]


def gemm(gpu: Gpu, a: Array, b: Array, out: Array, accumulate: bool = False) -> Array:
    """`out = a @ b`, or `out += a @ b`, for views of matrices or of equally long stacks of them."""
    blas, kind = gpu.companion(Blas), out.dtype.char
    (a, flip_a, lda), (b, flip_b, ldb), stored = _readable(a), _readable(b), _layout(out)
    assert stored and not stored[0], "the rows of the result are contiguous"
    real = ctypes.c_double if kind == "d" else ctypes.c_float
    alpha, beta = ctypes.byref(real(1)), ctypes.byref(real(accumulate))
    # cuBLAS is column-major, so it is asked for the transpose: bᵀ · aᵀ.
    head = blas.handle(), flip_b, flip_a, out.shape[-1], out.shape[-2], a.shape[-1], alpha
    count, name = len(out) if out.ndim == 3 else 1, "cublasDgemm" if kind == "d" else "cublasSgemm"
    if count == 1 and kind != "e":
        blas.call(f"{name}_v2", *head, _pointer(b), ldb, _pointer(a), lda, beta, _pointer(out), stored[1])
        return out

    def stack(matrix: Array, leading: int) -> tuple[Any, ...]:
        stride = ctypes.c_longlong(matrix.strides[0] // matrix.itemsize if count > 1 else 0)
        return _pointer(matrix), *([_REAL_16F] if kind == "e" else []), leading, stride

    arguments = *head, *stack(b, ldb), *stack(a, lda), beta, *stack(out, stored[1]), count
    if kind == "e":
        blas.call("cublasGemmStridedBatchedEx", *arguments, _COMPUTE_32F, _DEFAULT_ALGORITHM)
    else:
        blas.call(f"{name}StridedBatched", *arguments)
    return out


def matmul(gpu: Gpu, a: Array, b: Array) -> Array:
    """NumPy's `@`, but with an axis of 1 left where an operand is a vector."""
    xp, a, b = gpu.xp, a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    if b.ndim == 2:
        out = xp.empty((*a.shape[:-1], b.shape[1]), a.dtype)
        gemm(gpu, a.reshape(-1, len(b)), b, out.reshape(-1, b.shape[1]))
        return out
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    out = xp.empty((*batch, a.shape[-2], b.shape[-1]), a.dtype)
    stacks = [
        (each if each.shape[:-2] == batch else xp.broadcast_to(each, (*batch, *each.shape[-2:]))).reshape(
            math.prod(batch), *each.shape[-2:]
        )
        for each in (a, b, out)
    ]
    gemm(gpu, *stacks)
    return out
