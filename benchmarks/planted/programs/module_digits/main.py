"""Train a symbol with `Module`, and bind its checkpoint again to predict."""

import mxnet as mx
import numpy as np

SIDE = 8
SERVING_SIDE = 8
BATCH = 5
DIGITS = 10


def lenet(classes):
    data = mx.sym.Variable("data")
    edges = mx.sym.Convolution(data, kernel=(3, 3), num_filter=4, name="edges")
    active = mx.sym.Activation(edges, act_type="relu")
    scores = mx.sym.FullyConnected(active, num_hidden=classes, name="scores")
    return mx.sym.SoftmaxOutput(scores, name="softmax")


def scans(count):
    rows = np.random.RandomState(count).randint(0, 17, (count, 64))
    images = rows.reshape(count, 1, SIDE, SIDE) / 16
    digits = np.arange(count) % DIGITS
    return images.astype("float32"), digits


images, digits = scans(20)
batches = mx.io.NDArrayIter(images, digits, BATCH)
module = mx.mod.Module(lenet(DIGITS))
module.bind(batches.provide_data, batches.provide_label)
module.init_params(mx.init.Xavier())
module.init_optimizer()
for batch in batches:
    module.forward(batch, is_train=True)
    module.backward()
    module.update()
module.save_checkpoint("digits", 1)

symbol, weights, statistics = mx.model.load_checkpoint("digits", 1)
server = mx.mod.Module(symbol, label_names=None)
server.bind([("data", (1, 1, SERVING_SIDE, SERVING_SIDE))], for_training=False)
server.set_params(weights, statistics, allow_missing=True)
fresh, _ = scans(3)
one = mx.nd.array(fresh[0]).expand_dims(axis=0)
server.forward(mx.io.DataBatch([one]))
print(server.get_outputs()[0].argmax(axis=1).asnumpy())
