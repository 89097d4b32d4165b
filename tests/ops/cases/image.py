from tests.ops.table import case, floats, indices


def pixels(*shape):
    return floats(shape, 0, 255)


def retouch(call, *shape, **options):
    return case(
        f"F.image.{call}", pixels(*shape or (3, 4, 3)), grad=False, dtypes=(), tolerance=1e-3, **options
    )


CASES = [
    case("F.image.to_tensor(a)", indices((2, 3, 3), 256, dtype="uint8")),
    case("F.image.to_tensor(a)", pixels(2, 2, 3, 1), grad=False, dtypes=()),
    case(
        "F.image.normalize(a, mean=(0.1, 0.2, 0.3), std=(1, 2, 4))",
        (3, 2, 2),
        dtypes=("float64",),
    ),
    case("F.image.normalize(a, 0.5, 2)", (2, 1, 2, 2), dtypes=("float64",)),
    case("F.image.crop(a, 1, 0, 2, 3)", (4, 4, 1)),
    case("F.image.crop(a, x=0, y=1, width=1, height=2)", (2, 3, 2, 3)),
    *[
        retouch(f"resize(a, {size}, interp={method})", 5, 7, 1)
        for method in range(5)
        for size in ((3, 2), (9, 6), (4, 8))
    ],
    retouch("resize(a, 3, keep_ratio=True)", 4, 7, 3),
    retouch("resize(a, 3)", 2, 4, 5, 1),
    retouch("flip_left_right(a)"),
    retouch("flip_top_bottom(a)", 4, 3, 3),
    retouch("random_flip_left_right(a)", random=True),
    retouch("random_flip_top_bottom(a)", random=True),
    retouch("random_brightness(a, 1.5, 1.5)"),
    retouch("random_contrast(a, 0.5, 0.5)"),
    retouch("random_saturation(a, 0.5, 0.5)", random=True),  # MXNet takes gray from blue alone.
    retouch("random_hue(a, 0.2, 0.2)"),
    retouch("random_color_jitter(a, 0.1, 0.2, 0.3, 0.1)", random=True),
    retouch("adjust_lighting(a, (0.1, -0.2, 0.3))"),
    retouch("random_lighting(a, 0.1)", random=True),
]
