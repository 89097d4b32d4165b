"""How soon does the debugger answer? `python -m benchmarks.debugger [PART...]`

It runs in a pseudo-terminal of 200×60. A time runs from the launch, or from the key, until the screen
has been written, in milliseconds. The mean CPU time is the figure to trust on a busy machine.
"""

from __future__ import annotations

import argparse
import itertools
import random
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.scale import drive_history, history_size
from hybridviz.session.launch import Script
from hybridviz.session.settings import Settings
from tests.tui.terminal import Terminal

SIZE = 200, 60
MODEL = """
import sys
import mxnet as mx
from mxnet.gluon import nn

class Unit(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Dense(8), nn.Dense(4)

    def hybrid_forward(self, F, x):
        return F.tanh(x + self.second(F.relu(self.first(x))))

net = nn.HybridSequential()
for units in range(int(sys.argv[1]) // 5, 0, -40):
    stage = nn.HybridSequential()
    stage.add(*(Unit() for _ in range(min(units, 40))))
    net.add(stage)
net.initialize()
net.hybridize()
net(mx.nd.ones((2, 4)))
"""
TRAINING = """
import sys
import mxnet as mx
from mxnet import autograd, gluon

net = gluon.nn.Dense(1)
net.initialize()
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-4})
batches = [(mx.nd.random.normal(shape=(4, 8)), mx.nd.random.normal(shape=(4, 1))) for _ in range(1000)]
for epoch in range(int(sys.argv[1]) // len(batches)):
    for x, y in batches:
        with autograd.record():
            loss = mx.nd.square(net(x) - y)
        loss.backward()
        trainer.step(4)
"""
PARTS = ("graph", "events", "history", "training")
LAST_LINE = "quit"  # of the first screen
_CLICK = "\x1b[<0;{0};2M\x1b[<0;{0};2m"  # on the timeline
_POSITION = r"event (\d+)/(\d+)"


def record(folder: Path, ops: int, values: bool = False) -> Path:
    (folder / "model.py").write_text(MODEL)
    settings = Settings(trace=folder / f"{ops}-{values}.hvtrace", arguments=(str(ops),), values=values)
    return Script([str(folder / "model.py")], settings).run().trace


def lengthened(trace: Path, events: int) -> Path:
    """As if the measured call had been made again and again, until the file has that many lines."""
    *lines, last = trace.read_bytes().splitlines(keepends=True)
    measured = itertools.cycle([line for line in lines if line.startswith(b'{"e":"op.measured"')])
    with trace.open("wb") as stream:
        stream.writelines([*lines, *itertools.islice(measured, max(events - len(lines) - 1, 0)), last])
    return trace


class Time(NamedTuple):
    wall: float
    cpu: float


def now(terminal: Terminal) -> Time:
    return Time(time.perf_counter(), sum(psutil.Process(terminal.process.pid).cpu_times()[:2]))


def since(start: Time, end: Time) -> Time:
    return Time(end.wall - start.wall, end.cpu - start.cpu)


def report(what: str, times: Sequence[Time], target: float | None = None) -> None:
    walls, cpu = [each.wall * 1e3 for each in times], statistics.mean(each.cpu * 1e3 for each in times)
    goal = f"   target {target * 1e3:,.0f}" if target else ""
    median, worst = statistics.median(walls), max(walls)
    print(f"{what:44} median {median:6,.0f}   worst {worst:6,.0f}   CPU {cpu:6,.0f}{goal}")


def first_screen(trace: Path) -> Time:
    start = Time(time.perf_counter(), 0)
    with Terminal(trace, size=SIZE) as terminal:
        terminal.expect(LAST_LINE)
        return since(start, now(terminal))


def answer_time(terminal: Terminal, key: str, typed: str = "", answer: str = _POSITION) -> Time:
    """Until the last byte that the key causes."""
    terminal.send(typed)
    while terminal.read(0.3 * bool(typed)):
        pass
    start = now(terminal)
    terminal.send(key)
    terminal.expect(answer)
    end = now(terminal)
    while terminal.read(0.1):
        end = now(terminal)
    return since(start, end)


def moving(trace: Path, ops: int) -> None:
    with Terminal(trace, size=SIZE) as terminal:
        terminal.expect("FINISHED")
        terminal.send("$")
        last = int(terminal.expect(_POSITION)[2])
        rng = random.Random(0)
        for folding, keys in (("folded", ""), ("all unfolded", "zR")):
            answer_time(terminal, "\r", f"{keys}:{last // 2}")
            for name, key in (("step", "s"), ("step back", "S"), ("step over", "n")):
                times = [answer_time(terminal, key) for _ in range(20)]
                report(f"{name}, {ops:,} ops, {folding}", times, 0.05)
            times = [
                answer_time(terminal, _CLICK.format(column)) for column in rng.sample(range(20, 180), 20)
            ]
            report(f"seek by a click, {ops:,} ops, {folding}", times, 0.05)
            times = [answer_time(terminal, "\r", f":{rng.randrange(last)}") for _ in range(20)]
            report(f"seek by :goto, {ops:,} ops, {folding}", times, 0.05)


def indexing(trace: Path, events: int) -> None:
    start = Time(time.perf_counter(), 0)
    with Terminal(trace, size=SIZE) as terminal:
        terminal.expect(r"indexing \d+%")
        times = []
        while b"FINISHED" not in terminal.seen:
            sent = now(terminal)
            terminal.send("s")
            terminal.expect(f"event {len(times) + 1}/|FINISHED")
            times.append(since(sent, now(terminal)))
            while b"FINISHED" not in terminal.seen and time.perf_counter() < sent.wall + 0.5:
                terminal.read(0.05)
        report(f"indexing {events:,} events", [since(start, now(terminal))])
        report("step meanwhile", times)


def trained(folder: Path, steps: int) -> Path:
    (folder / "train.py").write_text(TRAINING)
    settings = Settings(trace=folder / "trained.hvtrace", arguments=(str(steps),))
    return Script([str(folder / "train.py")], settings).run().trace


def browsing_history(trace: Path, steps: int, title: str) -> None:
    print(f"{steps:,} steps, {title}: {history_size(trace)}")
    times = []
    for _ in range(5):
        start = Time(time.perf_counter(), 0)
        with Terminal(trace, size=SIZE) as terminal:
            terminal.expect("FINISHED")
            times.append(since(start, now(terminal)))
    report("opened, and read to its end", times, 2)
    with Terminal(trace, size=SIZE) as terminal:
        terminal.expect("FINISHED")
        rng = random.Random(0)

        def press(key: str, typed: str = "") -> Time:
            return answer_time(terminal, key, typed, answer=".")

        press("\r", f"9:step {steps // 2}")
        terminal.expect_on_screen("learning rate")
        report("h and l", list(map(press, "hhll" * 5)), 0.05)
        report("z and Z", list(map(press, "zzzzzZZZZZ" * 2)), 0.05)
        report("Enter", [press("\r", "lll") for _ in range(10)], 0.05)
        report("i and I", list(map(press, "iiII" * 5)), 0.05)
        report(":step", [press("\r", f":step {rng.randrange(1, steps)}") for _ in range(20)], 0.05)
        report("j and k", list(map(press, "jjjkkk" * 3)), 0.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    about = f"{', '.join(PARTS)}. The last really takes every step, so it runs only if named."
    parser.add_argument("parts", nargs="*", metavar="PART", help=about, default=PARTS[:-1])
    parser.add_argument("--nodes", type=int, default=10_000, help="ops in the large graph")
    parser.add_argument("--events", type=int, default=1_000_000, help="lines in the long trace")
    parser.add_argument("--steps", type=int, default=1_000_000, help="of the long training runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "graph" in options.parts:
            ordinary = record(folder, 200)
            report("first screen, 200 ops", [first_screen(ordinary) for _ in range(5)], 1)
            moving(record(folder, options.nodes), options.nodes)
        if "events" in options.parts:
            long = lengthened(record(folder, options.nodes, values=True), options.events)
            report(f"first screen, {options.events:,} events", [first_screen(long) for _ in range(5)], 2)
            indexing(long, options.events)
        for parameters in (160, 1000) if "history" in options.parts else ():
            drive_history(trace := folder / "driven.hvtrace", parameters, options.steps)
            browsing_history(trace, options.steps, f"{parameters:,} parameters")
        if "training" in options.parts:
            browsing_history(trained(folder, options.steps), options.steps, "all really taken")


if __name__ == "__main__":
    main()
