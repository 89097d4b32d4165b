"""A partition backend in a few lines: NumPy takes the elementwise ops that it has a function for.

`hybridviz show sample_models/own_backend.py` lists what it took, and why it refused the rest.
"""

import mxnet as mx
import numpy as np
from mxnet.gluon import nn
from mxnet.partition import accept, backend, reject

FUNCTIONS = {"elemwise_add": np.add, "elemwise_mul": np.multiply, "tanh": np.tanh, "sin": np.sin}


@backend("numpy")
class NumpyBackend:
    def judge(self, node):
        if node.op not in FUNCTIONS:
            return reject("no-function", "there is no function for `{op}`", op=node.op)
        return accept()

    def compile(self, region):
        def run(*arrays):
            values = dict(zip(region.inputs, arrays))
            for node in region.nodes:
                values[node.outputs[0]] = FUNCTIONS[node.op](*(values[each] for each in node.inputs))
            return [values[each] for each in region.outputs]

        return run


class Gated(mx.gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.gate = nn.Dense(8)

    def hybrid_forward(self, F, x):
        wave = F.sin(x) * x
        # The product cannot join `wave`'s region, which the dense layer between them waits for.
        return F.tanh(self.gate(wave)) * wave + x


net = Gated()
net.initialize()
x = mx.nd.random.normal(shape=(4, 8))
before = net(x)
net.optimize_for(x, backend="numpy")
print("unchanged:", np.allclose(net(x).asnumpy(), before.asnumpy(), atol=1e-6))
