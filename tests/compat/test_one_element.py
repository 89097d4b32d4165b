import pickle

import numpy as np

import runtime as mx


def test_one_element_converts_to_a_number_and_is_otherwise_plain():
    loss = mx.nd.array([2.5]).asnumpy()
    assert (float(loss), int(loss * 2), "%.2f" % (0 + loss / 2)) == (2.5, 5, "1.25")  # noqa: UP031
    assert float(mx.np.ones((1, 1)).asnumpy()[0]) == 1
    assert repr(loss) == "array([2.5], dtype=float32)"
    assert type(loss.sum()) is type(loss.mean()) is type(loss[0]) is np.float32
    assert type(loss + np.ones(2)) is type(pickle.loads(pickle.dumps(loss))) is np.ndarray
    assert type(mx.nd.array(loss).asnumpy().copy().tolist()[0]) is float
