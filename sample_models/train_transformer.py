"""Train a small transformer to reverse sequences of digits."""

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon
from mxnet.gluon import nn

DIGITS, LENGTH, WIDTH, HEADS, BATCH_SIZE = 10, 8, 32, 4, 32


class SelfAttention(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.project = nn.Dense(3 * WIDTH, flatten=False, use_bias=False)
            self.combine = nn.Dense(WIDTH, flatten=False)

    def hybrid_forward(self, F, x):
        # From (batch, length, 3 * width) to (batch * heads, length, 3 * width / heads).
        heads = self.project(x).reshape((0, 0, HEADS, -1)).swapaxes(1, 2).reshape((-3, 0, 0))
        query, key, value = F.split(heads, num_outputs=3, axis=2)
        weights = F.softmax(F.batch_dot(query, key, transpose_b=True) / (WIDTH / HEADS) ** 0.5)
        mixed = F.batch_dot(weights, value).reshape((-4, -1, HEADS, 0, 0))
        return self.combine(mixed.swapaxes(1, 2).reshape((0, 0, -3)))


class EncoderLayer(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.attend = nn.HybridSequential()
            self.attend.add(nn.LayerNorm(), SelfAttention())
            self.feed_forward = nn.HybridSequential()
            self.feed_forward.add(nn.LayerNorm(), nn.Dense(2 * WIDTH, flatten=False), nn.GELU())
            self.feed_forward.add(nn.Dense(WIDTH, flatten=False))

    def hybrid_forward(self, F, x):
        x = x + self.attend(x)
        return x + self.feed_forward(x)


class Transformer(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.embedding = nn.Embedding(DIGITS, WIDTH)
            self.positions = self.params.get("positions", shape=(1, LENGTH, WIDTH), init=mx.init.Normal(0.5))
            self.layers = nn.HybridSequential()
            self.layers.add(EncoderLayer(), EncoderLayer(), nn.LayerNorm(), nn.Dense(DIGITS, flatten=False))

    def hybrid_forward(self, F, digits, positions):
        return self.layers(F.broadcast_add(self.embedding(digits), positions))


def build():
    net = Transformer()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    return net


def train(net, steps):
    """Yield the loss of each step."""
    rng = np.random.RandomState(0)
    schedule = mx.lr_scheduler.CosineScheduler(steps, base_lr=0.01, final_lr=0.001, warmup_steps=10)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.01, "lr_scheduler": schedule})
    cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()
    for _ in range(steps):
        digits = mx.nd.array(rng.randint(DIGITS, size=(BATCH_SIZE, LENGTH)))
        with autograd.record():
            loss = cross_entropy(net(digits), digits.flip(axis=1))
        loss.backward()
        trainer.step(BATCH_SIZE)
        yield loss.mean().asscalar()


def main():
    mx.random.seed(0)
    net = build()
    for step, loss in enumerate(train(net, 80), 1):
        if step % 10 == 0:
            print(f"step {step:3}  loss {loss:.3f}")
    digits = [3, 1, 4, 1, 5, 9, 2, 6]
    answer = net(mx.nd.array([digits])).argmax(axis=2)[0]
    print(digits, "reversed is", answer.asnumpy().astype(int).tolist())


if __name__ == "__main__":
    main()
