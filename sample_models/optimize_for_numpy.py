"""optimize_for under npx.set_np(): the partitioned block must still give mx.np arrays."""

import mxnet as mx
from mxnet import gluon
from mxnet.gluon import nn

mx.npx.set_np()


class Matcher(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2D(8, 3, padding=1)
        self.norm = nn.BatchNorm()
        self.score = nn.Dense(2, activation="relu")

    def hybrid_forward(self, F, left, right):
        features = F.npx.activation(self.norm(self.conv(left - right)), act_type="relu")
        return self.score(F.np.abs(features))


left, right = mx.np.ones((1, 3, 8, 8)), mx.np.zeros((1, 3, 8, 8))
net = Matcher()
net.initialize()
before = net(left, right)

net.optimize_for(left, right, backend="MKLDNN")
after = net(left, right)
print(type(after).__name__, "unchanged:", bool(abs(after - before).max() < 1e-5))
