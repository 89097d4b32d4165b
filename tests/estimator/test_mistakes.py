import pytest

import runtime as mx
from runtime.core.errors import BadArgument
from tests.estimator.scenarios import _setting


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"batches": 2}, "either epochs or batches"),
        ({"train_data": []}, "gave no batch"),
        ({"train_data": mx.io.DataIter()}, "not a DataIter"),
        ({"event_handlers": [print]}, "no event handler"),
    ],
)
def test_fit_names_the_mistake(changes, words):
    _, batches, estimator = _setting(mx)
    with pytest.raises(BadArgument, match=words):
        estimator.fit(**{"train_data": batches, "epochs": 1} | changes)


def test_a_falling_loss_counts_as_improving():
    tools, batches, estimator = _setting(mx)
    stopping = tools.EarlyStoppingHandler(estimator.train_metrics[1])
    estimator.fit(batches, epochs=3, event_handlers=stopping)
    assert (stopping.current_epoch, stopping.stop_training) == (3, False)
