from tests.ops.table import FLOATS, case, data, fixed, floats, positive

ANYWHERE = """abs negative sign floor ceil round rint trunc fix square exp expm1 sin cos sinh cosh tanh arctan
arcsinh cbrt degrees radians erf relu sigmoid softsign hard_sigmoid logical_not
identity zeros_like ones_like"""
POSITIVE = "sqrt rsqrt rcbrt reciprocal log log2 log10 log1p gamma gammaln"
WITHIN_ONE = "arcsin arccos arctanh erfinv tan"
NUMPY_ANYWHERE = "negative absolute sign floor ceil square exp sin cos tanh"
ARITHMETIC = "add sub mul div maximum minimum hypot"
COMPARISONS = "equal not_equal greater greater_equal lesser lesser_equal logical_and logical_or logical_xor"
HALVES = data([-2.5, -1.5, -0.5, 0.49999997, 0.5, 1.5, 2.5])
TIES = data([[0, 1, 2], [1, 1, 0]]), data([[0, 2, 1], [1, 0, 2]])
# Without integers: in MXNet they overflow, or pass through float32, in ways that are not worth matching.
NO_INTEGERS = ("degrees", "hard_sigmoid", "sigmoid", "gamma", "erf", "tanh")

CASES = [
    *(
        case(f"F.{name}(a)", shape, infers="a", **({"dtypes": FLOATS} if name in NO_INTEGERS else {}))
        for names, shape in ((ANYWHERE, (5,)), (POSITIVE, positive(5)))
        for name in names.split()
    ),
    *(case(f"F.{name}(a)", floats((5,), -0.9, 0.9), dtypes=FLOATS) for name in WITHIN_ONE.split()),
    *(case(f"F.{name}(a)", HALVES, grad=False, dtypes=()) for name in ("round", "rint", "fix")),
    *(
        case(f"np.{name}(a)", (3,), version="2.0", dtypes=(*FLOATS, "int32"))
        for name in NUMPY_ANYWHERE.split()
    ),
    *(
        case(f"np.{name}(a)", positive(3), version="2.0", dtypes=FLOATS)
        for name in ("sqrt", "log", "log1p", "reciprocal")
    ),
    case("F.arccosh(a)", floats((4,), 1.2, 3)),
    case("npx.digamma(a)", positive(4), version="2.0", dtypes=FLOATS),
    case("[npx.gamma(a), npx.gammaln(a), npx.erfinv(a / 4), npx.smooth_l1(a)]", positive(3), dtypes=FLOATS),
    case("[npx.softsign(a), npx.add_n(a, a), npx.broadcast_greater(a, -a)]", (3,), version="2.0", dtypes=()),
    case(
        "[F.log_sigmoid(a.as_nd_ndarray()), F.mish(a.as_nd_ndarray())]",
        (4,),
        version="2.0",
        grad="numeric",
        dtypes=(),
        traces=False,
    ),
    case(
        "[np.logical_and(a, b), np.logical_or(a, b), np.logical_xor(a, b)]", *TIES, version="2.0", grad=False
    ),
    case(
        "[np.logical_and(a, 1), np.logical_or(a, 0), np.logical_xor(a, 1)]",
        TIES[0],
        version="2.0",
        grad=False,
    ),
    case("[F.broadcast_mul(a, a, axis=1), F.zeros_like(a, dtype='int64'), F.elemwise_add(a, a, p=1)]", (2,)),
    case("F.clip(a, -0.5, 1.5)", (6,)),
    case("F.smooth_l1(a, scalar=1.5)", (6,), dtypes=FLOATS),
    case("F.hard_sigmoid(a, alpha=0.6, beta=0.4)", (6,), dtypes=FLOATS),
    case("F.contrib.quadratic(a, a=2, b=-1, c=3)", (4,)),
    case("F.contrib.round_ste(a)", (4,), grad="mxnet"),
    case("F.contrib.sign_ste(a)", (4,), grad="mxnet"),
    case("F.contrib.gradientmultiplier(a, scalar=-2)", (4,), grad="mxnet"),
    case("F.BlockGrad(a) * a", (4,), grad="mxnet"),
    case("F.cast(a, 'int32')", (4,), grad=False),
    case("F.cast(a, 'float64')", (4,)),
    case("F.cast_storage(a, 'default')", (4,)),
    case("F.amp_cast(a, 'float32')", (4,), grad="mxnet"),
    case("F.amp_multicast(a, b, num_outputs=2)", (2,), (3,)),
    case("F.add_n(a, b, c)", (3,), (3,), (3,), infers="a b c"),
    *(case(f"F.broadcast_{name}(a, b)", (2, 1, 3), (2, 1)) for name in ARITHMETIC.split()),
    *(case(f"F.elemwise_{name}(a, b)", (3,), (3,), infers="a b") for name in ("add", "sub", "mul", "div")),
    *(case(f"F._internal._{name}(a, b)", (4,), (4,)) for name in ("maximum", "minimum", "hypot", "mod")),
    *(
        case(f"F.broadcast_{name}(a, b)", *TIES, grad="mxnet")
        for name in f"maximum minimum {COMPARISONS}".split()
    ),
    *(case(f"F._internal._{name}(a, b)", *TIES, grad="mxnet") for name in COMPARISONS.split()),
    *(case(f"F._internal._{name}_scalar(a, 1)", TIES[0], grad="mxnet") for name in COMPARISONS.split()),
    case("F.broadcast_mod(a, b)", (2, 3), (3,)),
    case("F.broadcast_mod(a, b)", (2,), fixed([0, 0]), grad=False, dtypes=()),
    case("F.broadcast_power(a, b)", positive(2, 3), (3,), dtypes=FLOATS),
    case("a ** b", positive(3), positive(3)),
    case("F._internal._power(a, b)", positive(3), positive(3)),
    case("[a + 2, 2 - a, a - 2, a * 1.5, a / 2, 3 / a, -a]", (4,)),
    case("[a % 1.5, a ** 2, 2 ** a, F._internal._rmod_scalar(a, 5)]", positive(4)),
    case("[F.maximum(a, 0.5), F.minimum(1, a), F._internal._hypot_scalar(a, 2)]", (5,)),
    case("[a > 1, 1 >= a, a == 1, a != b, a <= b]", *TIES, grad=False),
    case(
        "[a + b, a - b, a * b, a / b, a % b, np.maximum(a, b), np.minimum(a, b)]", (2, 2), (2,), version="2.0"
    ),
    case("[a + 2, 2 - a, a - 2, a * 2, a / 2, 3 / a, a % 2, 5 % a]", (3,), version="2.0", dtypes=FLOATS),
    case(
        "[a ** b, a ** 2, 2 ** a, np.maximum(a, 1), np.minimum(a, 1)]",
        positive(3),
        positive(3),
        version="2.0",
    ),
    case("[a == b, a != b, a < b, a <= b, a > b, a >= b]", *TIES, version="2.0", grad=False),
    case("[a == 1, a != 1, a < 1, a <= 1, a > 1, a >= 1]", TIES[0], version="2.0", grad=False),
]
