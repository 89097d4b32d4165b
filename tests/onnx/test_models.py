"""Sizes, recurrent layers and control flow, at other sizes than they were exported with."""

import itertools
import math

import numpy as np
import onnx
import pytest
import scipy.special

import runtime as mx
from runtime.core.errors import BadArgument, Unsupported
from tests.blocks import block_of

nn, rnn = mx.gluon.nn, mx.gluon.rnn


def wave(*shape):
    return np.sin(np.arange(math.prod(shape)) * 0.7 + 1).reshape(shape).astype("float32")


def varying(file):
    return [[isinstance(size, str) for size in shape] for shape in file.inputs.values()]


WITH_SIZES = {
    "reshape": lambda F, x: x.reshape((x.shape[1], x.shape[0] * x.shape[2])),
    "scalar": lambda F, x: x / x.shape[1] + x.shape[0] ** 0.5 - np.sqrt(x.shape[2]),
    "filled": lambda F, x: F.concat(x, F.full((x.shape[0], x.shape[1] // 2 + 1, x.shape[2]), 2.0), dim=1),
    "slice": lambda F, x: x[:, 1 : x.shape[1] - 1, ::-1] + x[:, x.shape[1] - 1 :],
    "index": lambda F, x: x[:, x.shape[1] // 2],
    "arange": lambda F, x: x + F.arange(x.shape[2]) * F.eye(x.shape[1], x.shape[2]),
    "rounded": lambda F, x: F.tile(x, reps=(math.ceil(x.shape[1] / 4), 1, round(x.shape[0] / 1.5))),
    "topk": lambda F, x: F.topk(x, axis=1, k=x.shape[1] - 1, ret_typ="value"),
    "one hot": lambda F, x: F.one_hot(F.argmax(x, axis=2), x.shape[2]),
    "of a result": lambda F, x: F.ones(F.concat(x, x, dim=1).shape) * F.sum(x),
    "codes": lambda F, x: x.reshape((-3, 0)).reshape((-4, 1, -1, 0)).reshape((0, -2)),
    "repeat": lambda F, x: F.repeat(x, repeats=x.shape[0], axis=2),
    "resize": lambda F, x: F.contrib.BilinearResize2D(
        x.expand_dims(0), height=x.shape[1] * 2, width=x.shape[0]
    ),
    "values": lambda F, x: F.contrib.boolean_mask(x, F.sum(x, axis=(1, 2)) > 0).reshape((0, -1)) * 2,
}


@pytest.mark.parametrize("function", WITH_SIZES.values(), ids=WITH_SIZES)
def test_one_file_serves_every_size(function, exported):
    block = block_of(function)
    file = exported(block, wave(2, 4, 3))
    assert varying(file) == [[True] * 3]
    for shape in [(2, 4, 3), (5, 7, 2), (1, 3, 1)]:
        file.agrees_with(block, wave(*shape))


def test_a_clipped_slice_is_not_taken_for_fixed(exported):
    table = mx.nd.array(wave(6, 2))
    block = block_of(
        lambda F, x: F.zeros_like(F.slice_axis(x, axis=0, begin=0, end=1) + table)[: x.shape[0]] + 1
    )
    file = exported(block, wave(40, 2))
    for rows in (40, 3):
        file.agrees_with(block, wave(rows, 2))


def test_a_size_that_python_looks_at_is_fixed_and_said_to_be(exported):
    block = block_of(lambda F, x: sum(x[:, step] for step in range(x.shape[1])))
    with pytest.warns(
        UserWarning, match=r"axis 1 of data stays fixed: Python looks at it at test_models.py:\d+"
    ):
        file = exported(block, wave(2, 3, 4), dynamic={"data": [0, 1]})
    assert varying(file) == [[True, False, False]]
    file.agrees_with(block, wave(5, 3, 4))


def test_sizes_that_python_would_treat_otherwise_make_the_file_fail(exported):
    block = block_of(lambda F, x: x * 2 if x.shape[0] > 2 else x * 3)
    file = exported(block, wave(4, 2))
    file.agrees_with(block, wave(3, 5))
    with pytest.raises(Exception, match=r"must take the branch that was traced at test_models.py:\d+"):
        file(wave(2, 2))


def test_an_op_that_needs_a_number_fixes_only_its_axis(exported):
    block = block_of(
        lambda F, x: F.Deconvolution(
            x, F.ones((1, 1, 3)), kernel=3, stride=2, num_filter=1, target_shape=(5,)
        )
    )
    with pytest.warns(UserWarning, match=r"axis 2 of data stays fixed: in ONNX, \w+ \(Deconvolution\) at"):
        file = exported(block, wave(2, 1, 4), dynamic={"data": [0, 2]})
    file.agrees_with(block, wave(3, 1, 4))


def test_axes_that_must_match_share_a_name(exported):
    file = exported(block_of(lambda F, x, y: F.dot(x, y)), wave(2, 3), wave(3, 3))
    assert list(file.inputs.values()) == [["data0_axis0", "data0_axis1"], ["data0_axis1", "data1_axis1"]]


def test_an_axis_of_one_follows_another_that_broadcasts(exported):
    block = block_of(lambda F, x, mask: F.broadcast_like(mask, x) * x)
    file = exported(block, wave(1, 3), wave(1, 3))
    file.agrees_with(block, wave(4, 3), wave(4, 3))


@pytest.mark.parametrize("convention", ["valid", "full"])
@pytest.mark.parametrize("kind", ["max", "avg", "sum"])
def test_pooling_rounds_as_we_do_at_every_size(kind, convention, exported):
    windows = itertools.product([1, 2, 3], [1, 2, 3], [0, 1], [True, False])
    options = [{"kernel": k, "stride": s, "pad": p, "count_include_pad": c} for k, s, p, c in windows]
    block = block_of(
        lambda F, x: [F.Pooling(x, pool_type=kind, pooling_convention=convention, **o) for o in options]
    )
    file = exported(block, wave(1, 2, 6))
    for size in range(3, 9):
        file.agrees_with(block, wave(1, 2, size))


def test_padding_with_zeros_counts_in_a_maximum(exported):
    block = block_of(lambda F, x: F.Pooling(F.pad(x, "constant", (0, 0, 0, 0, 1, 1, 0, 1)), kernel=(3, 3)))
    exported(block, wave(1, 2, 4, 4)).agrees_with(block, wave(1, 2, 4, 4) - 2)


@pytest.mark.parametrize(
    ("make", "native"),
    [
        (lambda: rnn.LSTM(5, 2, bidirectional=True), "LSTM"),
        (lambda: rnn.GRU(5, 2, layout="NTC", dropout=0.5), "GRU"),
        (lambda: rnn.RNN(5, activation="relu", bidirectional=True), "RNN"),
        (lambda: rnn.LSTM(5, 2, projection_size=3, bidirectional=True), "Loop"),
        (lambda: rnn.LSTM(5, state_clip_min=-0.1, state_clip_max=0.1), "Loop"),
    ],
)
def test_recurrent_layers_take_any_length_and_batch(make, native, exported, tmp_path):
    layer = make()
    layer.initialize(mx.init.Normal(0.5))
    file = exported(layer, wave(4, 2, 3))
    file.agrees_with(layer, wave(7, 5, 3))
    assert native in {node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node}


@pytest.mark.parametrize("projection", [None, 3])
def test_recurrent_layers_honour_lengths(projection, exported):
    layer = rnn.LSTM(4, bidirectional=True, use_sequence_length=True, projection_size=projection)
    layer.initialize(mx.init.Normal(0.5))

    def run(F, x, lengths):
        out, states = layer(x, [F.ones((2, x.shape[1], size)) for size in (projection or 4, 4)], lengths)
        return [out, *states]

    block = block_of(run)
    block.layer = layer
    file = exported(block, wave(4, 2, 3), np.array([4, 2], "int32"))
    file.agrees_with(block, wave(5, 3, 3), np.array([1, 5, 0], "int32"))


def nested_loops(F, x):
    def row(step, total):
        sums, last = F.contrib.foreach(lambda item, state: (item + state, state * 0.5 + item), step, total)
        return sums / step.shape[0], last

    return list(F.contrib.foreach(row, x, F.zeros((x.shape[2],))))


def until_large(F, x):
    def step(value):
        return [value * 2], [F.abs(value) + 0.5]

    emitted, last = F.contrib.while_loop(lambda value: F.max(value) < 2, step, [x], max_iterations=6)
    return [*emitted, *last]


def growing(F, x):
    test, step = lambda value: F.sum(F.abs(value)) < 40, lambda value: ([], [F.concat(value, value, dim=0)])
    return F.contrib.while_loop(test, step, [x], max_iterations=5)[1][0] + 1


def branching(F, x):
    return F.contrib.cond(F.sum(x) > 0, lambda: F.exp(x), lambda: F.concat(x, x, dim=1)) * 2


@pytest.mark.parametrize("function", [nested_loops, until_large, growing, branching])
def test_control_flow_follows_values_and_sizes(function, exported):
    block = block_of(function)
    file = exported(block, wave(2, 3, 4))
    for shape, shift in itertools.product([(2, 3, 4), (4, 1, 2)], [-0.9, 0.9, 30]):
        file.agrees_with(block, wave(*shape) + shift)


@pytest.mark.parametrize(
    "options", [{}, {"id_index": 0, "topk": 20}, {"in_format": "center", "valid_thresh": 0.3}]
)
def test_suppression_of_many_boxes(options, exported):
    block, random = block_of(lambda F, x: F.contrib.box_nms(x, 0.3, **options)), np.random.default_rng(0)

    def boxes(*shape):
        low = random.random((*shape, 2))
        columns = [random.integers(-1, 3, (*shape, 1)), random.random((*shape, 1)).round(1), low]
        return np.concatenate([*columns, low + random.uniform(-0.1, 0.6, low.shape)], -1).astype("float32")

    file = exported(block, boxes(2, 30))
    for shape in [(3, 60), (1, 5)]:
        file.agrees_with(block, boxes(*shape))


def test_random_ops_draw_from_their_distributions(exported):
    def draws(F, x):
        count = x.shape[0]
        return F.random.uniform(2, 4, (count,)), F.random.normal(1, 3, (count,)), F.Dropout(x, 0.25, "always")

    uniform, normal, kept = exported(block_of(draws), np.ones(2, "float32"))(np.ones(50_000, "float32"))
    found = [uniform.mean(), uniform.std(), normal.mean(), normal.std(), kept.mean(), (kept == 0).mean()]
    np.testing.assert_allclose(found, [3, 3**-0.5, 1, 3, 1, 0.25], atol=0.08)


@pytest.mark.parametrize(
    "name",
    ["uniform", "normal", "gumbel", "laplace", "logistic", "exponential", "rayleigh", "weibull", "power"],
)
def test_numpy_samplers_have_the_quartiles_of_ours(name, tmp_path, opened):
    mx.use_dialect("2.0")

    class Net(mx.gluon.HybridBlock):
        def forward(self, x):
            return getattr(mx.np.random, name)(*[0.5] * (name in "uniform normal gumbel laplace logistic"), x)

    file, x = (
        opened(mx.onnx.export_block(Net(), mx.np.ones(2), tmp_path / "m.onnx")),
        np.full(50_000, 2, "float32"),
    )
    found, wanted = (
        np.percentile(each, [25, 50, 75]) for each in (file(x)[0], Net()(mx.np.array(x)).asnumpy())
    )
    np.testing.assert_allclose(found, wanted, atol=0.15)


@pytest.mark.parametrize("name", ["gammaln", "gamma", "digamma", "erfinv"])
def test_special_functions_match_scipy(name, exported):
    x = np.concatenate([np.linspace(-1, 1, 201), [0.999999, -7.5, -3, -2.01, 1e-6, 3, 29.5, np.nan]]).astype(
        "float32"
    )
    (found,) = exported(block_of(lambda F, x: getattr(F, name)(x)), x)(x)
    np.testing.assert_allclose(found, getattr(scipy.special, name)(x.astype("float64")), rtol=1e-6, atol=1e-7)


def test_solvers_pivot(exported):
    block = block_of(lambda F, x: [F.linalg.inverse(x), *F.linalg.slogdet(x)])
    matrices = np.random.default_rng(0).normal(size=(3, 6, 6)).astype("float32") * (
        1 - np.eye(6, dtype="float32")
    )
    file = exported(block, matrices[:2, :4, :4])
    for found, wanted in zip(file(matrices), [np.linalg.inv(matrices), *np.linalg.slogdet(matrices)]):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)
    assert [each.tolist() for each in file(np.ones((1, 3, 3), "float32"))[1:]] == [[0], [-np.inf]]


def test_a_plain_block_with_a_call_of_its_own(exported):
    class Net(mx.gluon.Block):
        def __init__(self):
            super().__init__()
            self.dense = nn.Dense(2)

        def __call__(self, x):
            return super().__call__(x, 3)

        def forward(self, x, times):
            return mx.nd.relu(self.dense(x)) * times

    net = Net()
    net.initialize()
    exported(net, wave(2, 3)).agrees_with(net, wave(5, 3))


@mx.operator.register("onnx_test_sign")
class SignProp(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        class Sign(mx.operator.CustomOp):
            def forward(self, is_train, req, in_data, out_data, aux):
                self.assign(out_data[0], req[0], mx.nd.array(np.sign(in_data[0].asnumpy())))

        return Sign()


def test_python_on_weights_is_run_and_functions_are_traced(exported):
    class Halve(mx.autograd.Function):
        def forward(self, x):
            return x * 0 if mx.autograd.is_training() else x / 2

    class Net(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(3, 2), init=mx.init.Normal())

        def hybrid_forward(self, F, x, weight):
            return Halve()(F.dot(x, F.Custom(weight, op_type="onnx_test_sign")))

    net = Net()
    net.initialize()
    net.hybridize()
    exported(net, wave(2, 3)).agrees_with(net, wave(4, 3))


def test_every_refusal_is_named_with_its_line_and_the_old_file_stays(exported, tmp_path):
    def function(F, x):
        signs = F.Custom(x, op_type="onnx_test_sign")
        factors, _ = F.contrib.foreach(lambda row, state: (F.linalg.gelqf(state)[0], state), signs + x, x)
        return factors, F.random.poisson_like(x)

    (tmp_path / "model.onnx").write_text("earlier")
    with pytest.raises(Unsupported) as raised:
        exported(block_of(function), wave(2, 2))
    line = function.__code__.co_firstlineno
    assert f"(onnx_test_sign) at test_models.py:{line + 1}: it runs Python code" in str(raised.value)
    for offset, name in [(2, "_linalg_gelqf"), (3, "_random_poisson_like")]:
        assert f"test_models.py:{line + offset}: ONNX has no counterpart of {name}" in str(raised.value)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_reading_a_value_is_named_with_its_line(exported):
    def function(F, x):
        return x if x.sum().asscalar() > 0 else -x

    with pytest.raises(
        Unsupported, match=f"reads a value at test_models.py:{function.__code__.co_firstlineno + 1}"
    ):
        exported(block_of(function), wave(2, 2))


@pytest.mark.parametrize(("dynamic", "words"), [({"x": [0]}, "no input 'x'"), ({"data": [2]}, "no axis 2")])
def test_wrong_axes(dynamic, words, exported):
    with pytest.raises(BadArgument, match=words):
        exported(nn.Flatten(), wave(2, 2), dynamic=dynamic)
