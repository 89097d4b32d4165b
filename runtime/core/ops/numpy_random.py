"""The ops of `mx.np.random` and `mx.npx.random`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from ..errors import BadArgument
from ._bases import Made
from ._common import (
    FLOAT32,
    Array,
    ArrayModule,
    DType,
    Env,
    Floats,
    Numeric,
    Op,
    Relations,
    Shape,
    Type,
    derive,
    op,
)
from .numpy_base import expect_broadcastable
from .unary import special_functions

BATCH = -2  # As the first entry of `size`: the rest is put in front of the parameters' shape.


class Sampler(Op):
    """Draws from a distribution. A parameter that is None is the next input, and is broadcast."""

    is_random, ignored = True, frozenset({"ctx"})
    inputs: ClassVar[tuple[str, ...]] = ("input1", "input2")
    parameters: ClassVar[tuple[str, ...]]
    draw: ClassVar[Callable[..., Array]]  # from (generator, *parameters, shape)
    slopes: ClassVar[Callable[..., Sequence[Numeric]] | None] = None  # from (xp, a draw, *parameters)
    is_batched: ClassVar[bool] = False
    size: Shape | None = None
    dtype: DType = FLOAT32

    def input_names(self) -> tuple[str, ...]:
        return self.inputs[: sum(getattr(self, name) is None for name in self.parameters)]

    def relate(self, s: Relations, *arrays: Type) -> Type:
        size, is_batched = self.size or (), self.is_batched or self.size is None
        if size[:1] == (BATCH,):
            size, is_batched = size[1:], True
        dims, own = [s.size(each, "size") for each in size], s.broadcast(*arrays) if arrays else []
        if not is_batched:
            expect_broadcastable(s, own, dims, "a parameter")
        return s.tensor(dims + own * is_batched, self.dtype)

    def _values(self, arrays: Iterable[Array]) -> list[Numeric]:
        rest = iter(arrays)
        return [next(rest) if (value := getattr(self, name)) is None else value for name in self.parameters]

    def compute(self, env: Env, *arrays: Array) -> Array:
        try:
            return type(self).draw(env.random, *self._values(arrays), env.shape)
        except ValueError as error:
            raise self.invalid(f"a parameter is out of range: {error}") from None

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Sequence[Array] | None:
        """The gradient with the underlying noise held fixed."""
        slopes = type(self).slopes
        if slopes is None:
            return None
        found = zip(self.parameters, slopes(env.xp, out, *self._values(inputs)))
        grads = [grad * env.xp.nan_to_num(slope) for name, slope in found if getattr(self, name) is None]
        return [_sum_to(each, array.shape) for each, array in zip(grads, inputs)]


def _sum_to(grad: Array, shape: tuple[int, ...]) -> Array:
    padded = (1,) * (grad.ndim - len(shape)) + shape
    total: Array = grad.sum(axis=tuple(axis for axis, size in enumerate(padded) if size == 1)).reshape(shape)
    return total


def _sampler(
    name: str,
    parameters: str,
    draw: str | Callable[..., Array],
    slopes: Callable[..., Sequence[Numeric]],
    **members: Any,
) -> None:
    names = tuple(parameters.split())
    method = (lambda generator, *rest: getattr(generator, draw)(*rest)) if isinstance(draw, str) else draw
    members |= dict.fromkeys(names) | {"__annotations__": dict.fromkeys(names, float | None)}
    members |= {"parameters": names, "always_spelled": names}
    derive(Sampler, f"_npi_{name}", draw=method, slopes=slopes, **members)


def _uniform(generator: np.random.Generator, low: Numeric, high: Numeric, shape: Shape) -> Array:
    # Drawn as float32, since rounding a float64 draw could give `high` itself.
    draws: Array = low + (high - low) * generator.random(shape, "float32").astype("float64")
    return draws


def _uniform_slopes(xp: ArrayModule, x: Array, low: Numeric, high: Numeric) -> Sequence[Numeric]:
    return (high - x) / (high - low), (x - low) / (high - low)


def _shift_slopes(xp: ArrayModule, x: Array, loc: Numeric, scale: Numeric) -> Sequence[Numeric]:
    return 1, (x - loc) / scale


def _gamma_slopes(xp: ArrayModule, x: Array, shape: Numeric, scale: Numeric) -> Sequence[Numeric]:
    """A draw keeps its quantile, so it moves by the change in the distribution function over the density."""
    gammainc, gammaln = special_functions(xp).gammainc, special_functions(xp).gammaln
    unit, shape = x.astype("float64") / scale, xp.asarray(shape, "float64")
    step = 1e-5 * shape
    change = (gammainc(shape + step, unit) - gammainc(shape - step, unit)) / (2 * step)
    return -scale * change / xp.exp((shape - 1) * xp.log(unit) - unit - gammaln(shape)), unit


for _suffix in ("", "_n"):
    _sampler(f"uniform{_suffix}", "low high", _uniform, _uniform_slopes, is_batched=bool(_suffix))
    _sampler(f"normal{_suffix}", "loc scale", "normal", _shift_slopes, is_batched=bool(_suffix))
for _name in ("gumbel", "laplace", "logistic"):
    _sampler(_name, "loc scale", _name, _shift_slopes)
for _name in ("exponential", "rayleigh"):
    _sampler(_name, "scale", _name, lambda xp, x, scale: [x / scale])
_sampler("gamma", "shape scale", "gamma", _gamma_slopes)
_sampler("weibull", "a", "weibull", lambda xp, x, a: [-x * xp.log(x) / a])
_sampler("pareto", "a", "pareto", lambda xp, x, a: [-(1 + x) * xp.log1p(x) / a])
_sampler("powerd", "a", "power", lambda xp, x, a: [-x * xp.log(x) / a])


@op("_npi_bernoulli")
class Bernoulli(Sampler):
    """Draw 1 with a probability, which may be given as a logit, and otherwise 0."""

    always_spelled = ("prob", "logit")
    differentiable = False
    prob: float | None = None
    logit: float | None = None
    is_logit: bool = False

    @property
    def parameters(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("logit",) if self.is_logit else ("prob",)

    def compute(self, env: Env, *arrays: Array) -> Array:
        chance = env.xp.asarray(self._values(arrays)[0])
        if self.is_logit:
            chance = 1 / (1 + env.xp.exp(-chance))
        elif not ((chance >= 0) & (chance <= 1)).all():
            raise self.invalid("prob must lie between 0 and 1")
        return env.random.random(env.shape) < chance


@op("_npi_random_randint")
class NumpyRandint(Made):
    """Draw whole numbers uniformly from [low, high)."""

    is_random = True
    low: int
    high: int
    shape: Shape = ()
    dtype: DType = np.dtype("int64")

    def validate(self) -> None:
        if self.low >= self.high:
            raise self.invalid(f"low={self.low} must be below high={self.high}")

    def relate(self, s: Relations) -> Type:
        return s.tensor([s.size(size, "shape") for size in self.shape], self.dtype)

    def compute(self, env: Env) -> Array:
        return env.random.integers(self.low, self.high, env.shape)


@op("_npi_choice")
class Choice(Op):
    """Draw positions below `a`, or along the first input; by the last input's chances if `weighted`."""

    is_random, differentiable, ignored = True, False, frozenset({"ctx"})
    inputs = ("input1", "input2")
    always_spelled = ("a",)
    a: int | None = None
    size: Shape = ()
    replace: bool = True  # type: ignore[assignment]
    weighted: bool = False

    def input_names(self) -> tuple[str, ...]:
        return self.inputs[: (self.a is None) + self.weighted]

    def relate(self, s: Relations, *arrays: Type) -> Type:
        count = s.min_rank(arrays[0], 1)[0] if self.a is None else s.size(self.a, "a")
        if self.weighted:
            s.expect(arrays[-1], [count])
        draws = math.prod(self.size)
        least = min(draws, 1) if self.replace else draws
        s.check(lambda size: size >= least, [count], f"at least {least} are needed to draw {draws}")
        return s.tensor([s.size(size, "size") for size in self.size], "int64")

    def compute(self, env: Env, *arrays: Array) -> Array:
        count, chances = len(arrays[0]) if self.a is None else self.a, None
        if self.weighted:
            chances = arrays[-1].astype("float64") / arrays[-1].sum(dtype="float64")
        try:
            return env.random.choice(count, env.shape, self.replace, chances)
        except ValueError as error:
            raise self.invalid(str(error)) from None


@op("_npi_multinomial")
class NumpyMultinomial(Op):
    """How often each outcome comes up in `n` trials. The last outcome takes the chance that remains."""

    is_random, differentiable, ignored = True, False, frozenset({"ctx"})
    inputs = ("a",)
    n: int
    pvals: Floats | None = None
    size: Shape = ()

    def input_names(self) -> tuple[str, ...]:
        return self.inputs if self.pvals is None else ()

    def relate(self, s: Relations, *pvals: Type) -> Type:
        outcomes = s.rank(pvals[0], 1)[0] if self.pvals is None else len(self.pvals)
        return s.tensor([*(s.size(size, "size") for size in self.size), outcomes], "int64")

    def compute(self, env: Env, *pvals: Array) -> Array:
        chances = env.xp.array(pvals[0] if pvals else self.pvals, "float64")
        total = float(chances[:-1].sum())
        if self.n < 0 or not chances.size or not (chances >= 0).all() or total > 1 + 1e-5:
            raise BadArgument("multinomial needs n >= 0, and chances that sum to 1 at most", op=self.name)
        return env.random.multinomial(self.n, env.xp.minimum(chances / max(total, 1), 1), self.size)
