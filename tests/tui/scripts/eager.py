import mxnet as mx
from mxnet.gluon import nn


class Summer(nn.HybridBlock):
    def hybrid_forward(self, F, x):
        def add(row, total):
            return [], F.tanh(total + row)

        return F.contrib.foreach(add, x, F.sum(x, axis=0))[1]


class Net(nn.Block):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(6)
        self.summer = Summer()

    def forward(self, x):
        return self.summer(self.dense(x)) * 2


net = Net()
net.initialize()
net.summer.hybridize()
net(mx.nd.ones((3, 4)))
