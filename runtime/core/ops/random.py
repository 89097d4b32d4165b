"""Sampling, from the device's random stream.

One `Distribution` yields three ops: `_random_x` fills a shape, `_random_x_like` takes that of an array, and
`_sample_x` draws for each element of arrays of parameters.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ._bases import KeepsType, Made
from ._common import (
    FLOAT32,
    Array,
    DType,
    Env,
    Functional,
    Numeric,
    Op,
    Operand,
    Relations,
    Scalar,
    Shape,
    Type,
    derive,
    op,
)
from .creation import Source
from .indexing import ARRAY


@dataclass(frozen=True)
class Distribution:
    """A distribution's default parameters, its sampler, and the condition that parameters must meet."""

    defaults: dict[str, float]
    draw: Callable[..., Array]  # from (generator, the parameters, shape)
    allows: Callable[..., Array | bool] = lambda *parameters: True
    requirement: str = ""
    array_names: tuple[str, ...] = ()  # of the parameters in `_sample_x`, where they differ


class Drawing(Op):
    """The base of ops that sample from a `Distribution`."""

    is_random, differentiable = True, False
    distribution: ClassVar[Distribution]

    def check(self, parameters: Sequence[Numeric]) -> None:
        allowed = self.distribution.allows(*parameters)
        if not (allowed if isinstance(allowed, bool) else allowed.all()):
            raise self.invalid(self.distribution.requirement)

    def require_floats(self, dtype: np.dtype) -> None:
        if dtype.kind != "f":
            raise self.invalid(f"dtype must be a float, not {dtype}")


class WithNumbers(Drawing):
    """The base of samplers whose parameters are attributes."""

    @property
    def parameters(self) -> list[float]:
        return [getattr(self, name) for name in self.distribution.defaults]

    def validate(self) -> None:
        self.check(self.parameters)

    def compute(self, env: Env, *unused: Array) -> Array:
        return self.distribution.draw(env.random, *self.parameters, env.shape)


class Random(WithNumbers, Source):
    """Fill an array of `shape` with draws from a distribution."""

    shape: Shape = (1,)
    dtype: DType = FLOAT32

    def validate(self) -> None:
        super().validate()
        self.require_floats(self.dtype)


class RandomLike(WithNumbers):
    """Draws from a distribution, in the shape and dtype of the input."""

    def relate(self, s: Relations, data: Type) -> Type:
        s.check_dtype(data, "f")
        return data


class Sample(Drawing):
    """For each element of the parameters, draws of `shape` from the distribution that it gives."""

    shape: Shape = ()
    dtype: DType = FLOAT32

    def validate(self) -> None:
        self.require_floats(self.dtype)

    def relate(self, s: Relations, *parameters: Type) -> Type:
        draws = [s.size(size, "shape") for size in self.shape]
        return s.tensor([*s.same_shape(*parameters).shape, *draws], self.dtype)

    def compute(self, env: Env, *arrays: Array) -> Array:
        parameters = [each.reshape(each.shape + (1,) * len(self.shape)).astype("float64") for each in arrays]
        self.check(parameters)
        return self.distribution.draw(env.random, *parameters, env.shape)


def _dispersed_poisson(random: np.random.Generator, mu: Numeric, alpha: Numeric, shape: Shape) -> Array:
    """Poisson draws whose rate is gamma-distributed around `mu`. An `alpha` of 0 leaves the rate at `mu`."""
    spread = np.maximum(alpha, 1e-30)
    return random.poisson(random.gamma(1 / spread, spread * mu, shape), shape)


DISTRIBUTIONS = {
    "uniform": Distribution({"low": 0, "high": 1}, lambda r, low, high, n: low + (high - low) * r.random(n)),
    "normal": Distribution(
        {"loc": 0, "scale": 1},
        lambda r, loc, scale, n: loc + scale * r.standard_normal(n),
        lambda loc, scale: ~np.less(scale, 0),
        "the standard deviation must not be negative",
        ("mu", "sigma"),
    ),
    "gamma": Distribution(
        {"alpha": 1, "beta": 1},
        lambda r, *rest: r.gamma(*rest),
        lambda alpha, beta: (alpha >= 0) & (beta >= 0),
        "alpha and beta must not be negative",
    ),
    "exponential": Distribution(
        {"lam": 1},
        lambda r, lam, n: r.standard_exponential(n) / lam,
        lambda lam: lam > 0,
        "lam must be positive",
    ),
    "poisson": Distribution(
        {"lam": 1}, lambda r, *rest: r.poisson(*rest), lambda lam: lam >= 0, "lam must not be negative"
    ),
    "binomial": Distribution(
        {"n": 1, "p": 0.5},
        lambda r, n, p, shape: r.binomial(n.astype("int64") if hasattr(n, "astype") else int(n), p, shape),
        lambda n, p: (n >= 0) & (p >= 0) & (p <= 1),
        "n must not be negative, and p must be from 0 to 1",
    ),
    "negative_binomial": Distribution(
        {"k": 1, "p": 1},
        lambda r, *rest: r.negative_binomial(*rest),
        lambda k, p: (k > 0) & (p > 0) & (p <= 1),
        "k must be positive, and p above 0 and at most 1",
    ),
    "generalized_negative_binomial": Distribution(
        {"mu": 1, "alpha": 1},
        _dispersed_poisson,
        lambda mu, alpha: (mu >= 0) & (alpha >= 0),
        "mu and alpha must not be negative",
    ),
}

for _name, _each in DISTRIBUTIONS.items():
    _members: dict[str, Any] = {
        **_each.defaults,
        "__annotations__": dict.fromkeys(_each.defaults, Scalar),
        "distribution": _each,
    }
    _aliases = [f"random_{_name}", *([_name] if _name in ("uniform", "normal") else [])]
    derive(
        Random,
        f"_random_{_name}",
        *_aliases,
        signature=(*_each.defaults, "shape", "ctx", "dtype"),
        **_members,
    )
    if _name != "binomial":  # which came in 2.0, without this form
        derive(RandomLike, f"_random_{_name}_like", **_members)
    _inputs = _each.array_names or tuple(_each.defaults)
    derive(Sample, f"_sample_{_name}", f"sample_{_name}", distribution=_each, inputs=_inputs)


@op("_random_randint", "random_randint")
class RandomIntegers(Source):
    """Draw whole numbers uniformly from [low, high)."""

    is_random = True
    signature = ("low", "high", "shape", "ctx", "dtype")
    low: int
    high: int
    shape: Shape = (1,)
    dtype: DType = np.dtype("int32")

    def validate(self) -> None:
        if self.dtype.kind not in "iu":
            raise self.invalid(f"dtype must be an integer, not {self.dtype}")
        if not np.iinfo(self.dtype).min <= self.low < self.high <= np.iinfo(self.dtype).max + 1:
            raise self.invalid(f"[{self.low}, {self.high}) must hold a number, and fit {self.dtype}")

    def compute(self, env: Env) -> Array:
        return env.random.integers(self.low, self.high, env.shape, self.dtype)


@op("_sample_multinomial", "sample_multinomial", "_sample_categorical", "sample_categorical")
class Multinomial(Op):
    """Draw positions on the last axis, which holds their probabilities; with `get_prob`, their logs too."""

    is_random = True
    shape: Shape = ()
    get_prob: bool = False
    dtype: DType = np.dtype("int32")

    @property
    def output_count(self) -> int:
        return 1 + self.get_prob

    def relate(self, s: Relations, data: Type) -> list[Type]:
        *batch, classes = s.min_rank(data, 1)
        s.check(bool, [classes], "there must be something to draw")
        dims = [*batch, *(s.size(size, "shape") for size in self.shape)] or [s.size(1)]
        return [s.tensor(dims, self.dtype), s.tensor(dims, data.dtype)][: self.output_count]

    def expand(self, F: Functional, data: Operand) -> list[Operand]:
        rows = data.reshape((math.prod(data.shape[:-1]), data.shape[-1]))
        drawn = F._draw_columns(rows, count=math.prod(self.shape))
        shape = (*data.shape[:-1], *self.shape) or (1,)
        outputs = [F.cast(drawn.reshape(shape), dtype=self.dtype)]
        if self.get_prob:
            row_numbers = F._arange(start=rows.shape[0], dtype="int64")[:, None]
            outputs.append(F.log(F._index(rows, row_numbers, drawn, key=(ARRAY, ARRAY))).reshape(shape))
        return outputs


@op("_draw_columns")
class DrawColumns(Op):
    """For each row, `count` columns drawn in proportion to its elements."""

    is_random = is_internal = True
    differentiable = False
    count: int

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor([s.rank(data, 2)[0], self.count], "int64")

    def compute(self, env: Env, data: Array) -> Array:
        totals = data.cumsum(axis=1, dtype="float64")
        drawn = env.random.random(env.shape) * totals[:, -1:]
        if len(totals) > self.count:  # Loop over whichever there are fewer of.
            columns = env.xp.stack([(totals <= draws[:, None]).sum(1) for draws in drawn.T], axis=1)
        else:
            columns = env.xp.asarray([row.searchsorted(draws, "right") for row, draws in zip(totals, drawn)])
        return env.xp.minimum(columns, data.shape[1] - 1).reshape(env.shape)


@op("_shuffle", "shuffle")
class Shuffle(KeepsType):
    """The slices along axis 0, in a random order."""

    is_random, differentiable = True, False

    def compute(self, env: Env, data: Array) -> Array:
        return data[env.random.permutation(len(data))] if data.ndim else data


@op("_sample_unique_zipfian")
class UniqueZipfian(Made):
    """Rows of distinct classes below `range_max`, drawn log-uniformly, and how many draws each row took."""

    output_count = 2
    is_random = True
    range_max: int
    shape: Shape

    def validate(self) -> None:
        if len(self.shape) != 2 or self.shape[1] > self.range_max:
            raise self.invalid(f"shape={self.shape} must be (rows, at most {self.range_max} classes)")

    def relate(self, s: Relations) -> list[Type]:
        return [s.tensor(self.shape, "int64"), s.tensor(self.shape[:1], "int64")]

    def compute(self, env: Env) -> tuple[Array, Array]:
        classes, tries = np.empty(env.shape, "int64"), np.zeros(env.shapes[1], "int64")
        random = env.device.host_random  # Each draw depends on those before it.
        for row in range(len(classes)):
            seen: dict[int, None] = {}
            while len(seen) < self.shape[1]:
                seen[int((self.range_max + 1) ** random.random()) - 1] = None
                tries[row] += 1
            classes[row] = list(seen)
        return classes, tries
