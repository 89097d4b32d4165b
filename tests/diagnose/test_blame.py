"""Mistakes outside the model. The marked line is blamed, and the edit that is offered works."""

import textwrap

import pytest

from .conftest import edited

HELPERS = """
import json
import numpy as np
from mxnet import nd

rng = np.random.RandomState(0)

def mlp(outputs=3):
    net = nn.HybridSequential()
    net.add(nn.Dense(8, activation="relu"), nn.Dense(outputs))
    net.initialize()
    return net

def cnn():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3), nn.Dense(3))
    net.initialize()
    return net

def batches(x, y, size=4):
    return gluon.data.DataLoader(gluon.data.ArrayDataset(x.astype("float32"), y.astype("float32")), size)

def train(net, loader, criterion=gluon.loss.SoftmaxCrossEntropyLoss()):
    trainer = gluon.Trainer(net.collect_params(), "sgd")
    for x, y in loader:
        with autograd.record():
            loss = criterion(net(x), y)
        loss.backward()
        trainer.step(len(x))
    return net
"""

# For each mistake: some text of the edit, and the script.
EDITED = {
    "a helper that is given F": ("F.concat(x, y, dim=1)", """
        class Net(nn.HybridBlock):
            def __init__(self):
                super().__init__()
                self.wide, self.narrow = nn.Dense(6), nn.Dense(3)

            def merge(self, F, x, y):
                return F.concat(x, y, dim=0)  # <- here

            def hybrid_forward(self, F, data):
                x, y = self.wide(data), self.narrow(data)
                return self.merge(F, x, y)

        net = Net()
        net.initialize()
        net(nd.ones((2, 5)))
    """),
    "a size that is also a later entry of a list": ("in_units=8", """
        def stage(before, units):
            return nn.Dense(units, in_units=before * 2)  # <- here

        net, before = nn.HybridSequential(), 8
        net.add(nn.Dense(8))
        for units in [8, 16][:1]:
            net.add(stage(before, units))
            before = units
        net.initialize()
        net(nd.ones((2, 5)))
    """),
    "train mode for record": ("with autograd.record():", """
        net = mlp()
        with autograd.train_mode():  # <- here
            loss = net(nd.ones((2, 5)))
        loss.backward()
    """),
    "a percentage for a share": ("SHARE = 0.75", """
        SHARE = 75  # <- here
        rows = rng.rand(12, 5)
        cut = int(len(rows) * SHARE)
        held_out = rows[cut:]
        nd.array(rows)
        print(held_out.max())
    """),
    "an iterator that is used up": ("rows.reset()", """
        rows = mx.io.NDArrayIter(np.ones((8, 2)), np.ones(8), 4)
        def mean_label():
            total = count = 0
            for batch in rows:  # <- here
                total, count = total + batch.label[0].sum().asscalar().item(), count + 4
            return total / count
        mean_label(), mean_label()
    """),
    "a block without a return": ("return x", """
        class Double(nn.HybridBlock):
            def hybrid_forward(self, F, x):
                x = x * 2  # <- here
        net = nn.HybridSequential()
        net.add(Double(), nn.Conv1D(2, 3))
        net.initialize()
        net(nd.ones((2, 3, 5)))
    """),
    "a transform without a return": ("return x", """
        def scale(x):
            x = x / 255  # <- here
        data = gluon.data.ArrayDataset(nd.ones((8, 5)), np.zeros(8, "float32")).transform_first(scale)
        train(mlp(), gluon.data.DataLoader(data, 4))
    """),
    "one of two blocks used twice": ("self.right(b)", """
        class Pair(nn.Block):
            def __init__(self):
                super().__init__()
                self.left, self.right = Tower(), Tower()
            def forward(self, a, b):
                first = self.left(a)
                return first + self.left(b)  # <- here
        class Tower(nn.Block):
            def __init__(self):
                super().__init__()
                self.dense = nn.Dense(4)
            def forward(self, x):
                return self.dense(x)
        net = Pair()
        net.initialize()
        net(nd.ones((2, 3)), nd.ones((2, 7)))
    """),
    "the inputs of an exported graph": ('["data0", "data1"]', """
        class Sum(nn.HybridBlock):
            def __init__(self):
                super().__init__()
                self.dense = nn.Dense(2)
            def hybrid_forward(self, F, user, item):
                return self.dense(user + item)
        NAMES = ["user", "item"]  # <- here
        net, x = Sum(), nd.ones((2, 3))
        net.initialize(), net.hybridize(), net(x, x), net.export("sum")
        gluon.SymbolBlock.imports("sum-symbol.json", NAMES, "sum-0000.params")(x, x)
    """),
    "a keyword that the saver lacked": ("served = build()", """
        def build(norm=True):
            net = nn.Sequential()
            net.add(*[nn.Dense(4), nn.Activation("relu")][: 1 + norm], nn.Dense(2))
            return net
        net = build()
        net.initialize(), net(nd.ones((1, 3))), net.save_parameters("net.params")
        served = build(norm=False)  # <- here
        served.load_parameters("net.params")
    """),
    "a Module without an optimizer": ("module.init_optimizer()", """
        rows = mx.io.NDArrayIter(np.ones((4, 2)), np.ones(4), 4)
        scores = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2)
        module = mx.mod.Module(mx.sym.SoftmaxOutput(scores, name="softmax"))
        module.bind(rows.provide_data, rows.provide_label)
        module.init_params()  # <- here
        module.forward_backward(next(rows))
        module.update()
    """),
    "the list from load": ('nd.load("rows.nd")[0]', """
        nd.save("rows.nd", nd.ones((6, 5)))
        rows = nd.load("rows.nd")  # <- here
        gluon.data.ArrayDataset(rows, np.zeros(6))
    """),
    "outputs in another order": ("size, scores = net(x)", """
        class Heads(nn.Block):
            def __init__(self):
                super().__init__()
                self.a, self.b = nn.Dense(1), nn.Dense(6)
            def forward(self, x):
                return self.a(x), self.b(x)
        net, x = Heads(), nd.ones((4, 5))
        net.initialize()
        scores, size = net(x)  # <- here
        gluon.loss.L1Loss()(size, nd.ones(4)) + scores.sum(axis=1)
    """),
    "a helper's default": ("unit(strides=2)", """
        def unit(strides=1):
            return nn.Conv1D(4, 1, strides)
        class Down(nn.Block):
            def __init__(self):
                super().__init__()
                self.first = unit()
                self.body = nn.Conv1D(4, 3, 2, 1)
                self.skip = unit()  # <- here
            def forward(self, x):
                x = self.first(x)
                return self.body(x) + self.skip(x)
        net = Down()
        net.initialize()
        net(nd.ones((2, 3, 12)))
    """),
    "never initialized": ("served.initialize()", """
        def build():
            return nn.Dense(2)
        served = build()  # <- here
        served(nd.ones((1, 3)))
    """),
    "the last sample for the last step": ("[:, -1]", """
        class Last(nn.Block):
            def forward(self, steps):
                return steps[-1]  # <- here
        net = nn.Sequential()
        net.add(gluon.rnn.GRU(6, layout="NTC"), Last(), nn.Dense(1))
        net.initialize()
        train(net, batches(rng.rand(8, 7, 5), rng.rand(8)), gluon.loss.L2Loss())
    """),
    "a result that is never used": ("self.dense(pooled)", """
        class Net(nn.Block):
            def __init__(self):
                super().__init__()
                self.dense = nn.Dense(2, in_units=3)
            def forward(self, x):
                pooled = x.mean(axis=2)
                return self.dense(x)  # <- here
        net = Net()
        net.initialize()
        net(nd.ones((2, 3, 7)))
    """),
    "arguments of other classes": ("run(net, loader)", """
        def run(net, loader):
            for x, _ in loader:
                net(x)
        net, loader = mlp(), batches(rng.rand(8, 5), np.zeros(8))
        run(loader, net)  # <- here
    """),
    "a side that does not divide": ("SIDE = 8", """
        SIDE = 7  # <- here
        def images(count):
            return rng.rand(count, 64).reshape(-1, 1, SIDE, SIDE)
        train(cnn(), batches(images(12), np.zeros(12)))
    """),
    "rows that only the inputs lose": ("y[keep]", """
        def clean(x, y):
            keep = x[:, 0] > 0.3
            x = x[keep]
            return x, y  # <- here
        x, y = clean(rng.rand(13, 4), np.arange(13) % 3)
        train(mlp(), batches(x, y))
    """),
    "a function that serving leaves out": ("widened(rows)", """
        def widened(table):
            return np.hstack([table, table**2])
        net = train(mlp(), batches(widened(rng.rand(8, 3)), np.zeros(8)))
        def serve(rows):
            return net(nd.array(rows))  # <- here
        serve(rng.rand(2, 3))
    """),
    "a dataset for a loader": ("DataLoader(", """
        def data():
            return gluon.data.ArrayDataset(nd.ones((6, 1, 8, 8)), nd.zeros((6, 1)))  # <- here
        train(cnn(), data())
    """),
    "a third field": ("return nd.ones(5), np.float32(1)", """
        class Clips(gluon.data.Dataset):
            def __len__(self):
                return 8
            def __getitem__(self, at):
                return nd.ones(5), np.float32(1), at  # <- here
        train(mlp(), gluon.data.DataLoader(Clips(), 4))
    """),
    "the class of a loss": ("L2Loss()", """
        objective = gluon.loss.L2Loss  # <- here
        train(mlp(1), batches(rng.rand(8, 5), rng.rand(8)), objective)
    """),
    "a stray comma": ("size = 4", """
        size = 4,  # <- here
        train(mlp(), batches(rng.rand(8, 5), np.zeros(8), size))
    """),
    "a float for an index": ("int(", """
        best = mlp()(nd.ones((1, 5))).argmax(axis=1).asscalar()  # <- here
        print(["cat", "dog", "owl"][best])
    """),
    "windows past the end": ("len(series) - size + 1", """
        def windows(series, size):
            starts = range(len(series))  # <- here
            return [series[at : at + size] for at in starts]
        np.stack(windows(rng.rand(12), 4))
    """),
    "another framework's key": ('{"learning_rate": 0.1}', """
        OPTIONS = {"lr": 0.1}  # <- here
        gluon.Trainer(mlp().collect_params(), "sgd", OPTIONS)
    """),
    "a key that is spelled otherwise": ('{"hidden": 8}', """
        CONFIG = {"hiden": 8}  # <- here
        nn.Dense(CONFIG["hidden"])
    """),
    "a metric's name with its value": ("metric.get()[1]", """
        def evaluate():
            metric = mx.metric.Accuracy()
            metric.update([nd.zeros(4)], [nd.ones((4, 3))])
            return metric.get()  # <- here
        accuracy = evaluate()
        print(accuracy > 0.5)
    """),
    "an array in JSON": (".asscalar().item()", """
        score = mlp()(nd.ones((4, 5))).mean()  # <- here
        json.dumps({"score": score})
    """),
    "an image that is too small": ("SIDE = 8", """
        SIDE = 4  # <- here
        net = nn.HybridSequential()
        net.add(nn.Conv2D(4, 3), nn.MaxPool2D(2), nn.Conv2D(4, 3), nn.Dense(3))
        net.initialize()
        train(net, batches(rng.rand(8, 1, SIDE, SIDE), np.zeros(8)))
    """),
    "a key that is no parameter": ("dropout=0.1", """
        OPTIONS = dict(hidden=8, drop=0.1)  # <- here
        def build(hidden, dropout=0.0):
            return nn.Dense(hidden)
        build(**OPTIONS)
    """),
    "a method that is not called": ("collect_params()", """
        weights = mlp().collect_params  # <- here
        gluon.Trainer(weights, "sgd")
    """),
    "a batch's list of data": ("batch.data[0]", """
        for batch in mx.io.NDArrayIter(np.ones((8, 5), "float32"), np.zeros(8), 4):
            x = batch.data  # <- here
            mlp()(x)
    """),
}  # fmt: skip

# Where no edit is known: some text of the advice, and the script.
ADVISED = {
    "targets for a full batch": ("for each batch", """
        BATCH = 6
        real = nd.ones(BATCH)  # <- here
        net = mlp(1)
        for x in gluon.data.DataLoader(np.ones((10, 5), "float32"), BATCH):
            gluon.loss.L2Loss()(net(x), real)
    """),
    "too few weights for the classes": ("3 entries", """
        WEIGHTS = [1.0, 2.0]  # <- here
        mlp(3)(nd.ones((4, 5))) * nd.array(WEIGHTS)
    """),
    "too few names for the classes": ("an entry for each index", """
        NAMES = ["cat", "dog"]  # <- here
        print([NAMES[at] for at in range(mlp(3)(nd.ones((1, 5))).shape[1])])
    """),
    "a sample larger than its source": ("SAMPLE", """
        SAMPLE = 32  # <- here
        rng.choice(10, SAMPLE, replace=False)
    """),
    "everything frozen": ("freeze only", """
        net = mlp()
        net.collect_params().setattr("grad_req", "null")  # <- here
        train(net, batches(rng.rand(8, 5), np.zeros(8)))
    """),
}  # fmt: skip


def blamed(run_source, script):
    outcome = run_source(HELPERS + textwrap.dedent(script))
    (error,) = [each for each in outcome.loud if each.severity != "warning"]
    assert error.cause.site.line in outcome.marked, error.cause.label
    return error


@pytest.mark.parametrize("mistake", EDITED)
def test_the_edit_at_the_cause_mends_it(run_source, mistake):
    text, script = EDITED[mistake]
    fix = blamed(run_source, script).fixes[0]
    assert any(text in each.text for each in fix.edits), fix
    assert run_source(edited(HELPERS + textwrap.dedent(script), fix)).error is None


@pytest.mark.parametrize("mistake", ADVISED)
def test_advice_is_given_at_the_cause(run_source, mistake):
    text, script = ADVISED[mistake]
    assert text in blamed(run_source, script).fixes[0].text


@pytest.mark.parametrize("line", ["np.stack([np.ones(3), np.ones(4)])", "rng.randint(0, 9, 3, dtype=float)"])
def test_an_error_inside_numpy_is_blamed_on_the_line_that_called_it(run_source, line):
    assert not blamed(run_source, f"{line}  # <- here").cause.site.in_library


def test_a_divisor_of_values_is_no_size(run_source):
    script = """
        OUTPUTS = 5  # <- here
        series = np.sin(np.arange(24) / 4).reshape(6, -1)
        mlp(OUTPUTS)(nd.ones((6, 3))) - nd.array(series)
    """
    assert not any("/ 5" in each.text for each in blamed(run_source, script).candidates)


def test_stack_takes_an_axis_where_concat_takes_a_dim(run_source):
    script = """
        rows = [nd.ones((3, 8)) for _ in range(2)]
        net = nn.Conv1D(2, 3)
        net.initialize()
        net(nd.concat(*rows, dim=0))  # <- here
    """
    stacked = [each.text for each in blamed(run_source, script).candidates if "stack" in each.text]
    assert stacked == ["net(nd.stack(*rows, axis=0))"]
