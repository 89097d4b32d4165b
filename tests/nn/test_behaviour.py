"""What recordings cannot show: state, randomness, files, errors, and what MXNet cannot run on a CPU."""

import copy
import pickle

import numpy as np
import pytest

import runtime as mx
from runtime import autograd, nd
from runtime.gluon import nn
from runtime.gluon.model_zoo import model_store, vision


def gradient(function, values, head=None):
    x = nd.array(values)
    x.attach_grad()
    with autograd.record():
        out = function(x)
    out.backward(None if head is None else nd.array(head))
    return out.asnumpy(), x.grad.asnumpy()


@pytest.mark.parametrize("layer", [nn.BatchNorm, nn.BatchNormReLU, nn.SyncBatchNorm])
def test_running_statistics_move_only_in_training(layer):
    norm, x = layer(momentum=0.75), np.random.default_rng(0).normal(2, 3, (8, 2, 3)).astype("float32")
    norm.initialize()
    norm(nd.array(x))
    assert not norm.running_mean.data().asnumpy().any()
    with autograd.record():
        out = norm(nd.array(x))
    out.backward()
    np.testing.assert_allclose(norm.running_mean.data().asnumpy(), x.mean((0, 2)) / 4, rtol=1e-5)
    np.testing.assert_allclose(norm.running_var.data().asnumpy(), 0.75 + x.var((0, 2)) / 4, rtol=1e-5)


def test_half_precision_batch_norm_keeps_wide_statistics():
    norm = nn.BatchNorm()
    norm.initialize()
    norm.cast("float16")
    with autograd.record():
        out = norm(nd.array([[300], [-300]], dtype="float16"))  # The variance overflows float16.
    assert out.dtype == np.float16
    assert out.asnumpy().ravel().tolist() == [1, -1]


def test_dropout_and_rrelu_use_one_draw_in_both_passes():
    out, grad = gradient(lambda x: nd.Dropout(x, p=0.25), np.ones(4000))
    np.testing.assert_array_equal(out, grad)
    assert (out == 0).mean() == pytest.approx(0.25, abs=0.03)
    assert out.max() == pytest.approx(4 / 3)
    out, grad = gradient(lambda x: nd.LeakyReLU(x, act_type="rrelu"), -np.ones(500))
    np.testing.assert_allclose(-out, grad)
    assert 0.125 <= grad.min() < 0.14 and 0.32 < grad.max() <= 0.334
    assert nd.LeakyReLU(nd.array([-1]), act_type="rrelu").asscalar() == pytest.approx(-0.2295)


def test_same_pooling_hangs_over_the_end():
    out = nd.Pooling(nd.array([[[5, 1, 2, 3, -4]]]), (3,), stride=(2,), pooling_convention="same")
    assert out.asnumpy().ravel().tolist() == [5, 3, -4]


@pytest.mark.parametrize("layer", [nn.Conv2D, nn.Conv2DTranspose])
def test_channels_last_is_channels_first_transposed(layer):
    first, last = layer(4, (2, 3), 2, groups=2), layer(4, (2, 3), 2, groups=2, layout="NHWC")
    x = nd.random.normal(shape=(2, 6, 4, 5))
    first.initialize()
    last.initialize()
    wanted = first(x).transpose((0, 2, 3, 1))
    last.weight.set_data(first.weight.data().transpose((0, 2, 3, 1)))
    np.testing.assert_allclose(last(x.transpose((0, 2, 3, 1))).asnumpy(), wanted.asnumpy(), atol=1e-6)


def test_softmax_output_can_take_the_head_gradient():
    _, grad = gradient(lambda x: nd.SoftmaxOutput(x, nd.array([1]), out_grad=True), [[0, 0]], [[2, 4]])
    assert grad.tolist() == [[1, -2]]


def test_sparsity_penalty_follows_its_moving_average():
    average = nd.array([0.5])
    _, grad = gradient(lambda x: nd.IdentityAttachKLSparseReg(x, average, 0.1, 2, 0.5), [[0.2], [0.4]])
    assert average.asscalar() == pytest.approx(0.4)
    np.testing.assert_allclose(grad, [[1 + 2 * (0.9 / 0.6 - 0.1 / 0.4)]] * 2, rtol=1e-6)


def test_padding_regions_pool_to_zero():
    out, grad = gradient(
        lambda x: nd.contrib.ROIAlign(x, nd.array([[-1, 0, 0, 1, 1]]), (1, 1), 1), np.ones((1, 1, 2, 2))
    )
    assert not out.any() and not grad.any()


def test_rnn_stops_at_each_sequence_length():
    x, weights, state = nd.random.normal(shape=(4, 1, 2)), nd.random.normal(shape=(72,)), nd.zeros((2, 1, 2))
    settings = {"state_size": 2, "num_layers": 1, "mode": "gru", "bidirectional": True, "state_outputs": True}
    out, final = nd.RNN(
        x, weights, state, sequence_length=nd.array([3]), use_sequence_length=True, **settings
    )
    short, short_final = nd.RNN(x[:3], weights, state, **settings)
    np.testing.assert_allclose(out.asnumpy(), np.pad(short.asnumpy(), [(0, 1), (0, 0), (0, 0)]), atol=1e-6)
    np.testing.assert_allclose(final.asnumpy(), short_final.asnumpy(), atol=1e-6)


def test_bilinear_upsampling_makes_its_own_weight():
    symbol = mx.sym.UpSampling(mx.sym.var("x"), scale=2, sample_type="bilinear", num_filter=3, name="up")
    assert symbol.list_arguments() == ["x", "up_weight"]
    assert symbol.infer_shape(x=(1, 3, 5, 5))[:2] == ([(1, 3, 5, 5), (3, 1, 4, 4)], [(1, 3, 10, 10)])


def test_plain_containers_and_lambdas():
    joined = nn.Concatenate(axis=0)
    joined.add(nn.Identity(), nn.Lambda("negative"), nn.Lambda(lambda x: x * 3))
    assert joined(nd.array([2])).asnumpy().tolist() == [2, -2, 6]
    assert joined[1:](nd.array([[2]])).shape == (2, 1)
    for clone in (copy.deepcopy, lambda block: pickle.loads(pickle.dumps(block))):
        assert clone(nn.HybridLambda("relu"))(nd.array([-1, 1])).asnumpy().tolist() == [0, 1]


def train_across_two_devices():
    norm = nn.SyncBatchNorm(num_devices=2)
    norm.initialize()
    with autograd.record():
        norm(nd.ones((2, 2)))


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda: nn.Conv2D(3, 3, groups=2), "multiple of groups=2"),
        (lambda: nn.Conv2DTranspose(3, (1, 2, 3)), "kernel_size must be one number or 2"),
        (lambda: nn.HybridLambda("no_such_op"), "no operator named 'no_such_op'"),
        (lambda: vision.get_model("resnet19_v1"), "resnet18_v1.*not 'resnet19_v1'"),
        (lambda: nd.CTCLoss(nd.ones((3, 1, 4)), nd.array([[4]])), "labels must be from 0 to 3"),
        (lambda: nd.ROIPooling(nd.ones((1, 1, 2, 2)), nd.ones((1, 5)), (1, 1), 1), "batch of 1 images"),
        (lambda: nd.contrib.box_nms(nd.ones((2, 5))), "needs 6 columns"),
        (lambda: nd.GroupNorm(nd.ones((1, 3, 2)), nd.ones(2), nd.ones(2), 2), "GroupNorm"),
        (
            lambda: gradient(lambda x: nd.SoftmaxOutput(x, nd.ones((1, 2))), np.ones((1, 2, 3))),
            "preserve_shape",
        ),
        (lambda: (mx.npx.set_np(), nn.GlobalMaxPool1D()(mx.np.ones((1, 2, 0)))), "cannot be empty"),
        (train_across_two_devices, "across 2 devices is not supported"),
    ],
)
def test_mistakes_are_named(mistake, named):
    with pytest.raises(mx.MXNetError, match=named):
        mistake()


def test_pretrained_weights_come_from_a_local_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    published = tmp_path / "models" / f"mobilenet0.25-{model_store.short_hash('mobilenet0.25')}.params"
    with pytest.raises(FileNotFoundError, match=f"never downloaded. Put {published.name}"):
        vision.mobilenet0_25(pretrained=True)

    net, x = vision.mobilenet0_25(), nd.random.normal(shape=(1, 3, 32, 32))
    net.initialize(mx.init.Normal(0.3))
    wanted = net(x).asnumpy()
    published.parent.mkdir()
    net.save_parameters(str(published))
    net.save_parameters(str(tmp_path / "mobilenet0.25.params"))
    for loaded in (
        vision.get_model("MobileNet0.25", pretrained=True),
        vision.mobilenet0_25(True, mx.cpu(), tmp_path),
    ):
        np.testing.assert_array_equal(loaded(x).asnumpy(), wanted)

    (own := published.with_name("mine.params")).touch()
    model_store.purge()
    assert list(published.parent.iterdir()) == [own]
