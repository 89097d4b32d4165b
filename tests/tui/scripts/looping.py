import sys

import mxnet as mx
from mxnet.gluon import nn


class Net(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.first = nn.Dense(4, weight_initializer="ones")
        self.second = nn.Dense(2, weight_initializer="ones")

    def hybrid_forward(self, F, x):
        scale = 2 if x.shape[0] > 3 else 1
        return F.log(self.second(self.first(x)) * scale)


net = Net()
net.initialize()
net.hybridize()
ramp = mx.nd.arange(12).reshape((3, 4))
for turn in range(int(sys.argv[1])):
    print("turn", turn)
    out = net(ramp + turn)
net(mx.nd.ones((5, 4)))
net(-ramp)
print("done")
