"""Train a small convolutional network to tell which way the stripes in a noisy picture run."""

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon
from mxnet.gluon import nn

SIZE, CLASSES, BATCH_SIZE = 16, 4, 32


def make_pictures(count, rng):
    labels = rng.randint(CLASSES, size=count)
    angles = (labels * np.pi / CLASSES).reshape(-1, 1, 1, 1)
    rows, columns = np.mgrid[:SIZE, :SIZE]
    phases = rng.uniform(0, 2 * np.pi, angles.shape)
    stripes = np.sin(rows * np.cos(angles) + columns * np.sin(angles) + phases)
    pictures = stripes + rng.normal(0, 1.5, stripes.shape)
    return gluon.data.ArrayDataset(pictures.astype("float32"), labels.astype("float32"))


def build():
    net = nn.HybridSequential()
    for channels in (8, 16):
        net.add(nn.Conv2D(channels, 3, padding=1, use_bias=False), nn.BatchNorm())
        net.add(nn.Activation("relu"), nn.MaxPool2D())
    net.add(nn.GlobalAvgPool2D(), nn.Dense(CLASSES))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    return net


def batches(count, seed):
    return gluon.data.DataLoader(make_pictures(count * BATCH_SIZE, np.random.RandomState(seed)), BATCH_SIZE)


def train(net, steps):
    """Yield the loss of each step."""
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.05, "momentum": 0.9, "wd": 1e-4})
    cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()
    for pictures, labels in batches(steps, seed=0):
        with autograd.record():
            loss = cross_entropy(net(pictures), labels)
        loss.backward()
        trainer.step(BATCH_SIZE)
        yield loss.mean().asscalar()


def main():
    mx.random.seed(0)
    net = build()
    for step, loss in enumerate(train(net, 80), 1):
        if step % 10 == 0:
            print(f"step {step:3}  loss {loss:.3f}")
    accuracy = mx.metric.Accuracy()
    for pictures, labels in batches(8, seed=1):
        accuracy.update(labels, net(pictures))
    print(f"accuracy on new pictures: {accuracy.get()[1]:.2f}")


if __name__ == "__main__":
    main()
