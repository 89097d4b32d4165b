"""Deep nesting, endless recursion, and the memory of dropped models."""

import contextlib
import gc
import json
import sys
import weakref

import pytest

import hybridviz
import runtime as mx
from runtime import autograd, gluon
from runtime.gluon import nn


class Level(gluon.HybridBlock):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def hybrid_forward(self, F, x):
        return self.inner(x) + 1


@pytest.mark.parametrize("hybridized", [False, True])
def test_two_hundred_nested_blocks_run(hybridized):
    net, limit = nn.Dense(1), sys.getrecursionlimit()
    for _ in range(200):
        net = Level(net)
    net.initialize(mx.init.One())
    net.hybridize(hybridized)
    assert net(mx.nd.array([[1, 2]])).asscalar() == 203
    assert sys.getrecursionlimit() == limit


@pytest.mark.parametrize("call", ["self(h)", "self.hybrid_forward(F, h)", "again(h)"])
@pytest.mark.parametrize("hybridized", [False, True])
def test_endless_recursion_blames_the_line_that_recurs(command, script, tmp_path, call, hybridized):
    source = f"""
    import mxnet as mx
    def again(x):
        y = net.body(x)
        return again(y)
    class Net(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            h = self.body(x)
            return {call}
    net = Net()
    net.body = mx.gluon.nn.Activation("relu")
    net.hybridize({hybridized})
    net(mx.nd.ones(2))
    """
    assert command("run", "--report", "report.json", script(source)).returncode == 1
    report = json.loads((tmp_path / "report.json").read_text())
    found = [(each["code"], each["cause"]["line"]) for each in report["findings"]]
    assert found == [("endless-recursion", 5 if call == "again(h)" else 9)]


def mixed():
    net = nn.HybridSequential()
    net.add(nn.Conv1D(2, 1), nn.BatchNorm(), Level(nn.Dense(2)))
    return net


@pytest.mark.parametrize("make", [mixed, lambda: gluon.rnn.LSTM(2)])
@pytest.mark.parametrize("way", ["eager", "reference", "tuned"])
@pytest.mark.parametrize("watching", [contextlib.nullcontext, hybridviz.record])
def test_a_dropped_model_is_freed_without_the_collector(make, way, watching, monkeypatch):
    def train():
        net, x = make(), mx.nd.ones((2, 2, 3))
        net.initialize()
        net.hybridize(way != "eager")
        trainer = gluon.Trainer(net.collect_params(), "adam")
        for _ in range(2):
            with autograd.record():
                out = net(x)
            out.backward()
            trainer.step(1)
        net(x)
        arrays = [each.data()._handle.data for each in net.collect_params().values()]
        return list(map(weakref.ref, [net, trainer, *arrays]))

    monkeypatch.setenv("HYBRIDVIZ_KERNELS", "tuned" if way == "tuned" else "reference")
    gc.disable()
    try:
        with watching():
            assert [each() for each in train() if each() is not None] == []
    finally:
        gc.enable()


def test_a_layer_that_only_the_traced_code_holds_stays_with_the_graph():
    def body(F, x):
        layer = nn.Dense(1, in_units=2)
        layer.initialize(mx.init.One())
        return layer(x)

    net = nn.HybridLambda(body)
    net.hybridize()
    net(mx.nd.ones((1, 2)))
    gc.collect()
    assert net(mx.nd.ones((3, 2))).asnumpy().tolist() == [[2]] * 3
