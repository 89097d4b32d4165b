"""A small ResNet with nothing wrong with it."""

import mxnet as mx
from mxnet import gluon
from mxnet.gluon import nn


class Residual(gluon.HybridBlock):
    def __init__(self, channels, strides=1):
        super().__init__()
        self.body = nn.HybridSequential()
        self.body.add(nn.Conv2D(channels, 3, strides, padding=1, use_bias=False), nn.BatchNorm())
        self.body.add(nn.Activation("relu"))
        self.body.add(nn.Conv2D(channels, 3, padding=1, use_bias=False), nn.BatchNorm())
        self.shortcut = nn.Conv2D(channels, 1, strides, use_bias=False) if strides > 1 else None

    def hybrid_forward(self, F, x):
        return F.relu(self.body(x) + (self.shortcut(x) if self.shortcut else x))


class ResNet(gluon.HybridBlock):
    def __init__(self, classes):
        super().__init__()
        self.stem = nn.Conv2D(16, 3, padding=1)
        self.stages = nn.HybridSequential()
        for channels, strides in [(16, 1), (32, 2), (64, 2)]:
            self.stages.add(Residual(channels, strides), Residual(channels), Residual(channels))
        self.pool = nn.GlobalAvgPool2D()
        self.out = nn.Dense(classes)

    def hybrid_forward(self, F, x):
        return self.out(self.pool(self.stages(self.stem(x))))


net = ResNet(classes=10)
net.initialize(mx.init.Xavier())
net.hybridize()
print("scores", net(mx.nd.ones((2, 3, 32, 32))).shape)
