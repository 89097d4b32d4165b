from tests.ops.table import FLOATS, case, fixed

CASES = [
    *(
        case(f"F.Activation(a, '{kind}')", (2, 3), infers="a", dtypes=FLOATS)
        for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign")
    ),
    *(
        case(f"npx.activation(a, '{kind}')", (2, 3), version="2.0", dtypes=FLOATS, grad="numeric")
        for kind in ("log_sigmoid", "mish")
    ),
    case("F.Activation(a * 100, act_type='softrelu')", (4,), dtypes=()),
    case("F.LeakyReLU(a)", (2, 3), infers="a"),
    *(case(f"F.LeakyReLU(a, act_type='{kind}', slope=0.3)", (2, 3)) for kind in ("leaky", "elu", "gelu")),
    # MXNet misplaces a factor in the slope of SELU below 0.
    case("F.LeakyReLU(a, act_type='selu')", (2, 3), grad="numeric"),
    case("F.LeakyReLU(a, b, act_type='prelu')", (2, 3, 2), (3,), infers="a"),
    # A slope of unknown shape is taken to be per channel, as in MXNet, which these are not.
    case("F.LeakyReLU(a, b, act_type='prelu')", (2, 3, 2), (1,), exports=False),
    case("F.LeakyReLU(a, b, act_type='prelu')", (2, 3), (2, 3), exports=False),
    case("F.LeakyReLU(a, b, act_type='prelu')", (4,), (1,)),
    case("npx.leaky_relu(a, act_type='elu', slope=1)", (2, 3)),
    case("F.Dropout(a, p=0.3)", (2, 3), infers="a"),
    case("F.Dropout(a, p=0)", (2, 3), train=True),
    case("F.Dropout(a, p=0.3, axes=(0,))", (2, 3), train=True, random=True),
    case("npx.dropout(a, mode='always')", (2, 3), random=True),
    case("F.softmax(a)", (2, 3), infers="a"),
    case("F.softmax(a, axis=0, temperature=2)", (2, 3)),
    case("F.softmax(a, dtype='float64')", (2, 3), dtypes=()),
    case("F.softmax(a, b, axis=1, use_length=True)", (2, 3, 2), fixed([[1, 3], [2, 0]], "int32"), infers="b"),
    case("npx.softmax(a, axis=1)", (2, 3, 2)),
    case("F.log_softmax(a, 0)", (3, 2)),
    case("npx.log_softmax(a, temperature=0.5)", (2, 3), grad="numeric"),
    case("F.softmin(a, axis=0)", (3, 2)),
    case("F.SoftmaxActivation(a)", (2, 2, 2), grad="numeric"),  # MXNet's is over other axes than its value.
    case("F.SoftmaxActivation(a)", (2, 3)),
    case("F.SoftmaxActivation(a, mode='channel')", (2, 3, 2)),
    case("npx.masked_softmax(a, b)", (2, 3), fixed([[1, 0, 1], [0, 0, 0]], "bool"), version="2.0"),
    case(
        "npx.masked_softmax(a, b, axis=0, temperature=2.0)",
        (3, 2),
        fixed([[1], [0], [1]], "bool"),
        version="2.0",
    ),
    case(
        "np.exp(npx.masked_log_softmax(a, b))", (2, 3), fixed([[1, 0, 1], [0, 1, 1]], "bool"), version="2.0"
    ),
    case("F.softsign(a)", (2, 3, 2), reference=lambda a: a / (1 + abs(a)), dtypes=FLOATS),
]
