"""Random ops as PyTorch source follow their distributions."""

import numpy as np
import pytest
import torch
from scipy import stats

import runtime as mx
from hybridviz.structure.for_export import grouping_of
from runtime.core.pytorch import files
from runtime.exporting import sources
from runtime.exporting.pytorch_check import loaded
from runtime.exporting.translation import Translation
from tests.ops import running
from tests.ops.table import case

COUNT = 20000
# `a` holds 2 throughout, and has COUNT elements.
DRAWS = [
    ("F.random.uniform_like(a, low=-1, high=3)", stats.uniform(-1, 4)),
    ("F.random.normal(a, a * 2)", stats.norm(2, 4)),
    ("F.random.gamma(a, a + 1)", stats.gamma(2, scale=3)),
    (f"F.random.exponential(4, shape={COUNT})", stats.expon(scale=4)),
    ("F.sample_exponential(a, shape=2)", stats.expon(scale=0.5)),
    ("F.random.poisson_like(a, lam=3)", stats.poisson(3)),
    ("F._internal._sample_binomial(a * 3, a / 5)", stats.binom(6, 0.4)),
    ("F.random.negative_binomial(a, a / 5)", stats.nbinom(2, 0.4)),
    ("F.random.generalized_negative_binomial_like(a, mu=3, alpha=0.5)", stats.nbinom(2, 0.4)),
    ("F.random.generalized_negative_binomial(a, a * 0)", stats.poisson(2)),
    (f"F.random.randint(-2, 5, {COUNT})", stats.randint(-2, 5)),
    ("F.random.multinomial(F.stack(a * 0.4, a * 0.1, axis=1), 2)", stats.bernoulli(0.2)),
    (f"F.random.shuffle(F.arange({2 * COUNT}))[:{COUNT}]", stats.randint(0, 2 * COUNT)),
    ("np.random.uniform(a, 5)", stats.uniform(2, 3)),
    ("npx.random.normal_n(1, a, batch_shape=2)", stats.norm(1, 2)),
    ("np.random.gamma(a, 3)", stats.gamma(2, scale=3)),
    ("np.random.exponential(a)", stats.expon(scale=2)),
    ("np.random.gumbel(1, a)", stats.gumbel_r(1, 2)),
    ("np.random.laplace(1, a)", stats.laplace(1, 2)),
    ("np.random.logistic(1, a)", stats.logistic(1, 2)),
    ("np.random.rayleigh(a)", stats.rayleigh(scale=2)),
    ("np.random.weibull(a)", stats.weibull_min(2)),
    ("np.random.pareto(a * 5)", stats.lomax(10)),
    ("np.random.power(a)", stats.powerlaw(2)),
    ("npx.random.bernoulli(prob=a / 10)", stats.bernoulli(0.2)),
    ("npx.random.bernoulli(logit=a)", stats.bernoulli(1 / (1 + np.exp(-2)))),
    (f"np.random.choice(2, {COUNT}, p=a[:2] * np.array([0.35, 0.15]))", stats.bernoulli(0.3)),
    (f"np.random.multinomial(5, [0.3, 0.1], size={COUNT})[:, 1]", stats.binom(5, 0.7)),
]


@pytest.fixture
def drawn(monkeypatch):
    """Gives an expression's result in PyTorch, and its input."""
    monkeypatch.setattr(files, "_formatted", lambda source: source)

    def draw(expression):
        version, twos = "2.0" if expression.startswith("np") else "1.9", np.full(COUNT, 2, "float32")
        written_as = case(expression, (COUNT,), version=version)
        mx.use_dialect(version)
        with running.semantics(mx, written_as):
            block, arrays = running.hybridized(mx, written_as), running.as_arrays(mx, written_as, [twos])
            source = sources.of_block(block, arrays, for_training=True)
            written = Translation(source, grouping_of, {}).written()
        module, x = loaded(written, written.safetensors()), torch.tensor(twos, requires_grad=True)
        torch.manual_seed(0)
        return module(x)[0], x

    return draw


@pytest.mark.parametrize(("expression", "distribution"), DRAWS, ids=[each for each, _ in DRAWS])
def test_draws_have_the_moments_of_their_distribution(drawn, expression, distribution):
    values = drawn(expression)[0].detach().double().numpy()
    mean, variance, kurtosis = distribution.stats("mvk")
    assert values.size >= COUNT
    assert values.mean() == pytest.approx(mean, abs=5 * np.sqrt(variance / COUNT))
    assert values.var() == pytest.approx(variance, rel=5 * np.sqrt((kurtosis + 2) / COUNT))


@pytest.mark.parametrize(
    ("expression", "slope"), [("np.random.normal(a, 1)", 1), ("np.random.gamma(a, 3)", 3)]
)
def test_gradients_reach_the_parameters_of_numpy_draws(drawn, expression, slope):
    values, x = drawn(expression)
    values.mean().backward()
    assert x.grad.sum().item() == pytest.approx(slope, rel=0.02)
