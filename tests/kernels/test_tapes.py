"""The backward pass of eager code, compiled as one graph."""

import gc

import numpy as np
import pytest

import runtime as mx
from runtime import autograd, gluon, nd
from runtime.core.execute import backward
from runtime.core.targets.cpu import CpuTarget


@pytest.fixture
def by_op(monkeypatch):
    """The names of the ops whose gradients ran one by one."""
    names, differentiate = [], backward._differentiate
    monkeypatch.setattr(
        backward,
        "_differentiate",
        lambda entry, *rest: names.append(entry.op.name) or differentiate(entry, *rest),
    )
    return names


def leaves(*shapes, request="write", ctx=None):
    arrays = [
        nd.sin(nd.arange(np.prod(shape), ctx=ctx) + index).reshape(shape)
        for index, shape in enumerate(shapes)
    ]
    for each in arrays:
        each.attach_grad(request)
    return arrays


def compiled_alike(paths, by_op, work):
    """The ops that went by themselves on the tuned path, whose gradients are the reference's."""

    def counted():
        by_op.clear()
        return work()

    paths.agree(counted)
    return by_op


@pytest.mark.parametrize("request_", ["write", "add"])
@pytest.mark.parametrize("cell", [gluon.rnn.LSTMCell, gluon.rnn.GRUCell])
def test_unrolled_cells(paths, by_op, cell, request_):
    def work():
        net, (x,) = gluon.rnn.ResidualCell(cell(5)), leaves((3, 7, 5), request=request_)
        net.initialize(mx.init.Normal(0.5))
        net.collect_params().setattr("grad_req", request_)
        for scale in (1, 2):
            with autograd.record():
                out, states = net.unroll(7, nd.Dropout(x, 0.2) * scale, merge_outputs=True)
                loss = (out**2).mean() + states[0].sum()
            loss.backward()
        return [x.grad, *(each.grad() for each in net.collect_params().values())]

    assert compiled_alike(paths, by_op, work) == []


@pytest.mark.parametrize("seed", range(25))
def test_tapes_that_differ_only_in_their_wiring_do_not_share_a_program(paths, by_op, seed):
    def work():
        random, found = np.random.default_rng(seed), []
        for _ in range(6):
            values = given = leaves(*[(2, 3)] * 3)
            with autograd.record():
                for _ in range(3):
                    left, right = (values[index] for index in random.integers(len(values), size=2))
                    values = [*values, left * (right.detach() if random.random() < 0.3 else right)]
                heads = [values[-1], values[random.integers(3, 6)]]
            autograd.backward(heads, [None, values[random.integers(3)].detach()])
            found += [each.grad for each in given]
        return found

    assert compiled_alike(paths, by_op, work) == []


def test_a_graph_and_a_function_part_the_tape_into_stretches(paths, by_op):
    class Doubled(autograd.Function):
        def forward(self, x):
            return x * 2

        def backward(self, grad):
            return grad * 2

    def work():
        block, (x, w) = gluon.nn.HybridLambda(lambda F, x: F.tanh(x)), leaves((4, 3), (3, 3))
        block.hybridize()
        with autograd.record():
            early = nd.dot(x, w)
            loss = nd.dot(Doubled()(block(early) * early), w) + early
        loss.backward(retain_graph=True)
        first = w.grad.copy()
        loss.backward(loss)
        return [first, x.grad, w.grad]

    # A compiled graph's second pass replays it.
    assert compiled_alike(paths, by_op, work) == ["_function", "_function", "tanh"]


def test_each_op_keeps_the_mode_and_the_device_that_it_ran_in(paths, by_op):
    def work():
        x, *vectors = leaves((4, 3), *[(3,)] * 2)
        moving = nd.zeros(3), nd.ones(3)
        with autograd.record():
            y = nd.BatchNorm(x, *vectors, *moving, fix_gamma=False) * x
            with autograd.predict_mode():
                y = nd.BatchNorm(y, *vectors, *moving, fix_gamma=False) * x
            y = nd.exp(y.as_in_context(mx.cpu(1))) * 3
        y.backward()
        return [x.grad, *(each.grad for each in vectors), *moving]

    assert len(compiled_alike(paths, by_op, work)) <= 1  # the copy


def test_an_op_whose_input_was_overwritten_goes_by_itself(paths, by_op):
    def work():
        (x,), factor = leaves((3,)), nd.ones(3)
        with autograd.record():
            y = nd.exp(x * factor) + x
        factor[:] = 5
        y.backward()
        return [x.grad]

    assert len(compiled_alike(paths, by_op, work)) == 1


def test_a_gradient_that_is_read_by_the_pass_is_not_written_early(paths, by_op):
    def work():
        x, y = leaves((3,), (3,))
        x.grad[:] = 2
        with autograd.record():
            loss = nd.exp(y * x.grad) * x
        loss.backward()
        return [x.grad, y.grad]

    assert compiled_alike(paths, by_op, work) == []


def test_a_step_is_compiled_once_it_has_recurred(paths, by_op, monkeypatch):
    monkeypatch.setattr(CpuTarget, "costs", CpuTarget.costs._replace(start=0.001))
    counts = []
    with paths.using("auto"):
        (x,) = leaves((3,))
        for _ in range(40):
            by_op.clear()
            with autograd.record():
                y = nd.tanh(x * 2) * x
            y.backward()
            counts.append(len(by_op))
    assert counts[0] == 3 and counts[-1] == 0 and counts == sorted(counts, reverse=True)
    tanh = np.tanh(2 * x.asnumpy())
    np.testing.assert_allclose(x.grad.asnumpy(), tanh + 2 * x.asnumpy() * (1 - tanh**2), rtol=1e-5)


@pytest.mark.parametrize(
    ("keys", "is_tiled"),
    [
        ([np.s_[:, step] for step in range(4)], True),
        ([np.s_[:, -1], np.s_[:, :1], np.s_[:, 1:3]], True),
        ([np.s_[:2], np.s_[2:]], True),
        ([np.s_[:, :2], np.s_[:, 1:]], False),
        ([np.s_[:, :2], np.s_[:, 3:]], False),
        ([np.s_[:, :2], np.s_[2:]], False),
        ([np.s_[:, 0], np.s_[:, 0], np.s_[:, 1:]], False),
        ([np.s_[:, 1::-1], np.s_[:, 2:]], False),
        ([np.s_[::-1, :2], np.s_[:, 2:]], False),
    ],
)
def test_the_gradients_of_slices_that_tile_an_array_are_joined(paths, by_op, keys, is_tiled):
    def work():
        (x,) = leaves((3, 4, 2))
        with autograd.record():
            heads = [x[key] for key in keys]
        autograd.backward(heads, [nd.cos(each.detach() + index) for index, each in enumerate(heads)])
        return [x.grad]

    assert compiled_alike(paths, by_op, work) == []
    assert (len(paths.kernels) <= len(keys) + 1) == is_tiled


@pytest.mark.parametrize(
    ("before", "ops", "is_raised"), [(700, 10, False), (700, 600, True), (0, 600, False)]
)
def test_only_a_long_tape_raises_the_collectors_threshold(before, ops, is_raised):
    thresholds, (x,) = gc.get_threshold(), leaves((2,))
    gc.set_threshold(before)
    try:
        with autograd.record():
            y = sum([x] * ops, x)
        y.backward()
        assert (gc.get_threshold()[0] > before) == is_raised
    finally:
        gc.set_threshold(*thresholds)
