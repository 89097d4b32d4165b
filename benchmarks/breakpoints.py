"""The CPU time that a line breakpoint in another file adds to a training step under the debugger."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

from hybridviz.session.settings import Settings
from hybridviz.tui.state.debugger import Debugger

RUNS = 3
MODELS = ("small MLP, hybridized", "small MLP, eager", "CNN on 16×3×32×32")
SCRIPT = """\
import time
import other
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn


def best_step(layers, shape, steps, hybridized):
    net, criterion = nn.HybridSequential(), gluon.loss.SoftmaxCrossEntropyLoss()
    net.add(*layers, nn.Dense(10))
    net.initialize()
    net.hybridize(hybridized)
    trainer, x, y, times = gluon.Trainer(net.collect_params(), "adam"), nd.ones(shape), nd.ones(16), []
    for _ in range(12):
        start = time.process_time()
        for _ in range(steps):
            with autograd.record():
                loss = criterion(net(x), y)
            loss.backward()
            trainer.step(16)
        times.append((time.process_time() - start) / steps)
    return min(times)


for hybridized in True, False:
    print(best_step([nn.Dense(64, "relu"), nn.Dense(64, "relu")], (16, 32), 30, hybridized))
stages = [(nn.Conv2D(width, 3, padding=1), nn.BatchNorm(), nn.Activation("relu")) for width in (16, 32, 32)]
print(best_step([*sum(stages, ()), nn.GlobalAvgPool2D()], (16, 3, 32, 32), 3, True))
"""


def seconds_per_step(script: Path, breakpoints: list[str]) -> list[float]:
    debugger = Debugger(str(script), Settings(), breakpoints)
    try:
        while debugger.is_busy:
            debugger.tick(0.02)
            time.sleep(0.1)
        assert debugger.live is not None
        return [float(line) for line in debugger.live.output.lines]
    finally:
        debugger.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "train.py")).write_text(SCRIPT)
        Path(folder, "other.py").write_text("def never():\n    return 1\n")
        runs = [(seconds_per_step(script, []), seconds_per_step(script, ["other.py:2"])) for _ in range(RUNS)]
    for at, model in enumerate(MODELS):
        plain, held = (min(run[side][at] for run in runs) for side in (0, 1))
        print(f"{model:24}{plain * 1e3:7.2f} ms, with the breakpoint {held / plain - 1:+.0%}")


if __name__ == "__main__":
    main()
