"""Uses of Gluon, to be compared with MXNet."""

import itertools
import json
import zlib

import numpy as np

from tests.recorded_answers import Suite, Tolerance, raised

SUITE = Suite(__file__, Tolerance(1e-4))


def is_two(mx):
    return mx.__version__.startswith("2")


def array(mx, values):
    return (mx.np if is_two(mx) else mx.nd).array(np.asarray(values, "float32"))


def wave(mx, *shape):
    return array(mx, np.sin(np.arange(np.prod(shape)) * 0.7).reshape(shape))


def seeded(mx, block):
    """Give each parameter, whose shape must be known, values that depend only on its saved name."""
    for path, param in block._collect_params_with_prefix().items():
        values = np.random.RandomState(zlib.crc32(path.encode())).uniform(-0.6, 0.6, param.shape)
        param.set_data(array(mx, np.abs(values) if path.endswith("var") else values))
    return block


def digest(tree):
    """Nested lists, with each array as its shape and a sum that every element and its place affect."""
    if isinstance(tree, list | tuple):
        return [digest(each) for each in tree]
    values = tree.asnumpy().astype("float64").ravel()
    return {str(tree.shape): round(float(values @ np.cos(np.arange(values.size))), 5)}


def shapes(params):
    return [f"{name} {param.shape}" for name, param in params.items()]


def stack(kind, *cells):
    made = kind()
    for cell in cells:
        made.add(cell)
    return made


def cells(mx):
    """By name: a way to make the cell, and the shape of one sample at one step."""
    rnn = mx.gluon.rnn
    more = rnn if is_two(mx) else mx.gluon.contrib.rnn

    def lstm(size=3, inputs=3):
        return rnn.LSTMCell(size, input_size=inputs)

    def gru():
        return rnn.GRUCell(3, input_size=3)

    def both():
        return rnn.BidirectionalCell(lstm(), gru())

    flat = {
        "rnn": lambda: rnn.RNNCell(4, input_size=3),
        "softrelu": lambda: rnn.RNNCell(4, "softrelu", input_size=3),
        "lstm": lstm,
        "lstm_relu": lambda: rnn.LSTMCell(3, input_size=3, activation="relu", recurrent_activation="tanh"),
        "gru": gru,
        "lstmp": lambda: more.LSTMPCell(4, 2, input_size=3),
        "dropout": lambda: rnn.DropoutCell(0.5),
        "zoneout": lambda: rnn.ZoneoutCell(lstm(), 0.5, 0.2),
        "residual": lambda: rnn.ResidualCell(gru()),
        "variational": lambda: more.VariationalDropoutCell(gru(), 0.1, 0.2, 0.3),
        "variational_ends": lambda: more.VariationalDropoutCell(gru(), 0.1, 0, 0.3),
        "bidirectional": both,
        "sequential": lambda: stack(rnn.SequentialRNNCell, lstm(), rnn.DropoutCell(0.5), gru()),
        "hybrid_sequential": lambda: stack(rnn.HybridSequentialRNNCell, both(), lstm(2, 6)),
    }
    return {name: (make, (3,)) for name, make in flat.items()} | {
        "conv1d": (lambda: more.Conv1DRNNCell((2, 6), 3, 2, 3, i2h_dilate=2), (2, 6)),
        "conv2d": (lambda: more.Conv2DLSTMCell((2, 4, 5), 2, 3, (3, 1), i2h_pad=1, h2h_dilate=2), (2, 4, 5)),
        "conv3d": (lambda: more.Conv3DGRUCell((1, 3, 3, 3), 2, 2, 3, activation="relu"), (1, 3, 3, 3)),
    }


def ready(mx, block):
    block.initialize()
    return seeded(mx, block)


@SUITE.scenario("1.9", "2.0")
def cell_declarations(mx):
    found = {}
    for name, (make, _) in cells(mx).items():
        with mx.name.NameManager():
            cell = make()
        states = [str(info) for info in cell.state_info(2)]
        found[name] = [
            repr(cell),
            shapes(cell.collect_params()),
            list(cell._collect_params_with_prefix()),
            states,
        ]
    return found


@SUITE.scenario("1.9", "2.0")
def cell_numbers(mx):
    found = {}
    for name, (make, sample) in cells(mx).items():
        cell, lengths = ready(mx, make()), array(mx, [2, 3])
        x = wave(mx, 2, 3, *sample)
        steps = [array(mx, x.asnumpy()[:, step]) for step in range(3)]
        found[name] = digest(
            [
                cell.unroll(3, x, merge_outputs=True),
                cell.unroll(2, x, layout="TNC", merge_outputs=False),
                cell.unroll(2, x, layout="TNC", merge_outputs=True, valid_length=array(mx, [2, 1, 2])),
                # With "NTC" and lengths, MXNet fails to merge the steps of a bidirectional cell.
                cell.unroll(3, steps, None, "TNC" if "sequential" in name else "NTC", False, lengths),
            ]
        )
    return found


@SUITE.scenario("1.9")
def unroll_merges_or_not(mx):
    found, x = {}, wave(mx, 2, 3, 3)
    forms = [x, [x[:, step] for step in range(3)]]
    for name, (make, sample) in cells(mx).items():
        if sample == (3,) and name not in ("bidirectional", "hybrid_sequential"):  # MXNet fails on one form.
            cell, choices = ready(mx, make()), itertools.product(forms, [None, array(mx, [2, 3])])
            outputs = [cell.unroll(3, inputs, valid_length=lengths)[0] for inputs, lengths in choices]
            found[name] = [isinstance(each, list) for each in outputs]
    return found


@SUITE.scenario("1.9")
def cell_gradients(mx):
    found = {}
    for name in ("lstm", "gru", "lstmp", "residual", "hybrid_sequential", "conv2d"):
        make, sample = cells(mx)[name]
        cell, x = ready(mx, make()), wave(mx, 2, 3, *sample)
        x.attach_grad()
        with mx.autograd.record():
            outputs, states = cell.unroll(2, x, None, "TNC", True, array(mx, [2, 1, 2]))
            loss = outputs.square().sum() + states[-1].sum()
        loss.backward()
        found[name] = digest([x.grad, [param.grad() for param in cell.collect_params().values()]])
    return found


@SUITE.scenario("1.9")
def cells_over_symbols(mx):
    rnn, found = mx.gluon.rnn, {}
    for cell in (
        rnn.RNNCell(4),
        rnn.LSTMCell(4),
        rnn.GRUCell(4),
        rnn.BidirectionalCell(rnn.GRUCell(2), rnn.GRUCell(2)),
    ):
        outputs, states = cell.unroll(2, mx.sym.var("x"))
        graph = mx.sym.Group([*outputs, *states])
        inferred = graph.infer_shape(x=(5, 2, 3))
        found[type(cell).__name__] = [graph.list_outputs(), sorted(graph.list_arguments()), str(inferred[1])]
    made = [*rnn.LSTMCell(3).begin_state(2, func=mx.sym.zeros), *rnn.GRU(3).begin_state(2, func=mx.sym.var)]
    return found | {"states": [each.name for each in made]}


@SUITE.scenario("1.9")
def dynamic_unroll(mx):
    cell, x = ready(mx, mx.gluon.rnn.LSTMCell(2, input_size=3)), wave(mx, 4, 2, 3)
    unroll = mx.gluon.contrib.rnn.rnn_cell.dynamic_unroll
    return digest(
        [
            unroll(cell, x, cell.begin_state(2)),
            unroll(cell, x, cell.begin_state(2), valid_length=array(mx, [2, 4])),
            unroll(cell, x, cell.begin_state(4), layout="NTC"),
        ]
    )


def layers(mx):
    rnn = mx.gluon.rnn
    return {
        "relu": lambda: rnn.RNN(4, 2),
        "tanh": lambda: rnn.RNN(4, activation="tanh", layout="NTC", bidirectional=True),
        "lstm": lambda: rnn.LSTM(4, 2, bidirectional=True, dropout=0.3),
        "gru": lambda: rnn.GRU(4, 2, layout="NTC"),
    } | ({} if is_two(mx) else {"projected": lambda: rnn.LSTM(4, 2, projection_size=2)})


@SUITE.scenario("1.9", "2.0")
def layer_numbers(mx):
    found, x = {}, wave(mx, 2, 2, 3)
    for name, make in layers(mx).items():
        layer = make()
        declared = [repr(layer), shapes(layer.collect_params())]
        layer.initialize()
        layer(x)
        states = [wave(mx, *each.shape) for each in seeded(mx, layer).begin_state(2)]
        saved = shapes(layer._collect_params_with_prefix())
        found[name] = [declared, repr(layer), saved, digest([layer(x), layer(x, states)])]
    return found


def network(mx):
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.nn.Dense(4, activation="relu"), mx.gluon.nn.BatchNorm(), mx.gluon.nn.Dense(2))
    net.initialize()
    return net


@SUITE.scenario("1.9", "2.0")
def parameter_names(mx):
    gluon, net = mx.gluon, network(mx)
    dense = gluon.nn.Dense(3)
    return {
        "collected": shapes(net.collect_params()),
        "selected": [list(net.collect_params(pattern)) for pattern in (".*weight", "dense0.*")],
        "is_dict": isinstance(net.collect_params(), dict),
        "own": [list(dense.params), dense.weight.name, repr(dense.weight)],
        "open": [str(gluon.Parameter("w", shape=shape).shape) for shape in ((2, 0), (2, -1), None)],
    }


@SUITE.scenario("1.9")
def scopes_and_sharing(mx):
    nn = mx.gluon.nn

    class Pair(mx.gluon.HybridBlock):
        def __init__(self, **options):
            super().__init__(**options)
            self.outside = nn.Dense(1)
            with self.name_scope():
                self.first, self.named = nn.Dense(2), nn.Dense(2, prefix="head_")
                self.tied = nn.Dense(2, params=self.first.params)
                self.flat = nn.HybridSequential(prefix="")
                with self.flat.name_scope():
                    self.flat.add(nn.Dense(2))
                self.table = self.params.get_constant("table", np.arange(2))

    pair = Pair()
    twin = Pair(params=pair.collect_params())
    blocks = [pair, twin, Pair(prefix="own_")]
    return {
        "blocks": [[block.name, block.tied.prefix, block.flat[0].name] for block in blocks],
        "params": [list(block.collect_params()) for block in blocks],
        "shared": [twin.first.weight is pair.first.weight, twin.outside.weight is pair.outside.weight],
    }


@SUITE.scenario("1.9")
def mistakes(mx):
    gluon, rnn = mx.gluon, mx.gluon.rnn

    def again(**settings):
        params = gluon.ParameterDict("a_")
        params.get("w", shape=(2, 0), init="ones", lr_mult=2)
        params.get("w", **settings)

    settings = [{"shape": (0, 3)}, {"shape": (3, 3)}, {"lr_mult": 3}, {"init": "zeros"}, {"grad_req": "null"}]
    actions = [lambda each=each: again(**each) for each in settings] + [
        lambda: gluon.Parameter("w", shape=(2,)).data(),
        lambda: gluon.Parameter("w", shape=(0,)).initialize(),
        lambda: gluon.Parameter("w", shape=(2,)).reset_ctx(mx.cpu()),
        lambda: gluon.Parameter("w", shape=(2,)).set_data(wave(mx, 2)),
        lambda: gluon.Parameter("w", shape=(2,)).list_ctx(),
        lambda: gluon.Parameter("w", shape=(2,)).grad(),
        lambda: gluon.Parameter("w", grad_req="sometimes"),
        lambda: setattr(gluon.Parameter("w", shape=(2,)), "shape", (3,)),
        lambda: network(mx)[0].bias.data(mx.cpu(1)),
        lambda: network(mx)[0].bias.set_data(wave(mx, 7)),
        lambda: network(mx).save_parameters("early"),
        lambda: network(mx).load_parameters("nowhere"),
        lambda: network(mx).collect_params().save("some", strip_prefix="other_"),
        lambda: network(mx).collect_params().update(gluon.nn.Dense(1, prefix="x").params),
        lambda: gluon.SymbolBlock(mx.sym.var("a") + 1, mx.sym.var("a") + 1),
        lambda: network(mx)[0].weight.data(),
        lambda: network(mx)[0].bias.row_sparse_data(array(mx, [0])),
        lambda: network(mx).collect_params()["nothing"],
        lambda: network(mx).export("never"),
        lambda: setattr(network(mx)[0], "weight", None),
        lambda: rnn.RNNCell(3).unroll(3, wave(mx, 2, 2, 2)),
        lambda: rnn.ZoneoutCell(cells(mx)["bidirectional"][0]()),
        lambda: cells(mx)["bidirectional"][0]()(wave(mx, 2, 3), []),
        lambda: gluon.contrib.rnn.Conv1DRNNCell((2, 5), 3, 3, 2),
    ]
    return [raised(action) for action in actions]


@SUITE.scenario("1.9", "2.0")
def exported_and_imported(mx):
    net, x = network(mx), wave(mx, 2, 3)
    net(x)
    seeded(mx, net).hybridize()
    net(x)
    returned = net.export("net", 3)
    with open("net-symbol.json") as stream:
        variables = [node["name"] for node in json.load(stream)["nodes"] if node["op"] == "null"]
    block = mx.gluon.SymbolBlock.imports("net-symbol.json", "data", "net-0003.params")
    outer = mx.gluon.nn.HybridSequential()
    outer.add(block, mx.gluon.nn.Activation("tanh"))
    results = [block(x), outer(x)]
    outer.hybridize(not is_two(mx))  # 2.0 cannot trace a SymbolBlock.
    results.append(outer(x))
    block.cast("float16")
    dtypes = [
        f"{name} {np.dtype(param.dtype)} {param.grad_req}" for name, param in block.collect_params().items()
    ]
    saved = sorted(mx.nd.load("net-0003.params"))
    return [returned, variables, saved, digest(results), dtypes, list(outer._collect_params_with_prefix())]


@SUITE.scenario("1.9")
def symbol_blocks(mx):
    x = mx.sym.var("x", dtype="float64")
    hidden = mx.sym.FullyConnected(x, num_hidden=4, name="net_fc")
    halves = mx.sym.split(mx.sym.BatchNorm(hidden, name="net_bn"), num_outputs=2)
    block = mx.gluon.SymbolBlock([hidden, halves], x)
    block.initialize(mx.init.One())
    paths = [f"{path} {np.dtype(param.dtype)}" for path, param in block._collect_params_with_prefix().items()]
    return [paths, digest(block(wave(mx, 2, 3).astype("float64")))]


@SUITE.scenario("1.9")
def private_names(mx):
    param = mx.gluon.Parameter("w", shape=(2,))
    before = [param._data, param._grad, param._ctx_list, param._ctx_map, param._var]
    param.initialize("ones", [mx.cpu(0), mx.cpu(2)])
    one = param._check_and_get(param._data, mx.cpu(2))
    group = mx.sym.Group([mx.sym.var("a"), mx.sym.var("b")])
    form = mx.gluon.block._flatten([one, [None, one], group], "input")[1]
    regrouped = mx.gluon.block._regroup([1, None, 3, 4, 5], form)
    return [
        before,
        str(param._ctx_list),
        param._ctx_map,
        digest(param._grad),
        str(one.context),
        form,
        regrouped,
    ]
