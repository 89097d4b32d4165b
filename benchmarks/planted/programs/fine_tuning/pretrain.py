from models import Encoder, with_head
from mxnet import autograd, gluon, nd

WIDTH = 14
CODE = 5
GENES = 11


def pretrain(path):
    profiles = nd.random.normal(shape=(8, GENES))
    encoder = Encoder(WIDTH, CODE)
    encoder.initialize()
    net = with_head(encoder, GENES)
    trainer = gluon.Trainer(net.collect_params(), "adam")
    with autograd.record():
        rebuilt = net(profiles)
        loss = (rebuilt - profiles).square().mean(axis=1)
    loss.backward()
    trainer.step(8)
    encoder.save_parameters(path)
