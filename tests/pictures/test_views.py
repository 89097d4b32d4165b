import pytest

import hybridviz
import runtime as mx
from hybridviz.cli.render import VIEWS as OFFERED
from hybridviz.render.views import VIEWS
from runtime.gluon import HybridBlock, nn
from tests.pictures.models import IMAGE, Lambda, Residual, sequence


def test_the_command_offers_every_view():
    assert (*VIEWS, "history") == OFFERED


@pytest.mark.parametrize("hybridize", [True, False])
def test_a_failure_shows_its_cause_its_symptom_and_the_diagnosis(recorded, drawn, hybridize):
    run = recorded(lambda: Residual(padding=0), IMAGE, hybridize=hybridize, fails=True)
    picture = drawn(run)
    assert "cause" in picture.box("stem") and "add" in picture.box("✗ fails here")
    assert "error[shape-conflict]" in picture.caption and "padding=1" in picture.caption
    assert picture.edge("stem", "BatchNorm")["color"] != picture.edge("data", "skip")["color"]


def test_what_is_off_the_path_of_a_failure_stays_folded(recorded, drawn):
    def larger(F, self, x):
        return self.good(x), self.bad(x)

    picture = drawn(
        recorded(lambda: Lambda(larger, good=Residual(), bad=Residual(padding=0)), IMAGE, fails=True)
    )
    assert "▸" in picture.box("good") and "bad | Residual" in picture.frames


def test_a_failure_in_python_is_drawn_where_it_arose(recorded, drawn):
    picture = drawn(recorded(lambda: Lambda(lambda F, self, x: F.tanh(x) + {}["gain"]), (2,), fails=True))
    assert picture.box("✗ fails here").startswith('{}["gain"]')
    assert picture.edge("tanh", "fails here")["style"] == "dashed"


def test_a_run_without_a_graph_shows_its_declared_blocks(tmp_path, drawn):
    with hybridviz.record(tmp_path / "run") as run:
        sequence(nn.Dense(3, in_units=2), nn.BatchNorm())
    picture = drawn(run, params=True)
    assert "weight (3, 2)" in picture.box("Dense") and "as they were declared" in picture.caption


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_works_at_any_moment_of_a_failed_run(recorded, drawn, view):
    run = recorded(lambda: Residual(padding=0), IMAGE, fails=True, values=True)
    counts = [
        len(drawn(run, view=view, at=at, unfold=True).boxes) for at in (*range(0, len(run.log.items), 25), -1)
    ]
    assert counts[0] == 0 and counts[-1] >= 16
    assert drawn(run, view=view).box("✗ fails here")


def test_a_moment_shows_only_what_was_known(recorded, drawn):
    run = recorded(Residual, IMAGE)
    stem = next(node for graph in run.log.graphs.values() for node in graph.ops)
    assert drawn(run, at=stem.position).box("stem") == "stem Conv 3×3 | (1, ?, ?, ?) | ▶ now"
    with pytest.raises(hybridviz.InputError, match="there is no event"):
        drawn(run, at=10**6)


def test_the_other_graphs_are_listed_and_can_be_chosen(recorded, drawn):
    run = recorded(lambda: nn.Dense(2), (1, 3), then=lambda net, x: net(mx.nd.ones((7, 3))))
    assert "--graph 2:" in drawn(run).advice and "graph 1 of 2" in drawn(run).caption
    assert drawn(run, graph=2).boxes == ["Dense 2 | (7, 2)", "data | (7, 3)"]


def test_sizes_travel_to_deferred_parameters(recorded, drawn):
    picture = drawn(recorded(lambda: sequence(nn.Dense(2)), (1, 7)), view="init")
    assert picture.box("weight").endswith("(2, 7) | declared (2, ?)")
    edge = picture.edge("weight", "Dense")
    assert edge["dir"] == "back" and "axis 1 = 7" in edge["label"]


def test_blocked_initialization_shows_where_it_stalls(recorded, drawn):
    class Projection(HybridBlock):
        def __init__(self):
            super().__init__()
            self.basis = self.params.get("basis", shape=(5, 0), allow_deferred_init=True)

        def hybrid_forward(self, F, x, basis):
            return F.sum(F.dot(x, basis))

    picture = drawn(recorded(Projection, (2, 5), fails=True))
    assert picture.box("inference stalls here").startswith("dot") and "(5, ?)" in picture.box("basis")


def test_kinds_cross_at_a_forward_block(recorded, drawn):
    class Arrays(HybridBlock):
        def forward(self, x):
            return mx.nd.tanh(x)

    picture = drawn(recorded(lambda: sequence(nn.Dense(2), Arrays()), (1, 3)), view="kinds")
    assert picture.box("Dense").endswith("Symbol") and picture.box("tanh").endswith("NDArray")
    assert "Symbol → NDArray" in picture.edge("Dense", "tanh")["label"]


def test_a_partitioned_run_shows_regions_transfers_and_refusals(partitioned, drawn):
    picture = drawn(partitioned)
    assert picture.box("in region 1").startswith("tanh |") and picture.box("in region 2").startswith(
        "tanh ×2"
    )
    assert picture.box("sin").endswith("✗ periodic")
    assert picture.edge("region 1", "exp")["color"] != picture.edge("exp", "sin")["color"]
    assert (
        "took 3 of 6 ops, in 2 regions, with 2 transfers. | ✗ 2 overflows: cannot do exp ×2"
        in picture.caption
    )


def test_values_show_where_a_nan_arises(recorded, drawn):
    run = recorded(lambda: Lambda(lambda F, self, x: F.tanh(F.log(x - 3))), (4,), values=True)
    picture = drawn(run)
    assert "-2 to -2" in picture.box("x − 3") and "4 of 4 NaN | the first" in picture.box("log")
    assert all("%" in box for box in drawn(run, view="time").boxes if "data" not in box)


def test_time_says_what_it_needs(recorded, drawn):
    assert "--values" in drawn(recorded(lambda: nn.Dense(2), (1, 3)), view="time").caption


def test_memory_counts_outputs_and_parameters(recorded, drawn):
    picture = drawn(recorded(lambda: sequence(nn.Dense(8), nn.Dense(1)), (2, 3)), view="memory")
    assert "64 B + 128 B params 81%" in picture.box("Dense 8")


def test_the_backward_view_agrees_with_the_tape(recorded, drawn):
    def forward(F, self, x):
        picked = F.one_hot(F.argmax(self.chooser(x), axis=1), 2)
        return self.last(F.stop_gradient(self.early(x)) + self.side(x) * picked)

    moved = {}

    def differentiate(net, x):
        with mx.autograd.record():
            out = net(x)
        out.backward()
        moved.update({name: bool(getattr(net, name).weight.grad().abs().sum()) for name in names})

    names = ("chooser", "early", "side", "last")
    run = recorded(
        lambda: Lambda(forward, **{name: nn.Dense(2) for name in names}), (1, 3), then=differentiate
    )
    picture = drawn(run, view="backward")
    assert {name: "trains" in picture.box(name) for name in names} == moved
    assert set(moved.values()) == {True, False} and "stops the gradient" in picture.box("BlockGrad")


def test_frozen_parameters_and_running_statistics_do_not_train(recorded, drawn):
    def build():
        net = sequence(nn.Dense(2), nn.Dropout(0.5), nn.BatchNorm())
        net[0].weight.grad_req = "null"
        return net

    picture = drawn(recorded(build, (4, 3)), view="backward")
    assert picture.box("Dense").endswith("trains: bias | frozen: weight")
    assert picture.box("BatchNorm").endswith("trains: gamma, beta")


def test_a_recurrent_layers_start_state_is_no_fault(recorded, drawn):
    run = recorded(lambda: sequence(mx.gluon.rnn.LSTM(3), nn.Dense(2)), (4, 1, 5), values=True)
    assert "all zero" not in drawn(run, view="values").box("LSTM")


def test_a_loops_time_is_not_counted_twice(recorded, drawn):
    def loop(F, self, x):
        return F.contrib.foreach(lambda each, states: (F.tanh(each), states), x, [])[0]

    picture = drawn(recorded(lambda: Lambda(loop), (5, 3), values=True), view="time")
    assert picture.box("tanh").endswith("100%") and "%" not in picture.box("stack the steps")


@pytest.mark.parametrize("hybridize", [True, False])
@pytest.mark.parametrize("is_attached", [True, False])
def test_a_gradient_is_drawn_only_to_what_takes_one(drawn, tmp_path, is_attached, hybridize):
    with hybridviz.record(tmp_path / "run") as run:
        net = Lambda(lambda F, self, x: self.head(self.trunk(F.tanh(x))), trunk=nn.Dense(2), head=nn.Dense(3))
        net.initialize()
        net.hybridize(hybridize)
        net.trunk.collect_params().setattr("grad_req", "null")
        net(x := mx.nd.ones((1, 4)))
        if is_attached:
            x.attach_grad()
        with mx.autograd.record():
            out = net(x).exp()
        out.backward()
    picture = drawn(run, view="backward")
    assert (x.grad is not None and bool(x.grad.abs().sum())) == is_attached
    for edge in (("data", "tanh"), ("tanh", "trunk"), ("trunk", "head")):
        assert (picture.edge(*edge)["dir"] == "back") == is_attached
    assert "trains" in picture.box("head")
