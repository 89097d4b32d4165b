"""A leaf that a pass reaches gets a gradient, even if that is zero."""

import weakref

import pytest

from runtime import autograd, nd


def stale(values):
    leaf = nd.array(values)
    leaf.attach_grad()
    leaf.grad[:] = 5
    return leaf


@pytest.mark.parametrize(
    "path",
    [
        nd.zeros_like,
        nd.argsort,
        lambda x: nd.one_hot(x, 3),
        lambda x: nd.argmax(x * 2, axis=0) * 3 + 1,
        lambda x: nd.take(stale([1, 2, 3]), nd.argmax(x, axis=0)),
    ],
)
def test_a_leaf_behind_an_op_without_a_gradient_gets_zeros(path):
    x, unused = stale([1, 2, 0]), stale([1])
    with autograd.record():
        out = path(x)
        _ = unused * 2
    out.backward()
    assert (x.grad.asnumpy().tolist(), unused.grad.asscalar()) == ([0, 0, 0], 5)


def test_the_second_derivative_of_a_linear_op_is_zero():
    x, weight = stale([[1.5, 2.5]]), stale([[2, 3]])
    with autograd.record():
        out = nd.FullyConnected(x, weight, no_bias=True, num_hidden=1)
        (slope,) = autograd.grad(out, [x], create_graph=True)
    slope.backward()
    assert (x.grad.asnumpy().tolist(), weight.grad.asnumpy().tolist()) == ([[0, 0]], [[1, 1]])


def test_a_state_without_a_gradient_does_not_hold_earlier_steps():
    x, chosen, hidden = stale([1, 2, 0]), nd.zeros(1), []
    for _ in range(3):
        with autograd.record():
            scores = x * 2
            chosen = chosen + nd.argmax(scores, axis=0)
            loss = x * chosen
        loss.backward()
        hidden.append(weakref.ref(scores._handle.data))
    assert [each() is None for each in hidden[:2]] == [True, True]
