"""A GPU's random stream, with the methods of NumPy's `Generator` that kernels use.

Element i of draw n is Philox4x32-10 of (i, n) under the stream's key. The key and n live on the host. A
captured draw reads them from a cell that is set before each replay, so replays match plain launches.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .cuda import Gpu

if TYPE_CHECKING:
    from cupy import ndarray as CupyArray
    from cupy.random import RandomState

    Parameter: TypeAlias = CupyArray | float

Shape = tuple[int, ...]

_DRAW = """
typedef unsigned long long u64;
extern "C" __global__ void run(%s* out, u64 count, u64 key, u64 draw, const u64* cell, int is_captured) {
  if (is_captured) { key = cell[0]; draw += cell[1]; }
  for (u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += (u64)gridDim.x * blockDim.x) {
    unsigned a = i, b = i >> 32, c = draw, d = draw >> 32, k0 = key, k1 = key >> 32;
    for (int turn = 0; turn < 10; turn++) {
      u64 p = 0xD2511F53ull * a, q = 0xCD9E8D57ull * c;
      a = (unsigned)(q >> 32) ^ b ^ k0; b = q; c = (unsigned)(p >> 32) ^ d ^ k1; d = p;
      k0 += 0x9E3779B9u; k1 += 0xBB67AE85u;
    }
    u64 bits = (u64)a << 32 | b, more = (u64)c << 32 | d;
    const double unit = 1.0 / (1ull << 53);
    out[i] = %s;
  }
}"""
_KINDS = {
    "bits": ("uint64", "u64", "bits"),
    "float32": ("float32", "float", "(a >> 8) * (1.0f / (1 << 24))"),
    "float64": ("float64", "double", "(bits >> 11) * unit"),
    "open": ("float64", "double", "((bits >> 11) | 1) * unit"),
    "normal": (
        "float64",
        "double",
        "sqrt(-2 * log(((bits >> 11) | 1) * unit)) * cos(6.283185307179586 * (more >> 11) * unit)",
    ),
}
_SET_CELL = """
typedef unsigned long long u64;
extern "C" __global__ void run(u64* cell, u64 key, u64 draw) { cell[0] = key; cell[1] = draw; }"""


def _require(holds: CupyArray | bool, problem: str) -> None:
    if not (holds.all() if hasattr(holds, "all") else holds):
        raise ValueError(problem)


class DeviceGenerator:
    """A counter-based random generator on one GPU. `state` is its key and the number of draws so far."""

    def __init__(self, gpu: Gpu, key: int) -> None:
        self._gpu, self._xp = gpu, gpu.xp
        self.state = key, 0

    @property
    def bit_generator(self) -> DeviceGenerator:
        """As in NumPy, `bit_generator.state` saves and restores the stream."""
        return self

    def advance(self, draws: int = 1) -> tuple[int, int]:
        before = key, drawn = self.state
        self.state = key, drawn + draws
        return before

    def prepare_replay(self, cell: CupyArray, draws: int) -> None:
        self._gpu.function(_SET_CELL)((1,), (1,), (cell, *map(np.uint64, self.advance(draws))))

    def _draw(self, kind: str, shape: Shape) -> CupyArray:
        dtype, *blanks = _KINDS[kind]
        out, capture = self._xp.empty(shape, dtype), self._gpu.thread.capture
        key, draw = (0, capture.next_draw()) if capture else self.advance()
        if out.size:
            numbers = map(np.uint64, (out.size, key, draw))
            arguments = out, *numbers, capture.cell if capture else out, np.int32(bool(capture))
            self._gpu.function(_DRAW % tuple(blanks))((min(-(-out.size // 256), 8192),), (256,), arguments)
        return out

    def on_host(self) -> np.random.Generator:
        """For the few numbers that decide which kernels run."""
        self._gpu.refuse_capture("it makes a random choice on the host")
        return np.random.default_rng(self.advance())

    def _by_cupy(self, name: str, size: Shape, *parameters: Parameter) -> CupyArray:
        """Rejection samplers, which CuPy seeds from the host."""
        self._gpu.refuse_capture(f"{name} draws are seeded from the host")
        sampler = self._gpu.companion(_cupy_sampler)
        sampler.seed(int(self.on_host().integers(2**32)))
        if not math.prod(size):
            return self._xp.empty(size)
        return getattr(sampler, name)(*map(self._xp.asarray, parameters), size)

    def _scaled(
        self, loc: Parameter, scale: Parameter, size: Shape, quantile: Callable[[CupyArray], CupyArray]
    ) -> CupyArray:
        _require(scale >= 0, "scale < 0")
        return loc + scale * quantile(self._draw("open", size))

    def random(self, size: Shape, dtype: str = "float64") -> CupyArray:
        return self._draw(dtype, size)

    def uniform(self, low: Parameter, high: Parameter, size: Shape) -> CupyArray:
        return low + (high - low) * self.random(size)

    def standard_normal(self, size: Shape) -> CupyArray:
        return self._draw("normal", size)

    def normal(self, loc: Parameter, scale: Parameter, size: Shape) -> CupyArray:
        _require(scale >= 0, "scale < 0")
        return loc + scale * self.standard_normal(size)

    def standard_exponential(self, size: Shape) -> CupyArray:
        return -self._xp.log(self._draw("open", size))

    def exponential(self, scale: Parameter, size: Shape) -> CupyArray:
        return self._scaled(0, scale, size, lambda u: -self._xp.log(u))

    def rayleigh(self, scale: Parameter, size: Shape) -> CupyArray:
        return self._scaled(0, scale, size, lambda u: self._xp.sqrt(-2 * self._xp.log(u)))

    def gumbel(self, loc: Parameter, scale: Parameter, size: Shape) -> CupyArray:
        return self._scaled(loc, scale, size, lambda u: -self._xp.log(-self._xp.log(u)))

    def logistic(self, loc: Parameter, scale: Parameter, size: Shape) -> CupyArray:
        return self._scaled(loc, scale, size, lambda u: self._xp.log(u / (1 - u)))

    def laplace(self, loc: Parameter, scale: Parameter, size: Shape) -> CupyArray:
        xp = self._xp
        return self._scaled(loc, scale, size, lambda u: xp.sign(0.5 - u) * xp.log(2 * xp.minimum(u, 1 - u)))

    def weibull(self, a: Parameter, size: Shape) -> CupyArray:
        _require(a >= 0, "a < 0")
        return self.standard_exponential(size) ** (1 / self._xp.asarray(a)) * (a != 0)

    def pareto(self, a: Parameter, size: Shape) -> CupyArray:
        _require(a > 0, "a <= 0")
        return self._xp.expm1(self.standard_exponential(size) / a)

    def power(self, a: Parameter, size: Shape) -> CupyArray:
        _require(a > 0, "a <= 0")
        return self._draw("open", size) ** (1 / a)

    def gamma(self, shape: Parameter, scale: Parameter, size: Shape) -> CupyArray:
        _require((shape >= 0) & (scale >= 0), "shape < 0 or scale < 0")
        return self._by_cupy("standard_gamma", size, self._xp.asarray(shape, "float64")) * scale

    def poisson(self, lam: Parameter, size: Shape) -> CupyArray:
        return self._by_cupy("poisson", size, self._xp.asarray(lam, "float64"))

    def binomial(self, n: Parameter, p: Parameter, size: Shape) -> CupyArray:
        return self._by_cupy("binomial", size, self._xp.asarray(n, "int64"), self._xp.asarray(p, "float64"))

    def negative_binomial(self, n: Parameter, p: Parameter, size: Shape) -> CupyArray:
        return self.poisson(self.gamma(n, (1 - p) / p, size), size)

    def integers(self, low: int, high: int, size: Shape, dtype: DTypeLike = "int64") -> CupyArray:
        bits = self._draw("bits", size)
        offsets = bits if high - low >= 2**64 else bits % np.uint64(high - low)
        return (offsets + np.uint64(low % 2**64)).astype(dtype)

    def permutation(self, count: int) -> CupyArray:
        return self._draw("bits", (count,)).argsort()

    def choice(self, count: int, size: Shape, replace: bool, chances: CupyArray | None) -> CupyArray:
        wanted = math.prod(size)
        if chances is None:
            return (
                self.integers(0, count, size) if replace else self.permutation(count)[:wanted].reshape(size)
            )
        _require(chances >= 0, "the chances must not be negative or NaN")
        if replace:
            return self._by_chance(chances, (wanted,)).reshape(size)
        _require((chances > 0).sum() >= wanted, "fewer chances are above 0 than there are draws")
        return (self.standard_exponential((count,)) / chances).argsort()[:wanted].reshape(size)

    def _by_chance(self, chances: CupyArray, size: Shape) -> CupyArray:
        """The last outcome takes the chance that remains."""
        found = self._xp.searchsorted(chances.cumsum(), self.random(size), "right")
        return self._xp.minimum(found, len(chances) - 1)

    def multinomial(self, n: int, chances: CupyArray, size: Shape) -> CupyArray:
        xp, rows = self._xp, math.prod(size)
        counts = xp.zeros((rows, len(chances)), "float64")
        xp.add.at(counts, (xp.arange(rows)[:, None], self._by_chance(chances, (rows, n))), 1)
        return counts.reshape(*size, len(chances))


def _cupy_sampler(gpu: Gpu) -> RandomState:
    return gpu.cupy.random.RandomState(0)
