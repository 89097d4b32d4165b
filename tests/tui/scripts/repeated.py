import mxnet as mx
from mxnet.gluon import nn


class Unit(nn.HybridBlock):
    def __init__(self, units):
        super().__init__()
        self.inner = nn.Dense(units)
        self.shift = self.params.get("shift", shape=(0,), allow_deferred_init=True)

    def hybrid_forward(self, F, x, shift):
        y = self.inner(x)
        y = F.concat(y, y)
        return F.elemwise_add(F.sum(y, axis=0), F.tanh(shift)).reshape((2, -1))


net = nn.HybridSequential()
net.add(Unit(5), Unit(7))
net.initialize()
net.hybridize()
net(mx.nd.ones((2, 3)))
