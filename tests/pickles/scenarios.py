"""Things for MXNet to pickle. An answer holds the pickle, and for a block its output in MXNet."""

import base64
import pickle
import zlib

import numpy as np

from tests.recorded_answers import Suite

SUITE = Suite(__file__)
IMAGE, SEQUENCE, ROWS = (2, 2, 5, 5), (3, 2, 2), (3, 2)

# An expression, and the shape of its input.
BLOCKS = {
    "nn.Dense(2, 'tanh')": ROWS,
    "nn.Embedding(2, 3)": ROWS,
    "nn.Conv2D(2, 2, activation='relu')": IMAGE,
    "nn.Conv2DTranspose(1, 2, output_padding=1, strides=2)": IMAGE,
    "nn.AvgPool2D(2, ceil_mode=True)": IMAGE,
    "nn.BatchNorm(scale=False)": IMAGE,
    "nn.InstanceNorm()": IMAGE,
    "nn.GroupNorm(2)": IMAGE,
    "nn.LayerNorm()": ROWS,
    "nn.PReLU()": ROWS,
    "rnn.LSTM(2, 2, bidirectional=True)": SEQUENCE,
    "rnn.GRU(2, layout='NTC')": SEQUENCE,
    "rnn.RNN(2, activation='tanh')": SEQUENCE,
    "rnn.GRUCell(2)": SEQUENCE,
    "rnn.ResidualCell(rnn.LSTMCell(2))": SEQUENCE,
    "rnn.ZoneoutCell(rnn.RNNCell(2), 0.5)": SEQUENCE,
    "rnn.BidirectionalCell(rnn.GRUCell(1), rnn.GRUCell(2))": SEQUENCE,
    "gluon.contrib.rnn.VariationalDropoutCell(rnn.GRUCell(2), 0.5)": SEQUENCE,
    "gluon.contrib.rnn.Conv1DLSTMCell((5, 5), 1, 3, 3)": IMAGE,
    "gluon.model_zoo.vision.BottleneckV2(4, 1, True)": IMAGE,
    "gluon.SymbolBlock(mx.sym.FullyConnected(mx.sym.var('x'), num_hidden=2), mx.sym.var('x'))": ROWS,
    "T.Compose([T.Resize(4), T.CenterCrop(2), T.ToTensor(), T.Normalize(0.5, 2)])": (5, 6, 3),
    "T.Compose([T.RandomBrightness(0), T.RandomColorJitter(), T.RandomLighting(0), T.Cast()])": (2, 2, 3),
    "T.Compose([T.RandomResizedCrop(3, (1, 1), (1, 1)), T.ToTensor(), T.Rotate(90)])": (3, 3, 3),
    "T.Compose([T.CropResize(1, 0, 2, 2), T.ToTensor(), T.RandomRotation((0, 9), rotate_with_proba=0)])": (
        3,
        3,
        3,
    ),
}


def pickled(thing):
    return {"pickle": zlib.compress(pickle.dumps(thing), 9)}


def wave(mx, shape):
    return mx.nd.array(np.abs(np.sin(np.arange(np.prod(shape)) + 0.5)).reshape(shape))


def output(mx, block, shape):
    x = wave(mx, shape)
    out = block.unroll(shape[1], x, merge_outputs=True)[0] if hasattr(block, "unroll") else block(x)
    return out.asnumpy().astype("float64").round(6).ravel().tolist()


@SUITE.scenario("1.9")
def parameters(mx):
    """Trained, waiting for a shape, and constant."""
    net = mx.gluon.nn.Dense(1, in_units=2, use_bias=False, prefix="net_")
    net.initialize(mx.init.Constant(2), mx.cpu(1))
    net.weight.lr_mult, net.weight.grad_req = 0.5, "add"
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1, "momentum": 0.9})
    with mx.autograd.record():
        loss = net(mx.nd.array([[1, 2]], mx.cpu(1)))
    loss.backward()
    trainer.step(1)
    waiting = mx.gluon.nn.Dense(1, use_bias=False)
    waiting.initialize(mx.init.Constant(3))
    return pickled((net.collect_params(), waiting, mx.gluon.Constant("fixed", [4, 5])))


@SUITE.scenario("1.9")
def others(mx):
    optimizer = mx.optimizer.SGD(learning_rate=0.5, lr_scheduler=mx.lr_scheduler.FactorScheduler(5, 0.5))
    return pickled((mx.np.arange(2), mx.cpu(2), mx.sym.var("x") * 2, optimizer))


def pickled_block(mx, expression):
    gluon = mx.gluon
    scope = {"mx": mx, "gluon": gluon, "nn": gluon.nn, "rnn": gluon.rnn, "T": gluon.data.vision.transforms}
    block = eval(expression, scope)
    block.initialize(mx.init.Uniform(1))
    seen = output(mx, block, BLOCKS[expression])
    block.apply(lambda each: vars(each).update(_cached_op=None))  # MXNet cannot pickle it.
    return {"output": seen} | pickled(block)


for expression in BLOCKS:
    SUITE.add(expression, pickled_block, expression)


def loaded(name):
    answer = SUITE.get(name).answer
    return pickle.loads(zlib.decompress(base64.b64decode(answer["pickle"]))), answer.get("output")
