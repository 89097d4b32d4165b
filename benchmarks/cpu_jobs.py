"""Short, whole jobs that `cpu.py` times on whatever `import mxnet` is: `cpu_jobs.py NAME`.

Building the model, warming up and compiling all count. It prints the time, the peak memory, and a number that
depends on the outcome.
"""

import mxnet as mx
import numpy as np
from job_driver import run_named_job
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn, rnn
from mxnet.gluon.data.vision import transforms
from mxnet.gluon.model_zoo import vision

RANDOM = np.random.RandomState(0)


def noise(*shape):
    return nd.array(RANDOM.uniform(-1, 1, shape))


def tokens(*shape):
    return nd.array(RANDOM.randint(0, 200, shape))


class Fixed(mx.init.Initializer):
    """The same weights on every runtime, whatever order they are made in."""

    def _init_weight(self, name, array):
        array[:] = np.random.RandomState(array.size).normal(0, np.prod(array.shape[1:]) ** -0.5, array.shape)


def fit(net, criterion, batches, optimizer="adam"):
    net.initialize(Fixed())
    trainer, total = gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 1e-4}), 0.0
    for x, y in batches:
        with autograd.record():
            loss = criterion(net(x), y)
        loss.backward()
        trainer.step(x.shape[0])
        total += float(loss.mean().asscalar())
    return total


class Forecaster(gluon.HybridBlock):
    def __init__(self, steps):
        super().__init__()
        self.steps, self.cells, self.head = steps, rnn.HybridSequentialRNNCell(), nn.Dense(1, flatten=False)
        self.cells.add(rnn.LSTMCell(40))
        self.cells.add(rnn.ResidualCell(rnn.LSTMCell(40)))

    def hybrid_forward(self, F, x):
        states = self.cells.begin_state(batch_size=32, func=F.zeros)
        return self.head(self.cells.unroll(self.steps, x, states, merge_outputs=True)[0])


def unrolled_cells(hybridize, steps):
    net = Forecaster(48)
    net.hybridize(hybridize)
    return fit(net, gluon.loss.L2Loss(), [(noise(32, 48, 12), noise(32, 48, 1))] * steps)


class Attention(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.qkv, self.up, self.down = (nn.Dense(n, flatten=False) for n in (192, 256, 64))
        self.first, self.second = nn.LayerNorm(), nn.LayerNorm()

    def hybrid_forward(self, F, x):
        q, k, v = F.split(self.qkv(x), axis=2, num_outputs=3)
        x = self.first(x + F.batch_dot(F.softmax(F.batch_dot(q, k, transpose_b=True) / 8), v))
        return self.second(x + self.down(F.relu(self.up(x))))


def tagger():
    net = nn.HybridSequential()
    net.add(nn.Embedding(200, 64), Attention(), Attention(), nn.Dense(200, flatten=False))
    net.hybridize()
    return net


def many_lengths():
    return fit(
        tagger(),
        gluon.loss.SoftmaxCrossEntropyLoss(),
        ((tokens(16, n), tokens(16, n)) for n in RANDOM.randint(8, 48, 400)),
    )


def growing_prefix():
    net, total = tagger(), 0.0
    net.initialize(Fixed())
    for sentence in [tokens(4, 60) for _ in range(50)]:
        for length in range(1, 61):
            total += float(net(sentence[:, :length])[:, -1].max().asscalar())
    return total


def images_from_a_loader():
    pictures = gluon.data.ArrayDataset(
        nd.array(RANDOM.randint(0, 255, (6000, 28, 28, 1)), dtype="uint8"), RANDOM.randint(0, 10, 6000)
    )
    prepared = pictures.transform_first(
        transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.3)])
    )
    net = nn.HybridSequential()
    net.add(
        nn.Conv2D(16, 5, activation="relu"),
        nn.MaxPool2D(),
        nn.Conv2D(32, 5, activation="relu"),
        nn.MaxPool2D(),
        nn.Dense(10),
    )
    net.hybridize()
    return fit(
        net,
        gluon.loss.SoftmaxCrossEntropyLoss(),
        (batch for _ in range(2) for batch in gluon.data.DataLoader(prepared, 64)),
    )


def eager_resnet():
    net = vision.resnet18_v1(classes=10, thumbnail=True)
    return fit(net, gluon.loss.SoftmaxCrossEntropyLoss(), [(noise(8, 3, 32, 32), nd.arange(8))] * 30, "sgd")


def thirty_photos():
    net, x = vision.resnet50_v1(), noise(1, 3, 224, 224)
    net.initialize(Fixed())
    net.hybridize()
    return sum(float(net(x).abs().mean().asscalar()) for _ in range(30))


JOBS = {
    "unrolled_cells": lambda: unrolled_cells(True, 150),
    "unrolled_cells_eager": lambda: unrolled_cells(False, 30),
    "many_lengths": many_lengths,
    "growing_prefix": growing_prefix,
    "images_from_a_loader": images_from_a_loader,
    "eager_resnet": eager_resnet,
    "thirty_photos": thirty_photos,
}

if __name__ == "__main__":
    run_named_job(JOBS)
