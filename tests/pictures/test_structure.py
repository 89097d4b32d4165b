"""The order, the repeats and the names that every view shares."""

import collections
import json
import random
import re

import pytest

import hybridviz
import runtime as mx
from runtime.gluon import HybridBlock, nn
from tests.pictures.models import IMAGE, Lambda, Residual, saved, sequence, unrolled

S = mx.sym


@pytest.fixture
def rows(command, tmp_path):
    """The names and kinds in the table of a symbol's file, or of a run."""

    def listed(target, *options):
        path = getattr(target, "path", None) or saved(target, tmp_path)
        lines = command("show", path, *options).stdout.split("\n\n")[0].splitlines()
        return [
            tuple(re.split(r"  +", line.strip())[:2]) for line in lines[2:] if not line.startswith("The ")
        ]

    return listed


def stacked(*cells):
    stack = mx.rnn.SequentialRNNCell()
    for cell in cells:
        stack.add(cell)
    return stack


def lstm(prefix):
    return mx.rnn.LSTMCell(4, prefix=prefix)


@pytest.mark.parametrize("merge", [True, False])
@pytest.mark.parametrize(
    "build",
    [
        lambda: lstm("lstm_"),
        lambda: mx.rnn.GRUCell(4),
        lambda: mx.rnn.RNNCell(4),
        lambda: mx.gluon.rnn.LSTMCell(4),
        lambda: stacked(lstm("l0_"), lstm("l1_")),
    ],
)
def test_an_unrolled_file_folds_to_all_its_steps(rows, build, merge):
    table = rows(unrolled(build(), 29, merge))
    assert [kind for _, kind in table if kind.startswith("step")] in (["step ×29"], ["step ×29, similar"])
    assert len(table) < 40


def test_each_direction_folds_on_its_own(rows):
    def sweep(name, inputs):
        weight, state, states = S.var(f"{name}_weight"), S.var(f"{name}_start"), []
        for step, x in enumerate(inputs):
            state = S.tanh(
                x + S.FullyConnected(state, weight, no_bias=True, num_hidden=3, name=f"{name}_t{step}_h")
            )
            states.append(state)
        return states

    xs = list(S.split(S.var("data"), 7, squeeze_axis=True))
    both = [S.concat(*pair) for pair in zip(sweep("ahead", xs), sweep("back", xs[::-1])[::-1])]
    assert [kind for _, kind in rows(S.stack(*both), "--depth", 1)].count("step ×7") == 2


def test_a_decoder_that_feeds_itself_folds_although_its_last_step_feeds_nothing(rows):
    weights, state, x, scores = (
        {key: S.var(f"{key}_weight") for key in "abc"},
        S.var("start"),
        S.var("go"),
        [],
    )
    for _ in range(6):
        state = S.tanh(S.FullyConnected(S.concat(x, state), weights["a"], no_bias=True, num_hidden=3))
        scores.append(S.FullyConnected(state, weights["b"], no_bias=True, num_hidden=9))
        x = S.Embedding(S.argmax(scores[-1], axis=1), weights["c"], input_dim=9, output_dim=3)
    assert [kind for _, kind in rows(S.stack(*scores), "--depth", 1)][2:] == [
        "step ×6, similar",
        "stack axis 0",
    ]


@pytest.mark.parametrize("hybridize", [True, False])
@pytest.mark.parametrize("is_residual", [True, False])
def test_a_cell_that_is_unrolled_in_a_block_folds_to_all_its_steps(recorded, rows, hybridize, is_residual):
    def forward(F, self, x):
        states, outputs = [F.zeros((2, 4)), F.zeros((2, 4))], []
        for step in F.split(x, 12, squeeze_axis=True):
            y, states = self.cell(step, states)
            outputs.append(self.out(y + step) if is_residual else y)
        return F.stack(*outputs)

    run = recorded(
        lambda: Lambda(forward, cell=mx.gluon.rnn.LSTMCell(4), out=nn.Dense(2)),
        (2, 12, 4),
        hybridize=hybridize,
    )
    kinds = [kind for _, kind in rows(run, "--depth", 1) if "zeros" not in kind]
    assert kinds == ["input", "split axis 1", "step ×12" if is_residual else "LSTMCell ×12", "stack axis 0"]


def test_towers_that_share_weights_are_no_steps(rows):
    weight = S.var("weight")
    towers = [S.tanh(S.FullyConnected(S.var(name), weight, no_bias=True, num_hidden=2)) for name in "abc"]
    assert not any("step" in kind for _, kind in rows(S.concat(*towers)))


def detector(prefix, joined, stages):
    x, heads = S.var("data"), []
    for stage in range(stages):
        for layer in range(2):
            x = S.Convolution(
                x, kernel=(1, 1), num_filter=2 + stage + layer, name=f"{prefix}stage{stage}{layer}"
            )
        if stage:
            y = S.Convolution(x, kernel=(3, 3), num_filter=stage, name=f"head{stage}_conv")
            heads.append(S.flatten(S.tanh(y, name=f"head{stage}_tanh"), name=f"head{stage}_flat"))
    return S.concat(*heads, name="joined") if joined else S.Group(heads)


@pytest.mark.parametrize("options", [(), ("--unfold",)])
@pytest.mark.parametrize("joined", [True, False])
@pytest.mark.parametrize("stages", [4, 7])
@pytest.mark.parametrize("prefix", ["", "backbone_"])
def test_a_detectors_backbone_comes_before_its_heads(rows, prefix, joined, options, stages):
    names = " ".join(name for name, _ in rows(detector(prefix, joined, stages), *options))
    assert names.rindex("stage") < names.index("head")


@pytest.mark.parametrize("seed", range(10))
def test_no_row_comes_before_one_that_it_reads(rows, seed):
    choose, values, sources = random.Random(seed).choice, {"data": S.var("data")}, {}
    for name in (f"n{index}" for index in range(25)):
        sources[name] = [choose(list(values)[-6:]) for _ in range(2)]
        joined = S.elemwise_add(*map(values.get, sources[name]), name=f"{name}_a_add")
        values[name] = S.FullyConnected(
            S.tanh(joined, name=f"{name}_b_tanh"), num_hidden=2, name=f"{name}_c_fc"
        )
    order = [name for name, _ in rows(S.Group(list(values.values())[-4:]), "--unfold", "--depth", 1)]
    assert len(order) > 4
    assert all(order.index(each) < order.index(name) for name in order[1:] for each in sources[name])


class Shortcut(HybridBlock):
    def __init__(self):
        super().__init__()
        self.residual = sequence(nn.Dense(3), nn.LayerNorm(), nn.Dropout(0.1))

    def hybrid_forward(self, F, x):
        return x + self.residual(x)


def test_open_takes_an_attributes_name_at_any_depth(recorded, drawn):
    run = recorded(lambda: sequence(nn.Dense(3), sequence(Shortcut(), Shortcut()), nn.Dense(2)), (1, 3))
    assert drawn(run, depth=1).frames == []
    assert drawn(run, depth=1, open="residual").frames[-1] == "residual"
    assert drawn(run, depth=1, open="net[1][0-1]").frames == ["[1]"]
    with pytest.raises(hybridviz.InputError, match=r"any of 2: net\[1\]\[0\].residual"):
        run.why("residual")
    assert run.why("[1].residual:1").shape == (1, 3)


@pytest.mark.parametrize("from_file", [False, True])
def test_open_and_focus_take_every_name_and_kind_in_the_table(recorded, rows, command, tmp_path, from_file):
    run = recorded(Residual, IMAGE, then=lambda net, x: net.export(str(tmp_path / "net")))
    if from_file:
        command("show", tmp_path / "net-symbol.json", "--trace", tmp_path / "file.hvtrace")
        run = hybridviz.load(tmp_path / "file.hvtrace")
    words = {word for row in rows(run, "--depth", 9) for word in row} - {"·", "input"}
    assert len(words) > 12
    for word in words | {each.replace("–", "-").replace("×", "x") for each in words}:
        run.render(tmp_path / "a.dot", open=word, focus=word)
        assert "digraph" in (tmp_path / "a.dot").read_text()


State = collections.namedtuple("State", "hidden cell")


class Tagger(HybridBlock):
    def hybrid_forward(self, F, tokens, states, *more, mask=None):
        return F.add_n(tokens, *states, *more, mask)


@pytest.mark.parametrize("hybridize", [True, False])
@pytest.mark.parametrize(
    "states, names", [(list, ["states[0]", "states[1]"]), (State._make, ["states.hidden", "states.cell"])]
)
def test_inputs_bear_the_names_of_their_arguments(command, rows, tmp_path, hybridize, states, names):
    with hybridviz.record(tmp_path / "run") as run:
        net = Tagger()
        net.hybridize(hybridize)
        for batch in (1, 2):
            x, *pair, extra, mask = (mx.nd.ones((batch, 3)) for _ in range(5))
            net(x, states(pair), extra, mask=mask)
    for graph in (1, 2):
        assert [name for name, _ in rows(run, "--graph", graph)[:5]] == ["tokens", *names, "more[0]", "mask"]
    assert run.why("mask").shape == run.why("data4").shape == (1, 3)
    inputs = json.loads(command("show", run.path, "--json").stdout)["inputs"]
    assert (inputs[0]["name"], inputs[0]["path"]) == ("data0", "tokens")


def test_ops_show_their_axis_also_where_it_is_the_default(recorded, rows):
    def forward(F, self, x):
        x = F.softmax(F.concat(x, F.log_softmax(x, axis=0)))
        return F.concat(x, F.softmax(x, axis=1), dim=2).mean(axis=(0, 2)).sum()

    assert [kind for _, kind in rows(recorded(lambda: Lambda(forward), (2, 3, 4)))[1:]] == [
        *("log_softmax axis 0", "Concat axis 1", "softmax axis -1", "softmax axis 1", "Concat axis 2"),
        *("mean axis 0,2", "sum"),
    ]
