"""What is cached or skipped to save time gives what the long way gives."""

import sys

import numpy as np
import pytest

import runtime as mx
from runtime import autograd, gluon, nd
from runtime.core.eager import signatures
from runtime.core.ir.op import lookup
from runtime.core.record import here, sites
from runtime.core.shapes.fast_solve import known_type
from runtime.gluon import nn, trainer


def test_attributes_that_are_equal_but_mean_otherwise_give_other_ops():
    one, plus = nd.ones(1), lookup("_plus_scalar")
    assert [(1 / (one * zero)).asscalar() for zero in (0.0, -0.0, 0.0)] == [np.inf, -np.inf, np.inf]
    assert [type(plus(scalar=each).scalar) for each in (1, 1.0, 1)] == [int, float, int]
    assert plus(scalar=0.0) is plus(scalar=0.0)
    index = lookup("_index")
    assert index(key=((None, 2, None), ...)) is index(key=((None, 2, None), ...))


def test_a_block_in_a_library_cites_the_library_and_the_users_line():
    library = {"nn": nn, "here": here, "seen": (seen := [])}
    text = "inner = nn.Lambda(lambda x: seen.append(here()))\ndef use(x): inner(x)"
    exec(compile(text, "/lib/site-packages/some/layers.py", "exec"), library)
    library["use"](nd.ones(1))
    line = sys._getframe().f_lineno - 1
    (site,) = seen
    assert (site.line, site.in_library) == (1, True)
    assert (site.caller.file, site.caller.line, site.caller.caller) == (__file__, line, None)
    assert not sites.is_users_file(site.file)


def test_a_conflict_on_a_later_shape_still_has_its_reasons():
    net = nn.Dense(3, in_units=4)
    net.initialize()
    net.hybridize()
    assert [net(nd.ones((rows, 4))).shape for rows in (1, 2)] == [(1, 3), (2, 3)]
    with pytest.raises(mx.MXNetError, match=r"(?s)4 comes from dense\d+_weight.*5 comes from data"):
        net(nd.ones((2, 5)))


def test_solving_leaves_shared_types_as_they_were():
    signatures.forget_envs()
    shared = known_type((2, 3), np.dtype("float32"))
    x = nd.ones((2, 3))
    assert nd.concat(x, x.reshape((-1, 3)), dim=0).shape == (4, 3)
    with pytest.raises(mx.MXNetError, match="axis 1 of lhs is 3, but axis 0 of rhs is 2"):
        nd.dot(x, x)
    assert shared.sizes == (2, 3)
    assert not any(cell.watchers for cell in (shared.cell, shared.dtype, *shared.dims))


@pytest.mark.parametrize("name", ["sgd", "adam", "nadam", "rmsprop", "lamb", "ftml", "adadelta", "dcasgd"])
def test_a_step_of_all_weights_equals_one_of_each(name, monkeypatch):
    def trained(step_together):
        monkeypatch.setattr(trainer, "step_together", step_together)
        net = nn.Dense(3, in_units=2)
        net.initialize(mx.init.Constant(0.5))
        net.bias.lr_mult = 2
        stepper = gluon.Trainer(net.collect_params(), name, {"wd": 0.1})
        for _ in range(3):
            with autograd.record():
                loss = net(nd.array([[1, 2]])) ** 2 * nd.array([1, 2, 3])
            loss.backward()
            stepper.step(2)
        return [each.data().asnumpy().tolist() for each in (net.weight, net.bias)]

    real, taken = trainer.step_together, []
    assert trained(lambda *given: taken.append(real(*given)) or taken[-1]) == trained(lambda *_: False)
    assert taken == [False, name != "dcasgd", name != "dcasgd"]


def test_an_optimizers_replaced_method_is_called_at_every_step():
    net, optimizer, calls = nn.Dense(1, in_units=1, use_bias=False), mx.optimizer.SGD(), []
    optimizer.update = lambda *given: calls.append(given[0])
    net.initialize()
    stepper = gluon.Trainer(net.collect_params(), optimizer)
    for _ in range(3):
        with autograd.record():
            loss = net(nd.ones((1, 1)))
        loss.backward()
        stepper.step(1)
    assert calls == [0, 0, 0]


def test_assigned_host_data_is_not_shared():
    host, x = np.ones(3, "float32"), nd.zeros(3)
    x[:] = host
    host += 1
    assert x.asnumpy().tolist() == [1, 1, 1]


def test_the_gradient_of_rows_sums_repeated_and_negative_indices():
    table, rows = nd.zeros((4, 2, 3)), np.array([[0, -1], [3, 0]])
    grad = np.random.RandomState(0).normal(size=(2, 2, 2, 3)).astype("float32")
    table.attach_grad()
    with autograd.record():
        taken = table[nd.array(rows)]
    taken.backward(nd.array(grad))
    expected = np.zeros(table.shape, "float32")
    np.add.at(expected, rows, grad)
    np.testing.assert_array_equal(table.grad.asnumpy(), expected)
