import random
import struct

import numpy as np
import pytest

import runtime as mx
from runtime.core.errors import BadArgument, BadFile, CheckpointMismatch, MissingFile


@pytest.mark.parametrize("options", [{"rand_crop": 1}, {"rand_pad": 1, "pad_val": 0, "rand_mirror": True}])
def test_boxes_follow_their_pixels(options):
    random.seed(0)
    image, seen = mx.nd.zeros((40, 60, 3), dtype="uint8"), set()
    image[10:30, 12:30] = 255
    for _ in range(20):
        out, label = image, np.array([[7, 0.2, 0.25, 0.5, 0.75]])
        for augment in mx.image.CreateDetAugmenter((3, 8, 8), **options)[:-2]:
            out, label = augment(out, label)
        rows, columns = np.nonzero(out.asnumpy()[..., 0])
        corners = label[0, 1:] * np.tile(out.shape[1::-1], 2)
        np.testing.assert_allclose(
            corners, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1e-6
        )
        seen.add(out.shape)
    assert len(seen) > 10


def test_mnist_comes_from_a_local_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    with pytest.raises(MissingFile, match="never downloaded"):
        mx.test_utils.get_mnist()
    for part in ("train", "t10k"):
        (tmp_path / f"{part}-images-idx3-ubyte").write_bytes(
            struct.pack(">4i", 2051, 3, 1, 2) + bytes([0, 255] * 3)
        )
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, 3) + bytes([4, 5, 6]))
    assert mx.test_utils.get_mnist()["train_data"].tolist() == [[[[0, 1]]]] * 3
    (batch,) = mx.test_utils.get_mnist_iterator(2, (2,))[1]
    assert (batch.data[0].asnumpy().tolist(), batch.label[0].asnumpy().tolist()) == (
        [[0, 255 / 256]] * 2,
        [4, 5],
    )


def test_small_names():
    x = mx.nd.ones(2)
    x.attach_grad()
    x.drop_grad()
    assert x.grad is None
    assert mx.test_utils.same_array(x, x[:]) and not mx.test_utils.same_array(x, x.copy())
    assert mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=1, name="f").get_inputs().list_outputs() == [
        "x",
        "f_weight",
        "f_bias",
    ]
    assert mx.executor_manager._split_input_slice(6, [1, 2]) == [slice(0, 2), slice(2, 6)]
    with mx.cpu(1):
        assert mx.Context.default_ctx == mx.cpu(1)
    mx.test_utils.assert_almost_equal_ignore_nan([1, np.nan], [1, 2])
    with pytest.raises(AssertionError):
        mx.test_utils.assert_almost_equal_ignore_nan([3, np.nan], [1, 2])


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda: mx.rnn.LSTMCell(2).pack_weights({}), CheckpointMismatch, "lstm_i2h_i_weight"),
        (
            lambda: mx.rnn.FusedRNNCell(2).unpack_weights({"lstm_parameters": mx.nd.ones(5)}),
            CheckpointMismatch,
            "5 elements",
        ),
        (lambda: mx.rnn.BucketSentenceIter([[1, 2, 3]], 1, [2]), BadArgument, "no sentence fits"),
        (
            lambda: mx.image.ImageDetIter(1, (3, 2, 2), imglist=[[[1, 2], "a.png"]]),
            BadArgument,
            "label of a.png",
        ),
        (lambda: mx.contrib.text.embedding.CustomEmbedding(__file__), BadFile, "line"),
    ],
)
def test_mistakes_are_named(use, error, words):
    with pytest.raises(error, match=words):
        use()
