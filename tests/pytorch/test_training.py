"""An exported model trains as the block does."""

import contextlib
import random

import numpy as np
import pytest
import torch

import runtime as mx
from runtime.gluon import nn, rnn
from tests.pytorch.test_blocks import noise, ready


def train_both(net, model, *arrays, steps=3):
    """Plain SGD on the sum of squares. Gives both models' outputs afterwards, in inference."""
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})
    optimizer, tensors = (
        torch.optim.SGD(model.parameters(), 0.01),
        [torch.from_numpy(x.asnumpy()) for x in arrays],
    )
    model.train()
    for _ in range(steps):
        with mx.autograd.record():
            loss = (net(*arrays) ** 2).mean()
        loss.backward()
        trainer.step(1, ignore_stale_grad=True)
        optimizer.zero_grad()
        (model(*tensors) ** 2).mean().backward()
        optimizer.step()
    return model.eval()(*tensors).detach().numpy(), net(*arrays).asnumpy()


class Tied(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(7, 4)
        self.backbone = nn.Dense(4, flatten=False)
        self.mixer = nn.Dense(4, flatten=False)
        self.decoder = nn.Dense(7, flatten=False, in_units=4, params=self.embed.params)
        self.gain = self.params.get("gain", shape=(4,))
        self.table = self.params.get_constant("table", np.linspace(0, 1, 20, dtype="float32").reshape(5, 4))
        self.spare = nn.Dense(2, in_units=2)

    def hybrid_forward(self, F, ids, gain, table):
        x = self.mixer(F.tanh(self.mixer(self.backbone(self.embed(ids)) + table)))
        return self.decoder(x * gain)


def test_shared_frozen_and_constant_weights(exported):
    net, ids = ready(Tied()), mx.nd.array([[0, 1, 6, 9, -1]])
    net(ids)
    net.backbone.collect_params().setattr("grad_req", "null")
    net.mixer.bias.lr_mult = 0
    export = exported(net, ids)
    model = export.load()
    assert model.decoder.weight is model.embed.weight and export.lint() == ""
    assert {name for name, each in model.named_parameters() if not each.requires_grad} == {
        "backbone.weight",
        "backbone.bias",
        "mixer.bias",
    }
    assert list(dict(model.named_buffers())) == ["table"]
    assert any("does not use spare.weight, spare.bias" in note for note in export.report["notes"])
    np.testing.assert_allclose(*train_both(net, model, ids), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{"momentum": 0.7}, {"scale": False}, {"center": False}, {"use_global_stats": True}, {"axis": -1}],
)
def test_batch_norm(exported, settings):
    net = nn.HybridSequential()
    net.add(nn.Dense(3, flatten=False), nn.BatchNorm(**settings))
    x = noise(400, 3, 5) + 1  # PyTorch's running variance is the unbiased one, so the batch is large.
    ready(net)(x)
    net[1].gamma.set_data(noise(3) + 3)
    model = exported(net, x).load()
    np.testing.assert_allclose(*train_both(net, model, x), rtol=2e-3, atol=1e-3)
    mean = next(each for name, each in model.named_buffers() if name.endswith("running_mean"))
    np.testing.assert_allclose(mean, net[1].running_mean.data().asnumpy(), atol=1e-5)


@pytest.mark.parametrize("version", ["1.9", "2.0"])
@pytest.mark.parametrize(
    "layer",
    [
        lambda: rnn.LSTM(3, 2, bidirectional=True),
        lambda: rnn.LSTM(3, projection_size=2),
        lambda: rnn.GRU(3, 2, "NTC"),
        lambda: rnn.RNN(3),
    ],
)
def test_recurrent_layers(exported, layer, version):
    mx.use_dialect(version)
    net, x = ready(layer()), noise(5, 2, 4)
    x = x.as_np_ndarray() if version == "2.0" else x
    model = exported(net, x).load()
    assert isinstance(next(model.children()), torch.nn.RNNBase)
    np.testing.assert_allclose(*train_both(net, model, x), atol=1e-5)


def test_dropout_is_on_in_training_only(exported):
    net = nn.HybridLambda(lambda F, x: F.Dropout(x, 0.5, axes=(0,)) + F.Dropout(x, 0.25))
    model, x = exported(net, noise(2, 3)).load(), torch.ones(2, 4000)
    assert (model(x) == 2).all()
    torch.manual_seed(0)
    out = model.train()(x)
    assert abs(out.mean() - 2) < 0.1 and ((out[0] >= 2) == (out[1] >= 2)).all()
    assert abs((out % 2 == 0).float().mean() - 0.25) < 0.03


class Auxiliary(nn.Block):
    def __init__(self):
        super().__init__()
        self.body, self.helper = nn.Dense(3, in_units=4), nn.Dense(3, in_units=3)

    def forward(self, x):
        x = self.body(x)
        if mx.autograd.is_training():
            x = x + self.helper(x)
        return mx.nd.tanh(x)


def test_a_branch_on_the_mode_is_kept(exported):
    net = nn.Sequential()
    net.add(Auxiliary(), nn.Dense(2))
    export = exported(ready(net), x := noise(5, 4))
    assert "if self.training:" in export.source and export.lint() == ""
    np.testing.assert_allclose(*train_both(net, export.load(), x), atol=1e-5)


class Clipped(mx.autograd.Function):
    def forward(self, x):
        self.save_for_backward(x)
        return mx.nd.sign(x) / float(x.shape[1])

    def backward(self, grad):
        (x,) = self.saved_tensors
        return grad * (mx.nd.abs(x) < 0.3)


class Binary(nn.HybridBlock):
    def __init__(self, units, in_units):
        super().__init__()
        self.weight = self.params.get("weight", shape=(units, in_units))

    def hybrid_forward(self, F, x, weight):
        return F.dot(x, Clipped()(weight), transpose_b=True)


def test_a_hand_written_gradient_is_kept(exported):
    net = nn.HybridSequential()
    net.add(Binary(3, 4), Binary(2, 3))
    export = exported(ready(net), x := noise(5, 4))
    assert export.classes == ["Clipped", "Binary", "Model"] and export.lint() == ""
    model = export.load()
    train_both(net, model, x)
    np.testing.assert_allclose(model[0].weight.detach(), net[0].weight.data().asnumpy(), atol=1e-6)


def test_weights_that_a_parameter_drops_are_dropped(exported):
    class Dropping(mx.gluon.Parameter):
        def data(self, ctx=None):
            return mx.nd.Dropout(super().data(ctx), 0.5)

    net = rnn.LSTM(3, input_size=4)
    net.l0_h2h_weight.__class__ = Dropping
    model, x = exported(ready(net), noise(5, 2, 4)).load(), torch.ones(5, 2, 4)
    assert (model(x) == model(x)).all() and (model.train()(x) != model(x)).any()


def test_a_function_keeps_what_it_drew_and_minds_the_mode(exported):
    class Gate(mx.autograd.Function):
        def forward(self, x):
            draws = mx.nd.random.uniform(shape=x.shape) > 0.5
            self.save_for_backward(gate := draws * 2 if mx.autograd.is_training() else mx.nd.ones_like(x))
            return x * gate

        def backward(self, grad):
            return grad * self.saved_tensors[0] * 3

    model = exported(nn.HybridLambda(lambda F, x: Gate()(x)), noise(2, 3)).load()
    x = torch.ones(4, 50, requires_grad=True)
    assert (model(x) == 1).all()
    (out := model.train()(x)).sum().backward()
    assert set(out.flatten().tolist()) == {0, 2} and (x.grad == 3 * out).all()


def test_a_branch_that_draws_outside_mxnet_is_reported(exported):
    random = np.random.default_rng(0)
    net = nn.Lambda(lambda x: x + mx.nd.array(random.random(3)) if mx.autograd.is_training() else x * 2)
    assert any("from call to call" in note for note in exported(net, noise(2, 3)).report["notes"])


def test_an_empty_sequence_keeps_its_state(exported):
    net, x = ready(rnn.LSTM(3, use_sequence_length=True)), noise(4, 3, 2)
    export = exported(net, x, [noise(1, 3, 3), noise(1, 3, 3)], mx.nd.array([2, 0, 4]))
    assert "nn.LSTM" in export.source and export.lint() == ""


class Probing(nn.HybridBlock):
    def __init__(self, scope):
        super().__init__()
        self.scope, self.trunk, self.head = scope, nn.HybridSequential(), nn.Dense(2)
        self.trunk.add(nn.Dense(3), nn.BatchNorm(), nn.Dropout(0.5 if scope else 0))

    def hybrid_forward(self, F, x):
        with (self.scope or contextlib.nullcontext)():
            features = self.trunk(x)
        return self.head(features)


@pytest.mark.parametrize("scope", [mx.autograd.pause, mx.autograd.predict_mode])
def test_an_autograd_scope_inside_eager_code_is_kept(exported, scope):
    net, x = ready(Probing(scope)), noise(6, 4)
    model = exported(net, x).load()
    np.testing.assert_allclose(*train_both(net, model, x), atol=1e-5)
    assert (model.trunk[0].weight.grad is None) == (scope is mx.autograd.pause)


def test_a_frozen_trunk_keeps_its_statistics(exported):
    net, x = ready(Probing(None)), noise(6, 4) + 2
    net(x)
    net.trunk.collect_params().setattr("grad_req", "null")
    np.testing.assert_allclose(*train_both(net, exported(net, x).load(), x), atol=1e-5)


class Centred(nn.Block):
    def __init__(self, how):
        super().__init__()
        self.how, self.total = how, mx.nd.zeros(3)
        self.mean = self.params.get("mean", shape=(3,), init="zeros", grad_req="null")

    def forward(self, x):
        if mx.autograd.is_training() or self.how == "always":
            with mx.autograd.pause():
                new = 0.5 * (self.total + self.mean.data() + x.mean(axis=0))
                if self.how == "attribute":
                    self.total = new
                elif self.how == "slice":
                    self.mean.data()[:] = new
                else:
                    self.mean.set_data(new)
        return x - self.mean.data() - self.total


@pytest.mark.parametrize("how", ["attribute", "slice", "set_data", "always"])
def test_a_block_keeps_its_own_running_statistic(exported, how):
    net, x = nn.Sequential(), noise(6, 4) + 2
    net.add(nn.Dense(3), Centred(how), nn.Dense(2))
    export = exported(ready(net), x)
    assert not any("not exported" in note for note in export.report["notes"]) and export.lint() == ""
    np.testing.assert_allclose(*train_both(net, export.load(), x), atol=1e-5)


def test_a_branch_on_pythons_random_numbers_is_reported(exported):
    net = nn.Lambda(lambda x: x if mx.autograd.is_training() and random.random() > 1 else x * 2)
    assert any("outside MXNet" in note for note in exported(net, noise(2, 3)).report["notes"])
