import copy

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime.gluon import rnn
from tests.gluon.scenarios import array, cells, digest, ready, seeded, stack, wave
from tests.recorded_answers import Tolerance, assert_same

either_dialect = pytest.mark.parametrize("dialect", ["1.9", "2.0"])


class Unrolled(mx.gluon.HybridBlock):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def forward(self, x, lengths):
        return self.cell.unroll(3, x, merge_outputs=True, valid_length=lengths)


class UnrolledWithF(Unrolled):
    def hybrid_forward(self, F, x, lengths):
        return Unrolled.forward(self, x, lengths)

    forward = mx.gluon.HybridBlock.forward


@either_dialect
@pytest.mark.parametrize("name", cells(mx))
def test_a_hybridized_parent_gives_the_eager_result_at_any_batch_size(name, dialect):
    mx.use_dialect(dialect, strict=name != "sequential")
    make, sample = cells(mx)[name]
    net = ready(mx, (Unrolled if dialect == "2.0" else UnrolledWithF)(make()))
    batches = [(wave(mx, len(lengths), 3, *sample), array(mx, lengths)) for lengths in ([2, 3], [1, 3, 2, 2])]
    eager = [digest(net(*batch)) for batch in batches]
    net.hybridize()
    assert_same([digest(net(*batch)) for batch in batches], eager, Tolerance(1e-4))


@either_dialect
@pytest.mark.parametrize("hybridized", [False, True])
def test_cells_learn_their_input_sizes_at_the_first_step(hybridized, dialect):
    mx.use_dialect(dialect)
    cell = stack(rnn.HybridSequentialRNNCell, rnn.ZoneoutCell(rnn.LSTMCell(4), 0.5, 0.5), rnn.GRUCell(2))
    cell.initialize()
    cell.hybridize(hybridized)
    cell.infer_shape(0, wave(mx, 2, 5), False)
    output, states = cell(wave(mx, 2, 5), cell.begin_state(batch_size=2))
    assert [each.shape for each in (output, *states)] == [(2, 2), (2, 4), (2, 4), (2, 2)]
    assert [cell[0].base_cell.i2h_weight.shape, cell[-1].i2h_weight.shape] == [(16, 5), (6, 4)]
    assert type(output) is type(wave(mx, 1))


@pytest.mark.parametrize("layer, cell", [(rnn.LSTM, rnn.LSTMCell), (rnn.GRU, rnn.GRUCell)])
def test_a_layer_equals_the_cells_that_its_file_describes(layer, cell, tmp_path):
    fused, cells_ = ready(mx, layer(2, 2, bidirectional=True, input_size=3)), mx.gluon.Block()
    pairs = [rnn.BidirectionalCell(cell(2), cell(2)) for _ in range(2)]
    cells_._unfused = stack(rnn.SequentialRNNCell, *pairs)
    fused.save_parameters(tmp_path / "p")
    cells_.load_parameters(tmp_path / "p")
    x = wave(mx, 4, 2, 3)
    unrolled, _ = cells_._unfused.unroll(4, x, layout="TNC", merge_outputs=True)
    np.testing.assert_allclose(fused(x).asnumpy(), unrolled.asnumpy(), atol=1e-6)


@pytest.mark.parametrize("saved_as", ["cells", "attributes", "flat"])
@either_dialect
def test_a_layer_loads_every_form_of_its_weights(saved_as, dialect, tmp_path):
    def make():
        return stack(mx.gluon.nn.HybridSequential, rnn.LSTM(3, 2, bidirectional=True, projection_size=2))

    mx.use_dialect("2.0" if saved_as == "flat" else "1.9")
    source = make()
    source.initialize(mx.init.Normal(0.5))
    expected = source(wave(mx, 3, 2, 5)).asnumpy()
    source.save_parameters(tmp_path / "p")
    if saved_as == "attributes":
        mx.nd.save(tmp_path / "p", {f"0.{key}": param.data() for key, param in source[0]._reg_params.items()})
    mx.use_dialect(dialect)
    loaded = make()
    loaded.load_parameters(tmp_path / "p")
    np.testing.assert_allclose(loaded(wave(mx, 3, 2, 5)).asnumpy(), expected, atol=1e-6)


def test_the_flat_parameter_is_initialized_part_by_part():
    mx.use_dialect("2.0")
    layer = rnn.RNN(1, input_size=2, h2h_weight_initializer=mx.init.Constant(3), h2h_bias_initializer="ones")
    layer.initialize(mx.init.Constant(5))
    assert layer.rnn_param.data().asnumpy().tolist() == [5, 5, 3, 0, 1]


def test_the_other_dialects_weights_name_the_option():
    with pytest.raises(AttributeError, match="pass --mxnet 2.0"):
        _ = rnn.GRU(2).rnn_param
    mx.use_dialect("2.0")
    with pytest.raises(AttributeError, match="pass --mxnet 1.9"):
        _ = rnn.GRU(2).l0_h2h_weight


def test_the_cell_state_is_clipped():
    layer = rnn.LSTM(2, input_size=1, state_clip_min=-0.25, state_clip_max=0.25)
    layer.initialize(mx.init.One())
    _, (_, memory) = layer(mx.nd.ones((5, 1, 1)), layer.begin_state(1))
    assert memory.asnumpy().ravel().tolist() == [0.25, 0.25]


@pytest.mark.parametrize("make", [rnn.GRU, rnn.GRUCell, lambda size: rnn.ResidualCell(rnn.GRUCell(size))])
def test_begin_state_takes_any_maker(make):
    makers = mx.nd.ones, mx.np.ones, lambda shape, dtype=None: mx.nd.ones(shape)
    assert [make(3).begin_state(2, func=func)[0].asnumpy().sum() for func in makers] == [6, 6, 6]
    assert make(3).begin_state(batch_size=2, ctx=mx.cpu(1))[0].context == mx.cpu(1)
    assert make(3).begin_state(batch_size=2, device=mx.cpu(1))[0].context == mx.cpu(1)


class Echo(rnn.HybridRecurrentCell):
    def state_info(self, batch_size=0):
        return [{"shape": (batch_size, 50)}]

    def hybrid_forward(self, F, inputs, states):
        return inputs, [inputs]


@pytest.mark.parametrize("drop_states", [0, 0.5])
def test_variational_dropout_keeps_one_mask_for_a_sequence(drop_states):
    cell = rnn.VariationalDropoutCell(Echo(), drop_inputs=0.5, drop_states=drop_states)
    with mx.autograd.train_mode():
        first, second = (
            cell.unroll(3, mx.nd.ones((2, 3, 50)), merge_outputs=True)[0].asnumpy() for _ in "12"
        )
    assert set(first.ravel()) == {0, 2}
    assert (first == first[:, :1]).all() and (first != second).any()


def test_zoneout_keeps_the_previous_value_of_some_elements():
    steps = [mx.nd.full((2, 50), value) for value in (1, 2)]
    cell = rnn.ZoneoutCell(Echo(), 0.5, 0.5)
    with mx.autograd.train_mode():
        (first, second), (final,) = cell.unroll(2, steps)
    pairs = set(zip(first.asnumpy().ravel(), second.asnumpy().ravel()))
    assert pairs == {(0, 0), (0, 2), (1, 1), (1, 2)}
    assert set(final.asnumpy().ravel()) == {0, 1, 2}
    assert copy.deepcopy(cell).zoneout_states == 0.5


def test_padding_never_reaches_a_bidirectional_cells_results():
    cell, x = ready(mx, cells(mx)["bidirectional"][0]()), wave(mx, 3, 3, 3)
    outputs, states = cell.unroll(3, x, merge_outputs=True, valid_length=mx.nd.array([2, 3, 1]))
    alone, alone_states = cell.unroll(2, x[:1, :2], merge_outputs=True)
    assert_same(
        digest([outputs[:1, :2], [each[:1] for each in states]]),
        digest([alone, alone_states]),
        Tolerance(1e-4),
    )
    assert not outputs[0, 2].asnumpy().any()


def test_a_cast_cell_unrolls_in_its_dtype():
    net = ready(mx, UnrolledWithF(rnn.LSTMCell(2, input_size=3)))
    net.cast("float64")
    for active in False, True:
        seeded(mx, net).hybridize(active)
        assert (
            net(wave(mx, 1, 3, 3).astype("float64"), mx.nd.array([2], dtype="float64"))[0].dtype == np.float64
        )


def test_bad_states_and_layouts_are_named():
    cell, x = ready(mx, rnn.LSTMCell(2, input_size=3)), wave(mx, 2, 3)
    for states in mx.nd.zeros((2, 2)), cell.begin_state(2)[:1]:
        with pytest.raises(ValueError, match="states of LSTMCell must be a list of 2"):
            cell(x, states)
    with pytest.raises(ValueError, match="layout"):
        cell.unroll(2, [x, x], layout="NCW")


@pytest.mark.parametrize("whole", [False, True])
def test_a_cell_that_is_hybridized_by_itself_is_reported_to_forget(whole):
    cell = ready(mx, rnn.VariationalDropoutCell(rnn.GRUCell(2, input_size=3), drop_states=0.5))
    net = UnrolledWithF(cell)
    (net if whole else cell).hybridize()
    with hybridviz.record() as run, mx.autograd.train_mode():
        net(wave(mx, 1, 3, 3), mx.nd.array([3]))
    assert [finding.code for finding in run.findings] == ([] if whole else ["cell-forgets-steps"])
