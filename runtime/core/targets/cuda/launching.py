"""From the body of a kernel to a launch. The signature is written from the arguments, so the two agree.

A body sees `T`, the element type of its first array, and `A`, the type to compute in. It needs no header.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...devices.cuda import Gpu
from ...devices.notes import error_text, note_fallback
from ...ir.env import Array

Constants = tuple[tuple[str, int], ...]

THREADS, MAX_BLOCKS = 256, 8192
# Indices are `int`, and a loop steps past its end once.
MAX_ELEMENTS = 2**31 - 2 * THREADS * MAX_BLOCKS
_TYPES = {"e": "Half", "f": "float", "d": "double"}

_PRELUDE = r"""
struct Half {
  Half() = default;
#ifdef __CUDACC__
  unsigned short bits;
  __device__ Half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ operator float() const { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x; }
#else
  _Float16 value;
  Half(float x) : value(x) {}
  operator float() const { return value; }
#endif
};
template <int L> struct alignas(L * sizeof(T)) Pack { T at[L]; };
template <int N> struct Table { long long at[N]; };
__device__ inline A greatest(A a, A b) { return a > b || a != a ? a : b; }
__device__ inline A least(A a, A b) { return a < b || a != a ? a : b; }
__device__ inline A sigmoid(A x) { return 1 / (1 + exp(-x)); }
"""
_ACROSS_A_BLOCK = r"""
template <typename Join> __device__ A across(A v, Join join) {
  for (int mask = 16; mask; mask >>= 1) v = join(v, __shfl_xor_sync(0xffffffffu, v, mask));
  if (blockDim.x == 32) return v;
  __shared__ A warps[32];
  __syncthreads();
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = v;
  __syncthreads();
  v = warps[0];
  for (int warp = 1; warp < blockDim.x / 32; warp++) v = join(v, warps[warp]);
  return v;
}
__device__ inline A row_sum(A v) { return across(v, [](A a, A b) { return a + b; }); }
__device__ inline A row_max(A v) { return across(v, [](A a, A b) { return greatest(a, b); }); }
#define ALONG(j) for (int j = threadIdx.x; j < width; j += blockDim.x)
"""
_EACH = "for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)"
_ROWS = "for (int row = blockIdx.x; row < count; row += gridDim.x)"


class TooLarge(Exception):
    """An array has more elements than the kernels can index."""


def is_float(*arrays: Any) -> bool:
    """Whether the arrays have one dtype, and the kernels are written for it."""
    return arrays[0].dtype.char in _TYPES and all(each.dtype == arrays[0].dtype for each in arrays)


def _failed_kernels(gpu: Gpu) -> set[tuple[str, Any]]:
    return set()


def attempt(gpu: Gpu, name: str, arrays: Sequence[Array], kernel: Callable[..., Any], *rest: Any) -> Any:
    """`kernel(gpu, *rest)`, or None if it does not suit `arrays`, fails, or has failed before."""
    failed, dtype = gpu.companion(_failed_kernels), arrays[0].dtype
    if (name, dtype) in failed or not is_float(arrays[0]) or not all(each.size for each in arrays):
        return None
    try:
        return kernel(gpu, *rest)
    except Exception as error:
        if isinstance(error, MemoryError) or gpu.thread.capture:
            raise
        if not isinstance(error, TooLarge):
            failed.add((name, dtype))
        note_fallback(f"the {dtype} kernel of {name}", error_text(error))
        return None


def lanes_for(dtype: np.dtype) -> int:
    return 2 if dtype.itemsize == 8 else 4


def each(gpu: Gpu, body: str, count: int, constants: Constants = (), /, **arguments: Any) -> None:
    """Run `body` for each `i` below `count`. An argument is an array, None, a number or a tuple of ints."""
    blocks = min(-(-count // THREADS), MAX_BLOCKS)
    _launch(gpu, body, False, blocks, THREADS, constants, {**arguments, "count": count})


def rows(gpu: Gpu, body: str, count: int, width: int, constants: Constants = (), /, **arguments: Any) -> None:
    """Run `body` in one block for each `row` below `count`. `ALONG(j)` shares out the `width` of a row."""
    threads = min(max(1 << (width // 4).bit_length() >> 1, 32), 1024)
    arguments |= {"count": count, "width": width}
    _launch(gpu, body, True, min(count, 8 * MAX_BLOCKS), threads, constants, arguments)


def _launch(
    gpu: Gpu, body: str, by_rows: bool, blocks: int, threads: int, constants: Constants, named: dict[str, Any]
) -> None:
    kinds, values, real = [], list[Any](), None
    for value in named.values():
        if value is None:
            kinds.append("none")
        elif isinstance(value, int):
            kinds.append("int")
            values.append(np.int32(value))
        elif isinstance(value, tuple):
            kinds.append(f"Table<{len(value)}>")
            # CuPy passes a host array of one struct by value.
            values.append(np.array(value, "i8").view([("at", "i8", len(value))]))
        elif isinstance(value, float):
            assert real is not None, "an array comes first"
            kinds.append("A")
            values.append(real(value))
        else:
            if value.size > MAX_ELEMENTS:
                raise TooLarge(f"an array has {value.size:,} elements")
            kinds.append(value.dtype.char)
            values.append(value)
            real = real or (np.float64 if kinds[-1] == "d" else np.float32)
    source = _source(body, by_rows, constants, tuple(named), tuple(kinds))
    gpu.function(source)((blocks,), (threads,), tuple(values))


@functools.lru_cache(maxsize=4096)
def _source(
    body: str, by_rows: bool, constants: Constants, names: tuple[str, ...], kinds: tuple[str, ...]
) -> str:
    element = next(_TYPES[kind] for kind in kinds if kind in _TYPES)
    parameters = [
        f"{_TYPES[kind]}* __restrict__ {name}" if kind in _TYPES else f"{kind} {name}"
        for name, kind in zip(names, kinds)
        if kind != "none"
    ]
    return "\n".join(
        [
            f"struct Half; typedef {element} T; typedef {'double' if element == 'double' else 'float'} A;",
            _PRELUDE + _ACROSS_A_BLOCK * by_rows,
            f'extern "C" __global__ void __launch_bounds__({1024 if by_rows else THREADS})',
            f"run({', '.join(parameters)}) {{",
            *(f"  constexpr int {name} = {int(value)};" for name, value in constants),
            *(f"  T* const {name} = nullptr;" for name, kind in zip(names, kinds) if kind == "none"),
            f"  {_ROWS if by_rows else _EACH} {{{body}\n  }}\n}}\n",
        ]
    )
