"""What recording adds to a training step and to an epoch, and what the same work costs in another checkout.

    python benchmarks/recording.py [--against CHECKOUT] [--rounds N] [WORKLOAD...]

Both sides take turns call by call, in one process and on one thread, and are timed in CPU time. Each call of
a stretch counts with its median ratio over the rounds: noise drops out, and work that recurs stays in.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle threads spin, which counts.

import numpy as np

import hybridviz
import runtime
from runtime.core.record.recorder import _recorders as recorders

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


def seconds(call: Call) -> float:
    started = time.thread_time()
    call()
    return time.thread_time() - started


def warmed(name: str, mx: Any) -> tuple[Call, int]:
    """A call that has reached its compiled form, and how many of it make a stretch."""
    call, count = WORKLOADS[name](mx), 3 if name in ("epoch", "loading") else STRETCH
    for _ in range(15 * count):
        call()
    return call, count


def in_turns(first: Callable[[], float], second: Callable[[], float], count: int, rounds: int) -> str:
    def pair(is_swapped: int) -> tuple[float, float]:
        return (second(), first())[::-1] if is_swapped else (first(), second())

    times = np.array([[pair((turn + at) % 2) for at in range(count)] for turn in range(rounds)])
    ratio = np.median(times[..., 1] / times[..., 0], axis=0).mean()
    least = times.min(axis=(0, 1)) * 1e3
    return f"{ratio - 1:+.1%}; at least {least[0]:.3f} ms and {least[1]:.3f} ms"


def unrecorded(call: Call) -> float:
    held = recorders.pop()
    try:
        return seconds(call)
    finally:
        recorders.append(held)


def recorded(name: str, rounds: int) -> str:
    call, count = warmed(name, runtime)
    with tempfile.TemporaryDirectory() as folder, hybridviz.record(Path(folder, "trace")):
        once = sum(seconds(call) - unrecorded(call) for _ in range(count))
        later = in_turns(partial(unrecorded, call), partial(seconds, call), count, rounds)
    return f"{later}; the first {count} calls take {once * 1e3:.0f} ms more"


def compared(name: str, rounds: int, other: Any) -> str:
    (theirs, count), (ours, _) = warmed(name, other), warmed(name, runtime)
    return in_turns(partial(seconds, theirs), partial(seconds, ours), count, rounds)


def runtime_of(checkout: Path) -> Any:
    spec: Any = importlib.util.spec_from_file_location("other_runtime", checkout / "runtime" / "__init__.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="compare unrecorded times with it")
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()
    measure = partial(compared, other=runtime_of(options.against)) if options.against else recorded
    for name in options.workloads or WORKLOADS:
        print(f"{name}: {measure(name, options.rounds)}", flush=True)


if __name__ == "__main__":
    main()
