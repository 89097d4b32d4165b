"""Remove noise from patches of a satellite scene."""

from types import SimpleNamespace

import numpy as np
from mxnet import autograd, gluon, nd
from unet import UNet

plan = SimpleNamespace(
    bands=2,
    patch=10,
    preview=14,
    per_step=3,
)


def patches(scene, side, count):
    cut = [scene[at : at + side, at : at + side] for at in range(count)]
    return nd.array(np.stack(cut)).transpose((0, 3, 1, 2))


def corrupt(clean):
    return clean + nd.random.normal(scale=0.1, shape=clean.shape)


scene = np.random.RandomState(4).rand(18, 18, 2)
net = UNet(plan.bands)
net.initialize()
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "adam")
squared = gluon.loss.L2Loss()
for _ in range(2):
    clean = patches(scene, plan.patch, plan.per_step)
    noisy = corrupt(clean)
    with autograd.record():
        restored = net(noisy)
        loss = squared(restored, clean)
    loss.backward()
    trainer.step(plan.per_step)

sample = patches(scene, plan.preview, 1)
picture = net(corrupt(sample))[0].transpose((1, 2, 0)).asnumpy()
print(np.abs(picture - scene[: plan.preview, : plan.preview]).max())
