from tests.ops.table import case, data, floats

DEFORMABLE, MODULATED = "F.contrib.DeformableConvolution", "F.contrib.ModulatedDeformableConvolution"
GROUPED = (
    "kernel=(1, 2), stride=(2, 1), dilate=(1, 2), num_filter=2, "
    "num_group=2, num_deformable_group=2, no_bias=True"
)

CASES = [
    case("F.BilinearSampler(a, b)", (2, 2, 3, 4), floats((2, 2, 2, 3), -1.4, 1.4)),
    case("F.GridGenerator(a, 'affine', (2, 3))", (2, 6), infers="a"),
    case("F.GridGenerator(a, 'warp')", (1, 2, 2, 3), infers="a"),
    case(
        "F.SpatialTransformer(a, b, (2, 3), 'affine', 'bilinear')",
        (2, 1, 3, 4),
        floats((2, 6), -0.8, 0.8),
        infers="b",
    ),
    case(
        f"{DEFORMABLE}(a, b, c, d, kernel=(2, 2), num_filter=2)",
        (2, 1, 3, 3),
        (2, 8, 2, 2),
        (2, 1, 2, 2),
        (2,),
        infers="a b c d",
    ),
    # Offsets of 0, as training starts with, put every tap on a pixel, where the slope has two sides.
    case(
        f"{DEFORMABLE}(a, b, c, kernel=(2, 2), pad=(1, 0), num_filter=1, no_bias=True)",
        (1, 1, 2, 3),
        data([[[[0, 0]] * 3] * 8]),
        (1, 1, 2, 2),
        grad="mxnet",
        dtypes=(),
    ),
    case(f"{DEFORMABLE}(a, b, c, {GROUPED})", (1, 4, 3, 4), floats((1, 8, 2, 2), -1, 1), (2, 2, 1, 2)),
    case(
        f"{MODULATED}(a, b, c, d, e, kernel=(2, 2), pad=(1, 0), num_filter=2)",
        (1, 2, 2, 3),
        (1, 8, 3, 2),
        (1, 4, 3, 2),
        (2, 2, 2, 2),
        (2,),
        infers="a b c d e",
    ),
    case(f"{MODULATED}(a, b, c, d, {GROUPED})", (1, 4, 3, 4), (1, 8, 2, 2), (1, 4, 2, 2), (2, 2, 1, 2)),
    case("F.Correlation(a, b, pad_size=1)", (1, 2, 2, 3), (1, 2, 2, 3), infers="a b"),
    case("F.Correlation(a, b, 3, 2, 2, 2, 2, False)", (1, 1, 5, 4), (1, 1, 5, 4)),
]
