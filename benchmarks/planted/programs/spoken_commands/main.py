"""Recognize spoken commands, with `mx.np` and smoothed labels."""

import audio
import numpy
from mxnet import autograd, gluon, np, npx
from mxnet.gluon import nn

npx.set_np()
CLIP_SAMPLES = 192
COMMANDS = 5
OUTPUT_UNITS = 5


def smoothed(words, classes):
    hard = npx.one_hot(words, classes)
    return hard * 0.9 + 0.1 / classes


class Listener(nn.Block):
    def __init__(self):
        super().__init__()
        self.filters = nn.Conv1D(7, 3, in_channels=audio.BANDS, activation="relu")
        self.words = nn.Dense(OUTPUT_UNITS, in_units=14)

    def forward(self, levels):
        heard = self.filters(levels)
        pooled = np.concatenate([heard.mean(axis=2), heard.max(axis=2)], axis=1)
        return self.words(pooled)


clips = numpy.random.RandomState(1).randn(12, CLIP_SAMPLES)
spoken = numpy.arange(12) % COMMANDS
dataset = gluon.data.ArrayDataset(clips, spoken).transform(audio.with_spectrogram)
net = Listener()
net.initialize()
trainer = gluon.Trainer(net.collect_params(), "adam")
for levels, words in gluon.data.DataLoader(dataset, 4):
    targets = smoothed(words, COMMANDS)
    with autograd.record():
        chances = npx.log_softmax(net(levels), axis=1)
        loss = -(chances * targets).sum(axis=1)
    loss.backward()
    trainer.step(4)
