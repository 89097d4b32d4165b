"""Find landmarks on faces that Pillow prepares."""

from faces import Faces
from mxnet import autograd, gluon
from mxnet.gluon import nn


class Options:
    height = 16
    width = 12
    channels = 3
    points = 5
    coordinates = 10
    flat_features = 192


def network():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3, strides=2, padding=1, in_channels=Options.channels, activation="relu"))
    net.add(nn.Dense(Options.coordinates, in_units=Options.flat_features))
    net.initialize()
    return net


def train_epoch(net, trainer, loader):
    distance = gluon.loss.L1Loss()
    total = 0
    for images, marks in loader:
        with autograd.record():
            found = net(images)
            loss = distance(found, marks)
        loss.backward()
        trainer.step(images.shape[0])
        total += loss.sum().asscalar()
    return total


faces = Faces(14, Options.height, Options.width, Options.points)
net = network()
trainer = gluon.Trainer(net.collect_params(), "adam")
print(train_epoch(net, trainer, gluon.data.DataLoader(faces, 7)))
