import pytest

from tests.sparse.scenarios import SUITE


@pytest.mark.parametrize("scenario", list(SUITE), ids=str)
def test_matches_mxnet(scenario):
    scenario.check()
