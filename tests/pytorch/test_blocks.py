"""What the source of a script's model looks like: its classes, names and loops."""

import numpy as np
import pytest
import torch

import runtime as mx
from runtime.core.errors import Unsupported
from runtime.gluon import nn, rnn


def ready(block, hybridize=False):
    block.initialize(mx.init.Normal(0.3))
    block.hybridize(hybridize)
    return block


def noise(*shape):
    return mx.nd.array(np.random.default_rng(0).standard_normal(shape))


class Residual(nn.HybridBlock):
    def __init__(self, channels, stride=1, widens=False):
        super().__init__()
        self.conv = nn.Conv2D(channels, 3, stride, 1, use_bias=False)
        self.norm = nn.BatchNorm()
        self.shortcut = nn.Conv2D(channels, 1, stride) if widens else None

    def hybrid_forward(self, F, x):
        identity = x
        if self.shortcut is not None:
            identity = self.shortcut(x)
        x = self.norm(self.conv(x))
        return F.relu(x + identity)


class Tiny(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.stages = nn.HybridSequential()
        self.stages.add(Residual(4, 2, True), *(Residual(4) for _ in range(5)), Residual(8, 2, True))
        self.head = nn.Dense(3, activation="tanh")

    def hybrid_forward(self, F, images):
        features = self.stages(images)
        return self.head(features.mean(axis=(2, 3)))


@pytest.mark.parametrize("hybridize", [False, True])
def test_one_class_for_each_block_class_with_the_users_names(exported, hybridize):
    net = ready(Tiny(), hybridize)
    export = exported(net, noise(2, 3, 8, 8))
    assert export.classes == ["Residual", "Tiny"] and export.lint() == ""
    assert "for _ in range(5)" in export.source and "features = self.stages(images)" in export.source
    assert "identity = self.shortcut(x) if self.shortcut is not None else x" in export.source
    model = export.load()
    assert not model.training and type(model.head) is torch.nn.Linear
    for path in ("stages.3.conv.weight", "stages.6.shortcut.bias", "head.weight"):
        np.testing.assert_array_equal(
            model.get_parameter(path).detach(), net._attribute_paths()[path].data().asnumpy()
        )
    x = noise(3, 3, 20, 12)
    np.testing.assert_allclose(export(x.asnumpy()).detach(), net(x).asnumpy(), atol=1e-4)


def test_a_sequential_is_flat(exported):
    net = nn.HybridSequential()
    net.add(
        nn.Conv2D(2, 3, activation="relu"), nn.MaxPool2D(), nn.Dense(4, activation="relu"), nn.Dropout(0.25)
    )
    model = exported(ready(net), noise(2, 1, 6, 6)).load()
    assert [type(each).__name__ for each in model] == [
        "Conv2d",
        "ReLU",
        "MaxPool2d",
        "Flatten",
        "Linear",
        "ReLU",
        "Dropout",
    ]
    assert model[-1].p == 0.25


class Stack(nn.HybridBlock):
    def __init__(self, depth):
        super().__init__()
        self.blocks = [nn.Dense(4, flatten=False) for _ in range(depth)]
        for block in self.blocks:
            self.register_child(block)

    def hybrid_forward(self, F, x, mask):
        hidden, states = x, []
        for block in self.blocks:
            hidden = F.tanh(block(hidden)) * mask + hidden
            states.append(hidden)
        return F.concat(*states, dim=-1), x


def test_a_loop_over_layers_stays_a_loop(exported):
    export = exported(ready(Stack(6)), noise(2, 3, 4), noise(2, 3, 1))
    assert "for block in self.blocks:" in export.source and export.source.count("torch.tanh") == 1
    assert export.lint() == ""


class Unrolled(nn.HybridBlock):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def forward(self, x):
        return self.cell.unroll(x.shape[1], x, merge_outputs=True)


def stacked():
    cell = rnn.HybridSequentialRNNCell()
    cell.add(rnn.LSTMCell(3))
    cell.add(rnn.ResidualCell(rnn.GRUCell(3)))
    return cell


@pytest.mark.parametrize(
    ("cell", "layer"),
    [
        (lambda: rnn.LSTMCell(3), "LSTMCell"),
        (lambda: rnn.GRUCell(3), "GRUCell"),
        (lambda: rnn.RNNCell(3, "relu"), "RNNCell"),
        (lambda: rnn.LSTMCell(3, activation="softsign"), "Linear"),
        (lambda: rnn.BidirectionalCell(rnn.GRUCell(3), rnn.LSTMCell(2)), "GRUCell"),
        (stacked, "LSTMCell"),
    ],
)
def test_an_unrolled_cell_takes_any_length(exported, cell, layer):
    net = ready(Unrolled(cell()))
    export = exported(net, noise(2, 5, 4))
    assert f"nn.{layer}(" in export.source and "raise" not in export.source and export.lint() == ""
    x = noise(3, 9, 4)
    np.testing.assert_allclose(export(x.asnumpy())[0].detach(), net(x)[0].asnumpy(), atol=1e-5)


class Cumulative(nn.Block):
    def forward(self, x):
        total = x[:, 0]
        for step in range(1, x.shape[1]):
            total = total * 0.5 + x[:, step] / step
        return total / int(x.shape[1])


def test_a_range_over_a_size_follows_the_input(exported):
    export, x = exported(Cumulative(), noise(2, 6)), noise(3, 11)
    np.testing.assert_allclose(export(x.asnumpy()), Cumulative()(x).asnumpy(), rtol=1e-5)


class Branching(nn.Block):
    def forward(self, x):
        return x * 2 if x.shape[0] > 2 else x * float(x.shape[1]) ** 0.5


def test_sizes_that_took_python_another_way_are_refused_by_the_source(exported):
    export = exported(Branching(), noise(2, 4))
    assert export(np.ones((1, 4), "float32")).tolist() == [[2] * 4]
    for shape in (3, 4), (2, 9):
        with pytest.raises(ValueError, match=r"test_blocks.py:\d+"):
            export(np.ones(shape, "float32"))


class Structured(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.lstm = rnn.LSTM(3, 2, "NTC", bidirectional=True)

    def hybrid_forward(self, F, x, states, unused=None, scale=1):
        out, states = self.lstm(x, states)
        return {"out": out * scale, "states": states}


def test_it_is_called_as_the_block_was(exported):
    arrays = noise(2, 5, 4), noise(4, 2, 3), noise(4, 2, 3)
    model = exported(ready(Structured()), arrays[0], list(arrays[1:]), None, scale=2.5).load()
    x, *states = (torch.from_numpy(each.asnumpy()) for each in arrays)
    assert list(model(x, states)) == list(model(x, states, None, scale=2.5)) == ["out", "states"]
    with pytest.raises(ValueError, match="scale=2.5"):
        model(x, states, scale=3)


class Nested(nn.HybridBlock):
    def __init__(self, depth):
        super().__init__()
        self.down = nn.Dense(2 + depth)
        self.inner = Nested(depth - 1) if depth else None

    def hybrid_forward(self, F, x):
        x = self.down(x)
        return x if self.inner is None else F.concat(x, self.inner(x))


def test_a_class_that_holds_itself(exported):
    assert len(exported(ready(Nested(3)), noise(2, 3)).classes) == 2


def test_names_never_become_code(exported):
    class Odd(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.names = [
                "import os; x",
                "class",
                "training",
                "a.b",
                "a-b",
                "1st",
                "größe",
                "",
                "__call__x",
                "to",
            ]
            for name in self.names:
                self.register_child(nn.Dense(2), name)

        def hybrid_forward(self, F, torch):
            for name in self.names:
                torch = self._children[name](torch) + 1
            return {'"); import os #\n': torch}

    Odd.__name__ = "nn: pass\nimport os"
    export = exported(ready(Odd()), noise(1, 2))
    assert export.lint() == "" and "import os\n" not in export.source
    assert len(list(export.load().children())) == 10


def test_what_cannot_be_written_is_named_with_its_line(exported):
    @mx.operator.register("doubling_for_pytorch")
    class Doubling(mx.operator.CustomOpProp):
        def create_operator(self, ctx, shapes, dtypes):
            class Run(mx.operator.CustomOp):
                def forward(self, is_train, req, in_data, out_data, aux):
                    self.assign(out_data[0], req[0], in_data[0] * 2)

            return Run()

    net = nn.HybridLambda(lambda F, x: F.Custom(x, op_type="doubling_for_pytorch"))
    with pytest.raises(Unsupported, match=r"\(doubling_for_pytorch\) at test_blocks.py:\d+: it runs Python"):
        exported(net, noise(2, 2))
