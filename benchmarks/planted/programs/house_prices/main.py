"""Regress house prices on a table of listings."""

import argparse

import numpy as np
from features import encode, listings
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

parser = argparse.ArgumentParser()
parser.add_argument("--inputs", type=int, default=8)
parser.add_argument("--hidden", type=int, default=12)
parser.add_argument("--batch-size", type=int, default=10)
args = parser.parse_args()

numbers, districts, prices = listings(34)
centre = numbers.mean(axis=0)
spread = numbers.std(axis=0)
table = encode(numbers, districts, centre, spread)
targets = np.log(prices).astype("float32")
loader = gluon.data.DataLoader(gluon.data.ArrayDataset(table, targets), args.batch_size)

net = nn.Sequential()
net.add(nn.Dense(args.hidden, activation="relu", in_units=args.inputs))
net.add(nn.Dense(1, in_units=args.hidden))
net.initialize()
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})
huber = gluon.loss.HuberLoss()
for rows, wanted in loader:
    with autograd.record():
        guessed = net(rows)
        loss = huber(guessed, wanted)
    loss.backward()
    trainer.step(len(rows))

new_numbers, new_districts, new_prices = listings(9)
new_table = nd.array(encode(new_numbers, new_districts, centre, spread))
estimates = net(new_table).exp().asnumpy()
print(np.abs(estimates[:, 0] - new_prices).mean())
