from mxnet import gluon
from mxnet.gluon import nn


class Encoder(gluon.HybridBlock):
    def __init__(self, width, code):
        super().__init__()
        self.wide = nn.Dense(width, activation="tanh")
        self.narrow = nn.Dense(code)

    def hybrid_forward(self, F, x):
        return self.narrow(self.wide(x))


def with_head(encoder, outputs):
    net = nn.HybridSequential()
    head = nn.Dense(outputs)
    head.initialize()
    net.add(encoder, head)
    return net
