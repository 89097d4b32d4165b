from tests.ops.table import case

CASES = [
    case("F.FullyConnected(a, b, c, num_hidden=3)", (2, 2, 2), (3, 4), (3,), infers="b c"),
    case("F.FullyConnected(a, b, num_hidden=3, no_bias=True, flatten=False)", (2, 2, 4), (3, 4), infers="b"),
    case("npx.fully_connected(a, b, c, num_hidden=3, no_bias=False)", (2, 4), (3, 4), (3,), infers="b c"),
    case("npx.fully_connected(x=a, weight=b, bias=c, num_hidden=3)", (2, 4), (3, 4), (3,), version="2.0"),
    case("npx.fully_connected(a, b, c, 3, False, False)", (2, 1, 4), (3, 4), (3,), version="2.0"),
    case("npx.activation(a)", (4,), version="2.0", dtypes=()),
    case("npx.group_norm(a, b, c, 1)", (1, 2, 3), (2,), (2,), version="2.0", dtypes=()),
    case("npx.batch_dot(a=a, b=b)", (2, 1, 3), (2, 3, 2), version="2.0"),
    case("F.dot(a, b)", (3,), (3,)),
    case("F.dot(a, b)", (2, 3), (3,)),
    case("F.dot(a, b)", (2, 2, 3), (3, 2, 2)),
    case("F.dot(a, b, transpose_a=True)", (3, 2), (3, 4)),
    case("F.dot(a, b, transpose_b=True)", (2, 3), (4, 3)),
    case("F.dot(a, b, True, True)", (3, 2, 2), (2, 1, 3)),
    case("F.batch_dot(a, b)", (2, 2, 3), (2, 3, 4), infers="a b"),
    case("F.batch_dot(a, b, transpose_a=True)", (2, 3, 2), (2, 3, 4)),
    case("npx.batch_dot(a, b, transpose_b=True)", (2, 1, 2, 3), (2, 1, 4, 3)),
    case("np.matmul(a, b)", (2, 2, 3), (3, 2)),
    case("np.matmul(a, b)", (3,), (2, 3, 2), version="2.0"),
]
