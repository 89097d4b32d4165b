from tests.ops.table import FLOATS, case, fixed

MATMUL, DILATION = "F.contrib.interleaved_matmul", fixed([1, 2], "int32")
MODERN = {"version": "2.0", "dtypes": ()}

CASES = [
    case("F.contrib.div_sqrt_dim(a)", (2, 3), infers="a", dtypes=FLOATS),
    case(f"{MATMUL}_selfatt_qk(a, heads=2)", (2, 2, 12)),
    case(f"{MATMUL}_selfatt_valatt(a, b, heads=2)", (2, 2, 12), (4, 2, 2), infers="a b"),
    case(f"{MATMUL}_encdec_qk(a, b, heads=2)", (3, 2, 4), (2, 2, 8), infers="a b"),
    case(f"{MATMUL}_encdec_valatt(a, b, heads=2)", (2, 2, 8), (4, 3, 2), infers="a b"),
    case(
        "npx.sldwin_atten_score(a, b, c, w=1, symmetric=True)", (1, 4, 2, 2), (1, 4, 2, 2), DILATION, **MODERN
    ),
    case(
        "npx.sldwin_atten_context(a, b, c, w=2, symmetric=False)",
        (1, 4, 2, 3),
        (1, 4, 2, 2),
        DILATION,
        **MODERN,
    ),
    case(
        "npx.sldwin_atten_mask_like(a, b, c, w=1, symmetric=True)",
        (2, 4, 2, 3),
        DILATION,
        fixed([4, 2], "int32"),
        grad=False,
        **MODERN,
    ),
]
