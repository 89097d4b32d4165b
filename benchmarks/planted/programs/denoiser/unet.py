from mxnet import gluon
from mxnet.gluon import nn


class UNet(gluon.HybridBlock):
    def __init__(self, bands, width=4):
        super().__init__()
        self.enter = nn.Conv2D(width, 3, padding=1, activation="relu")
        self.down = nn.Conv2D(2 * width, 3, strides=2, padding=1, activation="relu")
        self.up = nn.Conv2DTranspose(width, 2, strides=2)
        self.leave = nn.Conv2D(bands, 1)

    def hybrid_forward(self, F, noisy):
        fine = self.enter(noisy)
        coarse = self.down(fine)
        both = F.concat(fine, self.up(coarse), dim=1)
        return noisy - self.leave(both)
