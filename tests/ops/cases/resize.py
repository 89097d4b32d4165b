from tests.ops.table import FLOATS, case

RESIZE = "F.contrib.BilinearResize2D"
ROUNDINGS = ("to_even_down", "to_even_up", "to_odd_down", "to_odd_up")

CASES = [
    case(f"{RESIZE}(a, height=5, width=2)", (1, 2, 3, 4)),
    case(f"{RESIZE}(a, height=1, width=3)", (1, 1, 3, 1)),
    case(f"{RESIZE}(a, height=5, width=3, align_corners=False)", (1, 1, 3, 5)),
    case(f"{RESIZE}(a, height=1, width=3, align_corners=False)", (1, 1, 3, 2)),
    case(f"{RESIZE}(a, scale_height=2, scale_width=0.7)", (1, 1, 2, 10)),
    case(f"{RESIZE}(a, scale_height=2, scale_width=2)", (1, 1, 2, 2), infers="a"),
    case(f"{RESIZE}(a, scale_height=2, scale_width=1.5, mode='odd_scale')", (1, 1, 3, 4)),
    case(f"{RESIZE}(a, b, mode='like')", (1, 2, 2, 2), (1, 1, 3, 4)),
    *(case(f"{RESIZE}(a, mode='{mode}')", (1, 1, 3, 4)) for mode in ROUNDINGS),
    case("F.UpSampling(a, scale=2, sample_type='nearest')", (1, 2, 2, 3), infers="a"),
    case("F.UpSampling(a, b, scale=2, sample_type='nearest', num_args=2)", (1, 1, 2, 2), (1, 2, 1, 1)),
    case(
        "F.UpSampling(a, b, scale=2, sample_type='nearest', multi_input_mode='sum')",
        (1, 1, 1, 2),
        (1, 1, 2, 4),
    ),
    case(
        "F.UpSampling(a, b, scale=2, sample_type='bilinear', num_filter=2, num_args=2)",
        (1, 2, 2, 2),
        (2, 1, 4, 4),
        infers="a b",
    ),
    case(
        "F.UpSampling(a, b, scale=3, sample_type='bilinear', num_filter=1, num_args=2)",
        (1, 1, 2, 1),
        (1, 1, 5, 5),
    ),
    case("F.Crop(a, h_w=(2, 2), offset=(1, 0))", (1, 2, 3, 4), dtypes=FLOATS),
    case("F.Crop(a, b, center_crop=True)", (1, 1, 5, 4), (1, 1, 2, 2), dtypes=FLOATS),
]
