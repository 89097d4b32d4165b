"""Random draws. They follow our distributions, but come from PyTorch's generator."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...export.rule_table import names_of
from ...export.sizes import Extent
from ...ops.numpy_random import BATCH, Bernoulli, Choice, NumpyMultinomial, NumpyRandint, Sampler
from ...ops.random import Multinomial, Random, RandomIntegers, RandomLike, Sample, Shuffle
from ..code import DEVICE, Code, Default, named, star, torch
from ..tensors import Tensor
from ..translator import Translator
from .table import detached, equals, rule, scaled, shifted, support, with_axes

_Shape = Code | tuple[Code | Extent, ...]


@dataclass(frozen=True)
class _Noise:
    """Standard draws of one shape. A parameter is a number, or code for a tensor that broadcasts to it."""

    shape: Code
    placed: dict[str, object]

    def uniform(self) -> Code:
        return torch.rand(self.shape, **self.placed)

    def normal(self) -> Code:
        return torch.randn(self.shape, **self.placed)

    def exponential(self) -> Code:
        return torch.empty(self.shape, **self.placed).exponential_()

    def gamma(self, alpha: Code | float) -> Code:
        return torch.distributions.Gamma(self.filled(alpha), 1).rsample()

    def filled(self, parameter: Code | float) -> Code:
        if isinstance(parameter, Code):
            return parameter.expand(self.shape)
        return torch.full(self.shape, named(parameter * 1.0, "parameter"), **self.placed)


def _dispersed_poisson(noise: _Noise, mu: Code | float, alpha: Code | float) -> Code:
    if equals(alpha, 0):
        return torch.poisson(noise.filled(mu))
    alpha = alpha.clamp(min=1e-12) if isinstance(alpha, Code) else alpha
    return torch.poisson(noise.gamma(1 / alpha) * (alpha * mu))


_DRAWS: dict[str, Callable[..., Code]] = {
    "uniform": lambda n, low, high: shifted(scaled(n.uniform(), high - low), low, "low"),
    "normal": lambda n, loc, scale: shifted(scaled(n.normal(), scale), loc, "mean"),
    "gamma": lambda n, alpha, scale: scaled(n.gamma(alpha), scale),
    "exponential": lambda n, scale: scaled(n.exponential(), scale),
    "poisson": lambda n, rate: torch.poisson(n.filled(rate)),
    "binomial": lambda n, count, p: torch.binomial(n.filled(count).trunc(), n.filled(p)),
    "negative_binomial": lambda n, k, p: torch.poisson(n.gamma(k) * ((1 - p) / p)),
    "generalized_negative_binomial": _dispersed_poisson,
    "gumbel": lambda n, loc, scale: shifted(scaled(-n.exponential().log(), scale), loc),
    "laplace": lambda n, loc, scale: shifted(scaled(n.exponential() - n.exponential(), scale), loc),
    "logistic": lambda n, loc, scale: shifted(scaled((n.exponential() / n.exponential()).log(), scale), loc),
    "rayleigh": lambda n, scale: scaled((2 * n.exponential()).sqrt(), scale),
    "weibull": lambda n, a: n.exponential() ** (1 / a),
    "pareto": lambda n, a: torch.expm1(n.exponential() / a),
    "powerd": lambda n, a: torch.exp(-n.exponential() / a),
}


def _working_dtype(b: Translator) -> np.dtype:
    """Some of PyTorch's samplers lack float16."""
    return np.dtype("float64" if b.result.dtype == "float64" else "float32")


def _noise(b: Translator, shape: _Shape) -> _Noise:
    return _Noise(named(shape, "shape"), b.placed(_working_dtype(b)))


@rule(names_of(Random, RandomLike, Sample))
def legacy_draw(b: Translator, op: Random | RandomLike | Sample, *arrays: Tensor) -> Code:
    name, dtype = op.name.split("_", 2)[2].removesuffix("_like"), _working_dtype(b)
    parameters: Sequence[Code | float]
    shape: _Shape
    if isinstance(op, Sample):
        parameters = [b.let(with_axes(x.astype(dtype).detach(), x.rank, len(op.shape))) for x in arrays]
        shape = (star(arrays[0].shape), *op.shape) if op.shape else arrays[0].shape
    else:
        parameters, shape = op.parameters, tuple(op.shape) if isinstance(op, Random) else arrays[0].shape
    if name == "exponential":  # These ops take its rate.
        parameters = [1 / parameters[0]]
    return b.cast(_DRAWS[name](_noise(b, shape), *parameters), dtype)


def _sampled_shape(op: Sampler, arrays: tuple[Tensor, ...]) -> _Shape:
    size, is_batched = tuple(op.size or ()), op.is_batched or op.size is None
    if size and equals(size[0], BATCH):
        size, is_batched = size[1:], True
    if not (is_batched and arrays):
        return size
    own = torch.broadcast_shapes(*(x.shape for x in arrays)) if arrays[1:] else arrays[0].shape
    return (*size, star(own)) if size else own


@rule(names_of(Sampler))
def numpy_draw(b: Translator, op: Sampler, *arrays: Tensor) -> Code:
    name, dtype = op.name.removeprefix("_npi_").removesuffix("_n"), _working_dtype(b)
    noise = _noise(b, _sampled_shape(op, arrays))
    parameters = op._values(x.astype(dtype) for x in arrays)  # type: ignore[misc]
    if isinstance(op, Bernoulli):
        uniform = noise.uniform().logit() if op.is_logit else noise.uniform()
        return b.cast(uniform < named(parameters[0], op.parameters[0]), "bool")
    return b.cast(_DRAWS[name](noise, *parameters), dtype)


@rule("_random_randint _npi_random_randint")
def randint(b: Translator, op: RandomIntegers | NumpyRandint) -> Code:
    bounds = named(op.low, "low"), named(op.high, "high")
    dtype = Default(b.result.dtype, np.dtype("int64"))
    return torch.randint(*bounds, named(tuple(op.shape), "shape"), dtype=dtype, device=DEVICE)


@rule("_shuffle")
def shuffle(b: Translator, op: Shuffle, x: Tensor) -> Code:
    return detached(x)[torch.randperm(x.shape[0], device=DEVICE)] if x.rank else detached(x)


@rule("_sample_multinomial")
def categorical(b: Translator, op: Multinomial, x: Tensor) -> list[Code]:
    shape = tuple(op.shape) or (1,) * (x.rank == 1)
    drawn, logs = b.unpack(support("draw_categories")(x.floating(), shape=Default(shape, ())), 2)
    return [b.cast(drawn, "int64"), logs if x.is_float else logs.to(x.numpy_dtype)]


@rule("_npi_choice")
def choice(b: Translator, op: Choice, *arrays: Tensor) -> Code:
    count, size = arrays[0].shape[0] if op.a is None else named(op.a, "count"), named(tuple(op.size), "size")
    draws = named(math.prod(op.size), "draws")
    if op.weighted:
        return torch.multinomial(arrays[-1].floating(), draws, replacement=op.replace).reshape(size)
    if op.replace:
        return torch.randint(count, size, device=DEVICE)
    return torch.randperm(count, device=DEVICE)[:draws].reshape(size)


@rule("_npi_multinomial")
def multinomial(b: Translator, op: NumpyMultinomial, chances: Tensor | None = None) -> Code:
    given = torch.tensor(named(op.pvals, "chances"), device=DEVICE) if chances is None else chances.floating()
    return support("count_outcomes")(named(op.n, "trials"), given, shape=Default(tuple(op.size), ()))
