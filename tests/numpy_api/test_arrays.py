"""`mx.np.ndarray` beside NumPy: protocols, writing in place, sizes in traces, and bad input."""

import math

import numpy as host
import pytest

import runtime as mx
from runtime import np

pytestmark = pytest.mark.usefixtures("modern")


def grid():
    return np.arange(6).reshape(2, 3)


def test_numpy_dispatches_to_our_functions_and_keeps_the_gradient():
    x = grid()
    x.attach_grad()
    with mx.autograd.record():
        total = host.sum(host.concatenate([host.square(x), host.float32(3) * x])) + host.linalg.norm(
            x * 0 + 1
        )
    total.backward()
    assert x.grad.tolist() == (2 * grid() + 3).tolist()


def test_numpy_computes_what_we_lack():
    assert host.add.reduce(grid()).tolist() == [3, 5, 7]
    assert isinstance(host.cumprod(grid()), np.ndarray)
    assert np.allclose(grid(), host.arange(6).reshape(2, 3)) is True
    assert np.searchsorted(np.array([1, 3, 5]), np.array([4, 0])).tolist() == [2, 0]


def test_a_host_function_refuses_to_lose_a_gradient():
    x = grid()
    x.attach_grad()
    with mx.autograd.record():
        assert np.cumprod(x.detach()).shape == (6,)
        with pytest.raises(ValueError, match="np.cumprod runs in NumPy"):
            np.cumprod(x)


def test_only_2_mixes_with_numpy_arrays():
    ones = host.ones((2, 3))
    assert (ones + grid()).tolist() == (grid() + ones).tolist() == [[1, 2, 3], [4, 5, 6]]
    ones += grid()
    assert type(ones) is host.ndarray and ones.sum() == 21
    mx.use_dialect("1.9")
    with pytest.raises(TypeError, match="NumPy array"):
        grid() + ones


def test_writing_in_place():
    x = alias = np.array([5, 6, 7], dtype="int32")
    x //= 2
    x <<= 1
    x |= 1
    x **= 2
    assert alias.tolist() == [25, 49, 49]
    square, target = np.zeros((4, 3)), np.zeros(3)
    np.fill_diagonal(square, [1, 2])
    assert np.sum(square, axis=0, out=target) is target and target.tolist() == [1, 2, 1]
    square[square > 1] = -1
    assert square.sum().item() == 1


def test_python_protocols():
    assert 4 in grid() and 9 not in grid() and grid() != None  # noqa: E711
    assert round(np.array(1.26), 1).item() == pytest.approx(1.3) and math.floor(np.array(-0.5)).item() == -1
    assert [part.tolist() for part in divmod(np.array([7]), 2)] == [[3], [1]]
    assert host.from_dlpack(grid()).tolist() == np.from_dlpack(grid().asnumpy()).tolist() == grid().tolist()
    assert np.sqrt(4) == 2 and np.maximum(1, 2) == 2


def test_printing():
    assert repr(np.zeros((0, 2))) == "array([], shape=(0, 2))"
    assert repr(np.ones(1, dtype="int32", device=mx.cpu(1))) == "array([1], dtype=int32)"
    assert f"{np.array(0.25):.1f} {np.array(2)}" == "0.2 2.0"


def test_devices_and_copies():
    x = np.full(2, 1.0, device=mx.cpu(1))
    assert np.take(x, [0]).device == np.zeros_like(x).ctx == np.random.normal(x, 1).device == mx.cpu(1)
    assert np.asarray(x) is x and np.array(x, ctx=mx.cpu()).device == mx.cpu()
    assert np.shares_memory(x, x[1:]) and not np.shares_memory(x, x.copy())


SIZED = [
    lambda np, x: x + np.arange(x.shape[1]) / np.sqrt(x.shape[1]),
    lambda np, x: np.tril(np.ones((x.shape[0], x.shape[0]))) @ x + np.eye(*x.shape),
    lambda np, x: np.full(x.shape, x.shape[0], dtype="float32") * np.linspace(0, 1, x.shape[1]),
    lambda np, x: np.pad(np.tile(x, (1, x.shape[0])), ((0, x.shape[1]), (1, 0))),
    lambda np, x: np.repeat(np.roll(x, x.shape[0] // 2, 0), x.shape[1], 0).reshape(x.shape[0], -1),
    lambda np, x: np.split(np.broadcast_to(x, (x.shape[1], *x.shape)), [x.shape[0] - 1], 1)[1],
    lambda np, x: np.take_along_axis(x, np.argsort(-x), -1) * np.random.uniform(1, 1, x.shape),
]


@pytest.mark.parametrize("function", SIZED)
@pytest.mark.parametrize("style", ["forward", "hybrid_forward"])
def test_one_trace_serves_every_size(function, style):
    traces = []

    def forward(self, x):
        traces.append(x)
        return function(np, x)

    def hybrid_forward(self, F, x):
        traces.append(x)
        return function(F.np, x)

    mx.use_dialect("2.0" if style == "forward" else "1.9")
    mx.npx.set_np()
    block = type("Sized", (mx.gluon.HybridBlock,), {style: locals()[style]})()
    block.hybridize()
    for shape in ((2, 3), (5, 4)):
        values = host.random.default_rng(0).random(shape, "float32")
        host.testing.assert_allclose(block(np.array(values)).asnumpy(), function(host, values), rtol=1e-5)
    assert len(traces) == 1


def test_second_derivatives():
    x = np.array([1, 2, 3])
    x.attach_grad()
    with mx.autograd.record():
        (first,) = mx.autograd.grad(np.einsum("ii,i->", np.diag(x), np.flip(x) * x), [x], create_graph=True)
    first.backward()  # of x0²x2 + x1³ + x2²x0
    assert x.grad.tolist() == [14, 12, 10]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: np.sum([1, 2]), "takes np.ndarrays, but got a list"),
        (lambda: np.sin(grid(), where=grid() > 0), "np.sin with where is not supported"),
        (lambda: np.zeros(2, order="F"), "order='F' is not supported"),
        (lambda: grid() & grid(), "takes integers, not float32"),
        (lambda: np.take(grid(), [6]), "do not fit a size of 6"),
        (lambda: np.einsum("ij->k", grid()), "must come once, and from an input"),
        (lambda: np.linalg.inv(np.zeros((2, 2))), "Singular"),
        (lambda: np.linalg.eigvals(np.array([[0, 1], [-1, 0]])), "complex"),
        (lambda: np.pad(grid(), 1, "median"), "choose from"),
        (lambda: np.concatenate([]), "at least one array"),
        (lambda: np.fft, "is not supported"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(Exception, match=message):
        call()


@pytest.mark.skipif(host.__version__ < "2", reason="the answers come from functions of NumPy 2")
def test_linear_algebra_made_of_other_functions():
    values = host.random.default_rng(1).standard_normal((2, 3, 3))
    x, linalg = np.array(values, dtype="float64"), np.linalg
    for call in (
        lambda linalg, x: linalg.matrix_power(x, 5) + linalg.matrix_power(x, -2) + linalg.matrix_power(x, 0),
        lambda linalg, x: linalg.cond(x) + linalg.cond(x, 1) + linalg.trace(x) + linalg.matrix_norm(x),
        lambda linalg, x: linalg.svdvals(x) + linalg.diagonal(x) + linalg.vecdot(x, x, axis=-1),
        lambda linalg, x: linalg.multi_dot([x[0], x[1], x[0, 0]]),
        lambda linalg, x: linalg.cholesky(x @ x.mT, upper=True),
    ):
        host.testing.assert_allclose(call(linalg, x).asnumpy(), call(host.linalg, values), rtol=1e-8)
