from tests.ops.table import case, fixed, indices

STRAY = fixed([[-1, 0], [4, 2]])
COORDINATES = fixed([[1, 0, 1], [2, 0, 0]])
LENGTHS = fixed([1, 3])

CASES = [
    case("F.slice(a, begin=(None, 1), end=(1, 9))", (2, 3, 2)),
    case("F.slice(a, begin=(None, -1), end=(None, 0), step=(-1, -2))", (2, 4)),
    case("[F.slice_axis(a, -1, 1, None), F.slice_axis(a, axis=0, begin=-2, end=-1)]", (3, 3)),
    case("F.slice_axis(a, 1, 1, -1)", (2, 4), infers="a"),
    case("[F.slice_axis(a, 0, -3, 3), F.slice_axis(a, 0, 1, 2), F.slice_axis(a, 0, -1, None)]", (4,)),
    case("F.slice_like(a, b)", (3, 4), (2, 2)),
    case("F.slice_like(a, b, axes=(-2,))", (2, 3, 2), (1, 2)),
    case("F._internal._slice_assign(a, b, begin=(0, 1), end=(1, 3))", (2, 3), (1, 2), grad="numeric"),
    case("F._internal._slice_assign_scalar(a, 7, (None,), (None,), (2,))", (3, 2), grad="numeric"),
    case("F.take(a, b)", (3, 2), STRAY, grad="numeric"),
    case("F.take(a, b, axis=-1, mode='wrap')", (2, 3), STRAY),
    case("F.take(a, b, axis=1, mode='raise')", (2, 3, 1), indices((4,), 3, dtype="int64")),
    case("F.batch_take(a, b)", (3, 2), fixed([1, -1, 7], "int32"), grad="numeric", infers="b"),
    case("F.Embedding(a, b, 3, 2)", STRAY, (3, 2), infers="b"),
    case("F.pick(a, b)", (2, 2, 3), STRAY, infers="b"),
    case("F.pick(a, b, axis=0, keepdims=True, mode='wrap')", (3, 2), fixed([[4, -1]])),
    case("npx.pick(a, b, 0, 'wrap', True)", (3, 2), fixed([4, -1]), version="2.0"),
    case("npx.one_hot(data=a, depth=3)", STRAY, version="2.0"),
    case("F.where(a, b, c)", indices((2, 3), 2), (2, 3), (2, 3), infers="b c"),
    case("F.where(a, b, c)", fixed([0, 2]), (2, 3), (2, 3)),
    case("F.gather_nd(a, b)", (2, 3), COORDINATES),
    case("F.gather_nd(a, b)", (3, 2), fixed([[[0, 2], [2, 1]]], "int32")),
    case("npx.gather_nd(a, b)", (2, 3), fixed([[-1], [-2]]), grad="numeric"),
    case("F.scatter_nd(a, b, shape=(2, 3))", (3,), COORDINATES, infers="a"),
    case("F.scatter_nd(a, b, (3, 2))", (2, 2), fixed([[2, 0]]), infers="a"),
    case("F.contrib.index_copy(a, b, c)", (3, 2), fixed([2, 0], "int32"), (2, 2), infers="a b c"),
    case(
        "F.fill_element_0index(a, b, c)",
        (2, 3),
        (2,),
        fixed([2, 0]),
        grad="numeric",
        dtypes=(),
        exports=False,
    ),
    case("F.contrib.boolean_mask(a, b)", (3, 2), fixed([1, 0, 2]), infers="b"),
    case("F.contrib.boolean_mask(a, b).sum(axis=0) * 2", (3, 2), fixed([0, 1, 1])),
    case("F.one_hot(a, 3)", STRAY, infers="a"),
    case("npx.one_hot(a, depth=2, on_value=5, off_value=-1, dtype='int32')", fixed([1, 0], "int64")),
    case("F.ravel_multi_index(a, shape=(2, 3))", COORDINATES),
    case(
        "[F.unravel_index(a, shape=(2, 3, 2)), F.unravel_index(a, shape=(-1, 3))]", fixed([11, 4, 0], "int32")
    ),
    case("F.SequenceMask(a)", (2, 2)),
    case("F.SequenceMask(a, b, use_sequence_length=True, value=-1)", (3, 2, 2), LENGTHS, infers="a b"),
    case("npx.sequence_mask(a, b, True, axis=1)", (2, 3), LENGTHS, infers="a b"),
    case("[F.SequenceLast(a), F.SequenceLast(a, axis=1)]", (3, 2)),
    case("F.SequenceLast(a, b, True)", (3, 2, 2), LENGTHS, infers="b"),
    case("F.SequenceLast(a, sequence_length=b, use_sequence_length=True, axis=1)", (2, 3, 1), LENGTHS),
    case("F.SequenceReverse(a)", (3, 2, 1)),
    case("F.SequenceReverse(a, b, use_sequence_length=True)", (4, 2, 2), fixed([2, 3]), infers="a b"),
]

ROWS, COLUMNS = fixed([[1], [0]], "int32"), fixed([2, 0, 2])
KEYS = [
    *("1", "-1", "1:", ":, 1", "1, -2, 0", "..., ::-1", "::-1, 2:0:-2, -1", ":, None, 1:9", "None, ..., 0"),
    *(
        "b",
        ":, c",
        "b, c",
        "1, c",
        ":, c, b",
        "b, :, c",
        "0, :, c",
        "..., c, 1:",
        ":, [2, 0]",
        "[0, 1], [1, 2]",
    ),
]
CASES += [case(f"a[{key}]", (2, 3, 3), ROWS, COLUMNS, dtypes=("int32",)) for key in KEYS]


ASSIGNMENTS = [
    *(f"{key}, 5" for key in ("1", "(slice(None), -1)", "(..., slice(None, None, -2))", "(b, c)")),
    *(f"{key}, d" for key in ("0", "(slice(None), slice(1, None))", "(b, 1)", "(1, [2, 0])", "None")),
]
CASES += [
    case(
        f"(lambda x: (x.__setitem__({assignment}), x)[1])(a + 0)",
        *((2, 3, 3), ROWS, fixed([2, 0]), (3,)),
        grad="numeric",
        dtypes=("int32",),
    )
    for assignment in ASSIGNMENTS
]
