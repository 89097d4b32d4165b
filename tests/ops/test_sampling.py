"""Samplers against SciPy's distributions. The streams are seeded, so these tests are repeatable."""

import numpy as np
import pytest
from scipy import stats

import runtime as mx

COUNT = 4000
DISTRIBUTIONS = [
    ("uniform", (-1, 3), stats.uniform(-1, 4)),
    ("normal", (2, 0.5), stats.norm(2, 0.5)),
    ("gamma", (3, 2), stats.gamma(3, scale=2)),
    ("exponential", (4,), stats.expon(scale=4)),
    ("poisson", (3,), stats.poisson(3)),
    ("binomial", (5, 0.3), stats.binom(5, 0.3)),
    ("negative_binomial", (3, 0.4), stats.nbinom(3, 0.4)),
    ("generalized_negative_binomial", (4, 0.5), stats.nbinom(2, 1 / 3)),
    ("generalized_negative_binomial", (4, 0), stats.poisson(4)),
]


def assert_follows(draws, distribution):
    points = distribution.ppf(np.linspace(0.05, 0.95, 10))
    found = (draws.asnumpy().reshape(-1, 1) <= points).mean(axis=0)
    np.testing.assert_allclose(found, distribution.cdf(points), atol=0.03)


@pytest.mark.parametrize(("name", "parameters", "distribution"), DISTRIBUTIONS)
def test_every_form_follows_its_distribution(name, parameters, distribution):
    sample = getattr(mx.nd.random, name)
    assert_follows(sample(*parameters, shape=COUNT), distribution)
    assert_follows(sample(*(mx.nd.array([1, each]) for each in parameters), shape=COUNT)[1], distribution)
    rates = [1 / parameters[0]] if name == "exponential" else parameters
    if name != "binomial":
        assert_follows(getattr(mx.nd.random, f"{name}_like")(mx.nd.zeros(COUNT), *rates), distribution)


def test_randint_covers_its_range_and_excludes_high():
    assert_follows(draws := mx.random.randint(-2, 3, COUNT), stats.randint(-2, 3))
    assert set(draws.asnumpy()) == {-2, -1, 0, 1, 2}


@pytest.mark.parametrize(("rows", "draws"), [(1, COUNT), (COUNT, 1)])
def test_multinomial_follows_the_probabilities(rows, draws):
    chances = np.array([0.1, 0, 0.6, 0.3])
    drawn, logs = mx.nd.random.multinomial(mx.nd.array([chances] * rows), draws, get_prob=True)
    counts = np.bincount(drawn.asnumpy().ravel(), minlength=4)
    assert counts[1] == 0
    np.testing.assert_allclose(counts / COUNT, chances, atol=0.03)
    np.testing.assert_allclose(logs.exp().asnumpy(), chances[drawn.asnumpy()], rtol=1e-5)


def test_multinomial_logs_carry_the_reinforce_gradient():
    chances = mx.nd.array([0.2, 0.8])
    chances.attach_grad()
    with mx.autograd.record():
        drawn, logs = mx.nd.random.multinomial(chances, 9, get_prob=True)
    logs.backward()
    wanted = np.bincount(drawn.asnumpy(), minlength=2) / [0.2, 0.8]
    np.testing.assert_allclose(chances.grad.asnumpy(), wanted, rtol=1e-5)


def test_shuffle_permutes_whole_rows():
    rows = np.arange(40).reshape(20, 2)
    shuffled = mx.nd.shuffle(mx.nd.array(rows)).asnumpy().tolist()
    assert shuffled != rows.tolist()
    assert sorted(shuffled) == rows.tolist()


def test_zipfian_counts_match_what_is_expected():
    drawn, expected, _ = mx.nd.contrib.rand_zipfian(mx.nd.arange(5), COUNT, 5)
    np.testing.assert_allclose(np.bincount(drawn.asnumpy()), expected.asnumpy(), rtol=0.15)
    classes, tries = mx.nd._internal._sample_unique_zipfian(range_max=6, shape=(3, 6))
    assert (np.sort(classes.asnumpy()) == np.arange(6)).all()
    assert (tries.asnumpy() >= 6).all()


def test_out_decides_shape_and_dtype_and_a_seed_repeats():
    first, second = mx.nd.zeros((2, 3), dtype="float64"), mx.nd.zeros((2, 3), dtype="float64")
    for out in (first, second):
        mx.random.seed(7)
        assert mx.nd.random.uniform(1, 2, out=out) is out
    assert (first.asnumpy() >= 1).all()
    assert (first.asnumpy() == second.asnumpy()).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.nd.random.normal(0, -1), "must not be negative"),
        (lambda: mx.nd.random.poisson(mx.nd.array([1, -1])), "must not be negative"),
        (lambda: mx.nd.random.uniform(dtype="int32"), "must be a float"),
        (lambda: mx.nd.random.randint(3, 3), "must hold a number"),
        (lambda: mx.nd.random.uniform(mx.nd.zeros(1), 2), "all numbers or all arrays"),
    ],
)
def test_bad_parameters_are_named(call, message):
    with pytest.raises((mx.MXNetError, TypeError), match=message):
        call()
