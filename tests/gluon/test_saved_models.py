import json

import pytest

import runtime as mx
from runtime import gluon
from runtime.gluon import nn


class Scaled(gluon.HybridBlock):
    def __init__(self, scale=1):
        super().__init__()
        self.scale, self.dense = scale, nn.Dense(1, in_units=2)

    def hybrid_forward(self, F, x, unused=None):
        return self.dense(x) * self.scale


class Mean(Scaled):
    def hybrid_forward(self, F, x):
        return self.dense(x).sum() / x.shape[0]


class Keyword(Scaled):
    def hybrid_forward(self, F, x, scale=1):
        return self.dense(x) * scale


class Chain(gluon.Block):
    def __init__(self, scale=1):
        super().__init__()
        for layer in (Scaled(scale), nn.Dense(1, in_units=1)):
            self.register_child(layer, layer.name)

    def forward(self, x):
        for layer in self._children.values():
            x = layer(x)
        return x


def rows(count=1):
    return (mx.np if mx.is_np_array() else mx.nd).array([[1.0, 2.0]] * count)


def run_once(net, *more, **options):
    net.initialize(mx.init.One())
    net.hybridize()
    net(rows(), *more, **options)
    return net


def number(array):
    return array.asnumpy().item()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("dialect", ["1.9", "2.0"])
def test_a_loaded_block_runs_trains_and_saves_the_saved_graph(dialect):
    mx.use_dialect(dialect)
    run_once(Scaled(3)).save("first")
    loaded, again = Scaled(), Scaled()
    loaded.load("first")
    loaded.save("second")
    again.load("second")
    with mx.autograd.record():
        out = again(rows(2)).sum()
    out.backward()
    assert number(out) == 18 and again.dense.weight.grad().asnumpy().tolist() == [[6, 12]]
    again.hybridize()
    assert number(again(rows())) == 3


def test_load_brings_back_keys_and_names():
    saved = run_once(Chain(3))
    saved.save("chain")
    for _ in range(2):
        loaded = Chain()
        loaded.load("chain")
        loaded.load("chain")
        assert number(loaded(rows())) == 9
        assert list(loaded._children) == ["scaled0", "dense1"]
        assert [each.name for each in loaded.collect_params().values()] == list(saved.collect_params())


def test_a_graph_that_fits_only_one_call_is_not_kept():
    run_once(Mean()).save("mean")
    run_once(Keyword(), scale=5).save("keyword")
    mean, keyword = Mean(), Keyword()
    mean.load("mean")
    keyword.load("keyword")
    assert (number(mean(rows(4))), number(keyword(rows()))) == (3, 3)


def test_a_file_that_does_not_fit_changes_nothing(tmp_path):
    run_once(Chain(3)).save("chain")
    with pytest.raises(AssertionError, match="another model"):
        Scaled().load("chain")
    mx.nd.save("chain-model.params", {"other": rows()})
    other = run_once(Chain())
    before = list(other._children), list(other.collect_params())
    with pytest.raises(AssertionError, match="missing"):
        other.load("chain")
    assert (list(other._children), list(other.collect_params())) == before and number(other(rows())) == 3
    (tmp_path / "chain-model.json").write_text(json.dumps([1]))
    with pytest.raises(mx.MXNetError, match="not what Block.save writes"):
        other.load("chain")


def test_a_given_graph_exports_before_its_first_call():
    run_once(Scaled(3)).save("saved")
    loaded = Scaled()
    loaded.load("saved")
    loaded.export("once")
    gluon.SymbolBlock.imports("once-symbol.json", "data", "once-0000.params").export("twice")
    assert number(gluon.SymbolBlock.imports("twice-symbol.json", "data", "twice-0000.params")(rows())) == 9


def test_an_unused_input_is_accepted_and_a_misspelled_one_is_not():
    run_once(Scaled(2), rows()).export("net")
    files = {"symbol_file": "net-symbol.json", "param_file": "net-0000.params"}
    assert number(gluon.SymbolBlock.imports(input_names=["data0", "data1"], **files)(rows(), rows(5))) == 6
    with pytest.raises(mx.MXNetError, match="no input 'data'.*'data0'"):
        gluon.SymbolBlock.imports(input_names="data", **files)
