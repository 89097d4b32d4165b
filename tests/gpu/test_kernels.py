"""The tuned kernels against the reference, at sizes that reach their vector paths and several warps."""

import numpy as np
import pytest

import runtime as mx
from runtime import autograd, gluon
from runtime.core.compile import elementwise
from runtime.core.compile.builder import Builder
from runtime.core.compile.terms import formula_of, read
from runtime.core.targets import target_for
from runtime.core.targets.cuda import code, convolution, multi_tensor
from tests.blocks import block_of
from tests.gpu.helpers import assert_close, drawn, is_simulated
from tests.gpu.simulated import compilers, machine

nn, rnn = gluon.nn, gluon.rnn
# Each layer with the shape of its input, and kernels that it must launch.
LAYERS = {
    "nn.Conv2D(8, 3, 2, 1)": ((3, 8, 7, 6), "patches product window"),
    "nn.Conv2D(8, 1)": ((2, 4, 3, 8), "product"),
    "nn.Conv2D(4, 1, 2)": ((1, 3, 4, 4), "patches product window"),
    "nn.Conv2D(6, (2, 3), (1, 2), (2, 0), (2, 1), groups=2)": ((2, 8, 5, 7), "patches product window"),
    "nn.Conv2D(8, 1, groups=2, layout='NHWC')": ((2, 3, 2, 6), "product"),
    "nn.Conv2D(8, 3, 2, 1, groups=4)": ((2, 4, 17, 18), "patches product window"),
    "nn.Conv2D(4, 3, 2, 1, groups=4)": ((2, 4, 17, 18), "window reduction"),
    "nn.Conv2D(8, 3, 1, 2, 2, groups=8, layout='NHWC', activation='relu')": ((2, 5, 6, 8), "window"),
    "nn.Conv1D(4, 3, 2, 1, layout='NWC')": ((2, 7, 3), "patches product"),
    "nn.Conv3D(4, 2, (1, 2, 1), 1)": ((2, 4, 3, 4, 2), "patches product"),
    "nn.Conv2DTranspose(4, 3, 2, 1)": ((2, 3, 4, 5), "patches product window"),
    "nn.MaxPool2D(3, 2, 1, ceil_mode=True)": ((2, 3, 8, 7), "window"),
    "nn.MaxPool3D(2, layout='NDHWC')": ((1, 2, 4, 5, 4), "window"),
    "nn.AvgPool2D(3, 2, 1, ceil_mode=True, count_include_pad=False, layout='NHWC')": ((2, 8, 7, 4), "window"),
    "nn.GlobalMaxPool2D()": ((2, 2, 17, 18), "reduction"),
    "nn.GlobalAvgPool2D()": ((2, 2, 17, 18), "reduction"),
    "nn.BatchNorm()": ((4, 3, 9, 9), "reduction loop"),
    "nn.LayerNorm()": ((3, 300), "reduction loop"),
    "nn.GroupNorm(2)": ((2, 4, 3, 5), "reduction loop"),
    "nn.HybridLambda(lambda F, x: F.log_softmax(x * 9, axis=1, temperature=2.0))": ((2, 270, 2), "reduction"),
    "nn.Dense(8, 'softrelu', flatten=False)": ((2, 3, 5), "product loop"),
    "rnn.LSTM(4, 2, bidirectional=True)": ((3, 2, 5), "product loop"),
    "rnn.GRU(4, 2, bidirectional=True)": ((3, 2, 5), "product loop"),
    "rnn.RNN(3, 2, 'tanh')": ((3, 2, 5), "product loop"),
}
IN_OTHER_DTYPES = [name for index, name in enumerate(LAYERS) if index in (0, 7, 11, 13, 15, 16, 19, 21)]


def observed(source, shape, ctx, dtype="float32"):
    """Gradients in training, and then inference: by plain launches, and as a graph if it is long enough."""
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
def test_layers_match_the_cpu(gpu, kernels, source, dtype):
    shape, wanted = LAYERS[source]
    assert_close(*(observed(source, shape, each, dtype) for each in (gpu, mx.cpu())))
    assert set(wanted.split()) <= set(kernels)
    assert not mx.context.gpu_fallbacks()


def test_float16_layers_need_no_reference(gpu, kernels):
    """The squares, and the sums of the pooling, are beyond float16."""

    def gradients(ctx):
        mx.random.seed(0)
        net, x = nn.HybridSequential(), drawn((3, 4, 12, 12), ctx, "float16") * 500 + 1000
        net.add(nn.BatchNorm(beta_initializer=mx.init.Constant(900)), nn.GlobalAvgPool2D(), nn.Flatten())
        net.add(nn.HybridLambda(lambda F, x: F.softmax(x / 900)), nn.LayerNorm())
        net.cast("float16")
        net.initialize(ctx=ctx)
        net.hybridize()
        x.attach_grad()
        with autograd.record():
            pooled = net[:2](x)
            out = net(x)
        autograd.backward([pooled, out])
        return [pooled, x.grad, net[0].running_var.data()]

    assert_close(gradients(gpu), gradients(mx.cpu()))
    assert set(kernels) == {"loop", "reduction"}


def test_a_cast_inside_a_loop_rounds(gpu, kernels):
    x = mx.nd.array([1.0003, 7e4, -1e-8, 0.1], gpu)
    found = block_of(lambda F, x: (x.astype("float16").astype("float32") * 2, (x * 2).astype("float16")))(x)
    with np.errstate(over="ignore"):
        wanted = [x.asnumpy().astype("float16").astype("float32") * 2, (x.asnumpy() * 2).astype("float16")]
    assert_close(found, wanted, 1e-9)
    assert kernels == ["loop"] * 2


def test_sizes_may_be_numpys_integers(gpu, kernels):
    two, x = np.int64(2), drawn((2, 2, 4, 4), gpu)
    found = [
        mx.nd.Convolution(
            each.reshape((two, two, 4, 4)),
            each[:, :, :two, :two],
            None,
            (two, two),
            num_filter=two,
            no_bias=True,
        )
        for each in (x, x.as_in_context(mx.cpu()))
    ]
    assert_close(found[:1], found[1:])
    assert "product" in kernels


def test_a_large_batch_is_convolved_in_parts(gpu, kernels, monkeypatch):
    monkeypatch.setattr(convolution, "MOST_PATCH_ELEMENTS", 2000)
    assert_close(*(observed("nn.Conv2D(8, 3, 2, 1)", (5, 8, 7, 6), each) for each in (gpu, mx.cpu())))
    assert kernels.count("window") == 3


@pytest.mark.parametrize(
    ("shape", "axes", "passes"),
    [
        ((70_000,), (0,), 2),
        ((2, 33_001), (1,), 2),
        ((9_000, 8), (0,), 2),
        ((700, 3), (1,), 1),
        ((5, 301), (0,), 1),
        ((23, 3, 1_500), (0, 2), 2),
        ((3, 5, 2, 4), (0, 2), 1),
        ((3, 1), (1,), 1),
    ],
)
@pytest.mark.parametrize("name", ["sum", "max"])
def test_reductions_along_and_across_are_split_when_long(gpu, kernels, name, shape, axes, passes):
    x = drawn(shape, gpu)
    found = block_of(lambda F, x: getattr(F, name)(x * x, axis=axes, keepdims=True))(x)
    wanted = getattr(np, name)(x.asnumpy().astype("float64") ** 2, axes, keepdims=True)
    assert_close([found], [wanted.astype("float32")], 1e-6)
    assert kernels == ["reduction"] * passes


def test_float16_is_summed_in_float32(gpu, kernels):
    """A few of these terms together are beyond float16."""
    x = mx.nd.array(np.repeat([2**14, -(2**14), 1], [40_000, 40_000, 4]), gpu, "float16")
    assert block_of(lambda F, x: F.sum(x))(x).asscalar() == 4
    assert kernels == ["reduction", "reduction", "loop"]


def test_a_loop_stores_several_results(gpu):
    generator, hosts = target_for(gpu).generator(gpu), np.arange(24, dtype="float32").reshape(2, 3, 4)
    b = Builder(generator)
    a, c, total, product = views = [b.new((3, 4)) for _ in range(4)]
    formula, operands = formula_of([read(a) + read(c), read(a) * read(c)])
    generator.loop(b, formula, [total, product], operands)
    arrays = tuple(map(gpu.receive, (*hosts, *hosts)))
    assert generator.link(b.steps, {view.buffer: (at, 0) for at, view in enumerate(views)})(arrays)
    np.testing.assert_array_equal([each.get() for each in arrays[2:]], [hosts.sum(0), hosts.prod(0)])


def test_new_sizes_and_numbers_compile_nothing(simulated, kernels):
    def run(rows, width):
        x = drawn((rows, width), simulated)
        found = block_of(lambda F, x: F.softmax(x * (width / 7)))(x)
        assert_close([found], [mx.nd.softmax(x.as_in_context(mx.cpu()) * (width / 7))])
        return len(simulated.gpu._functions)

    assert run(3, 8) == run(5, 20) == run(2, 400) > 0


def test_machine_code_is_kept_on_disk(simulated, kernels, monkeypatch, tmp_path):
    monkeypatch.setattr("runtime.core.support.cache_folder._kernels", lambda: tmp_path)
    counts = []
    for _ in range(2):
        simulated.gpu._functions.clear()
        block_of(lambda F, x: F.expm1(F.floor(F.expm1(F.ceil(x)))))(drawn((3,), simulated))
        counts.append(machine.counts["compiled"])
    assert kernels == ["loop"] * 2
    assert counts == [1, 1]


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
    sizes = [
        1,
        multi_tensor.CHUNK - 1,
        multi_tensor.CHUNK,
        multi_tensor.CHUNK + 1,
        3 * multi_tensor.CHUNK,
        *range(2, multi_tensor.AT_ONCE + 2),
    ]
    starts = np.cumsum([1, *(size + 1 for size in sizes)]).tolist()
    source, wanted = np.arange(starts[-1], dtype="float32"), np.full(starts[-1], -1, "float32")
    arrays = gpu.receive(wanted), gpu.receive(source)
    spans = [slice(start, start + size) for start, size in zip(starts, sizes)]
    multi_tensor.copy(gpu.gpu, [tuple(array[span] for array in arrays) for span in spans])
    assert not is_simulated() or list(machine.launched)[-2:] == ["copies"] * 2
    for span in spans:
        wanted[span] = source[span]
    np.testing.assert_array_equal(arrays[0].get(), wanted)


def test_every_primitive_of_a_chain(gpu, kernels):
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
    assert set(kernels) == {"loop"}


def test_views_that_are_not_aligned(gpu, kernels):
    def shifted(ctx):
        return mx.nd.sigmoid(drawn((9,), ctx)[1:])

    assert_close([shifted(gpu)], [shifted(mx.cpu())])
    assert kernels == ["loop"]


def test_tf32_is_off_until_asked_for(gpu, replays):
    a = drawn((256, 256), gpu)
    exact = mx.nd.dot(*[a.astype("float64")] * 2).asnumpy()
    errors = []
    for tf32 in (None, True, False):
        mx.context.configure_gpus(tf32=tf32)
        errors.append(abs([mx.nd.dot(a, a) for _ in range(6)][-1].asnumpy() - exact).max())
    assert len(set(replays)) == 2
    assert errors[0] == errors[2] < 1e-4
    assert errors[1] < 0.05
    if is_simulated():  # A card older than Ampere has no TF32.
        assert errors[1] > 1e-3


def test_a_kernel_that_does_not_compile_gives_way(simulated, kernels, monkeypatch):
    monkeypatch.setattr(code, "_PRELUDE", "not CUDA")
    for shape in (2, 3), (4, 5):
        assert_close(*([mx.nd.softmax(drawn(shape, each))] for each in (simulated, mx.cpu())))
    assert "not CUDA" in mx.context.gpu_fallbacks()["a float32 reduction kernel"]
    assert machine.counts["compiled"] == 1
    assert not kernels


@pytest.mark.parametrize("refused", ["loop", "reduction", "update"])
def test_a_kernel_that_does_not_launch_gives_way(simulated, monkeypatch, refused):
    """In the forward pass, the backward pass and the optimizer. It is tried once."""
    launch, tries = compilers._launch, []

    def refusing(name, library, *rest):
        if name == refused:
            tries.append(library)
            raise RuntimeError("too many resources requested")
        launch(name, library, *rest)

    def trained(ctx):
        net = nn.Dense(3, "tanh", in_units=4, weight_initializer=mx.init.Constant(0.1))
        net.initialize(ctx=ctx)
        net.hybridize()
        trainer = gluon.Trainer(net.collect_params(), "sgd")
        for step in range(3):
            with autograd.record():
                out = net(drawn((2, 4), ctx, seed=step))
            out.backward()
            trainer.step(1)
        return [out, net.weight.data(), net.bias.data()]

    monkeypatch.setattr(compilers, "_launch", refusing)
    assert_close(trained(simulated), trained(mx.cpu()))
    assert "too many resources" in mx.context.gpu_fallbacks()[f"a float32 {refused} kernel"]
    assert len(tries) == len(set(tries))


def test_an_array_too_large_to_index_gives_way(simulated, kernels, monkeypatch):
    monkeypatch.setattr(code, "MOST_ELEMENTS", 5)
    assert_close(*([mx.nd.softmax(drawn((2, 3), each))] for each in (simulated, mx.cpu())))
    assert not kernels


def test_without_cublas_products_are_cupys(simulated, monkeypatch):
    def missing(cupy):
        raise OSError("no libcublas")

    monkeypatch.setattr("runtime.core.targets.cuda.blas.load_library", missing)
    assert_close(*(observed("nn.Dense(3)", (2, 4), each) for each in (simulated, mx.cpu())))
    assert "no libcublas" in mx.context.gpu_fallbacks()["a float32 product kernel"]
