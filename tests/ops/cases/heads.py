from tests.ops.table import FLOATS, case, fixed, indices


def head(expression, *inputs, **options):
    return case(expression, *inputs, **{"grad": "mxnet", "dtypes": (), "train": True} | options)


def ctc(options, *inputs, **more):
    return case(f"F.CTCLoss({options})", (5, 2, 4), *inputs, dtypes=(), train=True, **more)


LABELS, PIXELS = fixed([2, 0, 1]), fixed([[2, 0], [1, 1]])
NORMALIZATIONS = [f"normalization='{each}'" for each in ("null", "batch", "valid")]

CASES = [
    head("F.SoftmaxOutput(a, b)", (3, 4), LABELS, infers="a b"),
    head("F.SoftmaxOutput(a, b)", (3, 1, 4), fixed([[2], [0], [1]]), infers="b"),
    head("F.SoftmaxOutput(a, b, grad_scale=2, smooth_alpha=0.1)", (3, 4), LABELS),
    *(
        head(f"F.SoftmaxOutput(a, b, use_ignore=True, ignore_label=0, {each})", (3, 4), LABELS)
        for each in NORMALIZATIONS
    ),
    *(
        head(
            f"F.SoftmaxOutput(a, b, multi_output=True, use_ignore=True, ignore_label=0, {each})",
            (2, 3, 2),
            PIXELS,
        )
        for each in NORMALIZATIONS
    ),
    head("F.SoftmaxOutput(a, b, ignore_label=0, normalization='valid')", (3, 4), LABELS),
    head("F.SoftmaxOutput(a, b, preserve_shape=True, normalization='batch')", (2, 2, 3), PIXELS, infers="b"),
    head("F.SoftmaxOutput(a, b, grad_scale=2)", (2, 2), fixed([[0.2, 0.8], [1, 0]]), exports=False),
    head("F.LinearRegressionOutput(a, b)", (2, 2), PIXELS, infers="a b"),
    head("F.LinearRegressionOutput(a, b, grad_scale=3)", (3, 1), LABELS, infers="b"),
    head("F.LinearRegressionOutput(a, b)", (3,), LABELS, infers="b"),
    head("F.MAERegressionOutput(a, b)", (2, 2), PIXELS),
    head("F.LogisticRegressionOutput(a, b)", (2, 3), indices((2, 3), 2)),
    head("F.SVMOutput(a, b)", (3, 4), LABELS, infers="b"),
    head("F.SVMOutput(a, b, margin=0.5, regularization_coefficient=2, use_linear=True)", (3, 4), LABELS),
    *(
        head(f"F.MakeLoss(a, grad_scale=2, valid_thresh=0.5, {each})", (2, 3), dtypes=FLOATS)
        for each in NORMALIZATIONS
    ),
    head("F.make_loss(a)", (2, 3), infers="a"),
    case("F.softmax_cross_entropy(a, b.astype(a.dtype))", (3, 4), LABELS, dtypes=()),
    ctc("a, b", fixed([[1, 2, 2], [3, 0, 0]])),
    ctc("a, b", fixed([[0, 0], [2, 1]], "int32")),
    ctc("a, b, blank_label='last'", fixed([[0, 1, 0], [2, -1, -1]])),
    ctc("a, b, c, use_data_lengths=True", fixed([[1, 2], [3, 3]]), fixed([5, 3]), infers="c"),
    ctc("a, b, c, d, True, True, 'last'", fixed([[0, 1, 2], [2, 2, 1]]), fixed([4, 5]), fixed([2, 3])),
    # The first label cannot fit, and MXNet leaves its gradient uninitialized.
    ctc("a, b, c, use_data_lengths=True", fixed([[1, 1, 1], [3, 1, 0]]), fixed([4, 4]), grad="numeric"),
]

# MXNet's own function for arrays cannot be given this op's moving average.
TESTED_ELSEWHERE = {"tests/nn/test_behaviour.py": "IdentityAttachKLSparseReg"}
