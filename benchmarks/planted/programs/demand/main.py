"""Forecast electricity demand from windows of several sensors."""

import numpy as np
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn, rnn

SENSORS = 3
HISTORY = 12
HORIZON = 4
OUTPUTS = 4
STATE_SIZE = 7
BATCH = 6


def windows(series, history, horizon):
    starts = range(len(series) - history - horizon)
    past = np.stack([series[at : at + history] for at in starts])
    future = np.stack([series[at + history : at + history + horizon, 0] for at in starts])
    return past.astype("float32"), future.astype("float32")


class Forecaster(gluon.Block):
    def __init__(self):
        super().__init__()
        self.gru = rnn.GRU(STATE_SIZE, layout="NTC", input_size=SENSORS)
        self.head = nn.Dense(OUTPUTS)

    def forward(self, past):
        start = self.gru.begin_state(past.shape[0])
        states, _ = self.gru(past, start)
        level = past[:, :, 0].mean(axis=1, keepdims=True)
        return self.head(states[:, -1]) + level


hours = np.arange(33)
series = np.stack([np.sin(hours / 4), np.cos(hours / 4), hours / 33], axis=1)
past, future = windows(series, HISTORY, HORIZON)
batches = gluon.data.DataLoader(gluon.data.ArrayDataset(past, future), BATCH)
model = Forecaster()
model.initialize()
trainer = gluon.Trainer(model.collect_params(), "adam")
for seen, coming in batches:
    with autograd.record():
        forecast = model(seen)
        error = nd.abs(forecast - coming).mean(axis=1)
    error.backward()
    trainer.step(len(seen))

latest = nd.array(series[-HISTORY:]).expand_dims(axis=0)
print(model(latest).asnumpy())
