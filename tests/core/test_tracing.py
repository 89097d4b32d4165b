"""When a block's Python runs again, and that a trace gives what eager code gives."""

import threading

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime import autograd, gluon
from runtime.gluon import nn


class Counted(gluon.HybridBlock):
    def __init__(self, body):
        super().__init__()
        self.body, self.traces = body, []

    def hybrid_forward(self, F, x, *more):
        self.traces.append(F)
        return self.body(F, x, *more)


def ramp(*shape):
    return mx.nd.arange(int(np.prod(shape))).reshape(shape)


def assign(F, x):
    y = x * 1
    y[:, x.shape[1] - 1] = -1
    row = y[1]
    row += 10
    return y


BODIES = {
    "sizes in attributes": (lambda F, x: x.reshape((x.shape[0] * x.shape[1],)) / x.shape[0], 1),
    "a comparison of sizes": (lambda F, x: x * 2 if x.shape[0] > 2 else x, 2),
    "a size in Python": (lambda F, x: x * len(range(x.shape[0])), 3),
    "assignment and views": (assign, 1),
    "a value": (lambda F, x: x * x.sum().asscalar(), 5),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_trace_follows_its_inputs(name):
    body, runs = BODIES[name]
    net = Counted(body)
    net.hybridize()
    for shape in [(2, 3), (3, 3), (4, 5), (2, 3)]:
        np.testing.assert_allclose(net(ramp(*shape)).asnumpy(), body(mx.nd, ramp(*shape)).asnumpy())
    assert len(net.traces) == runs


def test_a_new_mode_does_not_run_python_again():
    net = Counted(lambda F, x: F.Dropout(x, p=0.5))
    net.hybridize()
    x = mx.nd.ones(200)
    with autograd.record():
        assert (net(x).asnumpy() == 0).any()
    assert net(x).asnumpy().all()
    assert len(net.traces) == 1


def test_plain_arguments_key_the_trace():
    net = Counted(lambda F, x, k: x * k)
    net.hybridize()
    assert [net(mx.nd.ones(1), k).asscalar() for k in (2, 3, 2)] == [2, 3, 2]
    assert len(net.traces) == 2


def test_a_bare_except_cannot_swallow_the_need_for_a_value():
    def body(F, x):
        try:
            return x * x.max().asscalar()
        except:  # noqa: E722
            return x

    net = Counted(body)
    net.hybridize()
    assert net(ramp(3)).asnumpy().tolist() == [0, 2, 4]


def test_children_stay_hybridized_when_their_parent_needs_a_value():
    child = Counted(lambda F, x: x + 1)
    parent = Counted(lambda F, x: child(x) if x.sum() > 0 else x)
    parent.child = child
    parent.hybridize()
    for _ in range(3):
        parent(ramp(3))
    assert child.traces == [mx.sym]


def test_both_styles_nest_at_any_depth():
    class New(gluon.HybridBlock):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def forward(self, x):
            assert isinstance(x, mx.np.ndarray)
            return mx.np.tanh(self.inner(x))

    def old(inner):
        block = nn.HybridSequential()
        block.add(inner)
        return block

    net, x = old(New(old(New(nn.Dense(2))))), mx.np.ones((1, 3))
    net.initialize()
    eager = net(x)
    net.hybridize()
    assert isinstance(net(x), mx.np.ndarray)
    np.testing.assert_allclose(net(x).asnumpy(), eager.asnumpy(), rtol=1e-6)


@pytest.mark.parametrize("hybridized", [False, True])
def test_threads_share_a_block_from_its_first_call(hybridized):
    net = nn.HybridSequential()
    net.add(*(nn.Dense(8, activation="tanh") for _ in range(6)))
    net.initialize(mx.init.Xavier())
    net.hybridize(hybridized)
    results, barrier = {}, threading.Barrier(6)

    def work(rows):
        barrier.wait()
        with autograd.record() if rows % 2 else autograd.pause():
            results[rows] = net(ramp(rows, 4)).asnumpy(), autograd.is_recording()

    with hybridviz.record() as run:
        threads = [threading.Thread(target=work, args=(rows,)) for rows in range(1, 7)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    for rows in range(1, 7):
        np.testing.assert_allclose(results[rows][0], net(ramp(rows, 4)).asnumpy(), rtol=1e-5, atol=1e-6)
        assert results[rows][1] == bool(rows % 2)
    assert run.findings == []
