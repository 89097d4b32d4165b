import mxnet as mx
from mxnet.gluon import nn


class Net(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2D(8, 3)
        self.body = nn.HybridSequential()
        for _ in range(3):
            self.body.add(nn.Conv2D(8, 3, padding=1), nn.Activation("relu"))
        self.skip = nn.Conv2D(8, 1)

    def hybrid_forward(self, F, x):
        y = self.body(self.stem(x))
        return y + self.skip(x)


net = Net()
net.initialize()
net.hybridize()
print("calling [/net]")
net(mx.nd.ones((1, 3, 16, 16)))
