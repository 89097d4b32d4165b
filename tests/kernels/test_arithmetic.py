"""Elementwise chains, reductions, products, norms and recurrent layers, against the reference."""

import math

import numpy as np
import pytest

import runtime as mx

pytestmark = pytest.mark.usefixtures("vectors")

SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 88.7, 89.0, -87.0, -104.0, 1e-40, 3e38, -3e38]
SWEEP = np.concatenate([SPECIAL, np.linspace(-30, 30, 1201), np.geomspace(1e-30, 1e30, 500)]).astype(
    "float32"
)
FUNCTIONS = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": np.vectorize(math.erf),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_polynomials_are_within_a_few_roundings(paths, name):
    block = mx.gluon.nn.HybridLambda(name)
    block.hybridize()
    x = np.concatenate([SWEEP, -SWEEP])
    with paths.using("tuned"), np.errstate(all="ignore"):
        found, expected = (
            block(mx.nd.array(x)).asnumpy(),
            FUNCTIONS[name](x.astype("float64")).astype("float32"),
        )
    assert paths.kernels == ["loop"]
    np.testing.assert_allclose(found, expected, rtol=5e-7, atol=1e-38)


def test_elementwise_ops_treat_special_values_as_the_reference_does(paths):
    def function(F, x, y):
        unary = (
            "abs sign floor ceil trunc square sqrt rsqrt reciprocal negative logical_not relu softsign log2"
        )
        binary = "add sub mul div maximum minimum equal not_equal greater greater_equal lesser lesser_equal"
        return [
            *(getattr(F, name)(x) for name in unary.split()),
            *(getattr(F, f"broadcast_{name}")(x, y) for name in binary.split()),
            *(F.LeakyReLU(x, act_type=kind) for kind in ("leaky", "elu", "selu", "gelu")),
            *(F.Activation(x, kind) for kind in ("softrelu", "mish", "log_sigmoid")),
            *(
                F.clip(x, -1, 2),
                F.hard_sigmoid(x),
                F.smooth_l1(x, 2),
                x**3,
                x**-0.5,
                2 / x,
                F.maximum(x, np.nan),
            ),
            F.where(x, -x, x * x),
        ]

    values = np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 2.5, -0.3], "float32")
    paths.check(function, values[:, None], values[None], tolerance=1e-6)


def test_a_chain_is_one_loop(paths):
    paths.check(lambda F, x: 0.5 * x * (1 + F.tanh(0.8 * (x + 0.04 * x * x * x))), (301, 203))
    assert paths.kernels == ["loop"]


def test_broadcasts_and_views(paths):
    def function(F, x, y):
        parts = F.split(F.broadcast_mul(x, y).transpose((2, 0, 1)), 2, axis=1)
        joined = F.concat(F.flip(parts[1], 2) + 1, parts[0], dim=2).reshape((0, -1))
        return F.stack(joined, F.exp(joined), axis=1).slice((1, 0, None), (None, 2, None), (2, 1, -3)), x

    paths.check(function, (4, 1, 19), (1, 5, 19), train=True)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((5, 3, 37), 2), ((5, 3, 37), (0, 2)), ((1200, 21), 0), ((3, 20011), None), ((4, 1), 1)],
)
def test_reductions(paths, shape, axis):
    def function(F, x):
        return F.mean(F.square(x), axis), F.max(x, axis), F.min(x, axis, keepdims=True)

    paths.check(function, paths.array(shape, spoiled=True))
    paths.check(function, shape, train=True)


@pytest.mark.parametrize(("shape", "axis"), [((7, 45), -1), ((3, 5, 18), 1), ((40, 3), 1)])
def test_softmax_and_layer_norm(paths, shape, axis):
    def function(F, x, gamma, beta):
        return (
            F.softmax(x, axis=axis, temperature=2),
            F.log_softmax(x, axis=axis),
            F.LayerNorm(x, gamma, beta, axis=axis),
        )

    paths.check(function, paths.array(shape, spoiled=True), (shape[axis],), (shape[axis],))
    paths.check(function, shape, (shape[axis],), (shape[axis],), train=True)


def test_softmax_of_what_is_valid(paths):
    def function(F, x, lengths, mask):
        masked = mx.npx.masked_log_softmax(x.as_np_ndarray(), mask.as_np_ndarray(), axis=1)
        return F.softmax(x, lengths, use_length=True), masked.as_nd_ndarray()

    lengths, mask = np.array([[0, 19, 4], [7, 1, 30]], "int32"), paths.array((2, 3, 1)) > 0
    paths.check(function, paths.array((2, 3, 19), spoiled=True), lengths, mask, native=False)
    assert paths.kernels.count("reference") == 3  # two casts, and the positions once


def test_padding_and_repeating_keep_the_layout(paths):
    def function(F, x, w):
        y = F.Convolution(x, w, kernel=(1, 1), num_filter=5, no_bias=True)
        return F.UpSampling(F.pad(y, "constant", (0, 0, 0, 0, 1, 0, 2, 1), 3), scale=2, sample_type="nearest")

    paths.check(function, (2, 3, 4, 3), (5, 3, 1, 1), train=True)


@pytest.mark.parametrize("train", [False, True])
@pytest.mark.parametrize("attributes", [{"fix_gamma": False}, {"axis": -1}, {"use_global_stats": True}])
def test_batch_norm_and_its_moving_statistics(paths, attributes, train):
    def function(F, x, *vectors):
        return F.relu(F.BatchNorm(x, *vectors, **attributes))

    paths.check(
        function, paths.array((3, 19, 4, 19)) + 5, (19,), (19,), (19,), paths.array(19) ** 2, train=train
    )


@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [(1, 33, 70), (13, 1, 5), (37, 65, 129), (16, 40, 64), (9, 20, 1), (5, 5000, 7)],
)
def test_dense(paths, rows, depth, columns):
    def function(F, x, w, b, residual):
        return F.tanh(F.FullyConnected(x, w, b, num_hidden=columns) * 0.1 + residual)

    shapes = (columns, depth), (columns,), (rows, columns)
    paths.check(function, paths.array((rows, depth), spoiled=True), *shapes)
    paths.check(function, (rows, depth), *shapes, train=True, tolerance=1e-4)


def test_a_layer_with_all_that_follows_it_is_one_kernel(paths):
    def function(F, x, w, b, *vectors):
        y = F.BatchNorm(F.FullyConnected(x, w, b, num_hidden=24), *vectors, fix_gamma=False)
        return F.LeakyReLU(y + x, act_type="gelu")

    paths.check(function, (11, 24), (24, 24), (24,), (24,), (24,), (24,), paths.array(24) ** 2)
    assert paths.launched[-1] == ["product"]


@pytest.mark.parametrize("flips", [(False, False), (True, True), (False, True)])
def test_batch_dot(paths, flips):
    left, right = [(3, 2, *sizes[:: -1 if flip else 1]) for sizes, flip in zip([(7, 18), (18, 21)], flips)]
    paths.check(lambda F, a, b: F.batch_dot(a, b, *flips), left, right, train=True)


@pytest.mark.parametrize(("mode", "gates", "sides"), [("lstm", 4, 1), ("gru", 3, 2), ("rnn_tanh", 1, 1)])
def test_recurrent_layers(paths, mode, gates, sides):
    def function(F, x, weights, *states):
        settings = {"state_size": 9, "num_layers": 1, "bidirectional": sides == 2, "state_outputs": True}
        return list(F.RNN(x, weights, *states, mode=mode, **settings))

    shapes = [(sides * gates * 9 * (5 + 9 + 2),), *[(sides, 3, 9)] * (1 + (mode == "lstm"))]
    paths.check(function, paths.array((4, 3, 5), spoiled=True), *shapes)
    paths.check(function, (4, 3, 5), *shapes, train=True)


@pytest.mark.parametrize("seed", range(40))
def test_a_recurrent_layer_of_any_length_takes_two_launches_a_step(paths, seed):
    random = np.random.default_rng(seed)
    mode = ["lstm", "gru", "rnn_tanh", "rnn_relu"][seed % 4]
    steps, batch, size = (int(random.choice(each)) for each in ([1, 2, 3, 4, 9], [1, 2, 17], [1, 5, 16]))
    sides, layers, is_masked = int(random.integers(1, 3)), int(random.integers(1, 3)), random.random() < 0.4
    settings = {"state_size": size, "num_layers": layers, "bidirectional": sides == 2, "p": 0.3}
    settings |= {"state_outputs": bool(random.integers(2)), "use_sequence_length": bool(is_masked)}
    if mode == "lstm" and seed % 8:
        settings |= {"lstm_state_clip_min": -0.5, "lstm_state_clip_max": 0.4, "lstm_state_clip_nan": True}
    rows = {"lstm": 4, "gru": 3}.get(mode, 1) * size * sides
    weights = paths.array((rows * (3 + (layers - 1) * sides * size + layers * (size + 2)),)) * 0.3
    states = [(layers * sides, batch, size)] * (1 + (mode == "lstm"))
    lengths = [random.integers(steps + 1, size=batch).astype("float32")] * is_masked

    def function(F, *inputs):
        out = F.RNN(*inputs, mode=mode, **settings)
        return list(out) if settings["state_outputs"] else out

    paths.check(
        function, (steps, batch, 3), weights, *states, *lengths, train=True, native=False, tolerance=1e-4
    )
    short = len(paths.kernels)
    paths.check(
        function, (steps + 10, batch, 3), weights, *states, *lengths, train=True, native=False, tolerance=1e-4
    )
    if batch > 2 and size > 1:
        assert abs(len(paths.kernels) - short - 10 * 4 * sides * layers) <= 8
