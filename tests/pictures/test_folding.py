import random

import pytest

import hybridviz
import runtime as mx
from hybridviz.render.drawing.scene import Scene
from hybridviz.session.settings import Settings
from hybridviz.session.targets import trace_of
from hybridviz.structure import Group, Tree, choose_graph, flow_of, items_of
from runtime.gluon import nn
from tests.pictures.models import IMAGE, Lambda, Residual, Unit, flat_residual, saved, sequence


def opened(symbol, folder, **shapes):
    return hybridviz.load(trace_of(str(saved(symbol, folder)), Settings(shapes=shapes)))


@pytest.mark.parametrize("hybridize", [True, False])
def test_equal_blocks_are_drawn_once_with_their_skip_edge(recorded, drawn, hybridize):
    picture = drawn(recorded(Residual, IMAGE, hybridize=hybridize))
    assert "[0–2] | Unit ×3" in picture.frames
    assert picture.box("BatchNorm") == "conv Conv 3×3 · BatchNorm · relu | (1, 4, 8, 8)"
    assert sum("add" in box for box in picture.boxes) == 2
    assert picture.edge("stem", "BatchNorm") is not None


def test_blocks_that_differ_in_a_setting_or_a_weight_are_not_counted_as_equal(recorded, drawn):
    layers = [(4, "relu"), (4, "relu"), (4, "relu"), (4, "tanh")]
    picture = drawn(recorded(lambda: sequence(*(nn.Dense(*each) for each in layers)), (1, 9)))
    assert [box.split(" | ")[0] for box in picture.boxes if "Dense" in box] == [
        "[0] Dense 4 · relu",
        "[1–2] Dense 4 · relu ×2",
        "[3] Dense 4 · tanh",
    ]


def test_a_value_that_is_used_twice_ends_a_chain(recorded, drawn):
    def tapped(F, self, x):
        y = self.dense(x)
        return F.relu(y) * y

    assert (
        drawn(recorded(lambda: Lambda(tapped, dense=nn.Dense(2)), (1, 3))).box("Dense")
        == "dense Dense 2 | (1, 2)"
    )


def test_depth_open_focus_params_and_unfold(recorded, drawn):
    run = recorded(Residual, IMAGE)
    assert drawn(run, depth=1).frames == []
    assert {"[1] | Unit", "body"} == set(drawn(run, open="body[1]").frames)
    focused = drawn(run, focus="body[2].norm")
    assert focused.box("▶ focus").startswith("norm BatchNorm") and "×2" in focused.box("[0–1]")
    assert "weight (4, 3, 3, 3) | bias (4,)" in drawn(run, params=True).box("stem")
    assert len(drawn(run, unfold=True).boxes) == 1 + len(choose_graph(run.log).ops)
    with pytest.raises(hybridviz.InputError, match="Did you mean 'stem'"):
        drawn(run, open="stme")


def test_hybridized_children_are_drawn_inside_their_eager_parent(recorded, drawn):
    def build():
        net = nn.Sequential()
        net.add(nn.Conv2D(4, 1), Unit(), Unit())
        return net

    picture = drawn(recorded(build, IMAGE))
    assert picture.frames == ["[1–2] | Unit ×2"] and not picture.advice


def test_a_recurrent_layer_is_one_box(recorded, drawn):
    picture = drawn(recorded(lambda: sequence(mx.gluon.rnn.LSTM(3, 2), nn.Dense(2)), (4, 1, 5)))
    assert len(picture.boxes) == 3 and picture.box("LSTM 3, 2 layers")


def test_a_mask_that_every_layer_reads_becomes_stubs(tmp_path, drawn):
    x, mask = mx.sym.var("data"), mx.sym.var("mask")
    for function in (mx.sym.tanh, mx.sym.exp, mx.sym.sin, mx.sym.cos, mx.sym.abs, mx.sym.square):
        x = function(x) * mask
    assert drawn(opened(x, tmp_path)).boxes.count("↑ mask") >= 4


def test_a_file_without_telling_names_is_folded_by_its_wiring(tmp_path, drawn):
    assert drawn(opened(flat_residual(7), tmp_path, data=IMAGE)).frames == ["residual ×7"]


def test_a_file_is_folded_by_its_names_even_without_shapes(tmp_path, drawn):
    x = mx.sym.var("data")
    for name, width in (("encoder", 8), ("decoder", 4)):
        for function in (mx.sym.tanh, mx.sym.exp):
            x = mx.sym.FullyConnected(x, num_hidden=width, name=f"net_{name}_before_{function.__name__}")
            x = function(x, name=f"net_{name}_{function.__name__}")
    run = opened(x, tmp_path)
    assert sorted(drawn(run).frames) == ["decoder", "encoder"]
    assert "--shape data=" in drawn(run).advice
    assert drawn(run, focus="net_decoder_exp").box("▶ focus").startswith("exp")


@pytest.mark.parametrize("from_file", [False, True])
def test_the_branches_of_a_condition_get_frames(recorded, drawn, tmp_path, from_file):
    def branching(F, self, x):
        return F.contrib.cond(F.sum(x) > 0, lambda: F.tanh(x), lambda: F.exp(F.sin(x)))

    if from_file:
        run = opened(branching(mx.sym, None, mx.sym.var("data")), tmp_path, data=(2,))
    else:
        run = recorded(lambda: Lambda(branching), (2,))
    picture = drawn(run)
    assert {"cond", "then", "else"} <= set(picture.frames)
    assert picture.box("exp") == "exp | (2,)" and picture.edge("exp", "the branch taken") is not None


def test_a_loop_inside_a_loop(recorded, drawn):
    def nested(F, self, x):
        def row(data, state):
            return F.contrib.foreach(lambda each, total: (F.tanh(each), total + each), data, state)

        return F.contrib.foreach(row, x, F.zeros((4,)))[0]

    picture = drawn(recorded(lambda: Lambda(nested), (2, 3, 4)))
    assert picture.frames == ["foreach", "foreach"] and picture.box("tanh") == "tanh | (4,)"


@pytest.mark.parametrize("seed", range(25))
def test_folding_loses_no_op_and_no_edge(seed, tmp_path):
    choose, values = random.Random(seed).choice, [mx.sym.var("data", shape=(2,))]
    for index in range(choose([20, 60, 150])):
        name = f"{choose('ab')}_{index // 9}_{choose('xy')}_op{index}" if seed % 2 else None
        unary = choose([mx.sym.tanh, mx.sym.relu, None])
        last, other = choose(values[-2:]), choose(values[-choose([2, 3, 30]) :])
        values.append(unary(last, name=name) if unary else mx.sym.elemwise_add(last, other, name=name))
    log = opened(values[-1], tmp_path).log
    flow = flow_of(log, choose_graph(log))
    tree = Tree(flow)
    root = tree.root
    assert sorted(item.index for item in root.items) == [item.index for item in flow.ops]
    for group in tree.walk():
        if isinstance(group, Group) and group.form == "repeat":
            assert len({tuple(item.op for item in items_of(each)) for each in group.parts}) == 1
    scene = Scene(tree, {group for group, _, _ in tree.levels() if group.form != "repeat"}, ())
    box_of = {item: box for box in scene.boxes if not box.is_stub for item in box.items}
    crossing = {
        (port, item) for item in flow.ops for port in item.inputs if box_of[port.item] is not box_of[item]
    }
    assert crossing == {use for uses in scene.edges.values() for use in uses}


def test_many_inputs_share_a_box(tmp_path, drawn):
    joined = mx.sym.concat(*(mx.sym.var(f"feature{index}", shape=(2, 1)) for index in range(30)))
    assert drawn(opened(joined, tmp_path)).boxes[1:] == ["feature0 … feature29 | 30 inputs, each (2, 1)"]


def test_a_symbols_weights_are_not_inputs_and_an_operand_has_a_box(tmp_path, drawn):
    with hybridviz.record(tmp_path / "run") as run:
        dense = mx.sym.FullyConnected(mx.sym.var("data"), mx.sym.var("W"), num_hidden=2, name="fc")
        (dense + mx.sym.var("position_bias")).infer_shape(data=(1, 3))
    picture = drawn(run)
    assert [box.split()[0] for box in picture.boxes] == ["fc", "_plus0", "data", "position_bias"]
    assert "10 parameters" in picture.caption
