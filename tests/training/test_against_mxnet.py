import numpy as np
import pytest

import runtime as mx
from tests.recorded_answers import VERSIONS, assert_same
from tests.training.scenarios import LOSSES, SUITE, loss

# Our state files have a format of their own. `test_trainer.py` resumes from MXNet's.
COMPARED = [each for each in SUITE if not each.name.startswith("state_file")]


@pytest.mark.parametrize("scenario", COMPARED, ids=str)
def test_matches_mxnet(scenario):
    scenario.check()


@pytest.mark.parametrize("row", LOSSES)
@pytest.mark.parametrize("version", VERSIONS)
def test_hybridized_loss_under_strict_rules(version, row):
    mx.use_dialect(version, strict=True)
    np.random.seed(0)
    eager = SUITE.get(f"loss: {row}", version)
    assert_same(loss(mx, row, hybridize=True), eager.answer, eager.tolerance)
