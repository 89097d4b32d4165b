"""Plain Gluon code that `cpu.py` times on whatever `import mxnet` is: `cpu_workloads.py NAME [--onnx]`.

It prints the best time of one call, the peak memory, and a number that depends on the output.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import mxnet as mx
import numpy as np
from job_driver import peak_memory
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn
from mxnet.gluon.model_zoo import vision

SECONDS = 2.0
IMAGE = 3, 224, 224


class Workload(NamedTuple):
    call: Callable[[], Any]
    output: Callable[[], np.ndarray]


class Gelu(gluon.HybridBlock):
    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return 0.5 * x * (1 + F.tanh(0.79788 * (x + 0.044715 * x * x * x)))


class Encoder(gluon.HybridBlock):
    """One transformer layer: 256 wide, 4 heads."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv, self.mix, self.up, self.down = (nn.Dense(n, flatten=False) for n in (768, 256, 1024, 256))
        self.first, self.second, self.gelu = nn.LayerNorm(), nn.LayerNorm(), nn.GELU()

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        heads = self.qkv(x).reshape((0, 0, 4, -1)).transpose((0, 2, 1, 3)).reshape((-3, 0, 0))
        q, k, v = F.split(heads, axis=2, num_outputs=3)
        seen = F.batch_dot(F.softmax(F.batch_dot(q, k, transpose_b=True) / 8), v)
        joined = seen.reshape((-4, -1, 4, 0, 0)).transpose((0, 2, 1, 3)).reshape((0, 0, -1))
        x = self.first(x + self.mix(joined))
        return self.second(x + self.down(self.gelu(self.up(x))))


def chain(*layers: Any) -> Any:
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def mlp() -> Any:
    return chain(nn.Dense(256, "relu"), nn.Dense(128, "relu"), nn.Dense(10))


def prepared(net: Any, shape: tuple[int, ...], hybrid: bool) -> Any:
    """The input. Weights come from NumPy, so that both sides have the same."""
    random = np.random.RandomState(0)
    x = nd.array(random.uniform(-1, 1, shape))
    net.initialize()
    net(x)
    for name, param in net.collect_params().items():
        if name.endswith("weight"):
            param.set_data(nd.array(random.normal(0, np.prod(param.shape[1:]) ** -0.5, param.shape)))
    net.hybridize(hybrid, static_alloc=True, static_shape=True)
    return x


def in_onnx_runtime(net: Any, x: Any) -> Workload:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    with tempfile.TemporaryDirectory() as folder:
        path = mx.onnx.export_block(net, x, os.path.join(folder, "model.onnx"), dynamic=False)
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: x.asnumpy()}
    return Workload(lambda: session.run(None, feed), lambda: session.run(None, feed)[0])


def inference(net: Any, shape: tuple[int, ...], hybrid: bool = True) -> Workload | None:
    x = prepared(net, shape, hybrid)
    if "--onnx" in sys.argv:
        return in_onnx_runtime(net, x) if hybrid else None
    if hybrid:
        net.optimize_for(x, backend="MKLDNN", static_alloc=True, static_shape=True)
    return Workload(lambda: net(x), lambda: net(x).asnumpy())


def training(net: Any, shape: tuple[int, ...], optimizer: str, hybrid: bool = True) -> Workload | None:
    if "--onnx" in sys.argv:
        return None
    x, labels = prepared(net, shape, hybrid), nd.arange(shape[0]) % 10
    trainer = gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 1e-4})
    criterion = gluon.loss.SoftmaxCrossEntropyLoss()
    start = [(param, param.data().copy()) for param in net.collect_params().values()]

    def step() -> None:
        with autograd.record():
            loss = criterion(net(x), labels)
        loss.backward()
        trainer.step(shape[0])

    def first_gradient() -> np.ndarray:
        for param, value in start:
            param.set_data(value)
        step()
        return start[0][0].grad().asnumpy()

    return Workload(step, first_gradient)


def small_ops() -> Workload | None:
    one = nd.ones((4, 4))

    def call() -> Any:
        return sum((one for _ in range(1000)), one)

    return None if "--onnx" in sys.argv else Workload(call, lambda: call().asnumpy())


def thumbnails() -> Any:
    return vision.resnet18_v1(classes=10, thumbnail=True)


def recurrent() -> Any:
    return chain(gluon.rnn.LSTM(256, 2, layout="NTC"), nn.Dense(10))


WORKLOADS: dict[str, Callable[[], Workload | None]] = {
    "resnet18": lambda: inference(vision.resnet18_v1(), (1, *IMAGE)),
    "resnet50": lambda: inference(vision.resnet50_v1(), (1, *IMAGE)),
    "mobilenetv2": lambda: inference(vision.mobilenet_v2_1_0(), (1, *IMAGE)),
    "lstm": lambda: inference(chain(gluon.rnn.LSTM(256, 2)), (50, 16, 128)),
    "encoder": lambda: inference(Encoder(), (8, 128, 256)),
    "mlp": lambda: inference(mlp(), (64, 784)),
    "gelu": lambda: inference(Gelu(), (1024, 1024)),
    "eager_1000_ops": small_ops,
    "mlp_training": lambda: training(mlp(), (64, 784), "adam"),
    "resnet18_training": lambda: training(thumbnails(), (8, 3, 32, 32), "sgd"),
    "resnet50_batch16": lambda: inference(vision.resnet50_v1(), (16, *IMAGE)),
    "densenet121": lambda: inference(vision.densenet121(), (1, *IMAGE)),
    "inceptionv3": lambda: inference(vision.inception_v3(), (1, 3, 299, 299)),
    "mobilenetv2_training": lambda: training(vision.mobilenet_v2_1_0(classes=10), (8, 3, 96, 96), "sgd"),
    "encoder_training": lambda: training(chain(Encoder(), nn.Dense(10)), (8, 128, 256), "adam"),
    "lstm_training": lambda: training(recurrent(), (16, 50, 128), "adam"),
    "eager_resnet18": lambda: inference(vision.resnet18_v1(), (1, *IMAGE), hybrid=False),
    "eager_resnet18_training": lambda: training(thumbnails(), (8, 3, 32, 32), "sgd", hybrid=False),
    "eager_lstm_training": lambda: training(recurrent(), (16, 50, 128), "adam", hybrid=False),
}


def measure(workload: Workload) -> dict[str, float]:
    times: list[float] = []
    while sum(times[3:]) < SECONDS or len(times) < 8:
        start = time.perf_counter()
        workload.call()
        nd.waitall()
        times.append(time.perf_counter() - start)
    check = float(np.abs(workload.output()).sum())  # last, so that the hot kernels are checked
    return {"ms": 1e3 * min(times), "check": check, "MiB": peak_memory()}


if __name__ == "__main__":
    chosen = WORKLOADS[sys.argv[1]]()
    print(json.dumps(chosen and measure(chosen)))
