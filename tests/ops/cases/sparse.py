from tests.ops.table import case, fixed, indices

TESTED_ELSEWHERE = {"tests/sparse/scenarios.py": "_sparse_adagrad_update _contrib_group_adagrad_update"}
ROWS, CSR = "F.cast_storage(a, 'row_sparse')", "F.cast_storage(a, 'csr')"
SPARSE = {"grad": "numeric", "dtypes": ()}

CASES = [
    case(f"F.sparse.retain({ROWS}, b)", (4, 2), fixed([1, 3]), **SPARSE),
    case(f"F._internal._square_sum({ROWS}, axis=1, keepdims=True)", (4, 2), **SPARSE),
    case(f"F._internal._square_sum({ROWS}, axis=0)", (4, 2), **SPARSE),
    case(f"F.contrib.SparseEmbedding(b, {ROWS}, 4, 2)", (4, 2), indices((2, 3), 4), **SPARSE),
    case(f"F.contrib.getnnz({CSR}, axis=1)", fixed([[0, 1, 2], [0, 0, 3]]), grad=False, dtypes=()),
    case(f"F.dot({CSR}, b)", (2, 3), (3, 4), **SPARSE),
    case(f"F.dot({CSR}, b, transpose_a=True)", (2, 3), (2, 4), **SPARSE),
    case(f"F.dot(b, {CSR})", (2, 3), (4, 2), **SPARSE),
]
