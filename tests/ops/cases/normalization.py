from tests.ops.table import case, fixed

STATISTICS = fixed([0.5, -0.25, 0]), fixed([1.5, 0.5, 2])


def batch_norm(call, shape=(2, 3, 2), **options):
    # The vectors stay float32 beside float16 data, which one dtype for all inputs cannot express.
    return case(call, shape, (3,), (3,), *STATISTICS, dtypes=(), grad="mxnet", **options)


CASES = [
    batch_norm("F.BatchNorm(a, b, c, d, e)", infers="a b c d e"),
    batch_norm("F.BatchNorm(a, b, c, d, e, fix_gamma=False)"),
    batch_norm("F.BatchNorm(a, b, c, d, e, fix_gamma=False, eps=0.1)", train=True),
    batch_norm("F.BatchNorm(a, b, c, d, e, fix_gamma=False, use_global_stats=True)", train=True),
    batch_norm("F.BatchNorm(a, b, c, d, e, axis=-1)", (2, 2, 3), train=True),
    batch_norm("npx.batch_norm(a, b, c, d, e, fix_gamma=False)", (4, 3), train=True),
    case(
        "F.BatchNorm(a, b, c, d, e, output_mean_var=True)",
        (4, 3),
        (3,),
        (3,),
        *STATISTICS,
        train=True,
        grad=False,
        dtypes=(),
    ),
    case(
        "F.BatchNorm(a, b, c, F.zeros_like(c), F.ones_like(c), fix_gamma=False)",
        (4, 3),
        (3,),
        (3,),
        train=True,
        grad="numeric",
        dtypes=(),
        traces=False,
    ),
    batch_norm("F.contrib.BatchNormWithReLU(a, b, c, d, e, fix_gamma=False)", (2, 3, 2, 2), train=True),
    batch_norm("F.contrib.SyncBatchNorm(a, b, c, d, e, fix_gamma=False, key='x')", (2, 3, 2, 1)),
    batch_norm("F.contrib.SyncBatchNorm(a, b, c, d, e, fix_gamma=False, key='y')", (2, 3, 2, 1), train=True),
    case("F.LayerNorm(a, b, c)", (2, 4), (4,), (4,), infers="a b c"),
    case("npx.layer_norm(a, b, c, axis=1, eps=0.1)", (2, 3, 2), (3,), (3,)),
    case("F.LayerNorm(a, b, c, output_mean_var=True)", (2, 4), (4,), (4,), grad="numeric"),
    case("F.InstanceNorm(a, b, c)", (2, 2, 3), (2,), (2,), infers="a b c", train=True),
    case("npx.instance_norm(a, b, c, eps=0.1)", (1, 2, 2, 2), (2,), (2,), version="2.0", train=True),
    case("F.GroupNorm(a, b, c, num_groups=2)", (2, 4, 2), (2,), (2,), infers="a b c"),
    case(
        "F.GroupNorm(a, b, c, num_groups=2, output_mean_var=True)", (1, 4, 2, 1), (2,), (2,), grad="numeric"
    ),
    case(
        "npx.group_norm(a, b, c, num_groups=2, eps=0.01)",
        (2, 4, 2),
        (4,),
        (4,),
        version="2.0",
        infers="a b c",
    ),
    *(
        case(f"F.L2Normalization(a, mode='{mode}', eps=0.01)", (2, 2, 3), infers="a")
        for mode in ("instance", "channel", "spatial")
    ),
    case("F.L2Normalization(a)", (2, 3)),
    case("F.LRN(a, nsize=3, alpha=0.5)", (1, 4, 2, 1), infers="a", train=True),
    case("F.LRN(a, 0.3, 0.5, 1, 5)", (2, 3, 1, 2), train=True),
]
