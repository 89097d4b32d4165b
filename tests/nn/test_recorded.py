"""Layers and models look and compute as they do in real MXNet."""

import pytest

import runtime as mx
from tests.nn.scenarios import LAYERS_BY_VERSION, MODELS, NETWORKS, SUITE, layer
from tests.recorded_answers import assert_same


def assert_as_recorded(seen, version, expression):
    """`seen` may be a part of what MXNet showed."""
    scenario = SUITE.get(expression, version)
    assert_same(seen, {name: scenario.answer[name] for name in seen}, scenario.tolerance)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(
    ("version", "expression"),
    [(v, each) for v, layers in LAYERS_BY_VERSION.items() for each in layers],
)
def test_layer(version, expression, hybridize):
    mx.use_dialect(version, strict=True)
    assert_as_recorded(layer(mx, version, expression, hybridize), version, expression)


@pytest.mark.parametrize("expression", [each for each in LAYERS_BY_VERSION["1.9"] if "lambda F" not in each])
def test_layer_on_numpy_arrays_in_1_9(expression):
    mx.npx.set_np()
    seen = layer(mx, "1.9", expression)
    assert_as_recorded({"output": seen["output"]}, "1.9", expression)


@pytest.mark.parametrize("name", MODELS)
def test_model_names_and_structure(name):
    SUITE.get(name).check()


@pytest.mark.parametrize("expression", NETWORKS)
def test_network_output(expression):
    SUITE.get(expression).check()
