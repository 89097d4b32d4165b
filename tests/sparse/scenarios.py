"""Sparse arrays as MXNet has them: values, storage types and stored rows."""

import pickle
import tempfile
import zlib
from pathlib import Path

import numpy as np
import scipy.sparse

from tests.recorded_answers import Suite
from tests.waves import wave

SUITE = Suite(__file__)
A = np.array([[0, 0.5, 0], [0, 0, 0], [0.25, 0, -0.75]], "float32")
B = np.array([[0, -0.5, 1], [0, 2, 0], [0, 0, 0]], "float32")
STYPES = {"d": "default", "c": "csr", "r": "row_sparse"}
BATCHES = [[1, 3, 1], [0, 3, 5], [5, 5, 2]]


def _seen(array):
    rows = array.indices.asnumpy().tolist() if array.stype == "row_sparse" else None
    values = [float(f"{x:.5g}") for x in array.asnumpy().ravel()]
    return [array.stype, np.dtype(array.dtype).name, list(array.shape), rows, values]


def _each(mx, expressions, *storages):
    """Each expression over x and y, in each of these pairs of storage types."""
    found = {}
    for text in expressions.split(";"):
        for storage in storages:
            arrays = {n: mx.nd.array(v).tostype(STYPES[s]) for n, v, s in zip("xy", (A, B), storage)}
            names = {"nd": mx.nd, "sparse": mx.nd.sparse, "np": np, "scipy": scipy, "pickle": pickle, "A": A}
            found[f"{text.strip()} {storage}"] = _seen(eval(text.strip(), names | arrays))
    return found


@SUITE.scenario("1.9")
def constructors(mx):
    return _each(
        mx,
        """sparse.csr_matrix(A.astype('d')); sparse.csr_matrix([[1, 0]]); sparse.csr_matrix((2, 3));
        sparse.csr_matrix(([1, 2], [0, 2], [0, 1, 2])); sparse.csr_matrix(([1, 2], [2, 0], [0, 2, 2]));
        sparse.csr_matrix((np.array([1, 2]), [0, 2], [0, 1, 2]), (2, 4));
        sparse.csr_matrix(x, dtype='float16');
        sparse.csr_matrix((nd.array([1, 2], dtype='int32'), nd.array([0, 2]), nd.array([0, 1, 2])), (2, 3));
        sparse.csr_matrix((np.array([1., 2, 3]), ([0, 1, 1], [2, 1, 1])));
        sparse.csr_matrix(x.tostype('csr'));
        sparse.csr_matrix(([1, 2], ([0, 1], [2, 1])), (3, 3)); sparse.csr_matrix(scipy.sparse.csr_matrix(A));
        nd.array(scipy.sparse.csr_matrix(A.astype('d'))); sparse.array(x.tostype('csr').asscipy());
        sparse.array(x.tostype('row_sparse'), dtype='float64'); sparse.row_sparse_array(A.astype('d'));
        sparse.row_sparse_array((2, 3)); sparse.row_sparse_array((2, 1, 2)); sparse.row_sparse_array(x);
        sparse.row_sparse_array((np.ones((2, 2)), [1, 3])); sparse.row_sparse_array(([1, 2], [1, 3]));
        sparse.zeros('csr', (1, 2), dtype='int32'); sparse.empty('row_sparse', (2, 1));
        nd.zeros((1, 2), stype='csr'); nd.empty((1, 2), stype='row_sparse');
        sparse.zeros('csr', (2, 2)).indptr;
        x.tostype('csr').indptr; x.tostype('csr').indices; x.tostype('row_sparse').data""",
        "d",
    )


@SUITE.scenario("1.9")
def functions_of_one_array(mx):
    names = """BlockGrad abs arcsin arcsinh arctan arctanh cbrt ceil degrees expm1 fix floor identity log1p
    make_loss negative radians relu rint round sign sin sinh square tan tanh trunc zeros_like ones_like exp
    cos sum mean norm transpose shape_array"""
    return _each(mx, ";".join(f"nd.{name}(x)" for name in names.split()), "r") | _each(
        mx,
        """x * 2; x / 2; x + 0; x + 1; 1 - x; -x; x ** 2; x > 0; x == 0; x != 0; x < 1; nd.sqrt(abs(x));
        x.clip(-1, 0.3); x.astype('float16'); nd.cast(x, 'float64'); x.copy(); x.detach(); x[:]; nd.array(x);
        x.sum(axis=0); x.sum(axis=1, keepdims=True); x.mean(axis=1); x.mean(axis=0, exclude=True); x.norm();
        x.norm(axis=0); x.norm(ord=1, axis=1); nd.slice(x, (0, 1), (3, 3)); nd.slice(x, (0,), (3,), (2,));
        nd.take(x, nd.array([2, 0, 7])); nd.concat(x, x, dim=0); nd.concat(x, x, dim=1); nd.add_n(x, x, x);
        pickle.loads(pickle.dumps(x)); x * nd.array([1, 2, 3]);
        x / nd.array([[1], [2], [4]]); x + nd.array([1, 2, 3]); sparse.multiply(x, 2); x.__imul__(3)""",
        "c",
        "r",
    )


@SUITE.scenario("1.9")
def functions_of_csr(mx):
    return _each(
        mx,
        """x[1]; x[-1]; x[0:2]; x[1:9]; nd.contrib.getnnz(x); nd.contrib.getnnz(x, axis=1);
        nd.where(x, nd.ones((3, 3)), nd.zeros((3, 3)))""",
        "c",
    )


@SUITE.scenario("1.9")
def functions_of_row_sparse(mx):
    return _each(
        mx,
        """sparse.retain(x, nd.array([1, 2])); nd._internal._square_sum(x, axis=1, keepdims=True);
        nd._internal._square_sum(x, axis=1); nd._internal._square_sum(x, axis=0);
        nd.Embedding(nd.array([[2, 1]]), x, 3, 3); nd.contrib.SparseEmbedding(nd.array([0]), x, 3, 3);
        nd.FullyConnected(nd.ones((1, 3)), x.tostype('default').exp().tostype('row_sparse'), num_hidden=3,
        no_bias=True)""",
        "r",
    )


@SUITE.scenario("1.9")
def functions_of_two_arrays(mx):
    pairs = "dc dr cd cc cr rd rc rr".split()  # noqa: SIM905
    return _each(
        mx,
        """x + y; x - y; x * y; nd.elemwise_mul(x, y); nd.broadcast_add(x, y); nd.broadcast_mul(x, y);
        sparse.add(x, y); nd.add_n(x, y); nd.elemwise_add(x, x, out=y); nd.dot(x, y);
        nd.dot(x, y, transpose_b=True); nd.dot(x, y, forward_stype='csr')""",
        *pairs,
    ) | _each(mx, "x.copyto(y); x.__iadd__(y); nd.dot(x, y, transpose_a=True)", "dc", "dr", "cd", "cc", "rr")


@SUITE.scenario("1.9")
def assignment(mx):
    found = []
    for stype, value in ("csr", B), ("row_sparse", B), ("row_sparse", 2), ("csr", mx.nd.array(B)):
        array = mx.nd.array(A).tostype(stype)
        alias = array.detach()
        array[:] = value
        found += _seen(array), _seen(alias)
    return found


@SUITE.scenario("1.9")
def gradients(mx):
    nd, ids, mask = mx.nd, mx.nd.array([2, 0]), mx.nd.array([[0], [1]])
    features = nd.array([[1, 0, 0], [2, 0, 3]]).tostype("csr")

    def look_up(w):
        return nd.Embedding(ids, w, 3, 2, sparse_grad=True)

    def gradient(function, stype="default", grad_stype="row_sparse"):
        w = wave(mx, 3, 2).tostype(stype)
        w.attach_grad(stype=grad_stype)
        for _ in range(2):
            with mx.autograd.record():
                y = function(w)
            y.backward()
        return _seen(w.grad)

    return [
        gradient(lambda w: look_up(w) * mask),
        gradient(lambda w: look_up(w) * mask, "row_sparse", None),
        gradient(lambda w: look_up(w) * mask + look_up(w)),
        gradient(lambda w: (look_up(w) * mask).sum() + 0 * w.sum()),
        gradient(lambda w: look_up(w * 2) * mask),
        gradient(lambda w: nd.BlockGrad(look_up(w))),
        gradient(lambda w: nd.take(w, ids) * mask),
        gradient(lambda w: nd.dot(features, w) * mask),
        gradient(lambda w: nd.dot(features, w) ** 2, "row_sparse", None),
        gradient(lambda w: nd.dot(features, w) ** 2, grad_stype="default"),
        gradient(lambda w: nd.dot(nd.array(A).tostype("csr"), w, transpose_a=True), grad_stype="default"),
        gradient(lambda w: nd.dot(w, features), grad_stype="default"),
        gradient(lambda w: nd.sparse.retain(w, nd.array([1])), "row_sparse", None),
        gradient(
            lambda w: nd.dot(features, nd._internal._square_sum(w, axis=1, keepdims=True)), "row_sparse"
        ),
        gradient(lambda w: nd.square(w), "csr", None),
        gradient(lambda w: w.tostype("csr") * 3, grad_stype="default"),
    ]


def _optimized(mx, cases):
    found = {}
    for name, options in cases:
        for stype in "default", "row_sparse":
            weight = wave(mx, 4, 2).tostype(stype)
            update = mx.optimizer.get_updater(mx.optimizer.create(name, learning_rate=0.1, **options))
            for rows, values in ([0, 1], [[1, 2], [-3, 0.01]]), ([1, 2], [[0, 0], [0.001, -2]]):
                update(0, mx.nd.sparse.row_sparse_array((values, rows), (4, 2)), weight)
            found[f"{name} {options} {stype}"] = _seen(weight)
    return found


_SCALED = {"rescale_grad": 0.5, "clip_gradient": 0.6}
_OPTIMIZERS = [
    ("sgd", {"wd": 0.1, **_SCALED}),
    ("sgd", {"wd": 0.1, "momentum": 0.9}),
    ("sgd", {"wd": 0.1, "momentum": 0.9, "lazy_update": True, **_SCALED}),
    ("sgd", {"wd": 0.1, "momentum": 0.9, "lazy_update": False}),
    ("adam", {"wd": 0.1}),
    ("adam", {"wd": 0.1, "lazy_update": True, **_SCALED}),
    ("adam", {"wd": 0.1, "lazy_update": False}),
    ("adagrad", _SCALED),
    ("groupadagrad", _SCALED),
    ("ftrl", {"wd": 0.1, **_SCALED}),
    ("lars", {"wd": 0.1, "momentum": 0.9, "eta": 0.5}),
    ("nag", {"wd": 0.1}),
    ("rmsprop", {"wd": 0.1}),
    ("adadelta", {}),
]


@SUITE.scenario("1.9")
def optimizers(mx):
    return _optimized(mx, _OPTIMIZERS)


@SUITE.scenario("2.0")
def optimizers_of_2(mx):
    return _optimized(mx, _OPTIMIZERS)


@SUITE.scenario("1.9")
def update_ops(mx):
    nd, found = mx.nd, []
    grad = nd.sparse.row_sparse_array(([[1, -2], [0, 0]], [0, 2]), (3, 2))
    for function, widths, options in (
        (nd.sparse.sgd_update, [], {"wd": 0.1}),
        (nd.sparse.sgd_update, [], {"wd": 0.1, "lazy_update": False}),
        (nd.sparse.sgd_mom_update, [2], {"wd": 0.1, "momentum": 0.9}),
        (nd.sparse.adam_update, [2, 2], {"wd": 0.1}),
        (nd.sparse.ftrl_update, [2, 2], {"wd": 0.1}),
        (nd.sparse.adagrad_update, [2], {}),
        (nd.contrib.group_adagrad_update, [1], {}),
    ):
        for stype in "default", "row_sparse":
            weight = wave(mx, 3, 2).tostype(stype)
            states = [nd.ones((3, width)).tostype(stype) for width in widths]
            function(weight, grad, *states, lr=0.1, out=weight, **options)
            found.append([_seen(each) for each in (weight, *states)])
    return found


def _trained(mx, table, contexts):
    table.initialize(ctx=contexts)
    table.weight.set_data(wave(mx, 7, 2).tostype(table.weight._stype))
    options = {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.1}
    trainer, found = mx.gluon.Trainer(table.collect_params(), "sgd", options), []
    for words in BATCHES:
        parts = mx.gluon.utils.split_and_load(mx.nd.array([*words, 3]), contexts)
        with mx.autograd.record():
            losses = [(table(part) - 1) ** 2 for part in parts]
        mx.autograd.backward(losses)
        grads = table.weight.list_grad()
        found += [*map(_seen, grads), float(mx.gluon.utils.clip_global_norm(grads, 4))]
        trainer.step(4)
    table.collect_params().zero_grad()
    with tempfile.TemporaryDirectory() as folder:
        table.save_parameters(f"{folder}/saved")
        return (
            found,
            _seen(table.weight.list_grad()[0]),
            _seen(mx.nd.load(f"{folder}/saved")["weight"]),
            trainer,
        )


@SUITE.scenario("1.9")
def gluon_embeddings(mx):
    found = []
    for contexts in [mx.cpu()], [mx.cpu(0), mx.cpu(1)]:
        found.append(_trained(mx, mx.gluon.nn.Embedding(7, 2, sparse_grad=True), contexts)[:3])
        table = mx.gluon.contrib.nn.SparseEmbedding(7, 2)
        *results, _ = _trained(mx, table, contexts)
        found += results, _seen(table.weight.row_sparse_data(mx.nd.array([[4, 4], [1, 3]])))
    return found


@SUITE.scenario("1.9")
def hybridized_on_csr(mx):
    class Model(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(3, 2), grad_stype="row_sparse")

        def hybrid_forward(self, F, x, weight):
            scaled = F.square(x) * 2
            return F.tanh(F.sparse.dot(scaled, weight)) + 1, scaled, F.cast_storage(weight, "row_sparse")

    model, found = Model(), []
    model.initialize()
    model.weight.set_data(wave(mx, 3, 2))
    model.hybridize()
    for x in mx.nd.array(A).tostype("csr"), mx.nd.array(B).tostype("csr"):
        with mx.autograd.record():
            outputs = model(x)
        mx.autograd.backward(outputs)
        found += [*map(_seen, outputs), _seen(model.weight.grad())]
    return found


@SUITE.scenario("1.9")
def kvstore(mx):
    store, out, found = mx.kv.create(), mx.nd.sparse.zeros("row_sparse", (3, 3)), []
    other, dense = out.copy(), mx.nd.zeros((3, 3))
    store.init("a", mx.nd.array(A).tostype("row_sparse"))
    store.row_sparse_pull("a", out, row_ids=mx.nd.array([1, 0, 0]))
    found.append(_seen(out))
    store.push("a", [out, mx.nd.array(A).tostype("row_sparse")])
    store.row_sparse_pull("a", [out, other], row_ids=[mx.nd.array([2]), mx.nd.array([0])])
    found += _seen(out), _seen(other)
    store.init("b", wave(mx, 3, 3).tostype("row_sparse"))
    store.set_optimizer(mx.optimizer.SGD(learning_rate=0.5, wd=0.1))
    store.push("b", other)
    store.pull("b", dense)
    store.pull("b", out, ignore_sparse=False)
    return [*found, _seen(dense), _seen(out)]


@SUITE.scenario("1.9")
def bound_storage_types(mx):
    sym, found = mx.sym, []
    x, ids = sym.var("x", stype="csr", shape=(3, 3)), sym.var("ids", shape=(2,))
    w, v = sym.var("w", stype="row_sparse", shape=(3, 2)), sym.var("v", shape=(3, 2))
    for symbol in (
        sym.sparse.dot(x, w),
        sym.dot(x, v),
        sym.square(x),
        sym.Embedding(ids, v, 3, 2, sparse_grad=True),
        sym.Embedding(ids, w, 3, 2),
        sym.contrib.SparseEmbedding(ids, w, 3, 2),
        w * 2,
        w + 1,
        sym.sum(sym.dot(x, w)) + sym.sum(w),
    ):
        executor = symbol.simple_bind(mx.cpu())
        groups = executor.arg_arrays, executor.grad_arrays, executor.outputs
        found.append([[each.stype for each in group] for group in groups])
    return found


def _fitted(mx, scores, optimizer, contexts):
    class Waves(mx.init.Initializer):
        def _init_weight(self, name, arr):
            arr[:] = wave(mx, *arr.shape, phase=len(name)) / 2

    module = mx.mod.Module(mx.sym.LogisticRegressionOutput(scores, name="softmax"), context=contexts)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "clicks")
        path.write_text("1 0:1 4:0.5\n0 2:1.5 5:1\n1 0:2 3:1 4:1\n0 5:2\n1 3:0.5\n0 1:1 2:1\n1 0:1\n0 2:2\n")
        clicks = mx.io.LibSVMIter(data_libsvm=str(path), data_shape=(7,), batch_size=4)
        options = {"optimizer": optimizer, "optimizer_params": {"learning_rate": 0.1, "wd": 0.1}}
        rows = {name: mx.nd.arange(7) for name in scores.list_arguments() if name[:2] in ("w_", "v_")}
        options |= {"initializer": Waves(), "sparse_row_id_fn": lambda batch: rows}
        module.fit(clicks, None, "mse", num_epoch=2, **options)
        return {name: _seen(each) for name, each in module.get_params()[0].items()}


@SUITE.scenario("1.9")
def modules(mx):
    sym = mx.sym
    x, bias = sym.var("data", stype="csr"), sym.var("a_bias", shape=(1,))
    w, v = (sym.var(f"{n}_weight", stype="row_sparse", shape=(7, k)) for n, k in (("w", 1), ("v", 2)))
    linear = sym.broadcast_add(sym.sparse.dot(x, w), bias)
    own = sym.dot(sym.square(x), sym._internal._square_sum(v, axis=1, keepdims=True))
    pairs = 0.5 * (sym.sum(sym.square(sym.dot(x, v)), axis=1, keepdims=True) - own)
    ids = sym.BlockGrad(sym.sum(x, axis=1))
    deep = sym.FullyConnected(sym.sparse.Embedding(ids, v, 7, 2, sparse_grad=True), num_hidden=1, name="deep")
    return [
        _fitted(mx, linear, "sgd", mx.cpu()),
        _fitted(mx, linear, "adam", [mx.cpu(0), mx.cpu(1)]),
        _fitted(mx, linear + pairs, "adam", mx.cpu()),
        _fitted(mx, linear + deep, "ftrl", mx.cpu()),
    ]


@SUITE.scenario("1.9")
def libsvm_batches(mx):
    found = []
    with tempfile.TemporaryDirectory() as folder:
        data, labels = Path(folder, "data"), Path(folder, "labels")
        data.write_text("1 0:1 2:.5\n0 1:2 # ok\n\n2\n3:2 qid:4 2:1\n4 1:3\n")
        labels.write_text("0 0:1\n0 1:1\n0\n0 0:3\n0 1:4\n")
        for options in (
            {},
            {"label_libsvm": str(labels), "label_shape": (2,)},
            {"num_parts": 2, "part_index": 0},
            {"num_parts": 2, "part_index": 1},
        ):
            batches = mx.io.LibSVMIter(data_libsvm=str(data), data_shape=(3,), batch_size=2, **options)
            found.append([tuple(each) for each in batches.provide_data + batches.provide_label])
            for epoch in range(2):
                found.append(
                    [(_seen(x.data[0]), _seen(x.label[0]), x.pad, x.index.tolist()) for x in batches]
                )
                if not epoch:  # MXNet may crash if an iterator is dropped while it reads ahead.
                    batches.reset()
    return found


@SUITE.scenario("1.9")
def saved_bytes(mx):
    nd, found = mx.nd, []
    with tempfile.TemporaryDirectory() as folder:
        for stype in "csr", "row_sparse":
            for array in (
                nd.array(A).tostype(stype),
                nd.array(B, dtype="float16").tostype(stype),
                nd.zeros((3, 2)).tostype(stype),
                nd.sparse.zeros(stype, (3, 2)),
            ):
                nd.save(f"{folder}/saved", {"array": array})
                content = Path(folder, "saved").read_bytes()
                found.append((len(content), zlib.crc32(content), _seen(nd.load(f"{folder}/saved")["array"])))
    return found
