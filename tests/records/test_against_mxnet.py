"""The answers of MXNet 1.9.1, which `scenarios.py` recorded."""

import json
from pathlib import Path

import numpy as np
import pytest

import runtime as mx
from tests.records import scenarios

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_text())


def test_files_are_the_same_bytes():
    assert scenarios.file_digests(mx) == RECORDED["digests"]


def test_image_iter_and_image_det_iter():
    assert scenarios.python_iterators(mx) == RECORDED["python iterators"]


@pytest.mark.parametrize("name", scenarios.ORDERS)
def test_order_and_padding(name):
    assert scenarios.order(mx, name) == RECORDED[f"order: {name}"]


@pytest.mark.parametrize("name", scenarios.PIXELS)
def test_pixels(name):
    (dtype, data, label), expected = scenarios.pixels(mx, name), RECORDED[f"pixels: {name}"]
    assert [dtype, label] == expected[::2]
    np.testing.assert_allclose(data, expected[1], rtol=0, atol=scenarios.PIXELS[name][1])


@pytest.mark.parametrize("name", scenarios.RANDOM)
def test_random_augmentation_has_the_same_spread(name):
    count = 400
    (means, deviations), (their_means, theirs) = (
        scenarios.spread(mx, name, count),
        RECORDED[f"spread: {name}"],
    )
    assert max(theirs) > 5
    assert (abs(np.subtract(means, their_means)) < 1 + 4 * np.array(theirs) / count**0.5).all()
    np.testing.assert_allclose(deviations, theirs, rtol=0.2, atol=0.5)
