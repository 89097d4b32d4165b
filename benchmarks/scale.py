"""How time, memory and traces grow with long runs and large graphs.

    python benchmarks/scale.py [--tenfold] [PART...]

Each measurement runs in a fresh process. `--tenfold` makes the long runs and the graphs ten times as large.
"""

from __future__ import annotations

import argparse
import contextlib
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import hybridviz
import runtime as mx
from runtime.core import record
from runtime.core.watch.history import History
from runtime.gluon import nn, rnn


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextlib.contextmanager
def recorded() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, hybridviz.record(path := Path(folder, "trace")):
        yield path


def training_step(widths: tuple[int, ...], batch: int) -> Callable[[], None]:
    net = nn.HybridSequential()
    net.add(*(nn.Dense(width, "relu") for width in widths[1:]), nn.Dense(10))
    net.initialize()
    net.hybridize()
    trainer = mx.gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 1e-4})
    criterion = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    x, labels = mx.nd.random.uniform(-1, 1, (batch, widths[0])), mx.nd.arange(batch) % 10

    def step() -> None:
        with mx.autograd.record():
            loss = criterion(net(x), labels)
        loss.backward()
        trainer.step(batch)

    return step


def median_seconds(call: Callable[[], Any], count: int) -> float:
    times = []
    for _ in range(count):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def _growth(title: str, count: int, step: Callable[[int], Any], trace: Path) -> str:
    readings = []
    for index in range(1, count + 1):
        step(index)
        if index % (count // 4) == 0:
            readings.append(f"{resident_megabytes():.0f}")
    return f"{title}: {', '.join(readings)} MB at each quarter; trace {trace.stat().st_size / 1e6:.2f} MB"


def steps(scale: int) -> Iterator[str]:
    with recorded() as trace:
        step = training_step((8, 16), 4)
        yield _growth(f"{100_000 * scale:,} training steps", 100_000 * scale, lambda _: step(), trace)


def drive_history(trace: Path, parameters: int, count: int) -> None:
    """A noisy run of 2,000 epochs that blows up at its end, with all the alerts that noise is allowed.

    The model runs only at the steps that are measured. At the others, the clock and the history are told.
    """
    rng, net = random.Random(0), nn.HybridSequential()
    with hybridviz.record(trace):
        net.add(*(nn.Dense(4, in_units=4) for _ in range(parameters // 2)))
        net.initialize(mx.init.Orthogonal(1))
        trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-9})
        recorder: Any = record.current()
        clock, history, site = recorder.clock, recorder.companion(History), None
        began = clock.batches_begin()
        for step in range(1, count + 1):
            size = rng.uniform(1, 2) * 2 ** max(step - count + 20, 0)
            with mx.autograd.record():
                if step % 1000 == 500 or step == count - 20:
                    history.alert(is_grave=step == count - 20)
                loss = net(mx.nd.random.normal(shape=(4, 4))) ** 2 * size if step >= history.due else None
            if loss is None:
                clock.pass_ended(lambda *_: bool, ())
                history.note_loss(site, size)
                clock.optimizer_steps(trainer.optimizer)
            else:
                loss.backward()
                site = site or next(iter(history._losses))
                trainer.step(4)
            if step % (count // 2000) == 0:
                clock.batches_end(began)
                began = clock.batches_begin()


def history_size(trace: Path) -> str:
    kinds = tuple(b'{"e":"%s"' % kind for kind in (b"step.began", b"step.measured", b"losses.seen"))
    lines = trace.read_bytes().splitlines(keepends=True)
    added = sum(len(line) for line in lines if line.startswith(kinds))
    return f"the history is {added / 1e6:.2f} MB of a trace of {trace.stat().st_size / 1e6:.2f} MB"


def history(scale: int) -> Iterator[str]:
    for parameters in (160, 1000):
        with tempfile.TemporaryDirectory() as folder:
            drive_history(trace := Path(folder, "trace"), parameters, 1_000_000 * scale)
            started = time.process_time()
            run = hybridviz.load(trace)
            counts = f"{run.history.steps:,} steps of {len(run.history.gradients):,} parameters"
            found, seconds = len(run.findings), time.process_time() - started
            yield f"{counts}: {history_size(trace)}; read, with {found} findings, in {seconds:.2f} s"


def recurrent_step(hybridized: bool, trains: bool) -> Callable[[int], None]:
    """Two LSTM layers whose states, like the running total, are carried from each step to the next."""
    cell = rnn.HybridSequentialRNNCell()
    for _ in range(2):
        cell.add(rnn.LSTMCell(4, input_size=4))
    cell.initialize()
    cell.hybridize(hybridized)
    trainer = mx.gluon.Trainer(cell.collect_params(), "sgd", {"learning_rate": 1e-3})
    states, total = cell.begin_state(2), mx.nd.zeros(1)

    def step(_: int) -> None:
        nonlocal states, total
        with mx.autograd.record() if trains else mx.autograd.pause():
            out, states = cell(mx.nd.random.uniform(shape=(2, 4)), [each.detach() for each in states])
        if trains:
            out.backward()
            trainer.step(2)
        total += out.sum()
        out.asnumpy()

    return step


def stateful(scale: int) -> Iterator[str]:
    for way, hybridized, trains in (("trained, hybridized", True, True), ("generating, eager", False, False)):
        with recorded() as trace:
            title = f"{100_000 * scale:,} steps of a stateful RNN, {way}"
            yield _growth(title, 100_000 * scale, recurrent_step(hybridized, trains), trace)


class Pooled(mx.gluon.HybridBlock):
    """With `looks`, Python reads the length, which forces a new trace for each."""

    def __init__(self, looks: bool) -> None:
        super().__init__()
        self.looks, self.embed, self.out = looks, nn.Conv1D(2, 3, padding=1), nn.Dense(2)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self.out(self.embed(x).sum(axis=2) / (int(x.shape[2]) if self.looks else 1))


def lengths(scale: int) -> Iterator[str]:
    for way, hybridized, looks in (
        ("eager", False, False),
        ("one trace", True, False),
        ("retraced", True, True),
    ):
        with recorded() as trace:
            net = Pooled(looks)
            net.initialize()
            net.hybridize(hybridized)
            title, count = f"{2000 * scale:,} input lengths, {way}", 2000 * scale
            yield _growth(title, count, lambda n, net=net: net(mx.nd.ones((1, 2, n))), trace)


def shapes(scale: int) -> Iterator[str]:
    """Each shape comes three times, so that it is compiled."""
    for way, hybridized in (("eager", False), ("hybridized", True)):
        with recorded() as trace:
            net = nn.HybridSequential()
            net.add(nn.Dense(64, "relu", flatten=False), nn.LayerNorm(), nn.Dense(10, flatten=False))
            net.initialize()
            net.hybridize(hybridized)

            def train(n: int, net: Any = net) -> None:
                for _ in range(3):
                    with mx.autograd.record():
                        loss = net(
                            mx.nd.ones((1 + n * 37 % 50, 1 + n // 50 * 61 % (100 * scale), 8))
                        ).softmax()
                    loss.backward()

            line = _growth(f"training on {5000 * scale:,} shapes, {way}", 5000 * scale, train, trace)
            yield f"{line}; {len(Path('/proc/self/maps').read_text().splitlines())} mappings"


def rebuilds(scale: int) -> Iterator[str]:
    """A loop that makes its loss anew, or calls `hybridize` again, at each step."""
    with recorded() as trace:
        net, x = nn.Dense(2), mx.nd.ones((4, 2))
        net.initialize()

        def step(_: int) -> None:
            net.hybridize()
            mx.gluon.loss.L2Loss()(net(x), x)

        yield _growth(f"{10_000 * scale:,} new blocks and traces", 10_000 * scale, step, trace)


class Chain(mx.gluon.HybridBlock):
    def __init__(self, nodes: int) -> None:
        super().__init__()
        self.nodes, self.out = nodes, nn.Dense(2)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        for _ in range(self.nodes // 4):
            x = x + F.tanh(F.relu(x) * 0.5)
        return self.out(x)


def graphs(scale: int) -> Iterator[str]:
    for nodes in (100, 10_000 * scale):  # The first only loads the code.
        net = Chain(nodes)
        net.initialize()
        with recorded() as trace:
            started = time.process_time()
            net.optimize_for(mx.nd.ones((2, 8)))
            seconds, size = time.process_time() - started, trace.stat().st_size
    yield f"trace and solve {nodes:,} nodes, recorded: {seconds:.2f} s; trace {size / 1e6:.1f} MB"


def startup(scale: int) -> Iterator[str]:
    for title, words in (
        ("python itself", ["-c", ""]),
        ("hybridviz --help", ["-m", "hybridviz", "--help"]),
        ("import runtime", ["-c", "import runtime"]),
        ("import runtime, with nd and gluon", ["-c", "from runtime import nd, gluon"]),
    ):
        line = [sys.executable, *words]
        seconds = median_seconds(lambda line=line: subprocess.run(line, check=True, capture_output=True), 7)
        yield f"{title}: {seconds:.2f} s"


PARTS = {
    part.__name__: part for part in (steps, history, stateful, lengths, shapes, rebuilds, graphs, startup)
}


def report(name: str, scale: int) -> None:
    for line in PARTS[name](scale):
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--tenfold", action="store_true")
    options = parser.parse_args()
    for name in options.parts or PARTS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            fresh.submit(report, name, 10 if options.tenfold else 1).result()


if __name__ == "__main__":
    main()
