"""The comparison that many tests rest on notices a difference, and saving disturbs no other answer."""

import numpy as np
import pytest

from tests.recorded_answers import Suite, Tolerance, assert_same


@pytest.mark.parametrize(
    ("found", "wanted"),
    [
        (np.array([1.0, 2.2]), np.array([1.0, 2.0])),
        (np.array([1.0, np.nan]), np.array([1.0, 2.0])),
        (np.ones(2, "float32"), np.ones(2, "float64")),
        (np.ones((1, 2)), np.ones(2)),
        (2.05, 2),
        ([1, 2], [1]),
        ([[1]], [1]),
        ({"a": 1, "b": 2}, {"a": 1}),
        ({"raises": ["KeyError"]}, {"raises": ["ValueError"]}),
        ("runs", {"raises": []}),
    ],
)
def test_a_difference_fails(found, wanted):
    with pytest.raises(AssertionError, match="the result"):
        assert_same(found, wanted, Tolerance(0.1))


def test_saving_keeps_other_answers_and_drops_those_without_a_scenario(tmp_path):
    suite = Suite(tmp_path / "scenarios.py")
    suite.file.write_text('["kept","2.0",[0.1234567891,NaN]]\n["gone","1.9",1]\n')
    suite.add("new", lambda mx: 7)
    suite.add("kept", lambda mx: None, versions=["2.0"])
    with pytest.raises(AssertionError, match="no answer"):
        suite.get("new").check()
    suite.answers["new", "1.9"] = 7
    suite.save()
    assert suite.file.read_text() == '["new","1.9",7]\n["kept","2.0",[0.1234567891,NaN]]\n'
