"""Quantized graphs as MXNet writes them, against integer arithmetic in NumPy."""

import json
import pickle

import numpy as np
import pytest
from scipy.signal import correlate

import runtime as mx
from runtime import nd
from runtime.core.errors import DtypeConflict, Unsupported

RANDOM = np.random.RandomState(0)
BYTES, OTHERS = RANDOM.randint(-127, 128, (2, 2, 2, 4, 4))


def ranged(values, limit, dtype="int8"):
    return [nd.array(values, dtype=dtype), nd.array([-limit * (dtype == "int8")]), nd.array([limit])]


def variables(count):
    return [{"op": "null", "name": f"v{index}", "inputs": []} for index in range(count)]


def loaded(op, count, attrs, body=None):
    node = {
        "op": op,
        "name": "quantized_x",
        "attrs": attrs,
        "inputs": [[index, 0, 0] for index in range(count)],
    }
    node |= {} if body is None else {"subgraphs": [json.loads(body.tojson())]}
    return mx.sym.load_json(json.dumps({"nodes": [*variables(count), node], "heads": [[count, 0, 0]]}))


def run(symbol, arrays):
    twin = pickle.loads(pickle.dumps(symbol))  # It goes through the writer and the reader.
    return twin.eval(**{f"v{index}": each for index, each in enumerate(arrays)})[0].asnumpy()


def convolved(data, filters):
    padded = np.pad(data, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return np.array([[correlate(x, each, "valid", "direct")[0] for each in filters] for x in padded])


@pytest.mark.parametrize("op", ["_sg_mkldnn_conv", "_sg_onednn_conv"])
def test_a_fused_convolution_folds_its_norm_and_adds_its_sum(op):
    body = mx.sym.Convolution(mx.sym.var("x"), kernel=(3, 3), pad=(1, 1), num_filter=2, no_bias=True)
    body = mx.sym.Activation(mx.sym.BatchNorm(body, eps=0, fix_gamma=False) + mx.sym.var("sum"), "relu")
    flags = dict.fromkeys(["quantized", "with_bn", "with_sum", "with_postsum_act"], "true")
    symbol = loaded(op, 11, flags | {"min_calib_range": "0", "max_calib_range": "6"}, body)
    weight, (gamma, beta, mean, variance) = RANDOM.randn(2, 2, 3, 3), RANDOM.uniform(0.5, 2, (4, 2))
    weight[:, 0, 0, 0] = 4
    (x, *x_range), (addend, *sum_range) = ranged(BYTES, 1), ranged(OTHERS + 127, 3, "uint8")
    found = run(
        symbol, [x, *map(nd.array, [weight, gamma, beta, mean, variance]), addend, *x_range, *sum_range]
    )
    factor = gamma / np.sqrt(variance)
    step = (4 * factor / 127.5 / 127.5)[:, None, None]
    sums = convolved(BYTES, np.minimum(np.rint(weight / 4 * 127.5), 127))
    real = (sums + np.rint((beta - mean * factor)[:, None, None] / step)) * step + (OTHERS + 127) * 3 / 255.5
    assert found.dtype == np.uint8 and symbol.list_auxiliary_states() == ["v4", "v5"]
    np.testing.assert_array_equal(found, np.clip(np.rint(real * 255.5 / 6), 0, 255))


def test_a_fused_dense_layer_gives_floats_or_sums():
    body = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=2, no_bias=True)
    (x, *x_range), (w, *w_range) = ranged(BYTES, 1), ranged(OTHERS.reshape(2, -1), 2)
    sums = BYTES.reshape(2, -1) @ OTHERS.reshape(2, -1).T
    for floats, wanted in [("False", sums), ("True", sums * 2 / 127.5**2)]:
        attrs = {"quantized": "True", "enable_float_output": floats}
        symbol = loaded("_sg_mkldnn_fully_connected", 6, attrs, body)
        np.testing.assert_allclose(run(symbol, [x, w, *x_range, *w_range]), wanted, rtol=1e-6)
    assert symbol.infer_shape(v0=(5, 7))[0] == [(5, 7), (2, 7), *[(1,)] * 4]
    with pytest.raises(DtypeConflict, match="int8 or uint8"):
        run(symbol, [x.astype("float32"), w, *x_range, *w_range])


def test_a_region_that_holds_an_unknown_chain_is_refused_by_name():
    body = mx.sym.softmax(mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=2, no_bias=True))
    with pytest.raises(Unsupported, match="with softmax"):
        run(loaded("_sg_mkldnn_fully_connected", 6, {"quantized": "True"}, body), [nd.ones(1)] * 6)


def test_a_plain_convolution_puts_its_bias_on_the_scale_of_the_sums():
    filters = OTHERS[:, :, :3, :3]
    parts = ranged(BYTES, 1), ranged(filters, 127.5), ranged([10, -20], 2.01)
    arrays = [part[0] for part in parts] + [end for part in parts for end in part[1:]]
    found = nd.contrib.quantized_conv(*arrays, kernel=(3, 3), pad=(1, 1), num_filter=2)[0]
    np.testing.assert_array_equal(found.asnumpy(), convolved(BYTES, filters) + [[[20]], [[-40]]])


def test_concat_and_multiply_rescale():
    (a, *a_range), (b, *b_range) = ranged([-100, 100], 1), ranged([0, 200], 4, "uint8")
    joined, low, high = nd.contrib.quantized_concat(a, b, *a_range, *b_range, dim=0, num_args=2)
    assert (joined.asnumpy().tolist(), low.asscalar(), high.asscalar()) == ([-25, 25, 0, 100], -1, 4)
    product = nd.contrib.quantized_elemwise_mul(
        a, a, *a_range, *a_range, min_calib_range=0, max_calib_range=2.02
    )
    assert product[0].asnumpy().tolist() == [38, 38]  # 38.8, which MXNet truncates


@pytest.mark.parametrize(
    ("op", "attrs", "wanted"),
    [
        ("_contrib_quantized_reshape", {"shape": "(0, -1)"}, BYTES.reshape(2, -1)),
        ("_npx_quantized_reshape", {"newshape": "[-2, -1]"}, BYTES.reshape(2, -1)),
        ("_contrib_quantized_transpose", {}, BYTES.T),
        ("_npx_quantized_transpose", {"axes": "[0, 2, 3, 1]"}, BYTES.transpose(0, 2, 3, 1)),
    ],
)
def test_layout_ops_move_the_bytes(op, attrs, wanted):
    np.testing.assert_array_equal(run(loaded(op, 3, attrs), ranged(BYTES, 1)), wanted)


def test_fused_products_are_those_of_the_dequantized_inputs():
    packed, weights = (
        ranged(RANDOM.randint(-127, 128, (3, 2, 12)), 2),
        ranged(OTHERS.reshape(4, 4, 4)[:, :3, :3], 1),
    )
    for op, plain, parts, attrs in [
        ("_sg_mkldnn_selfatt_qk", nd.contrib.interleaved_matmul_selfatt_qk, [packed], {"heads": 2}),
        (
            "_sg_mkldnn_selfatt_valatt",
            nd.contrib.interleaved_matmul_selfatt_valatt,
            [packed, weights],
            {"heads": 2},
        ),
        ("_sg_onednn_batch_dot", nd.batch_dot, [packed, packed], {"transpose_b": True}),
    ]:
        floats = [nd.contrib.dequantize(*part) for part in parts]
        arrays = [part[0] for part in parts] + [end for part in parts for end in part[1:]]
        flags = {"quantized": "True", "enable_float_output": "True"}
        for symbol, given in [
            (loaded(op, len(arrays), attrs | flags), arrays),
            (loaded(op, len(parts), attrs), floats),
        ]:
            np.testing.assert_allclose(run(symbol, given), plain(*floats, **attrs).asnumpy(), atol=1e-5)


def test_attention_in_2_0_is_batch_major():
    packed, weights = RANDOM.randint(-127, 128, (2, 4, 18)), OTHERS
    queries, keys, values = (each.reshape(2, 4, 2, 3) for each in np.split(packed, 3, axis=-1))
    (x, *x_range), (w, *w_range) = ranged(packed, 1), ranged(weights, 1)
    attrs = {"quantized": "True", "heads": "2"}
    scores = run(loaded("_sg_onednn_selfatt_qk", 3, attrs), [x, *x_range])
    np.testing.assert_array_equal(scores, np.einsum("bqhd,bkhd->bhqk", queries, keys))
    mixed = run(loaded("_sg_onednn_selfatt_valatt", 6, attrs), [w, x, *w_range, *x_range])
    np.testing.assert_array_equal(mixed, np.einsum("bhqk,bkhd->bqhd", weights, values).reshape(2, 4, 6))


def test_an_array_of_zeros_stays_zero():
    assert not nd.contrib.dequantize(*nd.contrib.quantize_v2(nd.zeros(3))).asnumpy().any()
