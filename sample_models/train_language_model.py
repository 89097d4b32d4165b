"""Train an LSTM to predict the next character of made-up sentences, and let it write some."""

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon
from mxnet.gluon import nn, rnn

ALPHABET = " .abcdefghijklmnopqrstuvwxyz"
PHRASES = [
    ["the cat", "a dog", "my goat", "one hen"],
    ["sees", "wants", "finds"],
    ["the ball.", "some bread.", "a quiet place."],
]
BATCH_SIZE, WINDOW = 16, 20


class LanguageModel(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.embedding = nn.Embedding(len(ALPHABET), 16)
            self.lstm = rnn.LSTM(48)
            self.decoder = nn.Dense(len(ALPHABET), flatten=False)

    def hybrid_forward(self, F, characters, state):
        output, state = self.lstm(self.embedding(characters), state)
        return self.decoder(output), state


def build():
    net = LanguageModel()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    return net


def make_text(length, rng):
    """Character codes of the shape (length, BATCH_SIZE). Each column is a running text."""
    text = ""
    while len(text) < length * BATCH_SIZE:
        text += " ".join(rng.choice(options) for options in PHRASES) + " "
    codes = [ALPHABET.index(character) for character in text[: length * BATCH_SIZE]]
    return mx.nd.array(codes).reshape(BATCH_SIZE, length).T


def train(net, steps):
    """Yield the loss of each step."""
    text = make_text(steps * WINDOW + 1, np.random.RandomState(0))
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.02})
    cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()
    state = net.lstm.begin_state(BATCH_SIZE)
    for start in range(0, steps * WINDOW, WINDOW):
        # The state carries on, but gradients stop at the edge of the window.
        state = [each.detach() for each in state]
        with autograd.record():
            scores, state = net(text[start : start + WINDOW], state)
            loss = cross_entropy(scores, text[start + 1 : start + WINDOW + 1]).mean()
        loss.backward()
        gluon.utils.clip_global_norm([param.grad() for param in net.collect_params().values()], 0.5)
        trainer.step(1)
        yield loss.asscalar()


def write(net, text, length):
    state, unread = net.lstm.begin_state(1), text
    while len(text) < length:
        scores, state = net(mx.nd.array([[ALPHABET.index(character)] for character in unread]), state)
        unread = ALPHABET[int(scores[-1].argmax(axis=1).asscalar())]
        text += unread
    return text


def main():
    mx.random.seed(0)
    net = build()
    for step, loss in enumerate(train(net, 80), 1):
        if step % 10 == 0:
            print(f"step {step:3}  loss {loss:.3f}  perplexity {np.exp(loss):.2f}")
    print(write(net, "my g", 60))


if __name__ == "__main__":
    main()
