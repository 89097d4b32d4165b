"""Tell tree species from photographs of leaves."""

import mxnet as mx
from config import Config
from data import loaders
from mxnet import autograd, gluon
from mxnet.gluon import nn


def build(config):
    net = nn.HybridSequential()
    net.add(nn.Conv2D(config.width, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"))
    net.add(nn.MaxPool2D(2), nn.Flatten(), nn.Dense(config.species))
    return net


def accuracy(net, loader):
    metric = mx.metric.Accuracy()
    for photos, species in loader:
        metric.update(species, net(photos))
    return metric.get()[1]


def main():
    config = Config()
    train_loader, test_loader = loaders(config)
    net = build(config)
    net.initialize(mx.init.Xavier())
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "adam")
    criterion = gluon.loss.SoftmaxCrossEntropyLoss()
    for photos, species in train_loader:
        with autograd.record():
            scores = net(photos)
            loss = criterion(scores, species)
        loss.backward()
        trainer.step(photos.shape[0])
    print(accuracy(net, test_loader))


main()
