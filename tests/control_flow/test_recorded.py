import pytest

from tests.control_flow.scenarios import SUITE


@pytest.mark.parametrize("scenario", list(SUITE), ids=str)
def test_matches_mxnet(scenario):
    scenario.check()
