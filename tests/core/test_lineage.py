"""Each array's record leads back to its source, and a loop makes no new records."""

import threading

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime import autograd, gluon, nd
from runtime.core.record import lineage
from runtime.gluon import nn, rnn


@pytest.fixture(autouse=True)
def no_records(monkeypatch):
    monkeypatch.setattr(lineage, "_records", {})
    monkeypatch.setattr(lineage, "_growth", {})


def ancestry(array):
    found, stack = {}, [array._handle.origin]
    while stack:
        if (each := stack.pop()) not in found:
            found[each] = None
            stack += each.parents
    return list(found)


def functions_behind(array):
    return {each.made.function.rpartition(".")[2] for each in ancestry(array) if each.made}


def test_equal_records_are_one_object_and_others_are_not():
    x = nd.ones((2, 3))
    first, second = ((x * scale).sum(axis=0)._handle.origin for scale in (2, 3))
    assert first is second
    assert [first.op, first.sizes, first.parents[0].parents] == ["sum", (3,), (x._handle.origin,)]
    records = [(left - right)._handle.origin for left, right in ((x, 1), (1, x), (x, x))]
    assert len({each.op for each in records}) == 3


def recurrence(hybridized, trains):
    cell = rnn.HybridSequentialRNNCell()
    for _ in range(2):
        cell.add(rnn.LSTMCell(2, input_size=2))
    cell.initialize()
    cell.hybridize(hybridized)
    states, total = cell.begin_state(1), nd.zeros(1)

    def step():
        with autograd.record() if trains else autograd.pause():
            out, states[:] = cell(nd.ones((1, 2)), [each.detach() for each in states])
        if trains:
            out.backward()
        total[:] = total + out.sum()
        return total

    return step


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("hybridized", [False, True])
def test_a_recurrent_state_is_cut(hybridized, trains):
    step, counts = recurrence(hybridized, trains), []
    for _ in range(2 * lineage.MAX_REPEATS):
        total = step()
        counts.append(len(lineage._records))
    assert counts[lineage.MAX_REPEATS + 20] == counts[-1]
    assert {"carried", "_ones", "parameter"} <= {each.op for each in ancestry(total)}


def test_a_state_holds_no_more_each_time_that_the_records_are_dropped(monkeypatch):
    monkeypatch.setattr(lineage, "MAX_RECORDS", 1000)
    monkeypatch.setattr(lineage, "MAX_REPEATS", 3)
    step, counts = recurrence(False, False), []
    for turn in range(8):
        for size in range(1000):
            nd.zeros((turn, size))
        for _ in range(10):
            total = step()
        counts.append(len(ancestry(total)))
    assert counts[3] == counts[-1]


def test_a_deep_model_is_not_cut_however_many_inputs_it_meets():
    for x in [nd.array([1]) for _ in range(3)] + [nd.ones(1), nd.zeros(1), nd.full(1, 2), nd.arange(1)]:
        for _ in range(60):
            x = nd.relu(x)
        assert len(ancestry(x)) == 61


def test_a_backward_pass_adds_no_records_for_each_length():
    weight, counts = nd.ones(2), []
    weight.attach_grad()
    for length in range(20, 0, -1):
        with autograd.record():
            state = weight
            for _ in range(length):
                state = nd.tanh(state * weight)
        state.backward()
        counts.append(len(lineage._records))
    assert counts[0] == counts[-1]


def test_a_backward_pass_ends_the_step_of_its_own_thread_only():
    def step():
        other = nd.ones(1)
        other.attach_grad()
        with autograd.record():
            loss = other * 2
        loss.backward()

    weight = nd.ones(1)
    weight.attach_grad()
    hidden = nd.tanh(weight)
    (thread := threading.Thread(target=step)).start()
    thread.join()
    assert [each.op for each in ancestry(nd.exp(hidden))[:3]] == ["exp", "tanh", "leaf"]


def scaled(image):
    return nd.array(image) / 255


def nested(samples):
    return {"pair": (nd.stack(*samples), len(samples))}


@pytest.mark.parametrize("workers", [{}, {"num_workers": 2}, {"num_workers": 2, "thread_pool": True}])
@pytest.mark.parametrize("batchify", [None, nested])
def test_lineage_crosses_a_loader_and_split_and_load(workers, batchify):
    dataset = gluon.data.SimpleDataset(np.ones((10, 3))).transform(scaled)
    loader, origins = gluon.data.DataLoader(dataset, 4, batchify_fn=batchify, **workers), set()
    for _ in range(2):
        for batch in loader:
            batch = batch["pair"][0] if batchify else batch
            origins.add(batch._handle.origin)
            for part in gluon.utils.split_and_load(batch, [mx.cpu(0), mx.cpu(1)]):
                assert "scaled" in functions_behind(part)
    assert sorted(each.sizes for each in origins) == [(2, 3), (4, 3)]


def test_each_sample_has_the_callers_that_made_it():
    seen = []

    def both(image):
        first = scaled(image)
        second = scaled(image)
        seen.append(tuple(ancestry(each)[-1].made.caller.line for each in (first, second)))
        return first, second

    with hybridviz.record():
        list(gluon.data.DataLoader(gluon.data.SimpleDataset(np.ones((6, 3))).transform(both), 2))
    line = both.__code__.co_firstlineno
    assert seen == [(line + 1, line + 2)] * 6


@pytest.mark.parametrize("prefetches", [False, True])
@pytest.mark.parametrize("devices", [1, 2])
def test_lineage_crosses_an_iterator_and_a_module(prefetches, devices):
    batches = mx.io.NDArrayIter(scaled(np.ones((8, 3))), np.zeros(8), 4)
    batches = mx.io.PrefetchingIter(batches) if prefetches else batches
    symbol = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2), name="softmax")
    module = mx.mod.Module(symbol, context=list(map(mx.cpu, range(devices))))
    module.fit(batches, num_epoch=2)
    (out,) = module.get_outputs()
    assert "scaled" in functions_behind(out)
    assert {"batch", "FullyConnected", "parameter"} <= {each.op for each in ancestry(out)}


def test_lineage_crosses_bind():
    symbol, x = mx.sym.exp(mx.sym.var("x")), scaled(np.ones(3))
    for out in (symbol.bind(mx.cpu(), {"x": x}).forward(), symbol.simple_bind(mx.cpu(), x=(3,)).forward(x=x)):
        assert [each.op for each in ancestry(out[0])] == ["exp", "_div_scalar", "array"]


@pytest.mark.parametrize("kernels", ["reference", "tuned"])
def test_a_hybridized_block_has_the_lineage_of_an_eager_one(monkeypatch, kernels):
    monkeypatch.setenv("HYBRIDVIZ_KERNELS", kernels)
    net, found = nn.HybridSequential(), []
    net.add(nn.Dense(4, "relu", in_units=3), nn.Dense(2, in_units=4))
    net.initialize()
    for hybridized in (False, True):
        net.hybridize(hybridized)
        found.append([(each.op, each.sizes) for each in ancestry(net(scaled(np.ones((2, 3)))))])
    assert found[0] == found[1]
