"""Training with sparse gradients: what a step touches, compiled graphs, and files."""

import contextlib
import tracemalloc

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime import autograd, gluon, nd
from runtime.core.compile.program import Program
from runtime.gluon import nn


def classifier(rows=6, sparse_grad=True, dtype="float32"):
    mx.random.seed(0)
    net = nn.HybridSequential()
    net.add(nn.Embedding(rows, 16, sparse_grad=sparse_grad), nn.Dense(3, "tanh"))
    net.cast(dtype)
    net.initialize()
    return net


def learn(net, trainer, data):
    with autograd.record():
        loss = (net(data) - 1).square().sum()
    loss.backward()
    gluon.utils.clip_global_norm([each.grad() for each in net.collect_params().values()], 1)
    trainer.step(1)
    net.collect_params().zero_grad()


def peak_bytes(step):
    step()  # It makes the optimizer's state.
    tracemalloc.start()
    try:
        for _ in range(3):
            step()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("optimizer", "options", "is_hybrid", "is_recorded"),
    [
        ("sgd", {"momentum": 0.9, "wd": 0.1}, False, False),
        ("adam", {}, True, True),
        ("adagrad", {}, False, True),
        ("sgd", {"multi_precision": True}, True, False),
    ],
)
def test_a_step_makes_no_array_as_large_as_the_table(optimizer, options, is_hybrid, is_recorded):
    rows, dtype = 400_000, "float16" if "multi_precision" in options else "float32"
    with hybridviz.record() if is_recorded else contextlib.nullcontext():
        net, ids = classifier(rows, dtype=dtype), nd.array([[1, rows - 1], [7, 1]])
        net.hybridize(is_hybrid)
        before = net[0].weight.data().asnumpy()
        trainer = gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 0.5, **options})
        assert peak_bytes(lambda: learn(net, trainer, ids)) < before.nbytes / 8
    assert np.flatnonzero((net[0].weight.data().asnumpy() != before).any(axis=1)).tolist() == [1, 7, rows - 1]


def test_a_module_steps_without_copying_its_table():
    rows, sym = 400_000, mx.sym
    scores = sym.dot(sym.var("data", stype="csr"), sym.var("weight", stype="row_sparse", shape=(rows, 4)))
    module = mx.mod.Module(sym.SoftmaxOutput(scores, name="softmax"))
    module.bind([("data", (1, rows))], [("softmax_label", (1,))])
    module.init_params(mx.init.Zero())
    module.init_optimizer(optimizer="adam")
    batch = mx.io.DataBatch([nd.sparse.csr_matrix(([1], [7], [0, 1]), (1, rows))], [nd.ones(1)])
    assert peak_bytes(lambda: (module.forward_backward(batch), module.update())) < rows
    assert np.flatnonzero(module.get_params()[0]["weight"].asnumpy().any(axis=1)).tolist() == [7]


def test_an_update_op_writes_only_its_rows():
    weight, mean, var = (nd.ones((400_000, 4)) for _ in range(3))
    grad = nd.sparse.row_sparse_array((np.ones((1, 4), "float32"), [3]), weight.shape)
    assert peak_bytes(lambda: nd.sparse.adam_update(weight, grad, mean, var, lr=0.1, out=weight)) < 100_000
    assert weight[2:4, 0].asnumpy() == pytest.approx([1, 0.6])
    assert nd.sparse.sgd_update(weight, grad, lr=1)[3, 0].asscalar() == pytest.approx(-0.4)
    assert weight[3, 0].asscalar() == pytest.approx(0.6)


class WideAndDeep(gluon.HybridBlock):
    def __init__(self, sparse_grad):
        super().__init__()
        self.deep = classifier(6, sparse_grad)
        self.wide = self.params.get(
            "wide", shape=(5, 3), grad_stype="row_sparse" if sparse_grad else "default"
        )
        self.wide.initialize()

    def hybrid_forward(self, F, ids, features, wide):
        return F.sigmoid(self.deep(ids) + F.dot(F.square(features) * 2, wide))


@pytest.mark.parametrize("how", ["eager", "hybridized", "fuse"])
def test_compiled_kernels_run_around_the_sparse_ops(monkeypatch, how):
    def trained(stype):
        net = WideAndDeep(stype == "csr")
        if how != "eager" and stype == "csr":
            net.hybridize(backend="fuse" if how == "fuse" else None)
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.5})
        ids, features = (
            nd.array([[1, 5], [1, 0]]),
            nd.array([[0, 1, 0, 0, 2], [0, 3, 0, 0, 0]]).tostype(stype),
        )
        for _ in range(3):
            with autograd.record():
                out = net(ids, features)
            out.backward()
            trainer.step(1)
        return net, [net(ids, features), *(each.data() for each in net.collect_params().values())]

    monkeypatch.setenv("HYBRIDVIZ_KERNELS", "reference")
    _, wanted = trained("default")
    runs, run = [], Program.run
    monkeypatch.setattr(Program, "run", lambda *given, **named: runs.append(1) or run(*given, **named))
    monkeypatch.setenv("HYBRIDVIZ_KERNELS", "tuned")
    net, found = trained("csr")
    assert runs
    assert [x.grad().indices.asnumpy().tolist() for x in (net.wide, net.deep[0].weight)] == [
        [1, 4],
        [0, 1, 5],
    ]
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours.asnumpy(), theirs.asnumpy(), atol=1e-5)


@pytest.mark.parametrize("is_hybrid", [False, True])
def test_kernels_keep_a_row_whose_gradient_is_zero(monkeypatch, is_hybrid):
    monkeypatch.setenv("HYBRIDVIZ_KERNELS", "tuned")
    scaled = nn.HybridLambda(lambda F, ids, table: F.Embedding(ids, table * 2, 3, 1, sparse_grad=True))
    scaled.hybridize(is_hybrid)
    table = nd.ones((3, 1))
    table.attach_grad(stype="row_sparse")
    with autograd.record():
        out = scaled(nd.array([2, 0]), table)
    out.backward(nd.array([[0], [1]]))
    assert (table.grad.indices.asnumpy().tolist(), table.grad.data.asnumpy().tolist()) == ([0, 2], [[2], [0]])


def test_gradients_add_up_until_they_are_zeroed():
    table = nn.Embedding(5, 1, sparse_grad=True)
    table.initialize()
    table.weight.grad_req = "add"
    for ids in [3, 1], [1, 4]:
        with autograd.record():
            out = table(nd.array(ids))
        out.backward()
    grad = table.weight.grad()
    assert (grad.indices.asnumpy().tolist(), grad.data.asnumpy().tolist()) == ([1, 3, 4], [[2], [1], [1]])
    table.weight.zero_grad()
    assert grad.indices.shape == (0,)


def test_a_sparse_gradient_can_be_differentiated_again():
    weight = nd.array([[1], [2], [3]])
    weight.attach_grad()
    with autograd.record():
        cubes = nd.Embedding(nd.array([2, 2, 0]), weight, 3, 1, sparse_grad=True) ** 3
        (slope,) = autograd.grad(cubes, [weight], create_graph=True)
    slope.backward()
    assert (slope.stype, weight.grad.asnumpy().tolist()) == ("row_sparse", [[6], [0], [36]])


def test_the_rows_of_a_parameter_carry_its_gradient():
    weight = gluon.Parameter("weight", shape=(4, 1), init="ones", stype="row_sparse", grad_stype="row_sparse")
    weight.initialize()
    trainer, x = gluon.Trainer([weight], "ftrl"), nd.array([[0, 2, 0, 1]]).tostype("csr")
    with autograd.record():
        out = nd.dot(x, weight.row_sparse_data(x.indices))
    out.backward()
    trainer.step(1)
    assert weight.grad().asnumpy().ravel().tolist() == [0, 2, 0, 1]
    assert (weight.data().asnumpy().ravel() == 1).tolist() == [True, False, True, False]


def test_training_resumes_from_its_files(tmp_path):
    def made():
        table = gluon.contrib.nn.SparseEmbedding(5, 2)
        table.initialize()
        return table, gluon.Trainer(table.collect_params(), "adam")

    (first, trainer), (second, resumed) = made(), made()
    learn(first, trainer, nd.array([1, 2]))
    first.save_parameters(tmp_path / "params")
    trainer.save_states(tmp_path / "states")
    second.load_parameters(tmp_path / "params")
    resumed.load_states(tmp_path / "states")
    learn(first, trainer, nd.array([2, 3]))
    learn(second, resumed, nd.array([2, 3]))
    assert np.array_equal(first.weight.data().asnumpy(), second.weight.data().asnumpy())


def test_a_sparse_checkpoint_is_shown_and_exported(tmp_path, command):
    onnxruntime = pytest.importorskip("onnxruntime")
    weight = mx.sym.var("weight", stype="row_sparse")
    symbol = mx.sym.contrib.SparseEmbedding(mx.sym.var("data"), weight, 3, 2)
    table = nd.sparse.row_sparse_array(([[1, 2]], [1]), (3, 2))
    mx.model.save_checkpoint(str(tmp_path / "model"), 0, symbol, {"weight": table}, {})
    assert mx.model.load_checkpoint(str(tmp_path / "model"), 0)[1]["weight"].stype == "row_sparse"
    assert "weight" in command("show", "model-0000.params").stdout
    files = [str(tmp_path / name) for name in ("model-symbol.json", "model-0000.params", "model.onnx")]
    mx.onnx.export_model(*files[:2], [(2,)], ["float32"], files[2])
    (found,) = onnxruntime.InferenceSession(files[2]).run(None, {"data": np.array([1, 2], "float32")})
    assert found.tolist() == [[1, 2], [0, 0]]
