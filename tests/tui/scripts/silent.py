import mxnet as mx
import numpy as np
from mxnet import autograd, gluon


class Net(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.dense = gluon.nn.Dense(3)

    def hybrid_forward(self, F, x):
        return F.softmax(self.dense(x))


net, criterion = Net(), gluon.loss.SoftmaxCrossEntropyLoss()
net.initialize()
trainer = gluon.Trainer(net.collect_params(), "sgd")
batches = mx.io.NDArrayIter(np.random.RandomState(0).rand(16, 5), np.arange(16) % 3, 4)
for _ in range(2):
    for batch in batches:
        with autograd.record():
            loss = criterion(net(batch.data[0]), batch.label[0])
        loss.backward()
        trainer.step(4)
