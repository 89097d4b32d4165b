"""Trains well for three epochs of 65 steps. Then the learning rate is raised too far."""

import mxnet as mx
from mxnet import autograd, gluon
from mxnet.gluon import nn


class Net(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.body = nn.HybridSequential()
        self.body.add(nn.Dense(32, "relu"), nn.Dense(32, "relu"), nn.Dense(16, "tanh"))
        self.head = nn.Dense(1)

    def hybrid_forward(self, F, x):
        return self.head(self.body(x))


def train_epoch(net, loader, trainer):
    for x, y in loader:
        with autograd.record():
            prediction = net(x)
            loss = criterion(prediction, y)
        loss.backward()
        trainer.step(len(x))


mx.random.seed(0)
features = mx.nd.random.normal(shape=(1040, 8))
targets = features[:, :2].sum(axis=1, keepdims=True) + mx.nd.random.normal(0, 0.3, (1040, 1))
loader = gluon.data.DataLoader(gluon.data.ArrayDataset(features, targets), batch_size=16)
net, criterion = Net(), gluon.loss.L2Loss()
net.initialize(mx.init.Xavier())
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.05})
for epoch in range(6):
    if epoch == 3:
        trainer.set_learning_rate(1.5)
    train_epoch(net, loader, trainer)
