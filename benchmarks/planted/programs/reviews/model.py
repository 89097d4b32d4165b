from mxnet import gluon
from mxnet.gluon import nn, rnn


class Reader(gluon.HybridBlock):
    def __init__(self, settings):
        super().__init__()
        self.words = nn.Embedding(settings["vocabulary"], settings["embedding"])
        self.lstm = rnn.LSTM(settings["hidden"], bidirectional=True, input_size=settings["embedding"])
        self.verdict = nn.Dense(2, in_units=settings["summary"])

    def hybrid_forward(self, F, tokens, mask):
        vectors = self.words(tokens).swapaxes(0, 1)
        states = self.lstm(vectors)
        weights = mask.transpose().expand_dims(axis=2)
        total = F.broadcast_mul(states, weights).sum(axis=0)
        summary = F.broadcast_div(total, weights.sum(axis=0))
        return self.verdict(summary)
