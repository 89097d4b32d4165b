"""`mx.npx`, and the switches for NumPy semantics."""

import numpy as host
import pytest

import runtime as mx
from runtime import np, npx


def test_saving_and_loading(version, tmp_path):
    path, x = tmp_path / "arrays", np.array([[1, 2]], dtype="int32")
    npx.save(path, {"x": x, "scalar": x.sum(), "empty": x[:0]})
    assert {name: each.shape for name, each in npx.load(path).items()} == {
        "x": (1, 2),
        "scalar": (),
        "empty": (0, 2),
    }
    npx.savez(path, x, named=x + 1)
    assert host.load(path)["arr_0"].tolist() == [[1, 2]] and npx.load(path)["named"].tolist() == [[2, 3]]
    npx.save(path, x)
    assert (npx.load(path) if version == "2.0" else npx.load(path)[0]).tolist() == [[1, 2]]


def test_from_numpy_shares_storage():
    values = host.zeros(2)
    shared, copied = npx.from_numpy(values), npx.from_numpy(values, zero_copy=False)
    values += 1
    assert (shared.tolist(), copied.tolist(), shared.dtype) == ([1, 1], [0, 0], "float64")


def test_reshape_codes_keep_an_unknown_batch(version):
    heads = mx.sym.npx.reshape(mx.sym.var("x").as_np_ndarray(), (-2, -2, -6, 4, -1))
    assert heads.infer_shape_partial(x=(-1, 5, 12))[1] == [(-1, 5, 4, 3)]
    with pytest.raises(mx.MXNetError, match="the size that -3 can drop|must be 1|is 2"):
        npx.reshape(np.ones((2, 3)), (-3, -4))


def test_constraint_check_raises_its_message(version):
    with pytest.raises(ValueError, match="must be positive"):
        npx.constraint_check(np.array([1, -1]) > 0, "must be positive")


def test_a_deferred_layer_after_a_data_dependent_size(version):
    class Positive(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.dense = mx.gluon.nn.Dense(2)

        def forward(self, x):
            return self.dense(x[x[:, 0] > 0])

    block = Positive()
    block.initialize()
    block.hybridize()
    assert [block(np.array([[1, 2, 3], [first, 0, 0]])).shape for first in (1, -1)] == [(2, 2), (1, 2)]


def test_use_np_covers_a_block_and_nothing_else():
    @mx.util.use_np
    class Scaled(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.dense = mx.gluon.nn.Dense(2)

        def hybrid_forward(self, F, x):
            return F.np.sum(self.dense(x))

    block = Scaled()
    block.initialize()
    eager = block(np.ones((1, 3)))
    block.hybridize()
    assert type(eager) is np.ndarray and eager.shape == () and block(np.ones((1, 3))) == eager
    assert not mx.is_np_array() and not mx.is_np_shape()


def test_scopes_restore_the_setting_after_an_error():
    with pytest.raises(KeyError), mx.np_shape():
        assert mx.is_np_shape()
        raise KeyError
    assert not mx.is_np_shape()
    with pytest.raises(NotImplementedError, match="float64"):
        npx.set_np(dtype=True)
    assert not mx.is_np_array()
