"""Sparse arrays of a GPU context, whose storage is on the host."""

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime import gluon, nd
from runtime.core.errors import Unsupported
from tests.gpu.helpers import assert_close

VALUES = np.array([[0, 2, 0], [0, 0, 0], [1, 0, -3]], "float32")


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_ops_match_the_cpu(gpu, stype):
    def results(ctx):
        x, y = nd.array(VALUES).tostype(stype).as_in_context(ctx), nd.array(VALUES.T + 1, ctx)
        found = [x * y, x + y, y - x, x + x, nd.exp(x), x.sum(axis=0), nd.take(x, y[0]), y.tostype(stype)]
        found += nd.dot(x, y), nd.dot(x, y, transpose_a=True), nd.dot(y, x), x.data, x.copyto(y.copy())
        assert {each.context for each in found} == {ctx}
        return [*found, y.copyto(x)]

    assert_close(results(gpu), results(mx.cpu()))


def test_lazy_training_matches_the_cpu(gpu):
    def trained(contexts):
        table = gluon.nn.Embedding(5, 2, weight_initializer="ones", sparse_grad=True)
        table.initialize(ctx=contexts)
        trainer = gluon.Trainer(table.collect_params(), "sgd", {"momentum": 0.9, "wd": 0.5})
        for ids in [1, 3], [3, 0]:
            with mx.autograd.record():
                losses = [table(part) ** 2 for part in gluon.utils.split_and_load(nd.array(ids), contexts)]
            mx.autograd.backward(losses)
            gluon.utils.clip_global_norm(table.weight.list_grad(), 1)
            trainer.step(1)
        return table.weight.list_data()

    with hybridviz.record():
        assert_close(trained([gpu, mx.cpu()]), trained([mx.cpu(1), mx.cpu()]))


def test_a_module_matches_the_cpu(gpu):
    def fitted(ctx):
        weight = mx.sym.var("weight", stype="row_sparse", shape=(3, 1))
        scores = mx.sym.dot(mx.sym.var("data", stype="csr"), weight)
        module = mx.mod.Module(mx.sym.LinearRegressionOutput(scores, name="softmax"), context=ctx)
        batches = mx.io.NDArrayIter(nd.array(VALUES).tostype("csr"), np.arange(3), 1)
        module.fit(batches, None, "mse", optimizer="ftrl", initializer=mx.init.One(), num_epoch=1)
        return [module.get_params()[0]["weight"]]

    assert_close(fitted(gpu), fitted(mx.cpu()))


def test_a_sparse_weight_is_refused(gpu):
    weight = nd.array(VALUES, gpu).tostype("row_sparse")
    with pytest.raises(Unsupported, match="make it dense"):
        mx.optimizer.get_updater(mx.optimizer.SGD())(0, weight.copy(), weight)
