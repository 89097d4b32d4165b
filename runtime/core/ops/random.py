"""Sampling, from the device's random stream."""

from __future__ import annotations

from ._common import FLOAT32, Array, DType, Env, Shape, op
from .creation import Source


@op("_random_uniform", "random_uniform", "uniform")
class Uniform(Source):
    """Draw uniformly from [low, high)."""

    is_random = True
    signature = ("low", "high", "shape", "ctx", "dtype")
    low: float = 0.0
    high: float = 1.0
    shape: Shape = (1,)
    dtype: DType = FLOAT32

    def compute(self, env: Env) -> Array:
        return self.low + (self.high - self.low) * env.random.random(env.shape)


@op("_random_normal", "random_normal", "normal")
class Normal(Source):
    """Draw from a normal distribution."""

    is_random = True
    signature = ("loc", "scale", "shape", "ctx", "dtype")
    loc: float = 0.0
    scale: float = 1.0
    shape: Shape = (1,)
    dtype: DType = FLOAT32

    def validate(self) -> None:
        if self.scale < 0:
            raise self.invalid(f"scale must not be negative, and is {self.scale}")

    def compute(self, env: Env) -> Array:
        return env.random.normal(self.loc, self.scale, env.shape)
