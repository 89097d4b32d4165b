"""The few calls of cuBLAS that are used, on raw pointers to column-major matrices."""

import ctypes

import numpy as np

from . import machine

INVALID_VALUE = 7
_TYPES = {0: "f4", 1: "f8", 2: "f2"}
_COMPUTE_TYPES = {68: ctypes.c_float, 70: ctypes.c_double}


def _matrices(pointer, dtype, rows, columns, leading, stride, count):
    size = np.dtype(dtype).itemsize
    span = ((count - 1) * stride + (columns - 1) * leading + rows) * size
    memory = (ctypes.c_char * span).from_address(pointer.value)
    return np.ndarray((count, rows, columns), dtype, memory, 0, (stride * size, size, leading * size))


def _rounded_to_tf32(matrix):
    return ((np.ascontiguousarray(matrix).view("u4") + 0x1000) & 0xFFFFE000).view("f4")


class Cublas:
    def __init__(self):
        self._handles = {}

    def cublasCreate_v2(self, handle):
        machine.refuse_in_capture("creating a handle")
        handle._obj.value = len(self._handles) + 1
        self._handles[handle._obj.value] = {"stream": 0, "math": 0, "device": machine.thread.device}
        return 0

    def cublasSetStream_v2(self, handle, stream):
        self._handles[handle.value] |= {"stream": stream.value or 0, "workspace": None}
        return 0

    def cublasSetWorkspace_v2(self, handle, pointer, size):
        self._handles[handle.value]["workspace"] = pointer.value, size.value
        return 0

    def cublasSetMathMode(self, handle, mode):
        self._handles[handle.value]["math"] = mode & 15
        return 0

    def _plain(self, dtype, *arguments):
        *head, a, lda, b, ldb, beta, c, ldc = arguments
        zero = ctypes.c_longlong(0)
        return self._product(dtype, *head, a, lda, zero, b, ldb, zero, beta, c, ldc, zero, 1)

    def cublasSgemm_v2(self, *arguments):
        return self._plain("f4", *arguments)

    def cublasDgemm_v2(self, *arguments):
        return self._plain("f8", *arguments)

    def cublasSgemmStridedBatched(self, *arguments):
        return self._product("f4", *arguments)

    def cublasDgemmStridedBatched(self, *arguments):
        return self._product("f8", *arguments)

    def cublasGemmStridedBatchedEx(self, *arguments):
        *head, a, ta, lda, sa, b, tb, ldb, sb, beta, c, tc, ldc, sc, count, compute, algorithm = arguments
        assert ta == tb == tc and type(beta._obj) is _COMPUTE_TYPES[compute] and algorithm == -1
        return self._product(_TYPES[ta], *head, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, count)

    def _product(self, dtype, handle, flip_a, flip_b, m, n, k, alpha, *rest):
        a, lda, sa, b, ldb, sb, beta, c, ldc, sc, count = rest
        settings = self._handles[handle.value]
        assert settings["stream"] == machine.get_current_stream().ptr and settings["workspace"]
        assert settings["device"] == machine.thread.device
        assert {type(each._obj) for each in (alpha, beta)} == {
            ctypes.c_double if dtype == "f8" else ctypes.c_float
        }
        assert {type(each) for each in (sa, sb, sc)} == {ctypes.c_longlong}
        assert {type(each) for each in (flip_a, flip_b, m, n, k, lda, ldb, ldc, count)} == {int}
        stored_a, stored_b = (k, m) if flip_a else (m, k), (n, k) if flip_b else (k, n)
        if lda < max(stored_a[0], 1) or ldb < max(stored_b[0], 1) or ldc < max(m, 1):
            return INVALID_VALUE
        left = _matrices(a, dtype, *stored_a, lda, sa.value, count)
        right = _matrices(b, dtype, *stored_b, ldb, sb.value, count)
        out, scale, keep = _matrices(c, dtype, m, n, ldc, sc.value, count), alpha._obj.value, beta._obj.value
        widen = _rounded_to_tf32 if dtype == "f4" and settings["math"] == 3 else lambda x: x.astype("f8")

        def run():
            machine.check_addresses(each.value for each in (a, b, c))
            product = widen(left.mT if flip_a else left) @ widen(right.mT if flip_b else right)
            out[...] = scale * product + (keep * out if keep else 0)

        machine.enqueue(run, "product")
        return 0
