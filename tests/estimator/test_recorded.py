import pytest

from tests.estimator.scenarios import SUITE


@pytest.mark.parametrize("scenario", list(SUITE), ids=str)
@pytest.mark.filterwarnings("ignore:no trainer")
def test_matches_mxnet(scenario):
    scenario.check()
