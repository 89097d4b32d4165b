import ctypes

import pytest

import runtime as mx
from runtime.gluon import nn


def test_a_monitor_sees_inputs_and_gradients():
    hidden = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, name="fc")
    net = mx.sym.LinearRegressionOutput(mx.sym.relu(hidden, name="act"), name="loss")
    executor = net.simple_bind(mx.cpu(), data=(1, 2))
    for array, value in zip(executor.arg_arrays, (1, 2, 3, 4)):
        array[:] = value
    monitor = mx.mon.Monitor(1, mx.nd.sum, "fc_[do]|.*backward", monitor_all=True)
    monitor.install(executor)
    monitor.tic()
    executor.forward(is_train=True)
    executor.backward()
    assert [(name, float(text)) for _, name, text in monitor.toc()] == [
        ("fc_data", 2),
        ("fc_output", 7),
        ("loss_backward_output0", 3),
        ("loss_backward_output1", 0),
        ("act_backward_output", 3),
        ("fc_backward_output0", 12),
        ("fc_backward_output1", 6),
        ("fc_backward_output2", 3),
    ]


def trained_once(hook):
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Dense(1), nn.BatchNorm(), nn.Activation("tanh"))
    net.initialize(mx.init.One())
    net.hybridize()
    if hook:
        net.register_op_hook(hook)
    with mx.autograd.record():
        out = net(mx.nd.array([[1], [2], [6]]))
    out.backward()
    return [out.asnumpy().sum(), net[1].gamma.grad().asscalar(), net[1].running_mean.data().asscalar()]


def test_an_op_hook_sees_both_passes_and_changes_nothing():
    seen = {}

    def hook(name, operator, handle):
        array = mx.nd.NDArray(ctypes.cast(handle, mx.base.NDArrayHandle), writable=False)
        seen[name.decode()] = operator, array.asnumpy().sum()
        handle[:] = 99

    results = trained_once(hook)
    assert results == pytest.approx(trained_once(None), abs=1e-6)
    assert seen["net_dense0_fwd_output"] == (b"FullyConnected", 9)
    assert seen["net_batchnorm0_fwd_backward_1"] == (b"_backward_BatchNorm", results[1])


def gradient(outputs, heads, **options):
    executor = mx.sym.Group(outputs).simple_bind(mx.cpu(), x=(1,), y=(1,), **options)
    executor.forward(is_train=True, x=mx.nd.array([3]))
    executor.backward([mx.nd.array([head]) for head in heads])
    return executor.grad_dict["x"].asscalar()


def test_outputs_that_need_no_head_gradient():
    x, y = mx.sym.var("x"), mx.sym.var("y")
    assert gradient([x * x, mx.sym.BlockGrad(x + y), mx.sym.MakeLoss(x * 2)], [10]) == 62
    assert gradient([y * 2, x * x], [1, 10], grad_req={"x": "write"}) == 60
    with pytest.raises(mx.MXNetError, match="head gradients"):
        gradient([x * x, x + y], [10])
