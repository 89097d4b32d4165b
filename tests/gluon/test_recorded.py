import pytest

from tests.gluon.scenarios import SUITE


@pytest.mark.parametrize("scenario", list(SUITE), ids=str)
@pytest.mark.filterwarnings("ignore:.*selects no parameter")
def test_matches_mxnet(scenario):
    scenario.check()
