"""Layers and models look and compute as they do in real MXNet."""

import functools
import json

import numpy as np
import pytest

import runtime as mx
from tests.nn import observe


@functools.cache
def recorded(version):
    return json.loads(observe.recording(version).read_text())


def assert_as_recorded(seen, version, key):
    wanted = recorded(version)[key]
    np.testing.assert_allclose(seen.pop("output"), wanted["output"], rtol=1e-3, atol=1e-4)
    assert seen == {name: wanted[name] for name in seen}


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(
    ("version", "expression"),
    [(v, each) for v, layers in observe.LAYERS_BY_VERSION.items() for each in layers],
)
def test_layer(version, expression, hybridize):
    mx.use_dialect(version, strict=True)
    assert_as_recorded(observe.layer(mx, version, expression, hybridize), version, expression)


@pytest.mark.parametrize(
    "expression", [each for each in observe.LAYERS_BY_VERSION["1.9"] if "lambda F" not in each]
)
def test_layer_on_numpy_arrays_in_1_9(expression):
    mx.npx.set_np()
    seen = observe.layer(mx, "1.9", expression)
    assert_as_recorded({"output": seen["output"], "shape": seen["shape"]}, "1.9", expression)


@pytest.mark.parametrize("name", observe.MODELS)
def test_model_names_and_structure(name):
    assert observe.model(mx, name) == recorded("1.9")[name]


@pytest.mark.parametrize("expression", observe.NETWORKS)
def test_network_output(expression):
    assert_as_recorded(observe.network(mx, expression), "1.9", expression)
