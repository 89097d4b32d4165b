"""A builder of CUDA source. Sizes, strides and numbers are arguments, so a new shape seldom compiles.

A source needs no header. It computes in the type `A`, on `L` neighbouring elements in each thread.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...compile.slots import Unfit
from ...compile.terms import Formula
from ...compile.views import Axis, View, pieces
from ...devices.cuda import Gpu

THREADS, MOST_BLOCKS, MOST_ELEMENTS = 256, 8192, 2**31 - 1
VECTOR_BYTES = 16  # Every array of a routine starts at a multiple of this.
C_TYPES: dict[np.dtype, str] = {np.dtype("f2"): "Half", np.dtype("f4"): "float", np.dtype("f8"): "double"}
NEUTRAL = {"add": 0.0, "max": -math.inf, "min": math.inf}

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
#define INLINE __device__ inline
#define LANES for (int l = 0; l < L; l++)
struct Lanes { A at[L]; };
template <class T> struct alignas(L * sizeof(T)) Pack { T at[L]; };
template <int N> struct Table { long long at[N]; };
INLINE Lanes spread(A x) { Lanes v; LANES v.at[l] = x; return v; }
template <class T> INLINE Lanes get(T* p, int step) { Lanes v; LANES v.at[l] = p[l * step]; return v; }
template <class T> INLINE Lanes get(T* p) { Pack<T> whole = *(Pack<T>*)p; return get(whole.at, 1); }
template <class T> INLINE void put(Lanes v, T* p, int step) { LANES p[l * step] = v.at[l]; }
template <class T> INLINE void put(Lanes v, T* p) { Pack<T> w; put(v, w.at, 1); *(Pack<T>*)p = w; }
INLINE A greatest(A a, A b) { return a > b || a != a ? a : b; }
INLINE A least(A a, A b) { return a < b || a != a ? a : b; }
INLINE A sigmoid(A x) { return 1 / (1 + exp(-x)); }
"""
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "lt": "<", "le": "<=", "eq": "==", "ne": "!="}
_SPELLINGS = {"neg": "-{}", "select": "{} ? {} : {}", "widen": "{}", "narrow": "Half({})"}
_SPELLINGS |= {name: f"{{}} {sign} {{}}" for name, sign in _SIGNS.items()}
_FUNCTIONS = {"max": "greatest", "min": "least", "abs": "fabs"}


def spelled(operation: str, *operands: str) -> str:
    call = f"{_FUNCTIONS.get(operation, operation)}({', '.join(operands)})"
    return _SPELLINGS[operation].format(*operands) if operation in _SPELLINGS else call


def axes_of(shape: Sequence[int], views: Sequence[View]) -> list[Axis]:
    """A view repeats along its axes of size 1, and along those that it lacks at the end."""
    rows = [[step * (size > 1) for size, step in view.axes] + [0] * len(shape) for view in views]
    return [Axis(*each) for each in zip(shape, zip(*rows))]


class Launch(NamedTuple):
    """A generated kernel's launch. Its arguments are its step's views, then `numbers`, with floats in hex."""

    name: str
    source: str
    blocks: int
    numbers: tuple[int | str, ...]
    real: type

    def bound(self, gpu: Gpu) -> Callable[[Iterable[int]], None]:
        function, grid, numbers = gpu.function(self.source, self.name), (self.blocks,), self.arguments()
        return lambda addresses: function(grid, (THREADS,), (*map(np.uint64, addresses), *numbers))

    def arguments(self) -> list[np.generic]:
        with np.errstate(over="ignore"):
            return [self.real(float.fromhex(n)) if isinstance(n, str) else np.int32(n) for n in self.numbers]


class Code:
    """A kernel that is being written. It knows its `views` as x0, x1…"""

    def __init__(self, views: Sequence[View], dtype: np.dtype) -> None:
        self.views, self.lanes = list(views), 1
        self.real: type = np.float64 if dtype == np.float64 else np.float32
        self._lines: list[str] = []
        self._numbers: list[int | str] = []
        self._steps: Sequence[int | None] = [0] * len(views)  # between lanes; None where they are a vector

    def add(self, *lines: str) -> None:
        self._lines += lines

    def number(self, value: int | str) -> str:
        self._numbers.append(value)
        return f"n{len(self._numbers) - 1}"

    def in_lanes(self, axes: Sequence[Axis], inner: int) -> list[Axis]:
        """`axes`, with the `inner` one in steps of several lanes if some view can be accessed in vectors."""
        (size, steps), lanes = axes[inner], VECTOR_BYTES // np.dtype(self.real).itemsize
        wide = [*axes[:inner], Axis(size // lanes, tuple(lanes * n for n in steps)), *axes[inner + 1 :]]
        is_vector = [
            step == 1 and not view.offset % lanes and not any(axis.strides[at] % lanes for axis in wide)
            for at, (view, step) in enumerate(zip(self.views, steps))
        ]
        if size % lanes or not any(is_vector):
            return list(axes)
        self.lanes, self._steps = lanes, [None if whole else step for whole, step in zip(is_vector, steps)]
        return wide

    def indices(self, flat: str, axes: Sequence[Axis]) -> list[str]:
        """The index along each of `axes`, of the point with the number `flat`."""
        self.add(f"unsigned {flat}0 = {flat};")
        for at in range(len(axes) - 1, 0, -1):
            size = self.number(axes[at].size)
            self.add(f"unsigned {flat}{at} = {flat}0 % {size}; {flat}0 /= {size};")
        return [f"int({flat}{at})" for at in range(len(axes))]

    def each(self, axes: Sequence[Axis]) -> tuple[list[str], int]:
        """Open a loop in which threads share the points of `axes`. Gives its indices, and its blocks."""
        count, first = math.prod(axis.size for axis in axes), f"blockIdx.x * {THREADS} + threadIdx.x"
        self.add(f"for (unsigned i = {first}; i < {self.number(count)}; i += gridDim.x * {THREADS}) {{")
        return self.indices("i", axes), pieces(count, THREADS)

    def place(self, view: int, indices: Sequence[str], axes: Sequence[Axis]) -> str:
        """The arguments of `get` and `put`."""
        steps = [(index, axis.strides[view]) for index, axis in zip(indices, axes) if index != "0"]
        offset = " + ".join(f"{index} * {self.number(step)}" for index, step in steps if step) or "0"
        between = self._steps[view]
        return f"x{view} + ({offset})" + ("" if between is None else f", {between and self.number(between)}")

    def load(self, views: Iterable[int], indices: Sequence[str], axes: Sequence[Axis]) -> list[str]:
        views = list(views)
        self.add(*[f"Lanes in{view} = get({self.place(view, indices, axes)});" for view in views])
        return [f"in{view}.at[l]" for view in views]

    def evaluate(self, formula: Formula, loads: Sequence[str], *uses: str) -> None:
        """In each lane. `uses` are a statement for each result, which stands in it as `$`."""
        self.add("LANES {")
        for position, (operation, *operands) in enumerate(formula.instructions):
            if operation in ("load", "produced"):
                value = loads[operands[0]] if operands else "total.at[l]"
            elif operation == "number":
                value = self.number(operands[0])
            else:
                value = spelled(operation, *[f"v{each}" for each in operands])
            self.add(f"A v{position} = {value};")
        self.add(*[use.replace("$", f"v{result}") for use, result in zip(uses, formula.results)], "}")

    def accumulate(self, formula: Formula, loads: Sequence[str], reduction: str) -> None:
        self.evaluate(formula, loads, f"total.at[l] = {spelled(reduction, 'total.at[l]', '$')};")

    def store(self, formula: Formula, end: int, indices: Sequence[str], axes: Sequence[Axis]) -> None:
        """Its results go into the first views, and its operands are those from there to `end`."""
        results = range(len(formula.results))
        loads = self.load(range(len(results), end), indices, axes)
        self.add(*[f"Lanes out{each};" for each in results])
        self.evaluate(formula, loads, *[f"out{each}.at[l] = $;" for each in results])
        self.add(*[f"put(out{each}, {self.place(each, indices, axes)});" for each in results])

    def launch(self, name: str, blocks: int, first: Sequence[str] = ()) -> Launch:
        """`first` are parameters that the caller passes itself."""
        if any(view.buffer.size > MOST_ELEMENTS for view in self.views):
            raise Unfit("too-large")
        pointers = [f"{C_TYPES[view.dtype]}* x{at}" for at, view in enumerate(self.views)]
        numbers = [f"{'A' if isinstance(n, str) else 'int'} n{at}" for at, n in enumerate(self._numbers)]
        head = f"typedef {C_TYPES[np.dtype(self.real)]} A;\nconstexpr int L = {self.lanes};{_PRELUDE}"
        entry = f'extern "C" __global__ void __launch_bounds__({THREADS}) {name}'
        source = "\n".join(
            [head, f"{entry}({', '.join([*first, *pointers, *numbers])}) {{", *self._lines, "}"]
        )
        return Launch(name, source, min(blocks, MOST_BLOCKS), tuple(self._numbers), self.real)
