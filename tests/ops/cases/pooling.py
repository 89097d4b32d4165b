from tests.ops.table import case, floats

KINDS = ("pool_type='max'", "pool_type='avg'", "pool_type='sum'", "pool_type='lp', p_value=2")
WINDOWS = {
    "kernel=(3,), stride=(2,), pad=(1,)": (1, 2, 5),
    "kernel=(3, 2), stride=(2, 2), pad=(1, 0), pooling_convention='full'": (1, 1, 4, 5),
    "kernel=(2, 1, 2)": (1, 1, 3, 2, 3),
    "global_pool=True": (2, 2, 2, 3),
}

# MXNet gets the gradient of max pooling right only in train mode.
CASES = [
    *(
        case(f"F.Pooling(a, {kind}, {window})", shape, train=True)
        for kind in KINDS
        for window, shape in WINDOWS.items()
    ),
    case("F.Pooling(a, (3, 3), 'avg', pad=(1, 1), count_include_pad=False)", (1, 1, 3, 4), infers="a"),
    case(
        "F.Pooling(a, (3, 3), 'avg', stride=(2, 2), pad=(1, 1), count_include_pad=False, "
        "pooling_convention='full')",
        (1, 1, 4, 4),
    ),
    case("F.Pooling(a, (1,), 'avg', stride=(3,), pooling_convention='full')", (1, 2, 6), dtypes=()),
    case("F.Pooling(a, (2, 2), 'lp', p_value=1)", (1, 1, 3, 3)),
    case("F.Pooling(a, (2, 2), 'lp', p_value=3)", floats((1, 1, 3, 3), 0.5, 2)),
    case("F.Pooling(a, (2, 2), 'max', layout='NHWC')", (1, 3, 3, 2), infers="a"),
    case("F.Pooling(a, (2,), 'avg', layout='NWC', global_pool=True)", (2, 3, 2)),
    case("F.Pooling(F.round(a), (2, 2), 'max')", (1, 1, 3, 3), grad=False),
    case("npx.pooling(a, kernel=(2, 2), stride=(2, 2))", (1, 1, 4, 5), version="2.0", train=True),
    case("F.contrib.AdaptiveAvgPooling2D(a)", (2, 2, 2, 3)),
    case("F.contrib.AdaptiveAvgPooling2D(a, output_size=2)", (1, 2, 5, 3)),
    case("F.contrib.AdaptiveAvgPooling2D(a, output_size=(3, 4))", (1, 1, 5, 3)),
]
