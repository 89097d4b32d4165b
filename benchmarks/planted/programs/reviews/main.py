"""Classify reviews of varying length with a bidirectional LSTM."""

import numpy as np
from model import Reader
from mxnet import autograd, gluon, nd
from settings import SETTINGS


def pad(words, length):
    kept = words[:length]
    return np.pad(kept, (0, length - len(kept)))


def collate(samples):
    texts, stars = zip(*samples)
    padded = np.stack([pad(text, SETTINGS["max_words"]) for text in texts], axis=0)
    tokens = nd.array(padded)
    mask = nd.array(padded > 0, dtype="float32")
    return tokens, mask, nd.array(stars)


rng = np.random.RandomState(3)
corpus = [(rng.randint(1, SETTINGS["vocabulary"], 3 + n), n % 2) for n in range(11)]
loader = gluon.data.DataLoader(gluon.data.SimpleDataset(corpus), SETTINGS["batch"], batchify_fn=collate)
net = Reader(SETTINGS)
net.initialize()
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "adam")
cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()
for tokens, mask, stars in loader:
    with autograd.record():
        scores = net(tokens, mask)
        loss = cross_entropy(scores, stars).mean()
    loss.backward()
    trainer.step(1)
    print(loss.asscalar())
