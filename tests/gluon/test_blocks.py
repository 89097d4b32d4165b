import copy
import json
import pickle

import numpy as np
import pytest

import runtime as mx
from runtime import gluon
from runtime.gluon import nn
from tests.gluon.scenarios import digest, network, seeded, stack, wave

either_dialect = pytest.mark.parametrize("dialect", ["1.9", "2.0"])


def trained():
    net = network(mx)
    net(wave(mx, 2, 3))
    return seeded(mx, net)


class Scale(gluon.HybridBlock):
    """In 2.0's style."""

    def __init__(self):
        super().__init__()
        self.name = "scale"
        self.weight = gluon.Parameter("weight", shape=(-1,), allow_deferred_init=True, init="ones")
        self.offset = gluon.Constant(mx.np.array([1.0]))

    def infer_shape(self, x):
        assert self.weight.shape == (-1,)
        self.weight.shape = (x.shape[-1],)

    def forward(self, x):
        return x * self.weight.data() + self.offset.data()


@either_dialect
def test_blocks_in_the_new_style_train_and_export_under_either_rules(dialect, tmp_path):
    mx.use_dialect(dialect)
    net, x = stack(nn.HybridSequential, Scale(), Scale()), mx.np.ones((2, 3))
    net.initialize()
    net.hybridize()
    with mx.autograd.record():
        net(x).backward()
    gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1}).step(2)
    assert [block.weight.data().asnumpy()[0] for block in net] == [0, -1]
    net.export(tmp_path / "net")
    imported = gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", "data", tmp_path / "net-0000.params")
    assert len(imported.collect_params()) == 4
    assert digest(imported(x)) == digest(net(x))


@either_dialect
def test_share_parameters_matches_attribute_paths(dialect):
    mx.use_dialect(dialect)
    source, other, x = trained(), network(mx), wave(mx, 2, 3)
    other.hybridize()
    other(x)
    assert other.share_parameters(source.collect_params()) is other
    assert digest(other(x)) == digest(source(x))
    assert set(other.collect_params().values()) == set(source.collect_params().values())
    with pytest.warns(UserWarning, match="no 'bias' to share"):
        assert nn.Dense(4, use_bias=False).share_parameters(source[0].params).weight is source[0].weight


@either_dialect
def test_assigning_a_parameter_ties_it(dialect):
    mx.use_dialect(dialect)
    net = stack(nn.HybridSequential, *(nn.Dense(2, in_units=2, use_bias=False) for _ in range(2)))
    net[1].weight = net[0].weight
    assert set(net.collect_params().values()) == {net[0].weight}


@either_dialect
def test_methods_that_reach_every_parameter(dialect):
    mx.use_dialect(dialect)
    net = trained()
    with mx.autograd.record():
        net(wave(mx, 2, 3)).backward()
    assert net[2].bias.grad().asnumpy().tolist() == [2, 2]
    net.zero_grad()
    assert not net[2].bias.grad().asnumpy().any()
    net.setattr("lr_mult", 3)
    before = digest(net(wave(mx, 2, 3)))
    net.reset_device([mx.cpu(1), mx.device.cpu(2)])
    assert {(p.lr_mult, str(p.list_device())) for p in net.collect_params().values()} == {
        (3, "[cpu(1), cpu(2)]")
    }
    assert digest(net(wave(mx, 2, 3).as_in_context(mx.cpu(2)))) == before


@pytest.mark.parametrize("way", ["save_parameters", "save_params", "export", "save", "load_dict"])
@pytest.mark.parametrize("saver, loader", [("1.9", "1.9"), ("2.0", "2.0"), ("1.9", "2.0"), ("2.0", "1.9")])
def test_every_way_of_saving_loads_in_every_dialect(way, saver, loader, tmp_path):
    mx.use_dialect(saver)
    with mx.name.NameManager():
        source, stem = trained(), tmp_path / "net"
    source.hybridize()
    expected = digest(source(wave(mx, 2, 3)))
    saved = {name: param.data().asnumpy() for name, param in source.collect_params().items()}
    if way == "save_params":
        source = source[0]
    if way != "load_dict":
        getattr(source, way)(stem)
    mx.use_dialect(loader)
    with mx.name.NameManager():
        net = network(mx)
    if way == "save_params":
        net[0].load_params(stem)
        assert digest(net[0].weight.data()) == digest(source.weight.data())
        return
    loads = {"save": net.load, "load_dict": lambda stem: net.load_dict(saved)}
    loads.get(way, net.load_parameters)(f"{stem}-0000.params" if way == "export" else stem)
    assert digest(net(wave(mx, 2, 3))) == expected


def test_save_writes_the_tree_as_mxnet_does(tmp_path):
    net = stack(nn.HybridSequential, nn.Dense(2, in_units=2))
    net.initialize()
    net.save(tmp_path / "net")
    child = {"orig_name": "dense0", "hybridized": False, "children": {}}
    root = {
        "orig_name": "hybridsequential0",
        "hybridized": False,
        "children": {"dense0": "0"},
        "dense1": child,
    }
    assert json.loads((tmp_path / "net-model.json").read_text()) == {"hybridsequential0": root}


def test_a_file_that_does_not_fit_changes_nothing(tmp_path):
    net, other = trained(), stack(nn.HybridSequential, nn.Dense(4, in_units=3), nn.Dense(5, in_units=4))
    other.initialize()
    other.save_parameters(tmp_path / "p")
    before = digest(net(wave(mx, 2, 3)))
    with pytest.raises(AssertionError, match="'1.gamma'.* missing") as caught:
        net.load_parameters(tmp_path / "p")
    assert caught.value.fields["shapes"] == {"1.weight": [5, 4], "1.bias": [5]}
    wrong = {"0.bias": np.zeros(4, "float32"), "2.bias": np.zeros(2, "float64")}
    with pytest.raises(AssertionError, match="cast_dtype=True"):
        net.load_dict(wrong, allow_missing=True)
    assert digest(net(wave(mx, 2, 3))) == before
    net.load_dict(wrong, allow_missing=True, cast_dtype=True, dtype_source="saved")
    assert net[2].bias.data().dtype == np.float64


def test_code_for_the_other_dialect_is_told_the_option():
    with pytest.raises(KeyError, match="Use 'dense0_weight', or pass --mxnet 2.0"):
        network(mx).collect_params()["0.weight"]
    with pytest.warns(UserWarning, match="With --mxnet 2.0 it would select '2.weight'"):
        network(mx).collect_params(r"2\..*")
    mx.use_dialect("2.0")
    with pytest.warns(UserWarning, match="With --mxnet 1.9 it would select 'batchnorm2_gamma'"):
        network(mx).collect_params("batchnorm")
    with pytest.raises(TypeError, match="--mxnet 1.9"):
        nn.Dense(2, params=nn.Dense(2).collect_params())


def test_children_can_be_dereferenced_as_in_2_0():
    mx.use_dialect("2.0")
    net = network(mx)
    assert [child() for child in net._children.values()] == list(net)


def test_blocks_in_a_plain_list_are_pointed_out():
    block = gluon.Block()
    block.heads = {"a": [nn.Dense(1)]}
    with pytest.warns(UserWarning, match="Block.heads is a plain dict"):
        block.collect_params()


def test_hooks_fire_in_order_until_detached():
    layer, seen = nn.Activation("relu"), []
    before = layer.register_forward_pre_hook(lambda block, args: seen.append(args[0].asscalar()))
    with layer.register_forward_hook(lambda block, args, out: seen.append(out.asscalar())):
        layer(mx.nd.array([-1]))
    before.detach()
    layer(mx.nd.array([-2]))
    assert seen == [-1, 0]


@pytest.mark.parametrize("hybridized", [False, True])
def test_summary_counts_a_shared_layer_once(hybridized, capsys):
    dense = nn.Dense(3)
    net = stack(nn.HybridSequential, dense, nn.BatchNorm(), dense)
    net.initialize()
    net.hybridize(hybridized)
    net.summary(mx.nd.ones((2, 3)))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[3:7] == ["Input (2, 3) 0", "Dense-1 (2, 3) 12", "BatchNorm-2 (2, 3) 12", "Dense-3 (2, 3) 12"]
    assert [line.rpartition(" ")[2] for line in lines[8:13]] == ["36", "30", "6", "12", "24"]
    assert net._active == hybridized and not dense._forward_hooks


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
@either_dialect
def test_a_copy_has_its_own_parameters_and_gradients(duplicate, dialect):
    mx.use_dialect(dialect)
    net, x = trained(), wave(mx, 2, 3)
    net.hybridize()
    expected = digest(net(x))
    twin = duplicate(net)
    assert digest(twin(x)) == expected
    with mx.autograd.record():
        twin(x).backward()
    gluon.Trainer(twin.collect_params(), "sgd").step(1)
    assert digest(twin(x)) != expected == digest(net(x))


@pytest.mark.parametrize("hybridized", [False, True])
def test_a_parameter_subclass_that_overrides_data_is_heeded(hybridized):
    class Doubled(gluon.Parameter):
        def data(self, ctx=None):
            return 2 * self._check_and_get(self._data, ctx)

    layer = nn.Dense(1, in_units=1, use_bias=False, weight_initializer="ones")
    layer.initialize()
    doubled = Doubled(layer.weight.name, shape=(1, 1))
    for name in "_data", "_grad", "_ctx_list", "_ctx_map", "_deferred_init", "_trainer", "_var":
        setattr(doubled, name, getattr(layer.weight, name))
    layer.weight = doubled
    layer.hybridize(hybridized)
    with mx.autograd.record():
        out = layer(mx.nd.array([[3]]))
    out.backward()
    assert (out.asscalar(), doubled.grad().asscalar()) == (6, 6)


def test_a_symbol_block_of_inner_layers_shares_the_networks_weights():
    net, x, data = trained(), wave(mx, 2, 3), mx.sym.var("data")
    inner = gluon.SymbolBlock(net(data).get_internals()["dense0_relu_fwd_output"], data, net.collect_params())
    assert digest(inner(x)) == digest(net[0](x))
    inner.reset_ctx(mx.cpu(1))
    assert net[0].weight.list_ctx() == [mx.cpu(1)]
    inner._out_format = [0]
    inner._clear_cached_op()
    assert [each.shape for each in inner(x.as_in_context(mx.cpu(1)))] == [(2, 4)]
    with pytest.raises(ValueError, match="must be a variable"):
        gluon.SymbolBlock(data + 1, data + 1)


def test_a_float16_symbol_block_runs(tmp_path):
    net, x = trained(), wave(mx, 2, 3)
    net.hybridize()
    expected = net(x).asnumpy()
    net.export(tmp_path / "net")
    block = gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", "data", tmp_path / "net-0000.params")
    block.cast("float16")
    np.testing.assert_allclose(copy.deepcopy(block)(x.astype("float16")).asnumpy(), expected, atol=5e-3)


def test_a_traced_block_has_mxnets_formats():
    layer = gluon.rnn.LSTM(2)
    layer.initialize()
    layer.hybridize()
    layer(wave(mx, 1, 1, 1), layer.begin_state(1))
    assert layer._in_format == layer._out_format == [0, [0, 0]]


@pytest.mark.parametrize("outer", ["forward", "hybrid_forward"])
@pytest.mark.parametrize("inner", ["forward", "hybrid_forward"])
def test_a_child_may_change_its_parents_list(inner, outer):
    def block(style, body):
        return type("Styled", (gluon.HybridBlock,), {style: lambda self, *args: body(self, args[-1])})()

    def change(self, levels):
        levels[0] = levels[0] + 1
        levels.append(levels[0] * 10)
        return levels[1]

    def use(self, x):
        levels = [x]
        self.child(levels)
        return levels[0] + levels[1]

    parent = block(outer, use)
    parent.child = block(inner, change)
    net = stack(nn.HybridSequential, parent)
    net.hybridize()
    assert net(mx.nd.ones(1)).asscalar() == 22


@pytest.mark.parametrize("hybridized, unused_grad", [(False, 7), (True, 0)])
def test_only_a_graph_gives_zeros_to_the_head_that_backward_leaves_out(hybridized, unused_grad):
    class TwoHeads(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return self.used(x), self.unused(x)

    net = TwoHeads()
    net.used, net.unused = nn.Dense(1, in_units=1), nn.Dense(1, in_units=1)
    net.initialize()
    net.hybridize(hybridized)
    net.unused.bias.grad()[:] = 7
    with mx.autograd.record():
        out, _ = net(mx.nd.ones((1, 1)))
    out.backward()
    assert (net.used.bias.grad().asscalar(), net.unused.bias.grad().asscalar()) == (1, unused_grad)
    if hybridized:
        gluon.Trainer(net.collect_params(), "sgd").step(1)
