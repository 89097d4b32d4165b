"""Small models for the tests of pictures."""

import runtime as mx
from runtime.gluon import HybridBlock, nn


class Unit(HybridBlock):
    def __init__(self, channels=4):
        super().__init__()
        self.conv, self.norm = nn.Conv2D(channels, 3, padding=1), nn.BatchNorm()

    def hybrid_forward(self, F, x):
        return x + F.relu(self.norm(self.conv(x)))


class Residual(HybridBlock):
    def __init__(self, units=3, channels=4, padding=1):
        super().__init__()
        self.stem = nn.Conv2D(channels, 3, padding=padding)
        self.body = sequence(*(Unit(channels) for _ in range(units)))
        self.skip = nn.Conv2D(channels, 1)
        self.head = sequence(*(nn.Dense(5 + extra, "tanh") for extra in range(4)))

    def hybrid_forward(self, F, x):
        return self.head(self.body(self.stem(x)) + self.skip(x))


class Lambda(HybridBlock):
    """`function(F, block, *inputs)`, with these children."""

    def __init__(self, function, **children):
        super().__init__()
        self._function = function
        for name, child in children.items():
            setattr(self, name, child)

    def hybrid_forward(self, F, *inputs):
        return self._function(F, self, *inputs)


def sequence(*blocks):
    net = nn.HybridSequential()
    net.add(*blocks)
    return net


def saved(symbol, folder, name="model"):
    symbol.save(path := folder / f"{name}-symbol.json")
    return path


def flat_residual(units):
    x = mx.sym.Convolution(mx.sym.var("data"), kernel=(1, 1), num_filter=4)
    for _ in range(units):
        x = x + mx.sym.Convolution(mx.sym.tanh(x), kernel=(3, 3), pad=(1, 1), num_filter=4)
    return x


def unrolled(cell, steps, merge=True):
    words = mx.sym.Embedding(mx.sym.var("data", shape=(2, steps)), input_dim=9, output_dim=3, name="embed")
    outputs, _ = cell.unroll(steps, inputs=words, merge_outputs=merge)
    return mx.sym.FullyConnected(outputs if merge else outputs[-1], num_hidden=2, name="pred")


IMAGE = (1, 3, 8, 8)
