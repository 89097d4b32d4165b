"""Probability densities, for each element of arrays of parameters."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import ClassVar

from ._common import Functional, Op, Operand, Relations, Type, derive, op


class Density(Op):
    """The density of each sample on the last axis, or with `is_log` its logarithm."""

    log_density: ClassVar[Callable[..., Operand]]  # from (F, the samples, the parameters)
    is_log: bool = False

    def relate(self, s: Relations, sample: Type, *parameters: Type) -> Type:
        s.same_dtype(sample, *parameters)
        dims = s.same_shape(*parameters).shape
        s.expect(sample, dims if sample.rank == len(dims) else [*dims, s.unknown()])
        return sample

    def expand(self, F: Functional, sample: Operand, *parameters: Operand) -> Operand:
        aligned = [each if each.ndim == sample.ndim else each[..., None] for each in parameters]
        logs = type(self).log_density(F, sample, *aligned)
        return logs if self.is_log else F.exp(logs)


def _poisson(F: Functional, x: Operand, lam: Operand) -> Operand:
    x = F.BlockGrad(x)  # Counts have no gradient.
    return x * F.log(lam) - F.gammaln(x + 1) - lam


def _negative_binomial(F: Functional, x: Operand, k: Operand, p: Operand) -> Operand:
    x = F.BlockGrad(x)
    return F.gammaln(x + k) - F.gammaln(x + 1) - F.gammaln(k) + k * F.log(p) + x * F.log1p(-p)


def _density(name: str, parameters: str, log_density: Callable[..., Operand]) -> None:
    inputs = ("sample", *parameters.split())
    derive(Density, f"_random_pdf_{name}", f"random_pdf_{name}", inputs=inputs, log_density=log_density)


_density("uniform", "low high", lambda F, x, low, high: F.zeros_like(x) - F.log(high - low))
_density(
    "normal",
    "mu sigma",
    lambda F, x, mu, sigma: -0.5 * F.square((x - mu) / sigma) - F.log(sigma * math.sqrt(math.tau)),
)
# Here beta is a rate, although the samplers take it as a scale.
_density("gamma", "alpha beta", lambda F, x, a, b: a * F.log(b) + (a - 1) * F.log(x) - b * x - F.gammaln(a))
_density("exponential", "lam", lambda F, x, lam: F.log(lam) - lam * x)
_density("poisson", "lam", _poisson)
_density("negative_binomial", "k p", _negative_binomial)
_density(
    "generalized_negative_binomial",
    "mu alpha",
    lambda F, x, mu, alpha: _negative_binomial(F, x, 1 / alpha, 1 / (mu * alpha + 1)),
)


@op("_random_pdf_dirichlet", "random_pdf_dirichlet")
class DirichletDensity(Op):
    """The Dirichlet density of each vector on the last axis, or with `is_log` its logarithm."""

    inputs = ("sample", "alpha")
    is_log: bool = False

    def relate(self, s: Relations, sample: Type, alpha: Type) -> Type:
        *batch, classes = s.min_rank(alpha, 1)
        s.expect(sample, alpha.shape if sample.rank == alpha.rank else [*batch, s.unknown(), classes])
        return s.tensor(sample.shape[:-1] or [1], s.same_dtype(sample, alpha))

    def expand(self, F: Functional, sample: Operand, alpha: Operand) -> Operand:
        alpha = alpha if alpha.ndim == sample.ndim else alpha[..., None, :]
        terms = (alpha - 1) * F.log(sample) - F.gammaln(alpha)
        logs = F.sum(terms, axis=-1) + F.gammaln(F.sum(alpha, axis=-1))
        return logs if self.is_log else F.exp(logs)
