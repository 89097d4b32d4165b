from tests.ops.table import FLOATS, case, data, fixed

NAN, INF = float("nan"), float("inf")
AXES = ("", "axis=1", "axis=(0, -1), keepdims=True", "axis=1, exclude=True")
TIES = data([[3, 1, 3, 0], [2, 2, 0, 0]])

CASES = [
    *(case(f"F.{name}(a, {axes})", (2, 3, 2)) for name in ("sum", "mean", "max") for axes in AXES),
    *(case(f"F.{name}(a, axis=0)", (3, 2)) for name in ("min", "prod", "nansum", "nanprod")),
    *(
        case(f"F.{name}(a, axis=1)", data([[2, NAN, 3], [1, 4, 5]]), dtypes=FLOATS)
        for name in ("nansum", "nanprod")
    ),
    case("F.prod(a, axis=1)", data([[2, 0, 3], [0, 4, 0], [1, 2, 3]]), grad="numeric"),
    case("F.sum(a, axis=(0, 1), exclude=True)", (2, 2)),
    case("F.max(a, axis=1)", TIES, grad="mxnet"),
    case("[np.sum(a), np.mean(a, axis=0), np.max(a, axis=1), np.min(a)]", (2, 3), version="2.0", dtypes=()),
    case("F.norm(a)", (2, 3), dtypes=FLOATS),
    case("F.norm(a, ord=1, axis=1, keepdims=True)", (2, 3), dtypes=FLOATS),
    case("F.norm(a, 2, (0, 2))", (2, 3, 2), dtypes=FLOATS),
    case("F.moments(a, axes=(0, 2))", (2, 3, 2), dtypes=FLOATS),
    case("F.moments(a, axes=1, keepdims=True)", (2, 3), dtypes=FLOATS),
    case("[F.argmax(a, 1), F.argmin(a, axis=0, keepdims=True), F.argmax_channel(a)]", TIES, grad=False),
    case("[np.argmax(a), np.argmin(a, axis=1)]", TIES, grad=False),
    case("F.cumsum(a)", (2, 3)),
    case("F.cumsum(a, axis=0, dtype='float64')", (3, 2)),
    case("F.histogram(a, 3, (-1, 2))", (8,), grad=False, dtypes=("float64",)),
    case("F.histogram(a, b)", (8,), fixed([-1, 0, 0.5, 3]), grad=False, dtypes=()),
    case(
        "[F.all_finite(a), F.all_finite(b), F.multi_all_finite(a, b, num_arrays=2)]",
        fixed([1, 2]),
        fixed([INF]),
    ),
    case("F.multi_sum_sq(a, b, num_arrays=2)", (2, 2), (3,), grad=False, dtypes=FLOATS),
    case("[F.contrib.allclose(a, a), F.contrib.allclose(a, -a, atol=0.1)]", (3,), grad=False, dtypes=()),
    case("F.sort(a)", (2, 4), infers="a", grad="numeric"),
    case("F.sort(a, axis=0, is_ascend=False)", (3, 2), grad="numeric"),
    case("F.sort(a, axis=None)", (2, 2), grad="numeric"),
    case("[F.argsort(a), F.argsort(a, axis=0, is_ascend=False, dtype='int32')]", (3, 4), grad=False),
    case("F.argsort(a, axis=None)", (2, 2), grad=False),
    case("F.topk(a, k=2)", (2, 4), grad=False),
    case("F.topk(a, k=2, ret_typ='both')", (2, 4)),
    case("F.topk(a, axis=0, k=2, ret_typ='value', is_ascend=True)", (3, 2)),
    case("F.topk(a, axis=None, k=3, ret_typ='mask')", (2, 3), grad=False),
    case("npx.topk(a, k=0, dtype='int64')", (2, 3), grad=False),
]
