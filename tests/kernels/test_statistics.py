"""When BatchNorm's statistics move, on every path. The rules were observed in MXNet 1.9.1 on the CPU."""

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime import autograd, gluon, nd

X = np.array([[1, 2], [3, 6], [5, 10]], "float32")


class Net(gluon.HybridBlock):
    def __init__(self, body):
        super().__init__()
        self.body, self.norm, self.head = body, gluon.nn.BatchNorm(in_channels=2), gluon.nn.Dense(1)

    def hybrid_forward(self, F, x):
        return self.body(F, self.norm, self.head, x)


@pytest.fixture(params=["eager", "reference", "tuned"])
def build(request, monkeypatch):
    monkeypatch.setenv("HYBRIDVIZ_KERNELS", "tuned" if request.param == "tuned" else "reference")

    def build(body=lambda F, norm, head, x: head(norm(x)), ctx=None):
        net = Net(body)
        net.initialize(mx.init.One(), ctx=ctx)
        net.hybridize(request.param != "eager")
        return net

    return build


def recorded(net, x=None, **modes):
    with autograd.record(**modes):
        return net(nd.array(X) if x is None else x)


def assert_moved_by(net, *batches):
    mean, variance = np.zeros(2), np.ones(2)
    for batch in batches:
        mean, variance = 0.9 * mean + 0.1 * batch.mean(0), 0.9 * variance + 0.1 * batch.var(0)
    np.testing.assert_allclose(net.norm.running_mean.data().asnumpy(), mean, rtol=1e-5)
    np.testing.assert_allclose(net.norm.running_var.data().asnumpy(), variance, rtol=1e-5)


def test_they_move_with_each_backward_pass_in_train_mode(build):
    net = build()
    with autograd.train_mode():
        net(nd.array(X))
    recorded(net, train_mode=False).backward()
    recorded(net).backward(train_mode=False)
    out = recorded(net)
    assert_moved_by(net)
    out.backward(retain_graph=True)
    out.backward()
    assert_moved_by(net, X, X)


def test_a_frozen_layer_moves_only_if_its_input_needs_a_gradient(build):
    net, x = build(), nd.array(X)
    net.norm.collect_params().setattr("grad_req", "null")
    recorded(net).backward()
    assert_moved_by(net)
    x.attach_grad()
    recorded(net, x).backward()
    assert_moved_by(net, X)


def test_a_frozen_layer_after_a_blocked_gradient_stays(build):
    net, x = build(lambda F, norm, head, x: head(norm(F.BlockGrad(x)))), nd.array(X)
    net.norm.collect_params().setattr("grad_req", "null")
    x.attach_grad()
    recorded(net, x).backward()
    assert_moved_by(net)


def test_grad_moves_only_the_layers_that_it_needs(build):
    net = build()
    autograd.grad(recorded(net), [net.head.weight.data()])
    assert_moved_by(net)
    with autograd.record():
        out = net(nd.array(X))
        (slope,) = autograd.grad(out, [net.norm.gamma.data()], create_graph=True)
        loss = out.sum() + slope.square().sum()
    assert_moved_by(net, X)
    loss.backward()
    assert_moved_by(net, X, X)


@pytest.mark.parametrize("op", ["BlockGrad", "zeros_like", "argsort"])
def test_a_layer_behind_an_op_without_a_gradient_moves(build, op):
    net = build(lambda F, norm, head, x: head(getattr(F, op)(norm(x))))
    recorded(net).backward()
    assert_moved_by(net, X)


def test_the_order_is_that_of_the_backward_pass(build):
    def body(F, norm, head, x):
        first, second = norm(x), norm(x * 2)
        return head(second + first)

    net = build(body)
    recorded(net).backward()
    assert_moved_by(net, X, 2 * X)


def test_a_loop_moves_them_from_its_last_step(build):
    net = build(lambda F, norm, head, x: F.contrib.foreach(lambda row, _: (norm(row), []), x, [])[0])
    recorded(net, nd.array([X, 2 * X])).backward()
    assert_moved_by(net, 2 * X, X)


def test_one_output_of_a_graph_moves_the_layers_of_the_others(build):
    net = build(lambda F, norm, head, x: [head(x * 2 + 1), norm(x)])
    recorded(net)[0].backward()
    assert_moved_by(net, *[X] * net._active)


def test_a_constant_channel_keeps_a_variance_that_is_not_negative(build):
    net = build()
    recorded(net, nd.ones((3, 2)))
    net.norm.running_var.set_data(nd.zeros(2))
    recorded(net, nd.ones((3, 2))).backward()
    assert all(0 <= each < 1e-11 for each in net.norm.running_var.data().asnumpy())


def test_on_a_gpu_they_move_in_the_forward_pass(build, monkeypatch):
    monkeypatch.setattr("runtime.core.devices.gpu_settings.as_cpu", True)
    net = build(ctx=mx.gpu())
    out = recorded(net, nd.array(X, ctx=mx.gpu()))
    assert_moved_by(net, X)
    out.backward()
    assert_moved_by(net, X)


@pytest.mark.parametrize(("passes", "is_frozen"), [(1, False), (0, False), (2, False), (1, True)])
def test_a_note_says_where_a_gpu_would_differ(build, passes, is_frozen):
    with hybridviz.record() as run:
        net = build()
        net.norm.collect_params().setattr("grad_req", "null" if is_frozen else "write")
        out = recorded(net)
        for _ in range(passes):
            out.backward(retain_graph=True)
        del out
    expected = ["statistics-follow-device"] if is_frozen or passes != 1 else []
    assert [each.code for each in run.findings] == expected


@pytest.mark.parametrize(("fixed", "mean"), [([], [0.3, 0.6]), (["norm_gamma", "norm_beta"], [0, 0])])
def test_a_module_keeps_the_statistics_of_fixed_layers(fixed, mean):
    out = mx.sym.FullyConnected(mx.sym.BatchNorm(mx.sym.var("data"), name="norm"), num_hidden=1)
    module = mx.mod.Module(mx.sym.MakeLoss(out), label_names=None, fixed_param_names=fixed)
    module.bind([("data", X.shape)])
    module.init_params()
    module.forward_backward(mx.io.DataBatch([nd.array(X)]))
    np.testing.assert_allclose(module.get_params()[1]["norm_moving_mean"].asnumpy(), mean, rtol=1e-6)
