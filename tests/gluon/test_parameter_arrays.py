import pytest

import runtime as mx
from runtime.gluon import nn


@pytest.mark.parametrize("hybridized", [False, True])
@pytest.mark.parametrize(
    "before, after, kept, total", [("write", "add", 0, 2), ("add", "write", 0, 2), ("add", "add", 100, 102)]
)
def test_only_a_change_of_grad_req_clears_the_gradient(hybridized, before, after, kept, total):
    net = nn.Dense(1, in_units=1, use_bias=False)
    net.initialize()
    net.hybridize(hybridized)

    def gradient_after(x):
        with mx.autograd.record():
            loss = net(mx.nd.array([[x]]))
        loss.backward()
        return net.weight.grad().asscalar()

    net.weight.grad_req = before
    gradient_after(100)
    net.weight.grad_req = after
    assert (net.weight.grad().asscalar(), net.weight.data()._fresh_grad) == (kept, bool(kept))
    assert gradient_after(2) == total


def test_a_parameter_keeps_the_array_type_that_it_was_initialized_with():
    early, late = (mx.gluon.Parameter("weight", shape=(1,)) for _ in range(2))
    early.initialize()
    mx.npx.set_np()
    late.initialize()
    early.cast("float64")
    assert {type(each) for each in (early.data(), early.grad(), *early.list_data())} == {mx.nd.NDArray}
    mx.npx.reset_np()
    late.reset_ctx(mx.cpu(1))
    assert {type(each) for each in (late.data(), late.grad(), *late._data)} == {mx.np.ndarray}
    late.initialize(force_reinit=True)
    assert type(late.data()) is mx.nd.NDArray


def test_an_array_stands_for_its_dtype():
    like = mx.nd.array([1], dtype="int32")
    x = mx.nd.array([2.5])
    made = (
        x.astype(like),
        mx.nd.zeros(1, dtype=like),
        mx.nd.array([1.5], dtype=like),
        mx.nd.cast(x, dtype=like),
    )
    assert [(each.dtype, each.asscalar()) for each in made] == [(like.dtype, n) for n in (2, 0, 1, 2)]
