import numpy as np
import pytest

import runtime as mx
from tests.recorded_answers import EXACT, assert_same
from tests.records import scenarios
from tests.records.scenarios import SUITE


def test_files_are_the_same_bytes():
    SUITE.get("file_digests").check()


def test_image_iter_and_image_det_iter():
    SUITE.get("python_iterators").check()


@pytest.mark.parametrize("name", scenarios.ORDERS)
def test_order_and_padding(name):
    SUITE.get(f"order: {name}").check()


@pytest.mark.parametrize("name", scenarios.PIXELS)
def test_pixels(name):
    scenario = SUITE.get(f"pixels: {name}")
    found = scenario.run(mx)
    assert_same(found, scenario.answer, scenario.tolerance)
    assert_same(found[-1], scenario.answer[-1], EXACT)  # the labels


@pytest.mark.parametrize("name", scenarios.RANDOM)
def test_random_augmentation_has_the_same_spread(name):
    count = 400
    means, deviations = scenarios.spread(mx, name, count)
    their_means, theirs = SUITE.get(f"spread: {name}").answer
    assert max(theirs) > 5
    assert (abs(np.subtract(means, their_means)) < 1 + 4 * np.array(theirs) / count**0.5).all()
    np.testing.assert_allclose(deviations, theirs, rtol=0.2, atol=0.5)
