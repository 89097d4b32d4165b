import base64
import os
import pickle

import numpy as np
import pytest

import runtime as mx
from runtime import gluon
from runtime.core import errors
from tests.training import scenarios


def make(optimizer="adam", ctx=None, units=2, **settings):
    net = gluon.nn.Dense(units, in_units=3, prefix="net_")
    net.initialize(mx.init.Constant(0.5), ctx)
    return net, gluon.Trainer(net.collect_params(), optimizer, settings)


def backward(net, seed=0):
    data = np.random.RandomState(seed).normal(size=(4, 3)).astype("float32")
    with mx.autograd.record():
        losses = [(net(x) - 1) ** 2 for x in gluon.utils.split_and_load(data, net.weight.list_ctx())]
    mx.autograd.backward(losses)


def run(net, trainer, seeds):
    for seed in seeds:
        backward(net, seed)
        trainer.step(4)
    return net.weight.list_data()[-1].asnumpy()


@pytest.mark.parametrize("update_on_kvstore", [None, False])
def test_two_devices_train_as_one_does(update_on_kvstore):
    net, _ = make(ctx=[mx.cpu(0), mx.cpu(1)])
    trainer = gluon.Trainer(
        net.collect_params(), "adam", {"learning_rate": 0.1}, update_on_kvstore=update_on_kvstore
    )
    together = run(net, trainer, range(3))
    np.testing.assert_allclose(together, run(*make(learning_rate=0.1), range(3)), rtol=1e-5)


def test_gradients_can_be_changed_between_allreduce_and_update():
    net, trainer = make("sgd", [mx.cpu(0), mx.cpu(1)], learning_rate=1)
    backward(net)
    total = sum(grad.asnumpy() for grad in net.weight.list_grad())
    trainer.allreduce_grads()
    for grad in net.weight.list_grad():
        grad *= 3
    trainer.update(6)
    for weight in net.weight.list_data():
        np.testing.assert_allclose(weight.asnumpy(), 0.5 - total / 2, atol=1e-5)


def test_stale_gradient_is_refused_before_anything_changes():
    net, trainer = make("sgd")
    with mx.autograd.record():
        loss = net.bias.data() * 2
    loss.backward()
    with pytest.raises(UserWarning, match="net_weight") as caught:
        trainer.step(1)
    assert (caught.value.code, caught.value.fields["param"]) == ("stale-gradient", net.weight._identity)
    assert not net.bias.data().asnumpy().any()
    trainer.step(1, ignore_stale_grad=True)
    np.testing.assert_allclose(net.bias.data().asnumpy(), -0.02)
    assert (net.weight.data().asnumpy() == 0.5).all()


def test_trainer_may_be_made_before_shapes_are_known():
    net = gluon.nn.Dense(2)
    net.initialize(mx.init.Zero())
    trainer = gluon.Trainer(net.collect_params(), "sgd")
    assert run(net, trainer, [0]).any()


@pytest.mark.parametrize("version", ["1.9", "2.0"])
@pytest.mark.parametrize(
    "name", sorted(set(mx.optimizer.Optimizer.opt_registry) - {"sgld", "groupadagrad", "lbsgd"})
)
def test_resuming_gives_the_same_weights(tmp_path, name, version):
    mx.use_dialect(version)
    devices = [mx.cpu(0), mx.cpu(1)]
    net, trainer = make(name, devices, lr_scheduler=mx.lr_scheduler.FactorScheduler(1, 0.5))
    run(net, trainer, range(3))
    net.save_parameters(tmp_path / "weights")
    trainer.save_states(tmp_path / "states")
    again, resumed = make("sgd", devices)
    again.load_parameters(tmp_path / "weights", devices)
    resumed.load_states(tmp_path / "states")
    np.testing.assert_allclose(run(again, resumed, [3, 4]), run(net, trainer, [3, 4]), rtol=1e-5)
    assert type(resumed.optimizer) is type(trainer.optimizer)


@pytest.mark.parametrize("version", ["1.9", "2.0"])
@pytest.mark.parametrize("name", scenarios.RESUMED)
def test_resumes_from_a_file_of_real_mxnet(name, version, tmp_path):
    saved = scenarios.SUITE.get(f"state_file: {name}", version).answer
    (tmp_path / "states").write_bytes(base64.b64decode(saved))
    mx.use_dialect(version)
    param, trainer = scenarios.half_way(mx, name)
    wanted = scenarios.go_on(mx, param, trainer)
    param, _ = scenarios.half_way(mx, name)
    trainer = gluon.Trainer([param], "signum")
    trainer.load_states(tmp_path / "states")
    np.testing.assert_allclose(scenarios.go_on(mx, param, trainer), wanted, rtol=2e-3)


def test_loading_runs_no_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "states").write_bytes(pickle.dumps({0: MakesFolder()}))
    with pytest.raises(errors.BadFile, match="mkdir"):
        make()[1].load_states(tmp_path / "states")
    assert not (tmp_path / "ran").exists()


def test_bad_state_files_change_nothing(tmp_path):
    net, trainer = make(units=5, learning_rate=0.7)
    run(net, trainer, [0])
    trainer.save_states(path := tmp_path / "states")
    _, other = make()
    with pytest.raises(errors.CheckpointMismatch, match=r"\(5,\)"):
        other.load_states(path)
    for content in (b"", path.read_bytes()[:-40], pickle.dumps([1]), b"not a pickle"):
        path.write_bytes(content)
        with pytest.raises(errors.BadFile, match="states"):
            other.load_states(path)
    assert other.learning_rate == 0.001


class Classic(mx.optimizer.Optimizer):
    def create_state(self, index, weight):
        return weight * 0

    def update(self, index, weight, grad, state):
        self._update_count(index)
        state[:] = 0.9 * state - self._get_lr(index) * self.rescale_grad * grad
        weight += state


class Modern(mx.optimizer.Optimizer):
    create_state = Classic.create_state

    def step(self, indices, weights, grads, states):
        for arguments in zip(indices, weights, grads, states):
            Classic.update(self, *arguments)


@pytest.mark.parametrize(
    ("kind", "version"), [(Classic, "1.9"), (Classic, "2.0"), (Modern, "1.9"), (Modern, "2.0")]
)
def test_users_optimizers(kind, version, monkeypatch):
    mx.use_dialect(version)
    monkeypatch.setattr(mx.optimizer.Optimizer, "opt_registry", dict(mx.optimizer.Optimizer.opt_registry))
    mx.optimizer.register(kind)
    found = run(*make(kind.__name__, learning_rate=0.1), range(3))
    np.testing.assert_allclose(found, run(*make("sgd", learning_rate=0.1, momentum=0.9), range(3)), rtol=1e-5)


def test_langevin_noise_has_the_variance_of_the_rate():
    weight = mx.nd.zeros(20_000)
    mx.optimizer.get_updater(mx.optimizer.SGLD(learning_rate=0.25))(0, mx.nd.ones(20_000) * 8, weight)
    assert (weight.asnumpy().mean(), weight.asnumpy().std()) == pytest.approx((-1, 0.5), abs=0.02)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: make("adma"), "adam"),
        (lambda: make("sgd", momentun=0.9), "momentum"),
        (lambda: gluon.Trainer(gluon.nn.Dense(1), "sgd"), "collect_params"),
        (lambda: gluon.Trainer([], "sgd", kvstore="dist_sync"), "distributed"),
        (lambda: gluon.utils.split_data(mx.nd.ones(5), 2), "even_split"),
        (lambda: mx.kv.create().pull("missing", mx.nd.ones(1)), "init"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(mx.MXNetError, match=words):
        call()


def test_kvstore_sums_and_optimizes():
    store, out = mx.kv.create("device"), [mx.nd.zeros(2, mx.cpu(index)) for index in range(2)]
    store.init(["a", "b"], [mx.nd.ones(2), mx.nd.ones(2)])
    store.pushpull("a", [each + 2 for each in out], out)
    assert [each.asnumpy().tolist() for each in out] == [[4, 4]] * 2
    store.set_optimizer(mx.optimizer.SGD(learning_rate=0.5))
    store.push("b", out)
    store.pull("b", out[1])
    assert out[1].asnumpy().tolist() == [-3, -3]
