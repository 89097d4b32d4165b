"""A bidirectional LSTM inside a hybridized parent. Its input size is solved from its packed parameters."""

import mxnet as mx
from mxnet import gluon
from mxnet.gluon import nn, rnn


class Tagger(gluon.HybridBlock):
    def __init__(self, words, tags):
        super().__init__()
        self.embed = nn.Embedding(words, 7)
        self.encoder = rnn.LSTM(10, bidirectional=True, layout="NTC")
        self.out = nn.Dense(tags, flatten=False)

    def hybrid_forward(self, F, sentences):
        return self.out(self.encoder(self.embed(sentences)))


net = Tagger(words=100, tags=5)
net.initialize()
net.hybridize()

scores = net(mx.nd.ones((2, 12)))
print("scores", scores.shape, "l0_i2h_weight", net.encoder.l0_i2h_weight.shape)
