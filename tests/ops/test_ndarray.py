"""What `mx.nd` offers besides ops. Which results are views was observed on MXNet 1.9.1."""

import pickle

import numpy as np
import pytest

import runtime as mx

nd = mx.nd

VIEWS = """a[1]; a[0:1]; a[1, 1:3]; a[...]; a[None, 1]; a[:, 0:3]; a[0:1, 1]; a.reshape(-1); a.detach()
a.expand_dims(0, inplace=True); a.flatten(inplace=True); a.as_in_context(mx.cpu()); a[0, 0].T
nd.NDArray(a.handle)"""
COPIES = """a[:, 1]; a[:, ::2]; a[[0]]; a.T; nd.reshape(a, -1); a.expand_dims(0); a.flatten(); a.squeeze()
a.reshape_like(a); a.broadcast_to((2, 3, 4)); a.copy(); a.astype('float32')
nd.array(a); nd.concatenate([a])"""


def expressions(text):
    return text.replace("\n", "; ").split("; ")


@pytest.mark.parametrize("expression", expressions(VIEWS) + expressions(COPIES))
def test_views_and_copies(expression):
    a = nd.ones((2, 3, 4))
    result = eval(expression, {"a": a, "nd": nd, "mx": mx})
    a[:] = 0
    assert result.asnumpy().any() == (expression in expressions(COPIES))


def test_in_place_operators_write_through_views():
    array = nd.ones((2, 2))
    row = array[1]
    row += nd.array([1, 2])
    row *= 4
    row -= 1
    row /= 2
    row %= 4
    assert array.asnumpy().tolist() == [[1, 1], [3.5, 1.5]]
    with pytest.raises(mx.MXNetError, match="cannot write"):
        row += nd.ones((2, 2))


def test_out_receives_every_output():
    values, places = nd.zeros(2), nd.zeros(2)
    nd.topk(nd.array([1, 5, 3]), k=2, ret_typ="both", out=[values, places])
    assert (values.asnumpy().tolist(), places.asnumpy().tolist()) == ([5, 3], [1, 2])


HOST = np.arange(24, dtype="float32").reshape(2, 3, 4)
ODD = np.array([1, np.nan, np.inf, -np.inf], "float16")


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda a: nd.moveaxis(a, [0, 1], [-1, 0]), np.moveaxis(HOST, [0, 1], [-1, 0])),
        (lambda a: nd.concatenate([a, a], axis=1), np.concatenate([HOST, HOST], 1)),
        (lambda a: a[0, 0].broadcast_to((2, 4)), np.broadcast_to(HOST[0, 0], (2, 4))),
        (lambda a: a[0].broadcast_like(a), np.broadcast_to(HOST[0], HOST.shape)),
        (lambda a: nd.full((2, 4), a[0, 0]), np.broadcast_to(HOST[0, 0], (2, 4))),
        (lambda a: nd.histogram(a, 3)[0], np.histogram(HOST, 3)[0].astype("float32")),
        (lambda a: nd.onehot_encode(a[0, 0], nd.ones((4, 4))), np.eye(4, dtype="float32")),
        (lambda a: a.slice_assign_scalar(0, (1,), (2,), (1,))[1], HOST[1] * 0),
        (lambda a: a.slice_assign(a[1:], (0,), (1,), (1,))[0], HOST[1]),
        (lambda a: nd.sparse.dot(a[0], a[0].T), HOST[0] @ HOST[0].T),
        (lambda a: nd.power(base=a, exp=2), HOST**2),
        (lambda a: a.astype(bool) + 1, (HOST != 0) + 1),
        (lambda a: pickle.loads(pickle.dumps(a)), HOST),
        (lambda a: nd.from_dlpack(a.to_dlpack_for_read()), HOST),
        (lambda a: nd.contrib.isnan(nd.from_numpy(ODD, False)), np.isnan(ODD).astype("float16")),
        (lambda a: nd.contrib.isinf(nd.from_numpy(ODD, False)), np.isinf(ODD).astype("float16")),
        (lambda a: nd.contrib.isfinite(nd.from_numpy(ODD, False)), np.isfinite(ODD).astype("float16")),
    ],
)
def test_functions_against_numpy(function, wanted):
    np.testing.assert_array_equal(function(nd.array(HOST)).asnumpy(), wanted, strict=True)


@pytest.mark.parametrize("ascending", [False, True])
@pytest.mark.parametrize("distinct", [3, 20, 10**6])
def test_a_few_of_many_come_in_stable_order(ascending, distinct):
    host = np.random.default_rng(0).integers(distinct, size=(3, 70, 2))
    found = nd.topk(nd.array(host), axis=1, k=6, is_ascend=ascending, dtype="int64")
    wanted = np.argsort(host if ascending else -host, axis=1, kind="stable")[:, :6]
    np.testing.assert_array_equal(found.asnumpy(), wanted)


def test_float16_products_accumulate_in_float32():
    ones = nd.ones((1, 4096), dtype="float16")
    product = nd.dot(ones, ones, transpose_b=True)
    assert (product.asscalar(), product.dtype) == (4096, np.float16)


def test_from_numpy_takes_the_memory():
    host = np.zeros(2, "int32")
    nd.from_numpy(host)[:] = 3
    assert host.tolist() == [3, 3]
    assert not host.flags.writeable


def test_all_finite_can_keep_an_earlier_failure():
    flag = nd.ones(1)
    for values in ([np.inf], [1]):
        nd.multi_all_finite(nd.array(values), num_arrays=1, init_output=False, out=flag)
    assert flag.asscalar() == 0


def test_multicast_converts_only_floats():
    arrays = [nd.ones(1, dtype=dtype) for dtype in ("float16", "float32", "int32")]
    for narrow, common in ((False, np.float32), (True, np.float16)):
        found = nd.amp_multicast(*arrays, num_outputs=3, cast_narrow=narrow)
        assert [each.dtype for each in found] == [common, common, np.int32]


def test_gradients_of_gradients():
    x = nd.array([1.5, 3], dtype="float64")
    x.attach_grad()
    with mx.autograd.record():
        (slope,) = mx.autograd.grad(nd.gammaln(x), [x], create_graph=True)
    slope.backward()
    np.testing.assert_allclose(x.grad.asnumpy(), [np.pi**2 / 2 - 4, np.pi**2 / 6 - 1.25])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: nd.pad(a, "edge", (0, 0, 1, 1)), "4 or 5 axes"),
        (lambda a: nd.pad(a[None, None], "reflect", (0, 0, 0, 0, 2, 0, 0, 0)), "reflecting 2"),
        (lambda a: nd.slice_like(a, a.T), "longer than its source"),
        (lambda a: nd.gather_nd(a, nd.zeros((3, 1))), "has 2 axes"),
        (lambda a: nd.gather_nd(a, nd.array([[2]])), "out of bounds"),
        (lambda a: nd.split_v2(a, 2, axis=1), "equal parts"),
        (lambda a: nd.argmax(a[:0], axis=0), "no argmax of nothing"),
        (lambda a: nd.take(a[:0], a), "empty axis"),
        (lambda a: nd.random.multinomial(a[:, :0]), "something to draw"),
        (lambda a: nd.diag(a, k=3), "no diagonal"),
        (lambda a: nd.norm(a, ord=3), "1 or 2"),
        (lambda a: nd.linalg.potrf(-nd.eye(2)), "not positive definite"),
        (lambda a: nd.linalg.inverse(a[:, :2]), "singular"),
        (lambda a: nd.linalg.maketrian(a.T), "no triangle"),
        (lambda a: nd.sum(a, axes=1), "Did you mean 'axis'"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call(nd.ones((2, 3)))


def test_variables_made_for_missing_inputs_inherit_attributes():
    layer = mx.sym.BatchNorm(mx.sym.var("x"), name="norm", lr_mult=0)
    attributes = layer.attr_dict()
    assert attributes["norm_gamma"]["__lr_mult__"] == "0"
    assert attributes["norm_moving_var"]["__init__"] == '["one", {}]'


def test_a_long_mean_over_rows_does_not_drift():
    found = mx.nd.full((500_000, 2), 0.1).mean(axis=0).asnumpy()
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, 0.1, rtol=1e-6)


def test_an_array_from_a_capsule_shares_its_memory_and_keeps_it_alive():
    source = nd.ones((2, 3))
    shared = nd.from_dlpack(source.to_dlpack_for_write())
    shared += 1
    source[0] = 5
    assert source.asnumpy().tolist() == [[5] * 3, [2] * 3]
    del source
    assert (nd.zeros((2, 3)) + shared).asnumpy().tolist() == [[5] * 3, [2] * 3]
