"""The recorded losses, rates, gradients and updates, against NumPy and what the loops see themselves."""

import math
import re
import signal
from pathlib import Path

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime import autograd, gluon, nd
from runtime.gluon import nn

RNG = np.random.default_rng(0)
X = RNG.normal(size=(16, 4)).astype("float32")
Y = X[:, :1] * 2 + 0.5
CLASSES = (X[:, 0] > 0) + (X[:, 1] > 0).astype("float32")
DIGITS = 1e-3  # Four are kept.


@pytest.fixture
def recorded(tmp_path):
    def recorded(train):
        with hybridviz.record(tmp_path / "trace") as run:
            kept = train()  # noqa: F841 - A model that is gone has no last update.
        return run

    return recorded


def norm(array):
    return np.linalg.norm(np.asarray(array.asnumpy() if hasattr(array, "asnumpy") else array, "float64"))


def agrees(curve, expected, least=8, rel=DIGITS):
    """`expected` has a value for each step."""
    assert len(curve.steps) >= least
    assert curve.values == pytest.approx([expected[step - 1] for step in curve.steps], rel=rel, abs=1e-7)


def named(curves, ending):
    (found,) = [curve for name, curve in curves.items() if name.endswith(ending)]
    return found


def model(**options):
    net = nn.Dense(1, in_units=4)
    net.initialize(mx.init.Xavier(), **options)
    return net


def sgd(net, rate=0.01, **options):
    return gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": rate, **options})


def squared_error(net, x=X, y=Y, like=nd):
    with autograd.record():
        return (net(like.array(x, dtype=x.dtype)) - like.array(y, dtype=y.dtype)) ** 2


class Notes:
    """What a loop sees of one weight."""

    def __init__(self):
        self.losses, self.gradients, self.updates = [], [], []

    def step(self, loss, weight, grad, update):
        before = weight().asnumpy().astype("float64")
        self.losses.append(float(np.mean(loss)))
        self.gradients.append(norm(grad))
        update()
        self.updates.append(norm(weight().asnumpy() - before) / norm(before))

    def check(self, history, ending="weight", loss="loss", **options):
        agrees(history.losses[loss], self.losses, **options)
        agrees(named(history.gradients, ending), self.gradients, **options)
        agrees(named(history.updates, ending), self.updates, **options)


@pytest.mark.parametrize("way", ["eager", "hybridized", "numpy", "float16", "set_data", "updater"])
def test_losses_gradients_and_updates(recorded, way):
    notes, dtype = Notes(), "float16" if way == "float16" else "float32"
    if way == "numpy":
        mx.use_dialect("2.0")

    def train():
        net = model()
        net.cast(dtype)
        net.hybridize(way == "hybridized")
        if way == "updater":
            updater = mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=0.001))
            update = lambda: updater(0, net.weight.grad(), net.weight.data())  # noqa: E731
        elif way == "set_data":
            update = lambda: net.weight.set_data(net.weight.data() - 0.001 * net.weight.grad())  # noqa: E731
        else:
            trainer = sgd(net, multi_precision=True)
            update = lambda: trainer.step(len(X))  # noqa: E731
        for _ in range(70):
            loss = squared_error(net, X.astype(dtype), Y.astype(dtype), mx.np if way == "numpy" else nd)
            loss.backward()
            notes.step(loss.asnumpy().astype("float64"), net.weight.data, net.weight.grad(), update)
        return net

    history = recorded(train).history
    notes.check(history, least=30)
    assert history.losses["loss"].steps == list(range(1, 71))
    rates = {"set_data": [], "updater": [0.001]}.get(way, [0.01])
    assert [rate for curve in history.rates.values() for rate in set(curve.values)] == rates


@pytest.mark.parametrize("keeps_old", [False, True])
def test_an_array_that_is_replaced_at_each_step_is_one_weight(recorded, keeps_old):
    gradients, old = [], []

    def train():
        weight = nd.ones((4, 1))
        for _ in range(200):
            weight.attach_grad()
            squared_error(lambda x, weight=weight: nd.dot(x, weight)).backward()
            gradients.append(norm(weight.grad))
            old.append(weight if keeps_old else None)
            weight = weight - 0.0003 * weight.grad

    history = recorded(train).history
    ((name, curve),) = history.gradients.items()
    agrees(curve, gradients, least=40)
    assert history.updates[name].steps == []


def test_arrays_that_only_their_number_tells_apart_count_as_one(recorded):
    gradients = []

    def train():
        first, second = weights = [nd.random.normal(shape=(4, 4)) for _ in range(2)]
        for each in weights:
            each.attach_grad()
        for _ in range(10):
            squared_error(lambda x: nd.dot(nd.dot(x, first), second)).backward()
            gradients.append(math.hypot(*(norm(each.grad) for each in weights)))
            for each in weights:
                each -= 1e-4 * each.grad

    (curve,) = recorded(train).history.gradients.values()
    agrees(curve, gradients)


def test_accumulation_gives_the_mean_loss_and_the_whole_gradient(recorded):
    notes = Notes()

    def train():
        net = model()
        net.collect_params().setattr("grad_req", "add")
        trainer = sgd(net)
        for _ in range(40):
            losses = []
            for part in (slice(0, 8), slice(8, 16)):
                (loss := squared_error(net, X[part], Y[part])).backward()
                losses.append(loss.asnumpy())
            notes.step(losses, net.weight.data, net.weight.grad(), lambda: trainer.step(16))
            net.collect_params().zero_grad()
        return net

    notes.check(recorded(train).history)


@pytest.mark.parametrize("is_one_pass", [False, True])
def test_several_devices_give_the_mean_loss_and_the_summed_gradient(recorded, is_one_pass):
    notes, devices = Notes(), [mx.cpu(0), mx.cpu(1)]

    def train():
        net = model(ctx=devices)
        trainer = sgd(net)
        parts = list(zip(*(gluon.utils.split_and_load(nd.array(each), devices) for each in (X, Y))))
        for _ in range(20):
            with autograd.record():
                losses = [(net(x) - y) ** 2 for x, y in parts]
            for each in [losses] if is_one_pass else losses:
                autograd.backward(each)
            grad = sum(each.asnumpy() for each in net.weight.list_grad())
            seen = [each.asnumpy() for each in losses]
            notes.step(seen, lambda: net.weight.data(devices[0]), grad, lambda: trainer.step(16))
        return net

    notes.check(recorded(train).history)


@pytest.mark.parametrize("every", [1, 4])
def test_each_network_of_a_gan_has_the_gradient_that_was_applied(recorded, every):
    critics, generators, turns = Notes(), Notes(), []

    def train():
        pair = nn.Sequential()
        pair.add(generator := nn.Dense(4, in_units=4), critic := nn.Dense(1, in_units=4))
        pair.initialize(mx.init.Xavier())
        of_critic = sgd(critic, 0.001)
        of_generator = sgd(generator, 0.002)
        for at in range(300):
            (loss := squared_error(pair)).backward()
            critics.step(loss.asnumpy(), critic.weight.data, critic.weight.grad(), lambda: of_critic.step(16))
            if at % every == 0:
                with autograd.record():
                    loss = (pair(nd.array(X)) + Y.mean()) ** 2
                loss.backward()
                for _ in range(every - 1):  # to keep one note for each step
                    Notes.step(
                        generators, loss.asnumpy(), generator.weight.data, generator.weight.grad(), list
                    )
                turns.append(at + 1)
                weight = generator.weight
                generators.step(loss.asnumpy(), weight.data, weight.grad(), lambda: of_generator.step(16))
        return pair

    history = recorded(train).history
    agrees(named(history.gradients, "[1].weight"), critics.gradients)
    agrees(named(history.updates, "[1].weight"), critics.updates)
    applied = {step: generators.updates[step + every - 2] for step in turns}
    measured = {step: ratio for step, ratio in zip(*named(history.updates, "[0].weight")) if ratio}
    assert measured == pytest.approx({step: applied[step] for step in measured}, rel=DIGITS)
    assert {step.bit_length() for step in measured} >= set(range(3, 10))
    assert [set(curve.values) for curve in history.rates.values()] == [{0.001}, {0.002}]
    assert list(history.losses.values())[1].steps == turns


def test_two_stages_have_a_rate_each(recorded):
    def train():
        net = model()
        first = sgd(net, 0.01)
        for trainer in (first, sgd(net, 0.001)):
            for _ in range(8):
                squared_error(net).backward()
                trainer.step(16)

    first, second = recorded(train).history.rates.values()
    assert first == (list(range(1, 9)), [0.01] * 8)
    assert second == (list(range(9, 17)), [0.001] * 8)


@pytest.mark.parametrize("kind", ["factor", "cosine", "by hand"])
def test_the_rate_is_the_one_that_the_step_used(recorded, kind):
    used = []

    def train():
        schedules = mx.lr_scheduler
        schedule = {"factor": schedules.FactorScheduler(3, 0.8), "cosine": schedules.CosineScheduler(60, 0.1)}
        weight = gluon.Parameter("weight", shape=1, dtype="float64", init="zeros")
        weight.initialize()
        trainer = gluon.Trainer([weight], "sgd", {"learning_rate": 0.1, "lr_scheduler": schedule.get(kind)})
        for at in range(40):
            with autograd.record():
                loss = weight.data() + 5
            loss.backward()
            before = weight.data().asscalar()
            trainer.step(1)
            used.append(before - weight.data().asscalar())
            if kind == "by hand":
                trainer.set_learning_rate(0.1 / (at + 2))

    agrees(recorded(train).history.rates["learning rate"], used)


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)


def picked(values):
    return values[np.arange(len(values)), CLASSES.astype(int)]


ONE_HOT = np.eye(3, dtype="float32")[CLASSES.astype(int)]
HEADS = {
    "SoftmaxOutput": (CLASSES, lambda out: -np.log(picked(out)).mean()),
    "LinearRegressionOutput": (ONE_HOT, lambda out: ((out - ONE_HOT) ** 2).mean() / 2),
    "MAERegressionOutput": (ONE_HOT, lambda out: abs(out - ONE_HOT).mean()),
    "LogisticRegressionOutput": (ONE_HOT, lambda out: -np.log(np.where(ONE_HOT, out, 1 - out)).mean()),
    "SVMOutput": (CLASSES, lambda out: (np.maximum(1 - (2 * ONE_HOT - 1) * out, 0) ** 2).sum(axis=1).mean()),
    "MakeLoss": (ONE_HOT, np.mean),
}


def head_of(name):
    scores = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc")
    label = mx.sym.var("softmax_label")
    if name == "MakeLoss":
        return mx.sym.MakeLoss(mx.sym.square(scores - label))
    return getattr(mx.sym, name)(scores, label)


def fit(symbol, labels, loss_of, notes, devices=1):
    module = mx.mod.Module(symbol, context=[mx.cpu(at) for at in range(devices)])
    batches = mx.io.NDArrayIter(X, labels, len(X))
    module.bind(batches.provide_data, batches.provide_label)
    module.init_params(mx.init.Xavier())
    module.init_optimizer(optimizer_params={"learning_rate": 0.05})
    batch = next(batches)
    for _ in range(40):
        before = module.get_params()[0]["fc_weight"].asnumpy()
        module.forward_backward(batch)
        loss = loss_of(module.get_outputs()[0].asnumpy())
        module.update()
        moved = module.get_params()[0]["fc_weight"].asnumpy() - before
        notes.losses.append(loss)
        notes.gradients.append(norm(moved) * len(X) / 0.05)
        notes.updates.append(norm(moved) / norm(before))
    return module


@pytest.mark.parametrize("kernels", ["reference", "tuned"])
@pytest.mark.parametrize("name", HEADS)
def test_a_module_has_the_loss_that_its_head_implies(recorded, monkeypatch, name, kernels):
    monkeypatch.setenv("HYBRIDVIZ_KERNELS", kernels)
    notes = Notes()
    notes.check(recorded(lambda: fit(head_of(name), *HEADS[name], notes)).history, least=20)


def test_a_module_on_two_devices(recorded):
    notes = Notes()
    run = recorded(lambda: fit(head_of("SoftmaxOutput"), *HEADS["SoftmaxOutput"], notes, devices=2))
    notes.check(run.history, least=20)


@pytest.mark.parametrize("name", ["SoftmaxOutput", "MakeLoss"])
def test_an_output_that_is_only_for_a_metric_is_no_loss(recorded, name):
    notes, head = Notes(), head_of(name)
    symbol = mx.sym.Group([head, mx.sym.BlockGrad(head.get_internals()["fc_output"] + 100)])
    notes.check(recorded(lambda: fit(symbol, *HEADS[name], notes)).history, least=20)


def test_buckets_share_their_curves(recorded):
    losses = []

    def symbol_for(length):
        data = mx.sym.Embedding(mx.sym.var("data"), input_dim=5, output_dim=3, name="embed")
        scores = mx.sym.FullyConnected(data.reshape((-1, 3)), num_hidden=5, name="out")
        out = mx.sym.SoftmaxOutput(scores, mx.sym.var("softmax_label").reshape((-1,)), name="softmax")
        return out, ("data",), ("softmax_label",)

    def note(param):
        out, labels = module.get_outputs()[0].asnumpy(), param.locals["data_batch"].label[0].asnumpy()
        losses.append(-np.log(out[np.arange(len(out)), labels.astype(int).ravel()]).mean())

    batches = mx.rnn.BucketSentenceIter([[1, 2]] * 2 + [[1, 2, 3]] * 4, 2, [2, 3], invalid_label=0)
    module = mx.mod.BucketingModule(symbol_for, batches.default_bucket_key)
    options = {
        "eval_metric": "ce",
        "num_epoch": 6,
        "batch_end_callback": note,
        "initializer": mx.init.Xavier(),
    }
    history = recorded(
        lambda: module.fit(batches, **options | {"eval_metric": mx.metric.Perplexity(0)})
    ).history
    agrees(history.losses["loss"], losses)
    assert sorted(history.gradients) == ["embed_weight", "out_bias", "out_weight"]


def test_merged_steps_keep_their_mean_and_range(recorded):
    losses = RNG.uniform(1, 2, 1100).astype("float32")

    def train():
        weight = nd.ones(1)
        weight.attach_grad()
        for value in losses:
            with autograd.record():
                loss = weight * float(value)
            loss.backward()

    (series,) = recorded(train).log.history.losses.values()
    assert series.spans and series.steps[-1] == len(losses)
    for before, step, value in zip([0, *series.steps], series.steps, series.values):
        part = losses[before:step]
        expected = part.mean(), part.min(), part.max()
        assert (value, *series.spans.get(step, (value, value))) == pytest.approx(expected, rel=DIGITS)


def test_a_loss_scalers_overflows_leave_a_later_blow_up_in_full_detail(recorded):
    losses = []

    def train():
        net = model()
        trainer = sgd(net)
        for at in range(700):
            trainer.set_learning_rate(0.01 if at < 650 else 3)
            scale = np.inf if at % 30 == 5 and at < 600 else 128.0
            with autograd.record():
                loss = squared_error(net, y=Y + X[:, 1:2] ** 2).reshape(-1)
            loss.backward(nd.full(16, scale))
            if np.isfinite(net.weight.grad().asnumpy()).all():
                trainer.step(16 * scale)
                losses.append(loss.asnumpy().mean())

    history = recorded(train).history
    high = next(step for step, loss in enumerate(losses, 1) if loss > 100 * losses[0])
    assert set(range(high, high + 10)) <= set(named(history.gradients, "weight").steps)


def accumulating(rate_at, steps, init="xavier", **options):
    """Three passes make a step, so a count of passes is not the clock's."""
    net, losses = nn.Sequential(), []
    net.add(nn.Dense(3, in_units=4), nn.Dense(1, in_units=3))
    net.initialize(init)
    net.collect_params().setattr("grad_req", "add")
    trainer = sgd(net, **options)
    for step in range(1, steps + 1):
        for _ in range(3):
            with autograd.record():
                loss = nd.square(net(nd.array(X)) - nd.array(Y))
            loss.backward()
        if rate_at:
            trainer.set_learning_rate(rate_at(step))
        trainer.step(48)
        net.collect_params().zero_grad()
        losses.append(loss.asnumpy().mean())
    return losses


def finding_of(run, code):
    (found,) = [each for each in run.findings if each.code == code]
    return found


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_divergence_is_dated_by_the_clock(recorded):
    losses = []
    run = recorded(lambda: losses.extend(accumulating(lambda step: 0.01 if step < 50 else 0.6, 120)))
    since = next(step for step, loss in enumerate(losses, 1) if loss > 4 * losses[0])
    finding, curve = finding_of(run, "diverged"), run.history.losses["loss"]
    assert finding.step == since and f"since step {since} " in finding.title
    first_fault = next(step for step, loss in enumerate(losses, 1) if not np.isfinite(loss))
    assert next(step for step, loss in zip(*curve) if math.isnan(loss)) == first_fault
    assert f"in step {first_fault};" in finding.message
    assert 50 < min(run.history.runaways.values()) <= since


def test_identical_units_are_dated_by_the_clock(recorded):
    finding = finding_of(recorded(lambda: accumulating(None, 40, mx.init.Constant(0.1))), "identical-units")
    said = int(re.search(r"at step (\d+)", finding.title)[1])
    assert said in [math.ceil(2**power / 3) for power in range(2, 7)] and finding.step == said


def test_a_collapsed_rate_is_dated_by_the_clock(recorded):
    def train():
        accumulating(None, 10)
        accumulating(None, 64, lr_scheduler=mx.lr_scheduler.FactorScheduler(1, 0.1, stop_factor_lr=1e-30))

    finding = finding_of(recorded(train), "no-effect")
    assert "by step 74," in finding.title and finding.step == 74


def test_an_error_is_dated_by_the_clock(tmp_path):
    with pytest.raises(mx.MXNetError), hybridviz.record(tmp_path / "trace") as run:
        net = model()
        trainer = sgd(net)
        for step in range(1, 100):
            squared_error(net, X[:, :3] if step == 77 else X).backward()
            trainer.step(16)
    assert run.findings[0].step == run.history.steps == 77
    assert run.log.history.step_at(run.findings[0].position) == 77


def test_a_killed_run_keeps_all_but_its_last_eighth(command, script, tmp_path):
    source = """
        import os, signal
        import mxnet as mx

        weight = mx.nd.ones(1)
        weight.attach_grad()
        for step in range(1, 251):
            with mx.autograd.record():
                loss = weight * weight
            loss.backward()
            print(loss.asscalar(), flush=True)
            weight -= 0.001 * weight.grad
        os.kill(os.getpid(), signal.SIGKILL)
    """
    done = command("run", "--trace", "trace", script(source))
    assert done.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL)
    curve = hybridviz.load(tmp_path / "trace").history.losses["loss"]
    agrees(curve, list(map(float, done.stdout.split())), least=250 * 7 // 8)


def test_a_trace_from_before_the_clock_has_no_history():
    run = hybridviz.load(Path(__file__).with_name("version-1.hvtrace"))
    history = run.history
    assert (history.steps, history.epochs, history.losses, history.gradients) == (0, {}, {}, {})
    assert run.findings and not any(each.step or "step" in each.as_json() for each in run.findings)
