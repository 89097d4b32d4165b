"""Small networks with seeded weights."""

import json

import numpy as np

import runtime as mx
from runtime.gluon import nn


class Residual(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2D(4, 3, padding=1, groups=4), nn.BatchNorm()
        self.side = nn.Conv2D(4, 1)

    def hybrid_forward(self, F, x):
        return F.concat(F.clip(self.norm(self.conv(x)), 0, 6) + x, self.side(x))


def sequential(*layers):
    net = nn.HybridSequential(prefix="net_")
    net.add(*layers)
    net.initialize(mx.init.Xavier(magnitude=6))
    return net


def convnet():
    start = nn.Conv2D(4, 3, prefix="stem_"), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D()
    net = sequential(*start, Residual(), nn.Dropout(0.5), nn.Dense(8, "relu"), nn.Dense(3, prefix="head_"))
    net(images())
    random = np.random.RandomState(1)
    for name, param in net.collect_params().items():
        if len(param.shape) == 1:
            param.set_data(
                random.uniform(*((0.5, 2) if name.endswith(("var", "gamma")) else (-0.3, 0.3)), param.shape)
            )
    return net


def images():
    return mx.nd.array(np.random.RandomState(0).uniform(-1, 1, (8, 3, 8, 8)))


def error(found, wanted):
    """The largest difference, as a share of the largest value."""
    found, wanted = (each.asnumpy().astype("float64") for each in (found, wanted))
    return np.abs(found - wanted).max() / np.abs(wanted).max()


def nodes(symbol, op=""):
    entries = json.loads(symbol.tojson(remove_amp_cast=False))["nodes"]
    return [each for each in entries if each["op"] != "null" and op in each["op"]]
