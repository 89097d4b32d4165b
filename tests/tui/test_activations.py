"""What the paused script gives as activations, against NumPy and the same blocks called eagerly."""

import time
from contextlib import contextmanager

import numpy as np
import pytest

from hybridviz.replay import read
from hybridviz.session.settings import Settings
from hybridviz.tui.state.debugger import Debugger
from tests.tui.driving import PATIENCE

HEAD = """
import gc, sys, weakref
import numpy as np
import mxnet as mx
from mxnet import autograd, gluon
from mxnet.gluon import nn

mx.random.seed(0)

def same(got, wanted):
    np.testing.assert_allclose(got.asnumpy(), getattr(wanted, "asnumpy", lambda: wanted)(), 1e-5, 1e-6)

def dense(layer, x):
    return x @ layer.weight.data().asnumpy().T + layer.bias.data().asnumpy()

given = np.random.RandomState(0).randn(4, 3).astype("float32")
"""
HOW = pytest.mark.parametrize("how", ["", "net.hybridize()"])


class Paused:
    def __init__(self, debugger):
        self.debugger = debugger

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline and self.debugger.live.status is None, self.output
            self.debugger.tick(0.05)
            time.sleep(0.005)

    @property
    def output(self):
        return "\n".join(self.debugger.live.output.lines)

    def go_on(self):
        self.debugger.live.resume()
        self.wait(lambda: not self.debugger.is_busy)

    def reply(self, text):
        replies = []
        self.debugger.live.ask(replies.append, do="run", text=text, frame=0)
        self.wait(lambda: replies)
        return replies[0]

    def check(self, *lines):
        for line in lines:
            assert not {"failure", "error", "is_open"} & set(reply := self.reply(line)), (line, reply)


@contextmanager
def paused(tmp_path, source, breakpoints=(), watches=(), **settings):
    (script := tmp_path / "train.py").write_text(HEAD + source)
    debugger = Debugger(str(script), Settings(**settings), breakpoints, watches)
    try:
        user = Paused(debugger)
        user.wait(lambda: not debugger.is_busy)
        assert debugger.live.pause.reason != "error" or "raise" in source, debugger.findings
        yield user
    finally:
        debugger.close()


BRANCHES = """
class Pair(nn.HybridBlock):
    def hybrid_forward(self, F, x):
        first = F.tanh(x)
        return first, F.exp(first), x * 7

class Same(nn.HybridBlock):
    def hybrid_forward(self, F, x):
        return x

class Net(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.same, self.shared, self.pair = Same(), nn.Dense(3), Pair()
        self.body = nn.HybridSequential()
        self.body.add(nn.Dense(5, "relu"), nn.Dense(2))

    def hybrid_forward(self, F, x):
        p, q = self.shared(self.same(x)), self.shared(2 * x)
        first, second, unused = self.pair(q + p)  # A graph runs q first.
        return self.body(first * second)

net = Net()
net.initialize(mx.init.Normal(1))
{how}
for scale in (3, 2, 1):
    net(mx.nd.array(given * scale))
p, q = dense(net.shared, given), dense(net.shared, 2 * given)
hidden = np.maximum(dense(net.body[0], np.tanh(p + q) * np.exp(np.tanh(p + q))), 0)
"""


@pytest.mark.parametrize(
    "how", ["", "net.hybridize()", "net.body.hybridize()", "net.hybridize(backend='fuse')"]
)
def test_blocks_give_what_they_returned(tmp_path, how):
    with paused(tmp_path, BRANCHES.format(how=how)) as user:
        user.check(
            "same(activation(net.same), given)",
            "same(activation(net.shared, 1), p); same(activation('shared#2'), q)",
            "same(activation(net.shared), q)",
            "same(activation(net.pair)[0], np.tanh(p + q))",
            "same(activation('net.pair.output1'), np.exp(np.tanh(p + q)))",
            "same(activation(net.body[0]), hidden); same(activation('body[-1]'), activation(net))",
            "same(activation(net), dense(net.body[1], hidden))",
            "same(activation(net.body[1].name + '_fwd'), dense(net.body[1], hidden))",
            "activation(net.body[0])[:] = 0; same(activation(net.body[0]), hidden)",
        )
        unused = user.reply("same(activation('pair.output2'), 7 * (p + q))").get("failure", "")
        assert ("did not compute it" in unused) if how.startswith("net.hybridize") else not unused
        assert "calls 1 to 2" in user.reply("activation(net.shared, 3)")["failure"]
        assert "named 'body[2]'" in user.reply("activation('body[2]')")["failure"]


@HOW
def test_numpy_blocks(tmp_path, how):
    source = f"""
class Net(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.first = nn.Dense(5)

    def forward(self, x):
        y = self.first(x)
        z = y.reshape(-1, 5) + 1
        z[:, 0] = 0
        return z

net = Net()
net.initialize()
{how}
net(mx.np.array(given))
wanted = dense(net.first, given)
"""
    with paused(tmp_path, source, mxnet="2.0") as user:
        user.check(
            "assert isinstance(activation(net.first), mx.np.ndarray)",
            "same(activation(net.first), wanted)",
            "same(activation('net'), (wanted + 1) * [0, 1, 1, 1, 1])",
        )


@pytest.mark.parametrize(
    "loop",
    [
        "return self.cell.unroll(4, x, [h], layout='TNC', merge_outputs=True)[0]",
        "return F.contrib.foreach(self.cell, x, [h])[0]",
    ],
)
@HOW
def test_each_turn_of_a_cell(tmp_path, loop, how):
    source = f"""
class Net(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.cell = gluon.rnn.RNNCell(2, input_size=3)

    def hybrid_forward(self, F, x, h):
        {loop}

net = Net()
net.initialize(mx.init.Normal(1))
{how}
for _ in range(2):
    net(mx.nd.array(given[:, None]), mx.nd.zeros((1, 2)))
i2h, h2h = (each.data().asnumpy().T for each in (net.cell.i2h_weight, net.cell.h2h_weight))
states = [np.zeros((1, 2))]
for row in given:
    states.append(np.tanh(row @ i2h + states[-1] @ h2h))
"""
    with paused(tmp_path, source) as user:
        user.check(*(f"same(activation(net.cell, {n})[1], states[{n}])" for n in range(1, 5)))
        user.check("same(activation('cell.output0'), states[4])")
        assert "calls 1 to 4" in user.reply("activation(net.cell, 5)")["failure"]


SYMBOL = """
fc1 = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc1")
halves = mx.sym.split(fc1, 2, name="halves")
symbol = mx.sym.SoftmaxOutput(halves[0] * halves[1], name="softmax")
"""


def test_a_module(tmp_path):
    source = """
module = mx.mod.Module(symbol)
module.fit(mx.io.NDArrayIter(given, np.zeros(4), 4), num_epoch=3, optimizer_params={"learning_rate": 0})
weights = {name: each.asnumpy() for name, each in module.get_params()[0].items()}
wanted = given @ weights["fc1_weight"].T + weights["fc1_bias"]
"""
    with paused(tmp_path, SYMBOL + source, watches=["fc1_output", "fc1_weight", "halves_output1"]) as user:
        user.check(
            "same(activation('fc1'), wanted); same(activation('fc1_output'), wanted)",
            "same(activation('halves_output1'), wanted[:, 2:]); same(activation('halves')[0], wanted[:, :2])",
            "same(activation('data'), given)",
        )
        watched = user.debugger.index.log.history.watched
        for name, array in [
            ("fc1_output", "wanted"),
            ("halves_output1", "wanted[:, 2:]"),
            ("fc1_weight", "weights['fc1_weight']"),
        ]:
            wanted = float(user.reply(f"float({array}.std())")["shown"]["text"])
            assert watched[f"{name} std"].steps == [1, 2, 3]
            assert watched[f"{name} std"].values == pytest.approx([wanted] * 3, 1e-3)
        user.check("del sys.modules['__main__'].module")
        user.check("gc.collect()")
        assert "no block or node named 'fc1'" in user.reply("activation('fc1')")["failure"]


def test_a_symbol_block(tmp_path):
    source = """
net = gluon.SymbolBlock(halves[0] * halves[1], mx.sym.var("data"))
net.initialize()
net(mx.nd.array(given))
weights = {name: each.data().asnumpy() for name, each in net.collect_params().items()}
wanted = given @ weights["fc1_weight"].T + weights["fc1_bias"]
"""
    with paused(tmp_path, SYMBOL + source) as user:
        user.check(
            "same(activation('fc1_output'), wanted)", "same(activation(net), wanted[:, :2] * wanted[:, 2:])"
        )


TRAINING = """
net = nn.HybridSequential()
net.add(nn.Dense(6, "relu", in_units=3), nn.Dropout(0.5), nn.BatchNorm(), nn.Dense(1))
net.initialize(mx.init.Normal(1))
{how}
trainer = gluon.Trainer(net.collect_params(), "sgd", {{"learning_rate": 0.01}})
seen, weights = [], []
for n in range({steps}):
    batches = [given * (n % 7 + 1), given[:2] - n % 5]
    seen.append(np.concatenate([np.maximum(dense(net[0], each), 0) for each in batches]))
    weights.append(net[0].weight.data().asnumpy())
    with autograd.record():
        loss = sum((net(mx.nd.array(each)) ** 2).mean() for each in batches)
    loss.backward()
    trainer.step(1)
    net(mx.nd.array(given * 100))
np.savez(__file__ + ".npz", seen=seen, weights=weights, loss=loss.asnumpy())
"""


@HOW
def test_watches_record_training_passes_on_the_schedule_and_change_nothing(tmp_path, how):
    source = TRAINING.format(how=how, steps=270)
    with paused(tmp_path, source, watches=["net[0]", "net[0].weight"]) as user:
        history, truth = read(user.debugger.live.trace).history, dict(np.load(tmp_path / "train.py.npz"))
    steps = history.watched["net[0] mean"].steps
    assert steps == next(iter(history.gradients.values())).steps and 256 < len(steps) < 270
    for name, arrays in (("net[0]", truth["seen"]), ("net[0].weight", truth["weights"])):
        for measure, of in {
            "mean": np.mean,
            "std": np.std,
            "max |x|": lambda x: abs(x).max(),
            "zero share": lambda x: (x == 0).mean(),
        }.items():
            wanted = [of(arrays[step - 1]) for step in steps]
            assert history.watched[f"{name} {measure}"].values == pytest.approx(wanted, 1e-3, 1e-5)
    with paused(tmp_path, source):
        for name, array in np.load(tmp_path / "train.py.npz").items():
            np.testing.assert_array_equal(array, truth[name])


@HOW
def test_a_condition_waits_for_the_first_value(tmp_path, how):
    source = TRAINING.format(how=how, steps=9).replace("net(mx.nd.array(given * 100))", "")
    where = "step if activation('net[0]#1').asnumpy().max() > 3.5 * seen[0][:4].max()"
    with paused(tmp_path, source, [where]) as user:
        assert (user.debugger.live.pause.step, user.debugger.live.pause.trouble) == (5, "")
        user.check("same(activation(net[0], 1), seen[3][:4])")


def test_a_write_in_place_is_told_and_a_watch_keeps_a_copy(tmp_path):
    source = """
class Net(nn.Block):
    def __init__(self):
        super().__init__()
        self.layers = [nn.Dense(3), nn.Dense(3)]

    def forward(self, x):
        for layer in self.layers:
            y = layer(x)
            y += 5
        return y

class App:
    def __init__(self):
        self.model = Net()

app = App()
first, second = app.model.layers
first.initialize(), second.initialize()
app.model(mx.nd.array(given))
"""
    with paused(tmp_path, source, watches=["model.layers[1]"]) as user:
        assert "written in place at train.py:26" in user.reply("activation(first)")["printed"]
        user.check("same(activation(second), dense(second, given))")
        assert not user.reply("activation(second)")["printed"]


def test_a_watch_tells_two_models_apart(tmp_path):
    source = """
def make(value):
    net = nn.HybridSequential()
    net.add(nn.Dense(2, weight_initializer=mx.init.Constant(value)))
    net.initialize()
    return net

def run(net):
    return net(mx.nd.ones((1, 3)))

def main():
    net = make(1)
    teacher = make(2)
    with autograd.record():
        loss = run(net) - run(teacher)
    loss.backward()
    breakpoint()

main()
"""
    with paused(tmp_path, source, watches=["net[0]", "teacher[0]"]) as user:
        watched = user.debugger.index.log.history.watched
        assert (watched["net[0] mean"].values, watched["teacher[0] mean"].values) == ([3], [6])
        assert "2 blocks are named" in user.reply("activation('[0]')")["failure"]


@pytest.mark.parametrize(
    "how", ["net.hybridize(backend='onnxruntime')", "net.hybridize(); net.register_op_hook(lambda *_: None)"]
)
def test_a_graph_that_was_rewritten(tmp_path, how):
    if "onnxruntime" in how:
        pytest.importorskip("onnxruntime")
    with paused(tmp_path, BRANCHES.format(how=how)) as user:
        user.check(
            "same(activation(net.body), dense(net.body[1], hidden))",
            "same(activation(net.body[1].name + '_fwd'), activation(net))",
            "same(__import__('copy').deepcopy(net)(mx.nd.array(given)), activation(net))",
        )


def test_past_the_budget_only_watched_ones_are_kept(tmp_path):
    source = """
next(each for name, each in sys.modules.items() if name.endswith("live.activation_store")).BUDGET_BYTES = 2000
net = nn.HybridSequential()
net.add(*[nn.Dense(100) for _ in range(3)])
net.initialize()
net.hybridize()
for _ in range(3):
    out = net(mx.nd.array(given))
"""
    with paused(tmp_path, source, watches=["net[2]"]) as user:
        user.check("same(activation(net[0]), dense(net[0], given))", "same(activation(net[2]), out)")
        assert "not kept" in user.reply("activation(net[1])")["failure"]


@HOW
def test_neither_a_tape_nor_a_dropped_model_is_kept(tmp_path, how):
    source = f"""
gc.disable()
net = nn.HybridSequential()
net.add(nn.Dense(5, in_units=3), nn.Dense(2, in_units=5))
net.initialize()
{how}
x = mx.nd.array(given)
before = x + 1
on_tape = weakref.ref(before._handle.data)
before.attach_grad()
with autograd.record():
    out = net(before * before)
result, block = weakref.ref(out._handle.data), weakref.ref(net)
del before, out
gc.collect()
assert on_tape() is None and result() is not None
del net
assert block() is None and result() is None
"""
    with paused(tmp_path, source) as user:
        assert user.debugger.live.pause.reason == "end"
