"""Pretrain an encoder, fine-tune it from its checkpoint, export it and serve it."""

import numpy as np
from models import Encoder, with_head
from mxnet import autograd, gluon, nd
from pretrain import pretrain

TUNING = {"width": 14, "code": 5, "genes": 11, "tumours": 3}

pretrain("encoder.params")
encoder = Encoder(TUNING["width"], TUNING["code"])
encoder.load_parameters("encoder.params")
net = with_head(encoder, TUNING["tumours"])
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "sgd")
measured = np.random.RandomState(0).randn(TUNING["genes"], 6)
patients = nd.array(measured.T)
tumours = nd.arange(6) % TUNING["tumours"]
with autograd.record():
    scores = net(patients)
    loss = gluon.loss.SoftmaxCrossEntropyLoss()(scores, tumours)
loss.backward()
trainer.step(6)

net.export("classifier", epoch=2)
served = gluon.SymbolBlock.imports("classifier-symbol.json", ["data"], "classifier-0002.params")
request = nd.array(measured[:, 0]).reshape(1, -1)
print(served(request).softmax().asnumpy())
