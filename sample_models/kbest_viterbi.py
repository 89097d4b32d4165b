"""k-best Viterbi decoding that reads x.shape in a trace. One trace serves every batch size and tag count."""

import mxnet as mx
from mxnet import gluon

IMPOSSIBLE = -1e9


class KBestScores(gluon.HybridBlock):
    def __init__(self, k):
        super().__init__()
        self.k = k

    def hybrid_forward(self, F, emissions, transitions):
        print("tracing")
        k, (_, batch, tags) = self.k, emissions.shape
        start = F.full((batch, k, tags), IMPOSSIBLE)
        start[:, 0, 0] = 0  # Every path starts from tag 0.

        def extend(emission, best):
            paths = F.broadcast_add(best.expand_dims(3), transitions.reshape((1, 1, tags, tags)))
            best = F.topk(paths.reshape((batch, k * tags, tags)), axis=1, k=k, ret_typ="value")
            return [], F.broadcast_add(best, emission.expand_dims(1))

        _, best = F.contrib.foreach(extend, emissions, start)
        return F.topk(best.reshape((batch, k * tags)), axis=1, k=k, ret_typ="value")


decoder = KBestScores(k=3)
decoder.hybridize()
for batch, tags in [(2, 3), (5, 3), (1, 7)]:
    emissions, transitions = mx.nd.random.uniform(shape=(6, batch, tags)), mx.nd.ones((tags, tags))
    print("scores", decoder(emissions, transitions).shape)
