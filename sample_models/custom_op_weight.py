"""A convolution with binarized weights, whose input channels must be inferred back through a custom op."""

import mxnet as mx
from mxnet import autograd
from mxnet.gluon import nn


class Binarize(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], mx.nd.sign(in_data[0]))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], out_grad[0])


@mx.operator.register("binarize")
class BinarizeProp(mx.operator.CustomOpProp):
    def infer_shape(self, shapes):
        return shapes, shapes, []

    def create_operator(self, ctx, shapes, dtypes):
        return Binarize()


class BinaryConv(nn.Conv2D):
    def hybrid_forward(self, F, x, weight, bias):
        binary = F.Custom(weight, op_type="binarize")
        return super().hybrid_forward(F, x, weight=binary, bias=bias)


net = nn.HybridSequential()
net.add(BinaryConv(20, kernel_size=5), nn.MaxPool2D(2), nn.Dense(10))
net.initialize()
net.hybridize()

with autograd.record():
    scores = net(mx.nd.ones((1, 3, 28, 28)))
scores.backward()
print("weight", net[0].weight.shape, "gradient", net[0].weight.grad().shape)
