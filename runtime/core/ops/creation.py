"""Ops that make an array from attributes, or with the shape of another."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from ._bases import KeepsType, Made
from ._common import FLOAT32, Array, DType, Env, Op, Relations, Scalar, Shape, Type, derive, op


class Source(Made):
    """An op whose `shape` and `dtype` attributes decide its output.

    A size of -1 is left to inference. So is 0 in the legacy ops, where it stays 0 if nothing says otherwise.
    """

    zero_is_unknown: ClassVar[bool] = True
    shape: Shape
    dtype: DType

    def _is_unknown(self, size: int) -> bool:
        return size == -1 or (size == 0 and self.zero_is_unknown)

    @property
    def is_open(self) -> bool:
        return any(map(self._is_unknown, self.shape))

    def closed(self, shape: tuple[int, ...]) -> Op:
        return self.replace(shape=shape)

    def relate(self, s: Relations) -> Type:
        dims = [s.unknown() if self._is_unknown(size) else s.size(size, "shape") for size in self.shape]
        for dim, size in zip(dims, self.shape):
            if size == 0:
                s.assume(dim, 0, "nothing else decides it")
        return s.tensor(dims, self.dtype)


class Filled(Source):
    """An array that holds one value throughout."""

    fill: ClassVar[int]
    dtype: DType = FLOAT32

    def compute(self, env: Env) -> Array:
        return env.xp.full(env.shape, self.fill, env.dtype)


@op("_full")
class Full(Source):
    """An array that holds `value` throughout."""

    dtype: DType = FLOAT32
    value: Scalar

    def compute(self, env: Env) -> Array:
        return env.xp.full(env.shape, env.xp.asarray(np.asarray(self.value), env.dtype))


for _name, _fill in (("zeros", 0), ("ones", 1)):
    derive(Filled, f"_{_name}", fill=_fill)
    derive(Filled, f"_npi_{_name}", fill=_fill, zero_is_unknown=False)


@op("_arange", "_npi_arange")
class Arange(Made):
    """Evenly spaced values from `start` up to `stop`, each given `repeat` times."""

    start: float
    stop: float | None = None
    step: float = 1.0
    repeat: int = 1
    infer_range: bool = False
    dtype: DType = FLOAT32

    def validate(self) -> None:
        if self.step == 0 or self.repeat < 1:
            raise self.invalid("step must not be 0, and repeat must be positive")

    @property
    def is_open(self) -> bool:
        return self.infer_range and self.stop is None

    def closed(self, shape: tuple[int, ...]) -> Op:
        return self.replace(stop=self.start + self.step * (shape[0] // self.repeat), infer_range=False)

    def _bounds(self) -> tuple[float, float]:
        return (0, self.start) if self.stop is None else (self.start, self.stop)

    def relate(self, s: Relations) -> Type:
        start, stop = self._bounds()
        count = s.unknown() if self.is_open else s.size(max(math.ceil((stop - start) / self.step), 0), "stop")
        return s.tensor([s.scaled(count, self.repeat)], self.dtype)

    def compute(self, env: Env) -> Array:
        values: Array = self._bounds()[0] + self.step * (env.xp.arange(env.shape[0]) // self.repeat)
        return values


class FilledLike(KeepsType):
    """An array of the input's shape and dtype that holds one value throughout."""

    differentiable = False
    fill: ClassVar[int]

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.full_like(data, self.fill)


derive(FilledLike, "zeros_like", "_np_zeros_like", fill=0)
derive(FilledLike, "ones_like", "_np_ones_like", fill=1)


@op("_linspace")
class Linspace(Made):
    """`num` evenly spaced values from `start` to `stop`."""

    start: float
    stop: float
    num: int
    endpoint: bool = True
    dtype: DType = FLOAT32

    def relate(self, s: Relations) -> Type:
        return s.tensor([s.size(self.num, "num")], self.dtype)

    def compute(self, env: Env) -> Array:
        return env.xp.linspace(self.start, self.stop, self.num, self.endpoint)


@op("_eye")
class Eye(Made):
    """An `N` by `M` matrix with ones on diagonal `k`. It is square if `M` is 0."""

    N: int
    M: int = 0
    k: int = 0
    dtype: DType = FLOAT32

    def relate(self, s: Relations) -> Type:
        rows = s.size(self.N, "N")
        return s.tensor([rows, s.size(self.M, "M") if self.M else rows], self.dtype)

    def compute(self, env: Env) -> Array:
        return env.xp.eye(*env.shape, self.k, env.dtype)
