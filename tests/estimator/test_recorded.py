import pytest

import runtime as mx
from tests.estimator import scenarios
from tests.symbol import recording


@pytest.mark.parametrize("name", recording.scenarios_of(scenarios))
@pytest.mark.filterwarnings("ignore:no trainer")
def test_matches_mxnet(name):
    recording.check(mx, scenarios, name)
