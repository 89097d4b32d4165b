"""What recording adds to a training step and to an epoch, and what the same work costs in another checkout.

    python benchmarks/recording.py [--against CHECKOUT] [--rounds N] [WORKLOAD...]

Both sides take turns in one process, on one thread. Each call of a stretch counts with its least CPU time
in any round, so noise drops out, and work that recurs at the same call stays in.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle threads spin, which counts.

import numpy as np

import hybridviz
import runtime

Call = Callable[[], Any]
SMALL, TINY = ((784, 256, 128), 64), ((8, 16), 4)  # widths, and the batch size
STRETCH = 61  # The watches look closer once in so many steps.


def data(mx: Any, width: int, count: int) -> tuple[Any, Any]:
    return mx.nd.random.uniform(-1, 1, (count, width)), mx.nd.arange(count) % 10


def learner(mx: Any, widths: tuple[int, ...], hybridized: bool) -> Callable[[Any, Any], None]:
    nn = mx.gluon.nn
    net, criterion = nn.HybridSequential(), mx.gluon.loss.SoftmaxCrossEntropyLoss()
    net.add(*(nn.Dense(width, "relu") for width in widths[1:]), nn.Dense(10))
    net.initialize()
    net.hybridize(hybridized)
    # Plain SGD has no moments that decay into denormal numbers, which would slow a long run down.
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-4})

    def learn(x: Any, labels: Any) -> None:
        with mx.autograd.record():
            loss = criterion(net(x), labels)
        loss.backward()
        trainer.step(len(x))

    return learn


def gluon_step(widths: tuple[int, ...], batch: int, hybridized: bool, mx: Any) -> Call:
    return partial(learner(mx, widths, hybridized), *data(mx, widths[0], batch))


def module_step(widths: tuple[int, ...], batch: int, mx: Any) -> Call:
    out = mx.sym.var("data")
    for width in widths[1:]:
        out = mx.sym.relu(mx.sym.FullyConnected(out, num_hidden=width))
    module = mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.FullyConnected(out, num_hidden=10), name="softmax"))
    batches = mx.io.NDArrayIter(*data(mx, widths[0], batch), batch)
    module.bind(batches.provide_data, batches.provide_label)
    module.init_params()
    module.init_optimizer(optimizer_params={"learning_rate": 1e-4})
    given, metric = next(batches), mx.metric.Accuracy()

    def step() -> None:
        module.forward_backward(given)
        module.update()
        module.update_metric(metric, given.label)

    return step


def epoch(trains: bool, mx: Any) -> Call:
    """Ten batches of 64 images, each through a transform of the user's."""
    images = np.random.default_rng(0).integers(0, 256, (640, 28, 28, 1), "uint8")
    dataset = mx.gluon.data.ArrayDataset(images, np.arange(640) % 10)
    dataset = dataset.transform_first(lambda image: mx.nd.array(image).reshape(-1) / 255)
    loader, learn = mx.gluon.data.DataLoader(dataset, 64, shuffle=True), learner(mx, SMALL[0], True)

    def run() -> None:
        for x, labels in loader:
            if trains:
                learn(x, labels)

    return run


def ops(kind: str, mx: Any) -> Call:
    x, y = mx.nd.ones((8, 8)), mx.nd.ones((8, 8))
    call = {"add": lambda: x + y, "relu": lambda: mx.nd.relu(x), "index": lambda: x[1]}[kind]

    def hundred() -> None:
        for _ in range(100):
            call()

    return hundred


WORKLOADS: dict[str, Callable[[Any], Call]] = {
    "hybridized": partial(gluon_step, *SMALL, True),
    "eager": partial(gluon_step, *SMALL, False),
    "module": partial(module_step, *SMALL),
    "epoch": partial(epoch, True),
    "loading": partial(epoch, False),
    "tiny-hybridized": partial(gluon_step, *TINY, True),
    "tiny-eager": partial(gluon_step, *TINY, False),
    "tiny-module": partial(module_step, *TINY),
    **{f"100-{kind}": partial(ops, kind) for kind in ("add", "relu", "index")},
}


def stretch(call: Call, count: int) -> list[float]:
    times = []
    for _ in range(count):
        started = time.thread_time()
        call()
        times.append(time.thread_time() - started)
    return times


def best(stretches: Sequence[list[float]]) -> float:
    return float(np.min(stretches, axis=0).mean())


def warmed(name: str, mx: Any) -> tuple[Call, int]:
    """A call that has reached its compiled form, and how many of it make a stretch."""
    call, count = WORKLOADS[name](mx), 1 if name in ("epoch", "loading") else STRETCH
    stretch(call, 25 * count)
    return call, count


def recorded(name: str, rounds: int) -> str:
    call, count = warmed(name, runtime)
    plain, first, later = [], [], []
    for _ in range(rounds):
        plain.append(stretch(call, count))
        with tempfile.TemporaryDirectory() as folder, hybridviz.record(Path(folder, "trace")):
            first.append(stretch(call, count))
            later.append(stretch(call, count))
    usual, once = best(plain), (best(first) - best(later)) * count
    return f"{usual * 1e3:.3f} ms; recorded {best(later) / usual - 1:+.1%}, and {once * 1e3:.0f} ms once"


def compared(name: str, rounds: int, other: Any) -> str:
    sides = warmed(name, other), warmed(name, runtime)
    theirs, ours = map(best, zip(*([stretch(*side) for side in sides] for _ in range(rounds))))
    return f"{theirs * 1e3:.3f} ms there, {ours * 1e3:.3f} ms here: {ours / theirs - 1:+.1%}"


def runtime_of(checkout: Path) -> Any:
    spec: Any = importlib.util.spec_from_file_location("other_runtime", checkout / "runtime" / "__init__.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="compare unrecorded times with it")
    parser.add_argument("--rounds", type=int, default=40)
    options = parser.parse_args()
    measure = partial(compared, other=runtime_of(options.against)) if options.against else recorded
    for name in options.workloads or WORKLOADS:
        print(f"{name}: {measure(name, options.rounds)}", flush=True)


if __name__ == "__main__":
    main()
