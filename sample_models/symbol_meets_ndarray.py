"""Blocks that define forward() inside a hybridized HybridSequential, which hands them Symbols."""

import mxnet as mx
from mxnet import gluon
from mxnet.gluon import nn

mx.npx.set_np()


class Swish(gluon.HybridBlock):
    def forward(self, x):
        return x * mx.npx.sigmoid(x)


net = nn.HybridSequential()
net.add(nn.Dense(16), Swish(), nn.Dense(2))
net.initialize()
net.hybridize()

scores = net(mx.np.ones((4, 8)))
print("scores", scores.shape)
