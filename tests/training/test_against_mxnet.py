"""Optimizers, schedulers, losses, metrics, data and images, against what real MXNet gave."""

import functools
import json
from pathlib import Path

import numpy as np
import pytest

import runtime as mx
from tests.training import scenarios


@functools.cache
def recorded(version):
    return dict(
        map(json.loads, (Path(__file__).parent / "recorded" / f"{version}.jsonl").read_text().splitlines())
    )


def flat(value):
    return [leaf for each in value for leaf in flat(each)] if isinstance(value, list) else [value]


def assert_matches(found, version, name):
    tolerance = scenarios.TOLERANCES[name]
    # OpenCV resizes bytes in fixed point, and so may round the other way.
    bounds = {"abs": 1} if tolerance == "a level" else {"abs": tolerance, "rel": tolerance / 10}
    assert flat(found) == [
        pytest.approx(each, nan_ok=True, **bounds) if isinstance(each, int | float) else each
        for each in flat(recorded(version)[name])
    ]


@pytest.mark.parametrize(
    ("version", "name"), [(version, name) for version, names in scenarios.SCENARIOS.items() for name in names]
)
def test_matches_mxnet(version, name):
    mx.use_dialect(version)
    assert_matches(scenarios.SCENARIOS[version][name](mx), version, name)


@pytest.mark.parametrize("row", scenarios.LOSSES)
@pytest.mark.parametrize("version", ["1.9", "2.0"])
def test_hybridized_loss_under_strict_rules(version, row):
    mx.use_dialect(version, strict=True)
    np.random.seed(0)
    assert_matches(scenarios.plain(scenarios.loss(mx, row, hybridize=True)), version, f"loss: {row}")
