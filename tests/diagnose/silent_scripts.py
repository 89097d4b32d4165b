"""What the scripts in the tests of silent mistakes begin with, and how to watch one as it runs."""

import textwrap

from hybridviz.diagnose import diagnose
from hybridviz.replay import Reader
from runtime.core import events

SETUP = """
import math
import numpy as np
from mxnet import nd

mx.random.seed(0)
np.random.seed(0)
X = nd.array(np.random.randn(24, 5))
Y = nd.array(np.arange(24) % 3)
T = nd.array(np.random.randn(24))
entropy, l2 = gluon.loss.SoftmaxCrossEntropyLoss(), gluon.loss.L2Loss()

def model(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    net.initialize()
    return net

def mlp(outputs, *middle):
    return model(nn.Dense(7, activation="tanh"), *middle, nn.Dense(outputs))

def adam(net, rate=0.01):
    return gluon.Trainer(net.collect_params(), "adam", {"learning_rate": rate})

def batches(*arrays):
    return gluon.data.DataLoader(gluon.data.ArrayDataset(*arrays), batch_size=8)

def train(trainer, compute, data=[()], epochs=5):
    for _ in range(epochs):
        for batch in data:
            with autograd.record():
                loss = compute(*batch)
            loss.backward()
            trainer.step(1)
"""


def script(body):
    return SETUP + textwrap.dedent(body)


def warnings_on_the_way(run):
    """The title of each warning that somebody who watched the run could have been shown, by its code."""
    kinds = events.ResultRead, events.BackwardRan, events.Stepped, events.LossDiverged
    reader, found, seen = Reader(run.path), {}, 0
    while reader.poll(1):
        count = sum(len(reader.log.events_of(kind)) for kind in kinds)
        if count > seen:
            seen = count
            found |= {each.code: each.title for each in diagnose(reader.log) if each.severity == "warning"}
    return found
