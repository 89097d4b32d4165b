"""The int8 ops that MXNet 1.9 can call on arrays, and gets right."""

from tests.ops.table import case, fixed, indices


def int8(*shape):
    return indices(shape, 128, -127, "int8")


def uint8(*shape):
    return indices(shape, 256, 0, "uint8")


def span(low, high):
    return fixed([low]), fixed([high])


def quantized(expression, *inputs, **options):
    return case(f"F.contrib.{expression}", *inputs, grad=False, dtypes=(), **options)


SUMS = indices((3, 5), 2**30, -(2**30), "int32")
DENSE = int8(3, 6), int8(3)
DENSE_RANGES = *span(-0.8, 0.8), *span(-0.3, 0.3)
PAIR = "(a, b, c, d, e, f"
IMAGE = int8(2, 2, 4, 4), *span(-1, 2)

CASES = [
    quantized("quantize(a, b, c)", (4, 50), *span(0, 1.5)),
    quantized("quantize(a, b, c, out_type='int8')", (4, 50), *span(-1, 2.5)),
    quantized("quantize_v2(a)", (4, 5)),
    quantized("quantize_v2(a, out_type='auto', min_calib_range=0, max_calib_range=1.7)", (4, 5)),
    quantized("quantize_v2(a, out_type='auto', min_calib_range=-1, max_calib_range=1.7)", (4, 5)),
    quantized("quantize_v2(a)", int8(5)),
    quantized("dequantize(a, b, c)", int8(6), *span(-1, 2)),
    quantized("dequantize(a, b, c)", uint8(6), *span(0, 2)),
    quantized("requantize(a, b, c)", SUMS, *span(-8, 8)),
    quantized("requantize(a, b, c, min_calib_range=-1, max_calib_range=3)", SUMS, *span(-8, 8)),
    quantized("requantize(a, b, c, 'auto', 0, 3)", SUMS, *span(-8, 8)),
    quantized("quantized_act(a, b, c, act_type='relu')", *IMAGE),
    quantized("quantized_flatten(a, b, c)", *IMAGE),
    quantized("quantized_pooling(a, b, c, kernel=(2, 2), stride=(2, 2))", *IMAGE),
    quantized("quantized_pooling(a, b, c, kernel=(3, 3), pad=(1, 1), pool_type='avg')", *IMAGE),
    quantized(
        "quantized_fully_connected(a, b, c, d, e, f, g, h, i, num_hidden=3)",
        *(int8(2, 6), *DENSE, *span(-1, 2), *DENSE_RANGES),
    ),
    quantized(
        "quantized_fully_connected(a, b, c, d, e, f, g, h, i, num_hidden=3)",
        *(uint8(2, 6), *DENSE, *span(0, 2), *DENSE_RANGES),
    ),
    quantized(f"quantized_elemwise_add{PAIR})", int8(5), int8(5), *span(-1, 1), *span(-2, 4)),
    quantized(
        f"quantized_elemwise_add{PAIR}, min_calib_range=0, max_calib_range=4)",
        *(uint8(5), uint8(5), *span(0, 1), *span(0, 4)),
    ),
    quantized(
        "quantized_batch_norm(a, d, e, f, g, b, c, fix_gamma=False, min_calib_range=-3, max_calib_range=3)",
        *(*IMAGE, fixed([2, 0.5]), fixed([0.1, -0.2]), fixed([0.3, 0]), fixed([4, 1])),
    ),
    quantized(
        "quantized_embedding(a, b, c, d, input_dim=5, output_dim=3)",
        indices((4,), 5),
        int8(5, 3),
        *span(-1, 1),
    ),
]
TESTED_ELSEWHERE = {
    "tests/precision/test_int8_files.py": """_contrib_quantized_concat _contrib_quantized_conv
    _contrib_quantized_elemwise_mul _contrib_quantized_reshape _contrib_quantized_transpose
    _npx_quantized_reshape _npx_quantized_transpose _sg_mkldnn_selfatt_qk _sg_mkldnn_selfatt_valatt
    _sg_onednn_batch_dot _sg_onednn_selfatt_qk _sg_onednn_selfatt_valatt""",
}
