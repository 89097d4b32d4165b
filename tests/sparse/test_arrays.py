"""Sparse arrays against NumPy, at sizes that could not be dense, and on bad input."""

import copy
import pickle
import re

import numpy as np
import pytest
import scipy.sparse

import hybridviz
import runtime as mx
from runtime import nd
from runtime.core.errors import BadArgument, BadFile, IndexOutOfRange, Unsupported
from runtime.core.formats import params
from runtime.core.watch.arrays import Found, answer
from runtime.core.watch.values import describe, statistics
from runtime.ndarray import sparse

WIDE = 10**14  # No machine can allocate a row of it.
EXPRESSIONS = """x + y; x - y; x * y; -x * 3; nd.add_n(x, y, x); nd.elemwise_mul(y, x); x * row;
x.sum(); x.sum(axis=0); x.mean(axis=-1, keepdims=True); x.norm(axis=0); x.norm(ord=1); x[1:3, 1:];
nd.take(x, ids); nd.concat(x, y, dim=0); nd.dot(x, y); nd.dot(x, y, transpose_a=True); nd.dot(x, row);
nd.dot(x, y, transpose_b=True); nd.dot(x, row, transpose_a=True); x.reshape(-1); nd.exp(x); x.clip(1, 2);
nd._internal._square_sum(x, axis=1, keepdims=True); nd.multi_sum_sq(x, y, num_arrays=2); x[-1].sum();
x[[2, 0]]; x.T; x / (row + 9)"""


def random_matrix(seed, dtype):
    draw = np.random.RandomState(seed)
    density = [0, 0.4, 1][seed % 3]
    return (draw.randint(1, 4, (4, 4)) * (draw.rand(4, 4) < density) * (draw.rand(4, 1) < 0.8)).astype(dtype)


@pytest.mark.parametrize("right", ["default", "csr", "row_sparse"])
@pytest.mark.parametrize("left", ["default", "csr", "row_sparse"])
def test_storage_never_changes_values(left, right):
    for seed, dtype in enumerate(["float32", "float16", "int32", "float64"]):
        x, y = (nd.array(random_matrix(each, dtype), dtype=dtype) for each in (seed, 2 * seed + 1))
        names = {"nd": nd, "row": nd.arange(4, dtype=dtype), "ids": nd.array([3, 3, 0])}
        for text in map(str.strip, EXPRESSIONS.split(";")):
            wanted = eval(text, names | {"x": x, "y": y})
            found = eval(text, names | {"x": x.tostype(left), "y": y.tostype(right)})
            assert found.dtype == wanted.dtype, text
            np.testing.assert_allclose(found.asnumpy(), wanted.asnumpy(), 2e-3, err_msg=f"{text} {dtype}")


def test_results_share_no_memory_with_their_inputs():
    source = scipy.sparse.csr_matrix(np.eye(2, dtype="float32"))
    x = sparse.array(source)
    for made in x.copy(), x[0:2], x.tostype("csr"), nd.concat(x, dim=0), copy.deepcopy(x), sparse.array(x):
        mx.gluon.utils.clip_global_norm([made], 0.1)
    x.data[:] = x.asscipy().data[:] = source.data[:] = 5
    assert x.asnumpy().tolist() == [[1, 0], [0, 1]]


def test_a_very_wide_matrix_stays_sparse(tmp_path):
    x = sparse.csr_matrix(([1, 2, 3], [WIDE - 1, 5, 5], [0, 2, 2, 3]), (3, WIDE))
    weight = sparse.row_sparse_array(([[1, 2], [10, 20]], [WIDE - 1, 5]), (WIDE, 2))
    weight.attach_grad()
    nd.save(tmp_path / "wide", [x])
    with hybridviz.record() as run:
        x = pickle.loads(pickle.dumps(nd.load(tmp_path / "wide")[0]))
        (batch,) = mx.io.NDArrayIter(x, batch_size=3, shuffle=False)
        y = nd.sqrt(abs(-(batch.data[0] * x + x - x))).astype("float64").astype("float32") / 1
        y = nd.take(nd.concat(y[0], y[1:], dim=0), nd.arange(3)).as_in_context(mx.cpu(1)).copyto(mx.cpu())
        with mx.autograd.record():
            scores = nd.dot(y, weight)
        scores.backward()
        assert (y.sum(axis=1).asnumpy().tolist(), y[:, :9].sum().asscalar()) == ([3, 0, 3], 5)
        assert [each.shape[0] for each in mx.gluon.utils.split_data(y, 3)] == [1, 1, 1]
    assert scores.asnumpy().tolist() == [[21, 42], [0, 0], [30, 60]]
    assert weight.grad.indices.asnumpy().tolist() == [5, WIDE - 1]
    assert weight.grad.data.asnumpy().tolist() == [[5, 5], [1, 1]]
    assert not run.findings
    symbol = mx.sym.square(mx.sym.var("x", stype="csr"))
    assert symbol.simple_bind(mx.cpu(), x=x.shape).forward(x=x)[0].data.asnumpy().tolist() == [1, 4, 9]
    with pytest.raises(BadFile, match="too large"):
        params.load(tmp_path / "wide")


def test_a_fallback_is_noted_once_for_each_line_and_op(script, command):
    name = script(
        """
        import mxnet as mx
        x = mx.nd.eye(3).tostype("csr")
        for _ in range(3):
            mx.nd.exp(x), mx.nd.cos(x), mx.nd.sin(x), x.asnumpy()
            mx.nd.exp(x)
        """
    )
    assert command("run", "--trace", "trace", name, wait=True).returncode == 0
    explained = command("explain", "trace").stdout
    assert re.findall(r"dense on this line:? +(.*)", explained) == ["exp, cos", "exp"]


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_writes_keep_the_storage_type(stype):
    x, dense = nd.eye(3).tostype(stype), nd.zeros((3, 3))
    x[1] = 0
    x[0, 2] = 4
    x *= nd.array([2])
    dense[1:] = x.tostype("csr")[0]
    assert (x.stype, x.asnumpy().tolist()) == (stype, [[2, 0, 8], [0, 0, 0], [0, 0, 2]])
    assert dense.asnumpy().tolist() == [[0, 0, 0], [2, 0, 8], [2, 0, 8]]
    x.attach_grad()
    with mx.autograd.record():
        y = x * 1
        y += 1
        (x * 2).copyto(dense)
    assert (y.tostype("default").sum().asscalar(), y.indices.size > 0) == (21, True)
    assert dense[0].asnumpy().tolist() == [4, 0, 16]


def test_the_debugger_looks_at_a_sparse_array_as_a_dense_one():
    def look(array):
        return answer({"do": "look", "array": 0, "index": [1]}, [Found("variable", "x", array._handle)])

    assert look(nd.eye(3).tostype("csr")) == look(nd.eye(3))
    with pytest.raises(MemoryError, match="too large to look at"):
        look(sparse.zeros("csr", (2, WIDE)))


def test_statistics_count_the_zeros_that_are_not_stored():
    values = np.array([[0, 3, np.nan], [0, 0, 0], [5, 0, 1]], "float32")
    for stype in "csr", "row_sparse":
        found, wanted = statistics(nd.array(values).tostype(stype)._handle), describe(values)
        assert found.pop("shape") == wanted.pop("shape") and found == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: sparse.csr_matrix(([1], [3], [0, 1]), (1, 3)), BadArgument, "do not fit 3 columns"),
        (lambda: sparse.csr_matrix(([1], [0], [0, 2])), BadArgument, "indptr"),
        (lambda: sparse.csr_matrix(([1, 2], [0], [0, 1])), BadArgument, "do not make a csr"),
        (lambda: sparse.csr_matrix(([1], ([2], [0])), (2, 2)), BadArgument, "coordinates"),
        (lambda: sparse.csr_matrix(([], [], [0])), BadArgument, "pass shape"),
        (lambda: sparse.csr_matrix(np.eye(2), (3, 3)), BadArgument, "was given"),
        (lambda: sparse.csr_matrix(([1, 2], [1, 0], [0, 2])).check_format(), BadArgument, "ascend"),
        (lambda: sparse.row_sparse_array(([1, 2], [1, 1])), BadArgument, "row 1 twice"),
        (lambda: sparse.row_sparse_array(([1], [-1]), (2,)), BadArgument, "do not fit 2 rows"),
        (lambda: sparse.zeros("row_sparse", (2, 2)).retain(nd.array([2])), BadArgument, "do not fit"),
        (lambda: sparse.zeros("coo", (2, 2)), BadArgument, "no storage type 'coo'"),
        (lambda: sparse.array(np.eye(2)), BadArgument, "csr_matrix"),
        (lambda: nd.ones(3).tostype("csr"), BadArgument, "two axes"),
        (lambda: nd.ones((2, 2), stype="csr"), BadArgument, "tostype"),
        (lambda: sparse.zeros("csr", (2, 2))[2], IndexOutOfRange, "2 rows"),
        (lambda: sparse.zeros("csr", (2, 2)).to_dlpack_for_read(), Unsupported, "DLPack"),
    ],
)
def test_mistakes_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_batches_of_a_matrix_are_those_of_its_dense_form():
    matrix = scipy.sparse.random(7, 5, 0.4, "csr", "float32", 0)
    for handle in "pad", "discard", "roll_over":
        epochs = []
        for data in matrix, nd.array(matrix), matrix.toarray():
            np.random.seed(0)
            batches = mx.io.NDArrayIter(data, np.arange(7), 3, True, handle)
            first = list(batches)
            batches.reset()
            epochs.append([each.data[0] for each in (*first, *batches)])
        for *ours, wanted in zip(*epochs, strict=True):
            assert all(x.stype == "csr" and np.array_equal(x.asnumpy(), wanted.asnumpy()) for x in ours)


@pytest.mark.parametrize(
    "content",
    [b"\xef\xbb\xbf1 0:2\r\n-1 2:1e1 1\r\n", b"\n# head\n+1\t0:2 \n\n-1 2:10 1:1", b"1 0:2\r-1 1 2:10\r"],
)
def test_libsvm_files_as_people_save_them(tmp_path, content):
    (tmp_path / "data").write_bytes(content)
    (batch,) = mx.io.LibSVMIter(data_libsvm=tmp_path / "data", data_shape=(3,), batch_size=2)
    assert batch.data[0].asnumpy().tolist() == [[2, 0, 0], [0, 1, 10]]
    assert batch.label[0].asnumpy().tolist() == [1, -1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1 0:1\n1 3:1", "line 2: columns count from 0"),
        ("1 a:1", "column:value"),
        ("1,2", "line 1"),
        ("", "empty"),
    ],
)
def test_a_bad_libsvm_file_is_refused_by_its_line(tmp_path, text, words):
    (tmp_path / "data").write_text(text)
    with pytest.raises(BadFile, match=words):
        mx.io.LibSVMIter(data_libsvm=tmp_path / "data", data_shape=(3,), batch_size=1)


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_random_arrays_for_users_tests(stype):
    np.random.seed(0)
    helpers = mx.test_utils
    array, parts = helpers.rand_sparse_ndarray(
        (200, 10), stype, 0.25, data_init=2, modifier_func=lambda x: x + 1
    )
    assert (array.stype, set(array.data.asnumpy().flat), len(parts)) == (stype, {3}, 2 + (stype == "csr"))
    assert (array.asnumpy() != 0).mean() == pytest.approx(0.25, abs=0.08)
    assert not helpers.rand_ndarray((3, 3), stype, 0).asnumpy().any()
    assert helpers.rand_ndarray((3, 3), stype, 1, "float64", shuffle_csr_indices=True).asnumpy().all()
    chosen = helpers.create_sparse_array((4, 1), "row_sparse", 2, [2, 0])
    assert chosen.asnumpy().ravel().tolist() == [2, 0, 2, 0]
    skewed = helpers.rand_ndarray((4, 12), "csr", 0.4, distribution="powerlaw")
    assert np.diff(skewed.indptr.asnumpy()).tolist() == [2, 4, 8, 5]


def test_symbols_are_checked_on_sparse_arrays():
    product, x = mx.sym.dot(mx.sym.var("x"), mx.sym.var("w")), nd.array([[0, 2, 0]]).tostype("csr")
    location, wanted = [x, np.ones((3, 1))], {"w": np.array([[0], [2], [0]])}
    grads = mx.test_utils.check_symbolic_backward(
        product, location, [np.ones((1, 1))], wanted, grad_stypes={"w": "row_sparse"}
    )
    assert grads["w"].indices.asnumpy().tolist() == [1]
    mx.test_utils.check_numeric_gradient(product, location, grad_stype_dict={"w": "row_sparse"})
