"""The CPU time that a line breakpoint in another file adds to a training step under the debugger."""

from __future__ import annotations

import itertools
import statistics
import tempfile
import time
from pathlib import Path

from hybridviz.session.settings import Settings
from hybridviz.tui.state.debugger import Debugger

MODELS = ("small MLP, hybridized", "small MLP, eager", "CNN on 16×3×32×32")
SCRIPT = """\
import time
import other
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn


def time_steps(layers, shape, steps, hybridized):
    net, criterion = nn.HybridSequential(), gluon.loss.SoftmaxCrossEntropyLoss()
    net.add(*layers, nn.Dense(10))
    net.initialize()
    net.hybridize(hybridized)
    trainer, x, y = gluon.Trainer(net.collect_params(), "adam"), nd.ones(shape), nd.ones(16)
    for _ in range(40):
        breakpoint()
        times = []
        for _ in range(steps):
            start = time.process_time()
            with autograd.record():
                loss = criterion(net(x), y)
            loss.backward()
            trainer.step(16)
            times.append(time.process_time() - start)
        print(sorted(times)[steps // 2])


for hybridized in True, False:
    time_steps([nn.Dense(64, "relu"), nn.Dense(64, "relu")], (16, 32), 30, hybridized)
stages = [(nn.Conv2D(width, 3, padding=1), nn.BatchNorm(), nn.Activation("relu")) for width in (16, 32, 32)]
time_steps([*sum(stages, ()), nn.GlobalAvgPool2D()], (16, 3, 32, 32), 9, True)
"""


def seconds_per_step(script: Path) -> list[float]:
    """Of each round. The breakpoint is set in every second one, so that both meet the same load."""
    debugger = Debugger(str(script), Settings())
    live, breakpoint = debugger.live, debugger.parse_breakpoint("other.py:2")
    assert live is not None
    try:
        for is_set in itertools.cycle((False, True)):
            while debugger.is_busy or live.is_asked:
                time.sleep(0.02)
                debugger.tick(0.02)
            if not debugger.can_run_on:
                break
            debugger.set_breakpoints([breakpoint] * is_set)
            live.resume()
        return [float(line) for line in live.output.lines]
    finally:
        debugger.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "train.py")).write_text(SCRIPT)
        Path(folder, "other.py").write_text("def never():\n    return 1\n")
        times = seconds_per_step(script)
    rounds = len(times) // len(MODELS)
    for at, model in enumerate(MODELS):
        own = times[at * rounds : (at + 1) * rounds]
        ratio = statistics.median(held / plain for plain, held in zip(own[::2], own[1::2]))
        print(f"{model:24}{statistics.median(own[::2]) * 1e3:7.2f} ms, with the breakpoint {ratio - 1:+.0%}")


if __name__ == "__main__":
    main()
