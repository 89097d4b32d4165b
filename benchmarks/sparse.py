"""What a training step on a sparse embedding costs, by the size of the table.

    python benchmarks/sparse.py [--mxnet COMMAND] [--rounds N]

COMMAND is a Python that has MXNet. Each side runs in a process of its own, on one thread, and the sides take
turns. A figure is the CPU time of a step: the mean over a second, and the median of the rounds.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

ROWS, WIDTH, BATCH, IDS = (10**4, 10**6), 32, 128, 8
BATCHES, SECONDS = 100, 1.0  # of warming up, and again of measuring


def training_step(mx: Any, rows: int, hybridized: bool, clips: bool) -> Callable[[], None]:
    """Look up, two dense layers, backward, lazy Adam and zero_grad."""
    nn, draw = mx.gluon.nn, np.random.RandomState(0)
    net, criterion = nn.HybridSequential(), mx.gluon.loss.L2Loss()
    net.add(nn.Embedding(rows, WIDTH, sparse_grad=True), nn.Dense(32, "relu"), nn.Dense(1))
    net.initialize()
    net.hybridize(hybridized)
    params = net.collect_params()
    trainer, labels = mx.gluon.Trainer(params, "adam"), mx.nd.array(draw.rand(BATCH))
    batches = [mx.nd.array(draw.randint(0, rows, (BATCH, IDS))) for _ in range(BATCHES)]

    def step() -> None:
        batches.append(ids := batches.pop(0))
        with mx.autograd.record():
            loss = criterion(net(ids), labels)
        loss.backward()
        if clips:
            mx.gluon.utils.clip_global_norm([each.grad() for each in params.values()], 1.0)
        trainer.step(BATCH)
        params.zero_grad()
        mx.nd.waitall()

    return step


def milliseconds(step: Callable[[], None]) -> float:
    start, count = time.process_time(), 0
    while (spent := time.process_time() - start) < SECONDS:
        step()
        count += 1
    return spent / count * 1e3


def measure(mx: Any) -> dict[str, float]:
    found = {}
    for mode in "eager", "hybridized", "hybridized, clipped":
        for rows in ROWS:
            step = training_step(mx, rows, "hybridized" in mode, "clipped" in mode)
            step()  # It makes the optimizer's state.
            milliseconds(step)
            found[f"{mode}, {rows:,} rows"] = milliseconds(step)
    return found


def compare(sides: dict[str, list[str]], rounds: int) -> None:
    results: dict[str, list[dict[str, float]]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, command in sides.items():
            output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            results[name].append(json.loads(output))
    print(f"{'ms a step':36}" + "".join(f"{name:>16}" for name in sides))
    for case in next(iter(results.values()))[0]:
        medians = [statistics.median(each[case] for each in runs) for runs in results.values()]
        print(f"{case:36}" + "".join(f"{each:16.2f}" for each in medians))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mxnet", metavar="COMMAND")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--side", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        print(json.dumps(measure(__import__(options.side))))
        return
    with tempfile.TemporaryDirectory() as folder:
        recorded = [sys.executable, "-m", "hybridviz", "run", "--trace", f"{folder}/trace"]
        sides = {
            "import runtime": [sys.executable, __file__, "--side", "runtime"],
            "hybridviz run": [*recorded, __file__, "--side", "mxnet"],
        }
        if options.mxnet:
            sides["MXNet"] = [*shlex.split(options.mxnet), __file__, "--side", "mxnet"]
        compare(sides, options.rounds)


if __name__ == "__main__":
    main()
