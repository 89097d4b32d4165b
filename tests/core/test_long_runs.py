"""What repeats is recorded only for so long, and a late failure is still diagnosed in full."""

import pytest

import hybridviz
import runtime as mx
from runtime.core.events import Capped
from runtime.core.record import write_budget
from runtime.gluon import HybridBlock, nn


@pytest.fixture(autouse=True)
def small_allowance(monkeypatch):
    monkeypatch.setattr(write_budget, "MAX_GRAPHS_PER_BLOCK", 3)
    monkeypatch.setattr(write_budget, "MAX_NODES_PER_LINE", 150)
    monkeypatch.setattr(write_budget, "MAX_RETRACES_PER_BLOCK", 8)


class Windowed(HybridBlock):
    def __init__(self, looks):
        super().__init__()
        self.looks, self.conv = looks, nn.Conv1D(2, 3)

    def hybrid_forward(self, F, x):
        return self.conv(self.conv(x)) / (int(x.shape[2]) if self.looks else 1)


def windowed(looks, hybridized=True):
    net = Windowed(looks)
    net.initialize()
    net.hybridize(hybridized)
    return net


def new_lengths(count, net):
    for length in range(5, 5 + count):
        net(mx.nd.ones((1, 2, length)))


def new_losses(count):
    for _ in range(count):
        mx.gluon.loss.L2Loss()(mx.nd.ones((2, 2)), mx.nd.ones((2, 2)))


def new_executors(count):
    for _ in range(count):
        (mx.sym.var("x") + 1).eval(x=mx.nd.ones(2))


def rehybridized(count):
    net = windowed(False)
    for _ in range(count):
        net.hybridize()
        net(mx.nd.ones((1, 2, 5)))


LOOPS = {
    "eager": lambda count: new_lengths(count, windowed(False, hybridized=False)),
    "planned": lambda count: new_lengths(count, windowed(False)),
    "retraced": lambda count: new_lengths(count, windowed(True)),
    "losses": new_losses,
    "executors": new_executors,
    "rehybridized": rehybridized,
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_longer_loop_gives_no_longer_trace(name):
    lengths = []
    for count in (20, 40):
        with hybridviz.record() as run:
            LOOPS[name](count)
        lengths.append(len(run.log.items))
        assert run.log.events_of(Capped) and "trace-capped" not in [each.code for each in run.findings]
    assert lengths[0] == lengths[1]


@pytest.mark.parametrize("looks", [False, True])
def test_a_conflict_past_the_allowance_has_its_graph(looks):
    with pytest.raises(mx.MXNetError), hybridviz.record() as run:
        net = windowed(looks)
        new_lengths(10, net)
        net(mx.nd.ones((1, 2, 4)))
    error = run.findings[0]
    assert (error.code, error.symptom.op) == ("shape-conflict", "Convolution")
    assert "data 4 → conv 2" in error.message
    assert "(1, 2, 4)" not in error.fixes[0].edits[0].text


def test_a_large_block_records_fewer_shapes(tmp_path, monkeypatch):
    monkeypatch.setattr(write_budget, "MANY_NODES", 1)
    monkeypatch.setattr(write_budget, "MAX_LARGE_GRAPHS", 2)
    with hybridviz.record(tmp_path / "trace") as run:
        new_lengths(6, windowed(False))
    assert sum(graph.purpose != "eager" for graph in run.log.graphs.values()) == 2
