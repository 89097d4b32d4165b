"""Watching a run changes nothing in it: no result, no random number, no variable, no object's life."""

import copy
import gc
import pickle
import pickletools
import sys
import threading
import warnings
import weakref
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime import autograd, gluon, nd
from runtime.core import events
from runtime.core.execute.compiled import CompiledGraph
from runtime.core.execute.compiled_eager import caches_of
from runtime.core.record import variables
from runtime.core.watch import data
from runtime.gluon import nn


@pytest.fixture
def told(tmp_path):
    """Runs a function while recording, and gives its result and the events of one kind."""

    def told(function, kind=events.Event):
        with hybridviz.record(tmp_path / "trace"):
            result = function()
        found = map(events.decode, (tmp_path / "trace").read_bytes().splitlines())
        return result, [each for each in found if isinstance(each, kind)]

    return told


class Root(gluon.HybridBlock):
    """With `broken` at 0, the result is finite and the gradient is not."""

    def __init__(self):
        super().__init__()
        self.body = nn.HybridSequential()
        self.body.add(nn.Dense(64), nn.BatchNorm(), nn.Dropout(0.3), nn.Dense(3))

    def hybrid_forward(self, F, x, broken):
        return F.sqrt(F.broadcast_mul(F.square(self.body(x)) + 1, broken))


def overflowing_run(hybridized, request, bad):
    """Like a loss scaler, it skips the steps that overflow, and trains on."""
    mx.random.seed(1)
    net = Root()
    net.initialize()
    net.hybridize(hybridized)
    params = net.collect_params()
    params.setattr("grad_req", request)
    trainer, seen = gluon.Trainer(params, "sgd", {"learning_rate": 0.01}), []
    for step in range(6):
        with autograd.record():
            loss = net(nd.random.normal(shape=(64, 64)), nd.full((1, 1), bad if step == 3 else 1))
        loss.backward()
        seen += [each.grad().asnumpy() for each in params.values() if each.grad_req != "null"]
        if step != 3:
            trainer.step(64)
        params.zero_grad()
    return [*seen, *(each.data().asnumpy() for each in params.values()), nd.random.uniform().asnumpy()]


@pytest.mark.parametrize("bad", [0, -1])
@pytest.mark.parametrize("request_", ["write", "add"])
@pytest.mark.parametrize(("hybridized", "kernels"), [(False, "auto"), (True, "reference"), (True, "tuned")])
def test_going_over_a_step_again_changes_no_bit(told, monkeypatch, hybridized, kernels, request_, bad):
    monkeypatch.setenv("HYBRIDVIZ_KERNELS", kernels)
    caches_of.cache_clear()
    unwatched = caches_of(mx.cpu()).ledger
    plain = overflowing_run(hybridized, request_, bad)
    caches_of.cache_clear()
    watched = caches_of(mx.cpu()).ledger
    recorded, found = told(lambda: overflowing_run(hybridized, request_, bad))
    for pair in zip(plain, recorded, strict=True):
        np.testing.assert_array_equal(*pair)
    assert watched.spent == unwatched.spent  # It decides at which call an op is compiled.
    faults = [(each.op, each.step, each.backward) for each in found if isinstance(each, events.FaultMade)]
    assert faults == ([("sqrt", 4, False)] if bad else [])
    assert not any(isinstance(each, events.Overwritten) for each in found)


def test_a_watched_graph_stays_compiled(told, monkeypatch):
    monkeypatch.setenv("HYBRIDVIZ_KERNELS", "tuned")
    ran, original = [], CompiledGraph.__call__
    monkeypatch.setattr(CompiledGraph, "__call__", lambda *given: ran.append(original(*given)) or ran[-1])
    told(lambda: overflowing_run(True, "write", -1))
    assert len(ran) == 6
    assert None not in ran


def test_overflows_that_were_skipped_do_not_hide_a_later_nan(told):
    def run():
        weight = nd.ones(2)
        weight.attach_grad()
        for scale in [0] * 6 + [-1]:
            with autograd.record():
                loss = nd.sqrt(weight * scale)
            loss.backward()

    _, faults = told(run, events.FaultMade)
    assert [(each.op, each.step) for each in faults] == [("sqrt", 7)]


@pytest.mark.parametrize("fault", ["input", "unit"])
def test_a_nan_in_the_gradient_of_a_large_weight_is_found_at_its_step(told, fault):
    def run():
        weight, x, kept = nd.ones((200, 200)) / 200, nd.ones((2, 200)), nd.ones(200)
        weight.attach_grad()
        for step in range(1, 13):
            x[1, 77] = np.inf if (step, fault) == (12, "input") else 1
            kept[77] = (step, fault) != (12, "unit")
            with autograd.record():
                loss = nd.sqrt(nd.tanh(nd.dot(x, weight)) * kept)
            loss.backward()
            weight -= 1e-6 * weight.grad

    _, faults = told(run, events.FaultMade)
    assert [each.step for each in faults] == [12]


def test_a_loss_that_jumped_about_before_it_exploded_still_names_its_weight(told):
    def run():
        calm, wild = nd.ones(2), nd.ones(3)
        calm.attach_grad()
        wild.attach_grad()
        for scale in [1, 10] * 20 + [1] + [10**power for power in range(1, 9)]:
            with autograd.record():
                loss = calm.mean() * 0.01 + wild.mean() * scale
            loss.backward()

    _, found = told(run)
    (diverged,) = [each for each in found if isinstance(each, events.LossDiverged)]
    (weight,) = [each for each in found if isinstance(each, events.Derived) and each.id == diverged.weight]
    assert (diverged.how, diverged.since, weight.shape) == ("exploded", 42, [3])


class Noisy(autograd.Function):
    def __init__(self, calls):
        super().__init__()
        self.calls = calls

    def forward(self, x):
        return x * 1

    def backward(self, grad):
        self.calls.append(nd.random.uniform().asscalar())
        return grad / 0


def registered_noisy(calls):
    class NoisyOp(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], in_data[0])

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            calls.append(nd.random.uniform().asscalar())
            self.assign(in_grad[0], req[0], out_grad[0] / 0)

    @mx.operator.register("noisy")
    class NoisyProp(mx.operator.CustomOpProp):
        def create_operator(self, ctx, shapes, dtypes):
            return NoisyOp()

    return lambda x: nd.Custom(x, op_type="noisy")


@pytest.mark.parametrize(("make", "name"), [(Noisy, "_function"), (registered_noisy, "Custom")])
def test_the_users_backward_runs_once_and_is_still_named(told, make, name):
    calls = []

    def run():
        weight = nd.ones(2)
        weight.attach_grad()
        with autograd.record():
            loss = make(calls)(weight * 2)
        loss.backward()
        weight -= weight.grad

    _, faults = told(run, events.FaultMade)
    assert len(calls) == 1
    assert [(each.op, each.backward) for each in faults] == [(name, True)]


@pytest.mark.parametrize("value", [np.inf, np.nan, 3e38])
def test_watching_extreme_values_raises_and_warns_of_nothing(told, value):
    def run():
        ids = nd.array(np.array([2**24, 2**24 + 1, value]))
        weight = nd.full((80, 80), value)
        weight.attach_grad()
        for _ in range(4):
            with autograd.record():
                loss = weight * ids[2]
            loss.backward()

    with warnings.catch_warnings(), np.errstate(all="raise"):
        warnings.simplefilter("error")
        _, merged = told(run, events.NumbersMerged)
    assert [each.before - each.after for each in merged] == [1]


def test_ever_new_shapes_leave_other_data_watched(told, monkeypatch):
    monkeypatch.setattr(data, "MAX_EVENTS", 100)

    def run():
        weight = nd.ones(1)
        weight.attach_grad()
        for length in range(1, 200):
            weight * nd.ones(length)
        weight * nd.full(2, 255)

    _, samples = told(run, events.DataSampled)
    assert [each.high for each in samples] == [1] * data.MAX_KINDS + [255]


def test_a_long_loop_is_watched_only_at_first():
    def count():
        total = 0
        for number in range(20_000):
            total += number % 7
        return total, sys.gettrace()

    with variables.watching_lines() as changes:
        total, tracer = count()
    assert (total, tracer) == (sum(number % 7 for number in range(20_000)), None)
    assert 10 < len(changes) <= variables.MAX_WATCHED_LINES


def test_generators_closures_and_locals_behave_while_watched():
    def running_sums():
        total = 0

        def add(number):
            nonlocal total
            total += number

        while True:
            add((yield total))

    def formatted(size):
        names = locals()
        names["size"] = "edited"
        nd.array([[size] * 3])
        return size, names["size"], sorted(names)

    sums, expected = running_sums(), formatted(2)
    with hybridviz.record():
        with variables.watching_lines() as changes:
            assert [next(sums), sums.send(2), formatted(2)] == [0, 2, expected]
        count = len(changes)
        with variables.watching_lines():
            assert sums.send(3) == 5
    assert (sums.send(4), len(changes), sys.gettrace()) == (9, count, None)


def test_what_another_thread_writes_to_a_closure_is_kept(monkeypatch):
    count, made, original = 0, [], variables.summaries

    def bump():
        nonlocal count
        count += 1

    def interrupted(names):
        made.append(thread := threading.Thread(target=bump))
        thread.start()
        thread.join()
        return original(names)

    def read():
        return count

    monkeypatch.setattr(variables, "summaries", interrupted)
    watch = variables._LineWatch()
    sys.settrace(watch.enter)
    read()
    sys.settrace(None)
    assert count == len(made) > 1


def test_looking_at_variables_runs_none_of_their_code():
    def refuse(*_):
        raise AssertionError("the user's code ran")

    class Odd(type):
        __getattr__ = __eq__ = refuse
        __hash__ = type.__hash__

    class Proxy(metaclass=Odd):
        __dict__ = __class__ = property(refuse)
        __getattr__ = __len__ = refuse

    class Units(np.ndarray):
        shape = dtype = property(refuse)

    names = {"proxy": Proxy(), "units": np.zeros(3).view(Units), "span": np.timedelta64(2, "D")}
    found = variables.summaries(
        names | {"endless": range(10**30), "x": nd.ones(2), "symbol": mx.sym.var("x")}
    )
    assert {name: each["shape"] for name, each in found.items()} == {"units": [3], "x": [2]}


def test_a_variable_that_was_looked_at_can_still_be_dropped():
    def load():
        image = np.zeros((5, 7, 11))
        alive = weakref.ref(image)
        (lambda: nd.array(image))()  # noqa: F821
        del image
        return alive()

    with hybridviz.record():
        assert load() is None


@pytest.mark.parametrize("is_recorded", [False, True])
@pytest.mark.parametrize("hybridized", [False, True])
def test_a_dropped_model_is_freed_at_once(hybridized, is_recorded):
    def train():
        net, kept = Root(), nd.ones(3)
        net.register_forward_hook(lambda *_: kept.shape and None)
        net.initialize()
        net.hybridize(hybridized)
        trainer, metric = gluon.Trainer(net.collect_params(), "adam"), mx.metric.Accuracy()
        for x, labels in gluon.data.DataLoader(gluon.data.ArrayDataset(nd.ones((8, 4)), nd.ones(8)), 4):
            with autograd.record():
                out = net(x, nd.ones((1, 1)))
            out.backward()
            trainer.step(4)
            metric.update(labels, out)
        arrays = [each._handle.data for each in (net.body[0].weight.data(), out, x, kept)]
        return list(map(weakref.ref, [net, trainer, metric, *arrays]))

    train()  # Imports leave cycles that hold their callers.
    gc.disable()
    try:
        with hybridviz.record() if is_recorded else nullcontext():
            assert [each() for each in train()] == [None] * 7
    finally:
        gc.enable()


def odd(base):
    class Odd(base):
        def __eq__(self, other):
            raise AssertionError("compared")

        def __hash__(self):
            raise AssertionError("hashed")

        def __getattr__(self, name):
            if name.startswith("__"):
                raise AttributeError(name)
            raise AssertionError(f"asked for {name}")

    return Odd


def fitted(optimizer, metric, batches):
    mx.random.seed(0)
    net = nn.Dense(2, in_units=3)
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), optimizer)
    for _ in range(3):
        batches.reset()
        for batch in batches:
            with autograd.record():
                out = net(batch.data[0])
            out.backward()
            trainer.step(2)
            metric.update(batch.label, [out])
        metric.get()
    return net.weight.data().asnumpy().tolist(), metric.get()


def parts(wrap=lambda base: base):
    batches = wrap(mx.io.NDArrayIter)(np.arange(12).reshape(4, 3), np.arange(4) % 2, 2)
    return wrap(mx.optimizer.SGD)(momentum=0.5), wrap(mx.metric.Accuracy)(), batches


def test_subclasses_are_never_compared_hashed_or_asked(told):
    result, found = told(lambda: fitted(*parts(odd)))
    assert result == fitted(*parts())
    assert {events.Stepped, events.MetricUpdated, events.MetricAccumulated} <= set(map(type, found))


def test_subclasses_may_skip_init_and_use_any_name(told):
    @dataclass
    class Batches(mx.io.DataIter):
        _site: str = "north"
        _has_ended: bool = False

        def next(self):
            if self._has_ended:
                raise StopIteration
            self._has_ended = True
            return self._site

    class Loader(gluon.data.DataLoader):
        def _load(self):
            return [each.asscalar() for each in self]

    def run():
        batches = Batches()
        return list(batches), list(batches), Loader([1.0, 2.0], 1)._load()

    result, empty = told(run, events.EpochEmpty)
    assert result == (["north"], [], [1, 2])
    assert [each.was_used for each in empty] == [True]


def test_pickles_and_states_hold_nothing_of_the_watches(tmp_path):
    def saved():
        things = parts()
        fitted(*things)
        things[0].param_dict = {}
        updater = mx.optimizer.get_updater(things[0])
        return [*map(pickle.dumps, things), updater.get_states(dump_optimizer=True)]

    with hybridviz.record():
        recorded = saved()
    assert list(map(len, recorded)) == list(map(len, saved()))
    words = [word for each in recorded for _, word, _ in pickletools.genops(each) if isinstance(word, str)]
    assert not [word for word in words if ".record" in word or word == __file__]


def test_a_copy_of_a_model_has_weights_of_its_own_in_the_log(told):
    def run():
        net = nn.Dense(2, in_units=3)
        net.initialize()
        twin = copy.deepcopy(net)
        with autograd.record():
            loss = net(nd.ones((1, 3))) + twin(nd.ones((1, 3)))
        loss.backward()

    _, found = told(run)
    (weights,) = [each.weights for each in found if isinstance(each, events.BackwardRan)]
    params = {each.param for each in found if isinstance(each, events.Derived) and each.id in weights}
    assert len(params - {None}) == 4
