from tests.ops.table import case

CASES = [
    case(
        "F.Convolution(a, b, c, kernel=(3,), num_filter=2, pad=(1,))",
        (2, 2, 4),
        (2, 2, 3),
        (2,),
        infers="a b c",
    ),
    case(
        "F.Convolution(a, b, c, kernel=(2, 3), stride=(2, 1), pad=(1, 0), num_filter=2)",
        (1, 2, 4, 4),
        (2, 2, 2, 3),
        (2,),
        infers="b c",
    ),
    case(
        "F.Convolution(a, b, kernel=(2, 2), dilate=(2, 1), num_filter=4, num_group=2, no_bias=True)",
        (2, 2, 4, 3),
        (4, 1, 2, 2),
        infers="a b",
    ),
    case(
        "F.Convolution(a, b, kernel=(2, 1, 2), num_filter=1, no_bias=True)", (1, 2, 3, 2, 3), (1, 2, 2, 1, 2)
    ),
    case(
        "npx.convolution(a, b, c, kernel=(1, 1), stride=(2, 2), num_filter=2)",
        (1, 2, 3, 3),
        (2, 2, 1, 1),
        (2,),
    ),
    case("F.Deconvolution(a, b, kernel=(3,), stride=(2,), num_filter=2)", (2, 1, 3), (1, 2, 3), infers="a b"),
    case(
        "F.Deconvolution(a, b, c, kernel=(3, 2), stride=(2, 2), pad=(1, 0), adj=(1, 0), num_filter=2, "
        "no_bias=False)",
        (1, 2, 2, 2),
        (2, 2, 3, 2),
        (2,),
        infers="a b c",
    ),
    case(
        "F.Deconvolution(a, b, kernel=(2, 2), dilate=(2, 1), num_filter=4, num_group=2)",
        (1, 2, 2, 2),
        (2, 2, 2, 2),
        infers="a b",
    ),
    case(
        "F.Deconvolution(*(F.cast(x, 'float64') for x in (a, b)), kernel=(3, 3), stride=(2, 2), "
        "target_shape=(4, 5), num_filter=1)",
        (1, 1, 3, 3),
        (1, 1, 3, 3),
        infers="b",
    ),
    case(
        "npx.deconvolution(a, b, kernel=(2, 1, 2), stride=(1, 2, 2), num_filter=1, no_bias=True)",
        (1, 2, 2, 2, 2),
        (2, 1, 2, 1, 2),
        version="2.0",
    ),
    case("F.im2col(a, kernel=(2, 2), stride=(2, 1), pad=(1, 0))", (1, 2, 3, 3)),
    case("F.im2col(a, kernel=(2, 1), dilate=(2, 1))", (2, 2, 4, 1)),
    case("F.col2im(a, output_size=(3, 3), kernel=(2, 2))", (1, 8, 4), infers="a"),
    case("F.col2im(a, (4, 1), (3, 1), stride=(2, 1), pad=(1, 0))", (2, 3, 2)),
]
