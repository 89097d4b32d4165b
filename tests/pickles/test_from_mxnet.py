import copy
import pickle

import pytest

import hybridviz
import runtime as mx
from tests.pickles.scenarios import BLOCKS, loaded, output
from tests.recorded_answers import Tolerance, assert_same


@pytest.fixture(autouse=True)
def installed():
    hybridviz.install()


@pytest.mark.parametrize("expression", BLOCKS)
def test_a_block_computes_what_it_did_in_mxnet(expression):
    block, wanted = loaded(expression)
    twin = pickle.loads(pickle.dumps(copy.deepcopy(block)))
    twin.hybridize()
    for each in (block, twin):
        assert_same(output(mx, each, BLOCKS[expression]), wanted, Tolerance(1e-5))
    assert type(block).__name__ in repr(block)


def test_parameters_keep_their_values_settings_and_stage():
    (trained, waiting, constant), _ = loaded("parameters")
    weight = trained["net_weight"]
    assert (weight.list_ctx(), weight.lr_mult, weight.grad_req) == ([mx.cpu(1)], 0.5, "add")
    assert weight.data().asnumpy().tolist() == [[1.5, 1]]
    with mx.autograd.record():
        loss = weight.data() * 10
    loss.backward()
    assert weight.grad().asnumpy().tolist() == [[11, 12]]
    assert waiting(mx.nd.ones((1, 4))).asscalar() == 12
    constant.initialize()
    assert (constant.data().asnumpy().tolist(), constant.grad_req) == ([4, 5], "null")


def test_arrays_contexts_symbols_and_optimizers():
    (array, context, symbol, optimizer), _ = loaded("others")
    assert type(array) is mx.np.ndarray and array.tolist() == [0, 1]
    with context:
        assert symbol.eval(x=mx.nd.ones(1))[0].as_in_context(mx.cpu(2)).asscalar() == 2
        assert str(mx.current_context()) == "cpu(2)"
    weight = mx.nd.ones(1)
    mx.optimizer.get_updater(optimizer)(0, mx.nd.ones(1), weight)
    assert weight.asscalar() == 0.5
