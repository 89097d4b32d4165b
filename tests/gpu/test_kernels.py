"""The tuned kernels against the reference, at sizes that reach their vector paths and several warps."""

import numpy as np
import pytest

import runtime as mx
from runtime import autograd, gluon
from runtime.core.compile import elementwise
from runtime.core.targets.cuda import convolution, launching, many, normalization
from tests.gpu.helpers import assert_close, block_of, drawn, is_simulated

nn, rnn = gluon.nn, gluon.rnn
LAYERS = {
    "nn.Conv2D(8, 3, 2, 1)": (3, 8, 7, 6),
    "nn.Conv2D(8, 1)": (2, 4, 3, 3),
    "nn.Conv2D(6, (2, 3), (1, 2), (2, 0), (2, 1), groups=2)": (2, 8, 5, 7),
    "nn.Conv2D(8, 1, groups=2, layout='NHWC')": (2, 3, 2, 6),
    "nn.Conv2D(8, 3, 2, 1, groups=4)": (2, 4, 17, 18),
    "nn.Conv1D(4, 3, 2, 1, layout='NWC')": (2, 7, 3),
    "nn.Conv2DTranspose(4, 3, 2, 1)": (2, 3, 4, 5),
    "nn.MaxPool2D(3, 2, 1, ceil_mode=True)": (2, 3, 8, 7),
    "nn.AvgPool2D(3, 2, 1, ceil_mode=True, count_include_pad=False, layout='NHWC')": (2, 8, 7, 3),
    "nn.GlobalMaxPool2D()": (2, 2, 17, 18),
    "nn.BatchNorm()": (4, 3, 9, 9),
    "nn.LayerNorm()": (3, 300),
    "nn.GroupNorm(2)": (2, 4, 3, 5),
    "nn.HybridLambda(lambda F, x: F.log_softmax(x * 9, axis=1, temperature=2.0))": (2, 270, 2),
    "nn.Dense(8, 'softrelu', flatten=False)": (2, 3, 5),
    "rnn.LSTM(4, 2, bidirectional=True)": (3, 2, 5),
    "rnn.GRU(4, 2, bidirectional=True)": (3, 2, 5),
    "rnn.RNN(3, 2, 'tanh')": (3, 2, 5),
}
IN_OTHER_DTYPES = [name for index, name in enumerate(LAYERS) if index in (0, 4, 7, 10, 13, 15)]


def observed(source, shape, ctx, dtype="float32"):
    """Gradients in training, and then inference: op by op, rehearsed and captured."""
    mx.random.seed(0)
    net = eval(source)
    net.initialize(ctx=ctx)
    net(drawn(shape, ctx))
    for seed, param in enumerate(net.collect_params().values()):
        param.set_data(drawn(param.shape, ctx, seed=seed) * 0.5 + ("var" in param.name))
    net.cast(dtype)
    x = drawn(shape, ctx, dtype)
    x.attach_grad()
    with autograd.record():
        out = net(x)
    out.backward(drawn(out.shape, ctx, dtype, seed=1))
    grads = [each.grad() for each in net.collect_params().values() if each.grad_req != "null"]
    net.hybridize()
    return [out, x.grad, *grads, *(net(drawn(shape, ctx, dtype, seed)) for seed in range(3))]


@pytest.mark.parametrize(
    ("source", "dtype"),
    [(each, "float32") for each in LAYERS]
    + [(each, dtype) for each in IN_OTHER_DTYPES for dtype in ("float16", "float64")],
)
def test_layers_match_the_cpu(gpu, source, dtype):
    assert_close(*(observed(source, LAYERS[source], each, dtype) for each in (gpu, mx.cpu())))
    assert not mx.context.gpu_fallbacks()


def test_a_large_batch_is_convolved_in_parts(gpu, monkeypatch):
    monkeypatch.setattr(convolution, "MAX_PATCH_ELEMENTS", 2000)
    assert_close(*(observed("nn.Conv2D(8, 3, 2, 1)", (5, 8, 7, 6), each) for each in (gpu, mx.cpu())))


def test_recurrent_dropout_is_differentiated_with_its_own_mask(gpu):
    layer, x = rnn.LSTM(3, 2, dropout=0.5, dtype="float64"), drawn((3, 2, 4), gpu, "float64")
    layer.initialize(mx.init.Normal(1), ctx=gpu)
    layer(x)

    def loss(x):
        mx.random.seed(1)
        with autograd.record():
            return layer(x).sum()

    x.attach_grad()
    loss(x).backward()
    step = drawn(x.shape, gpu, "float64", seed=1) * 1e-6
    assert_close([(x.grad * step).sum() * 1e6], [(loss(x + step) - loss(x - step)) * 5e5], 1e-5)


def test_layer_norm_has_a_second_order(gpu):
    def curvature(ctx):
        x, gamma = drawn((2, 5, 3), ctx), drawn((5,), ctx, seed=1)
        x.attach_grad()
        with autograd.record():
            (slope,) = autograd.grad(mx.nd.LayerNorm(x, gamma, gamma, axis=1) ** 3, [x], create_graph=True)
        slope.backward(x.detach())
        return [slope, x.grad]

    assert_close(curvature(gpu), curvature(mx.cpu()))


def test_many_arrays_in_one_launch(gpu):
    """More than one table holds, with sizes on both sides of a chunk. What lies between them stays."""
    sizes = [1, many.CHUNK - 1, many.CHUNK, many.CHUNK + 1, 3 * many.CHUNK, *range(2, many.AT_ONCE + 2)]
    starts = np.cumsum([1, *(size + 1 for size in sizes)]).tolist()
    source, wanted = np.arange(starts[-1], dtype="float32"), np.full(starts[-1], -1, "float32")
    arrays = gpu.receive(wanted), gpu.receive(source)
    spans = [slice(start, start + size) for start, size in zip(starts, sizes)]
    many.copy(gpu.gpu, *([array[span] for span in spans] for array in arrays))
    for span in spans:
        wanted[span] = source[span]
    np.testing.assert_array_equal(arrays[0].get(), wanted)


def test_every_primitive_of_a_chain(gpu):
    """Special values too. The parts are stored side by side, each by a kernel that reads a broadcast row."""
    functions = [name for name in elementwise._UNARY if hasattr(mx.nd, name) and name != "Cast"]

    def chain(F, x, row):
        terms = [getattr(F, name)(F.broadcast_mul(x, row)) for name in functions]
        terms += [getattr(F, f"broadcast_{name}")(x, row) for name in ("maximum", "minimum", "lesser_equal")]
        terms += [x == 0, x != 0, x**-2, F.LeakyReLU(x, act_type="gelu")]
        return terms

    values = [[0, 1, -1.5, float("nan")], [float("inf"), -float("inf"), 1e-3, 30]]
    block, inputs = block_of(chain), [mx.nd.array(values), mx.nd.array([[1, 0.5, 1, 2]])]
    found = [block(*(each.as_in_context(gpu) for each in inputs)) for _ in range(3)]
    assert_close(found[-1], block(*inputs), 1e-5)


def test_views_that_are_not_aligned(gpu):
    def shifted(ctx):
        return mx.nd.sigmoid(drawn((9,), ctx)[1:])

    assert_close([shifted(gpu)], [shifted(mx.cpu())])


def test_tf32_is_off_until_asked_for(gpu):
    a = drawn((256, 256), gpu)
    exact = mx.nd.dot(*[a.astype("float64")] * 2).asnumpy()
    errors = []
    for tf32 in (None, True, False):
        mx.context.configure_gpus(tf32=tf32)
        errors.append(abs(mx.nd.dot(a, a).asnumpy() - exact).max())
    assert errors[0] == errors[2] < 1e-4
    assert errors[1] < 0.05
    if is_simulated():  # A card older than Ampere has no TF32.
        assert errors[1] > 1e-3


def test_a_kernel_that_does_not_compile_gives_way(simulated, monkeypatch):
    monkeypatch.setattr(normalization, "_SOFTMAX", "not CUDA")
    assert_close(*([mx.nd.softmax(drawn((2, 3), each))] for each in (simulated, mx.cpu())))
    assert "not" in mx.context.gpu_fallbacks()["the float32 kernel of softmax"]


def test_an_array_too_large_to_index_gives_way(simulated, monkeypatch):
    monkeypatch.setattr(launching, "MAX_ELEMENTS", 5)
    assert_close(*([mx.nd.softmax(drawn((2, 3), each))] for each in (simulated, mx.cpu())))
    assert "6 elements" in mx.context.gpu_fallbacks()["the float32 kernel of softmax"]


def test_without_cublas_products_are_cupys(simulated, monkeypatch):
    def missing(cupy):
        raise OSError("no libcublas")

    monkeypatch.setattr("runtime.core.targets.cuda.blas.load_library", missing)
    assert_close(*(observed("nn.Dense(3)", (2, 4), each) for each in (simulated, mx.cpu())))
    assert "no libcublas" in mx.context.gpu_fallbacks()["the float32 kernel of FullyConnected"]
