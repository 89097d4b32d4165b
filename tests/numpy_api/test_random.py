"""`mx.np.random` against SciPy's distributions."""

import numpy as host
import pytest
from scipy import stats

import runtime as mx
from runtime import np, npx

pytestmark = pytest.mark.usefixtures("modern")

# The parameters, and the distribution as a function of them.
DISTRIBUTIONS = {
    "uniform": ((1, 3), lambda low, high: stats.uniform(low, high - low)),
    "normal": ((1, 2), stats.norm),
    "laplace": ((1, 2), stats.laplace),
    "gumbel": ((1, 2), stats.gumbel_r),
    "logistic": ((1, 2), stats.logistic),
    "lognormal": ((0.5, 0.3), lambda mean, sigma: stats.lognorm(sigma, scale=host.exp(mean))),
    "exponential": ((2,), lambda scale: stats.expon(scale=scale)),
    "rayleigh": ((2,), lambda scale: stats.rayleigh(scale=scale)),
    "weibull": ((2,), stats.weibull_min),
    "pareto": ((5,), stats.lomax),
    "power": ((3,), stats.powerlaw),
    "gamma": ((3, 2), lambda shape, scale: stats.gamma(shape, scale=scale)),
    "beta": ((2, 5), stats.beta),
    "chisquare": ((4,), stats.chi2),
}


@pytest.mark.parametrize("name", [*DISTRIBUTIONS, "f"])
def test_draws_follow_the_distribution(name):
    parameters, distribution = DISTRIBUTIONS.get(name, ((4, 9), stats.f))
    sample = getattr(np.random, name)
    for draws in (sample(*parameters, size=3000), sample(np.ones(3000) * parameters[0], *parameters[1:])):
        assert draws.dtype == "float32"
        assert stats.kstest(draws.asnumpy(), distribution(*parameters).cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_gradient_of_the_draws_is_that_of_the_mean(name):
    parameters, distribution = DISTRIBUTIONS[name]
    arrays = [np.array([each]) for each in parameters]
    for array in arrays:
        array.attach_grad()
    with mx.autograd.record():
        mean = getattr(np.random, name)(*arrays, size=40_000).mean()
    mean.backward()
    for array, step in zip(arrays, 1e-4 * host.eye(len(arrays))):
        slope = (distribution(*parameters + step).mean() - distribution(*parameters - step).mean()) / 2e-4
        assert array.grad.item() == pytest.approx(slope, rel=0.05, abs=0.03 * (abs(slope) < 1e-9))


def test_discrete_draws():
    assert set(np.random.randint(2, 5, 200).tolist()) == {2, 3, 4}
    assert sorted(np.random.choice(6, 6, replace=False).tolist()) == list(range(6))
    assert np.random.choice([10, 20], 4000, p=[0.25, 0.75]).mean().item() == pytest.approx(17.5, abs=0.3)
    assert np.random.multinomial(4000, [0.1, 0.9]).tolist() == pytest.approx([400, 3600], abs=80)
    assert npx.random.bernoulli(logit=np.ones(4000)).mean().item() == pytest.approx(0.731, abs=0.03)
    assert np.random.normal().shape == np.random.randint(3).shape == np.random.choice(3).shape == ()


def test_shuffle_moves_whole_rows():
    rows = np.arange(40).reshape(20, 2)
    before = rows.tolist()
    np.random.shuffle(rows)
    assert rows.tolist() != before and sorted(rows.tolist()) == before


def test_multivariate_normal():
    draws = np.random.multivariate_normal([1, -1], [[2, 1], [1, 3]], 8000).asnumpy()
    host.testing.assert_allclose([draws.mean(0), *host.cov(draws.T)], [[1, -1], [2, 1], [1, 3]], atol=0.15)


def test_a_seed_repeats_the_draws():
    def after(seed):
        npx.random.seed(seed)
        return np.random.rand(3).tolist()

    assert after(1) == after(1) != after(2)


@pytest.mark.parametrize(
    "call",
    [
        lambda: np.random.normal(0, -1),
        lambda: np.random.normal(np.ones(3), 1, size=2),
        lambda: np.random.choice(3, 4, replace=False),
        lambda: np.random.randint(2, 2),
        lambda: npx.random.bernoulli(1.5),
    ],
)
def test_impossible_parameters_are_refused(call):
    with pytest.raises(ValueError):
        call()
