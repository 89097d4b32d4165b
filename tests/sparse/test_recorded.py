import pytest

import runtime as mx
from tests.sparse import scenarios
from tests.symbol import recording


@pytest.mark.parametrize("name", recording.scenarios_of(scenarios))
def test_matches_mxnet(name):
    recording.check(mx, scenarios, name)
