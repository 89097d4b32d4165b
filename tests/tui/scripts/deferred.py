import mxnet as mx
from mxnet.gluon import nn


class Net(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2D(20, 5)
        self.norm = nn.BatchNorm()
        self.pool = nn.MaxPool2D(2)
        self.dense = nn.Dense(10)

    def hybrid_forward(self, F, x):
        y = F.relu(self.norm(self.conv(x)))
        return self.dense(self.pool(y))


net = Net()
net.initialize()
net.hybridize(backend="fuse")
net(mx.nd.ones((1, 3, 28, 28)))
net(mx.nd.ones((4, 3, 28, 28)))
