"""How long `hybridviz render` takes from start to exit, and how large its default pictures are.

python benchmarks/pictures.py [MODEL-symbol.json ...]
"""

from __future__ import annotations

import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import hybridviz
import runtime as mx

RUNS = 5
NODES = 10_000


def resnet(folder: Path, layers: int) -> Path:
    with hybridviz.record(folder / "resnet.hvtrace") as run:
        net = mx.gluon.model_zoo.vision.get_resnet(1, layers)
        net.initialize()
        net.hybridize()
        net(mx.nd.zeros((1, 3, 224, 224)))
    return run.path


def residual_stack(folder: Path) -> Path:
    """Equal units with no telling names, so that they must be found from the wiring."""
    x = mx.sym.var("data", shape=(1, 16))
    for _ in range(NODES // 4):
        x = x + mx.sym.tanh(mx.sym.relu(x) * 2)
    x.save(path := folder / "stack-symbol.json")
    return path


def tangle(folder: Path) -> Path:
    """Random ops with random skips: the worst case, in which next to nothing repeats."""
    choose, values = random.Random(0).choice, [mx.sym.var("data", shape=(1, 16))]
    for _ in range(NODES):
        unary = choose([mx.sym.tanh, mx.sym.relu, mx.sym.exp, mx.sym.abs, None, None])
        values.append(unary(values[-1]) if unary else values[-1] * choose(values[-40:]))
    values[-1].save(path := folder / "tangle-symbol.json")
    return path


def targets(folder: Path) -> Iterator[tuple[str, Path]]:
    yield "ResNet-50, from a trace", resnet(folder, 50)
    yield f"{NODES:,} ops in equal units, from a file", residual_stack(folder)
    yield f"{NODES:,} random ops, from a file", tangle(folder)
    yield from ((Path(name).name, Path(name)) for name in sys.argv[1:])


def timed(command: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    started, before = time.perf_counter(), os.times()
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - started, cpu


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["HYBRIDVIZ_CACHE"] = name
        picture = Path(name, "picture.svg")
        for title, target in targets(Path(name)):
            command = [sys.executable, "-m", "hybridviz", "render", str(target), "-o", str(picture)]
            wall, cpu = map(statistics.median, zip(*(timed(command) for _ in range(RUNS))))
            width, height = re.findall(r'"(\d+)pt"', picture.read_text())[:2]
            print(f"{title:42} {wall:5.2f} s  {cpu:5.2f} s of CPU  {width} × {height} pt")
    print(f"median of {RUNS} runs; load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
