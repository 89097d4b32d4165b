import numpy as np
import pytest

import runtime as mx


def filled(init, *shape):
    array = mx.nd.zeros(shape)
    mx.init.create(init.dumps())(mx.init.InitDesc("a_weight"), array)
    return array.asnumpy()


@pytest.mark.parametrize(
    ("init", "variance"),
    [
        (mx.init.Uniform(0.3), 0.03),
        (mx.init.Normal(0.2), 0.04),
        (mx.init.Xavier(), 1 / 450),
        (mx.init.Xavier("gaussian", "out", 2), 2 / 720),
        (mx.init.MSRAPrelu("in", 1), 1 / 180),
    ],
)
def test_variance(init, variance):
    assert filled(init, 80, 20, 3, 3).var() == pytest.approx(variance, rel=0.04)


@pytest.mark.parametrize("kind", ["uniform", "normal"])
def test_orthogonal(kind):
    wide, tall = (filled(mx.init.Orthogonal(2, kind), *shape) for shape in ((3, 2, 4), (5, 3)))
    for rows in (wide.reshape(3, 8), tall.T):
        np.testing.assert_allclose(rows @ rows.T, 4 * np.eye(3), atol=1e-5)


def test_fused_rnn_pieces_are_where_the_op_reads_them():
    pieces = {"i2h_weight_initializer": "ones", "h2h_weight_initializer": mx.init.Constant(2)}
    init = mx.init.RNNFused("lstm", 1, 1, h2h_bias_initializer=mx.init.LSTMBias(3), **pieces)
    assert filled(init, 20).tolist() == [1] * 8 + [2] * 4 + [0] * 4 + [0, 3, 0, 0]


def test_mixed_and_load_initialize_a_block():
    net = mx.gluon.nn.Sequential()
    net.add(*(mx.gluon.nn.Dense(1, in_units=1, prefix=prefix) for prefix in ("a_", "b_", "c_")))
    rest = mx.init.Mixed(["b_", ".*"], [mx.init.Constant(2), mx.init.One()])
    net.initialize(mx.init.Load({"arg:a_weight": mx.nd.array([[7]])}, rest))
    assert [param.data().asscalar() for param in net.collect_params().values()] == [7, 0, 2, 0, 1, 0]
    with pytest.raises(ValueError, match="no pattern"):
        mx.init.Mixed(["b"], [mx.init.One()])("a_weight", mx.nd.zeros(1))
