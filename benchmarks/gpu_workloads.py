"""The benchmarks of `gpu.py`: our back end beside PyTorch, on the same card and precision.

    python benchmarks/gpu_workloads.py RESULT.json NAME

Both sides are built from the same descriptions, and get the same weights and input, so a result also says how
far theirs differ. Without a PyTorch that has CUDA, our side is timed alone.
"""

from __future__ import annotations

import importlib.util
import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import runtime as mx
from runtime import autograd, gluon
from runtime.gluon import nn
from runtime.gluon.model_zoo import vision

WARM_UP, TIMED = 8, 40
WIDTH, HEADS = 256, 4


class Encoder(gluon.HybridBlock):
    def __init__(self) -> None:
        super().__init__()
        sizes = (3 * WIDTH, WIDTH, 4 * WIDTH, WIDTH)
        self.qkv, self.mix, self.up, self.down = (nn.Dense(size, flatten=False) for size in sizes)
        self.first, self.second, self.gelu = nn.LayerNorm(), nn.LayerNorm(), nn.GELU()

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        heads = self.qkv(x).reshape((0, 0, HEADS, -1)).transpose((0, 2, 1, 3)).reshape((-3, 0, 0))
        q, k, v = F.split(heads, axis=2, num_outputs=3)
        seen = F.batch_dot(F.softmax(F.batch_dot(q, k, transpose_b=True) / (WIDTH // HEADS) ** 0.5), v)
        seen = seen.reshape((-4, -1, HEADS, 0, 0)).transpose((0, 2, 1, 3)).reshape((0, 0, -1))
        x = self.first(x + self.mix(seen))
        return self.second(x + self.down(self.gelu(self.up(x))))


def chain(*layers: Any) -> Any:
    net = nn.HybridSequential()
    net.add(*layers)
    return net


@dataclass(frozen=True)
class Workload:
    """`target` is the speed-up wanted over PyTorch: over its CUDA graph, or in training, over eager."""

    build: Callable[[], Any]
    shape: tuple[int, ...]
    target: float = 1
    tf32: bool = False
    optimizer: str = ""


WORKLOADS = {
    "resnet50": Workload(vision.resnet50_v1, (1, 3, 224, 224), target=2),
    "resnet50_tf32": Workload(vision.resnet50_v1, (1, 3, 224, 224), tf32=True),
    "resnet50_batch32": Workload(vision.resnet50_v1, (32, 3, 224, 224)),
    "mobilenetv2": Workload(vision.mobilenet_v2_1_0, (1, 3, 224, 224)),
    "lstm": Workload(lambda: chain(gluon.rnn.LSTM(512, 2)), (100, 32, 256)),
    "encoder": Workload(Encoder, (8, 128, WIDTH)),
    "resnet18_training": Workload(
        lambda: vision.resnet18_v1(classes=10, thumbnail=True), (8, 3, 32, 32), optimizer="sgd"
    ),
    "mlp_training": Workload(
        lambda: chain(nn.Dense(256, "relu"), nn.Dense(128, "relu"), nn.Dense(10)), (64, 784), optimizer="adam"
    ),
}


def milliseconds(call: Callable[[], Any], wait: Callable[[], None]) -> float:
    times = []
    for _ in range(WARM_UP + TIMED):
        started = time.perf_counter()
        call()
        wait()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[WARM_UP:])


def prepared(work: Workload) -> tuple[Any, Any]:
    random, net = np.random.default_rng(0), work.build()
    x = mx.nd.array(random.uniform(-1, 1, work.shape), ctx=mx.gpu())
    net.initialize(ctx=mx.gpu())
    net(x)
    for name, param in net.collect_params().items():
        if name.endswith("weight"):
            param.set_data(mx.nd.array(random.normal(0, np.prod(param.shape[1:]) ** -0.5, param.shape)))
    net.hybridize(static_alloc=True, static_shape=True)
    return net, x


def our_step(work: Workload, net: Any, x: Any) -> Callable[[], Any]:
    if not work.optimizer:
        return lambda: net(x)
    trainer = gluon.Trainer(net.collect_params(), work.optimizer, {"learning_rate": 1e-4})
    criterion, labels = gluon.loss.SoftmaxCrossEntropyLoss(), mx.nd.arange(len(x), ctx=x.context) % 10
    criterion.hybridize()

    def step() -> None:
        with autograd.record():
            loss = criterion(net(x), labels)
        loss.backward()
        trainer.step(len(x))

    return step


def has_peer() -> bool:
    return bool(importlib.util.find_spec("torch")) and importlib.import_module("torch").cuda.is_available()


def measure(work: Workload) -> dict[str, Any]:
    mx.context.configure_gpus(tf32=work.tf32)
    net, x = prepared(work)
    result, found = [net(x) for _ in range(4)][-1].asnumpy(), {}
    if has_peer():  # Before training changes the weights.
        from gpu_peer import time_peer

        eager, graph, wanted = time_peer(net, x.asnumpy(), work.optimizer, work.tf32, milliseconds)
        gap = float(np.abs(result - wanted).max() / np.abs(wanted).max())
        found = {"eager": eager, "graph": graph, "gap": gap}
    ours = milliseconds(our_step(work, net, x), mx.nd.waitall)
    return found | {"ours": ours, "fallbacks": mx.context.gpu_fallbacks()}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(measure(WORKLOADS[sys.argv[2]])), "utf-8")
