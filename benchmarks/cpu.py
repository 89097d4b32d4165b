"""Our speed beside MXNet: `python benchmarks/cpu.py --mxnet PYTHON [--calls | --more] [PATTERN...]`.

It times whole jobs, with no kernels cached, or with `--calls` the best single call of each workload. PYTHON
is a command that runs a script with real MXNet. Each runs in a process of its own, the sides take turns, and
their outputs must agree. It exits 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import fnmatch
import importlib.util
import json
import math
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
OURS = [sys.executable, "-P", "-m", "hybridviz", "run"]
MEDIAN, WORST = 1.5, 1.0


def run(runner: list[str], script: Path, *words: str) -> Any:
    with tempfile.TemporaryDirectory() as empty:
        ours = {"PYTHONPATH": str(HERE.parent), "HYBRIDVIZ_CACHE": empty} if runner is OURS else {}
        done = subprocess.run(
            [*runner, str(script), *words], env=os.environ | ours, capture_output=True, text=True
        )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed under {shlex.join(runner)}:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def best_of(name: str, rounds: list[dict[str, Any]]) -> dict[str, dict[str, float]]:
    """For each side that has the workload: its least time and its greatest memory."""
    sides = {side: [each[side] for each in rounds] for side, result in rounds[0].items() if result}
    for side, results in sides.items():
        if not all(math.isclose(each["check"], sides["MXNet"][0]["check"], rel_tol=5e-3) for each in results):
            sys.exit(f"{name}: the output of {side} differs from MXNet's")
    return {
        side: {"ms": min(each["ms"] for each in results), "MiB": max(each["MiB"] for each in results)}
        for side, results in sides.items()
    }


def compare(
    script: Path, name: str, mxnet: list[str], rounds: int, onnx: bool
) -> dict[str, dict[str, float]]:
    def once() -> dict[str, Any]:
        sides = {"MXNet": run(mxnet, script, name), "ours": run(OURS, script, name)}
        return sides | {"ONNX": onnx and run(OURS, script, name, "--onnx")}

    return best_of(name, [once() for _ in range(rounds)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--mxnet", required=True, type=shlex.split, metavar="PYTHON")
    parser.add_argument("--calls", dest="script", action="store_const", const="cpu_workloads.py")
    parser.add_argument("--more", dest="script", action="store_const", const="cpu_more_jobs.py")
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    os.environ.setdefault("OMP_NUM_THREADS", str(os.cpu_count()))
    script = HERE / (arguments.script or "cpu_jobs.py")
    known = re.findall(r'^    "(\w+)": ', script.read_text(), re.MULTILINE)
    names = [name for name in known if any(fnmatch.fnmatch(name, each) for each in arguments.patterns)]
    if not names:
        parser.error(f"nothing matches; there are: {', '.join(known)}")
    onnx = script.name == "cpu_workloads.py" and importlib.util.find_spec("onnxruntime") is not None
    print(f"{'ms':24}{'MXNet':>9}{'ONNX RT' * onnx:>9}{'ours':>9}{'speed':>8}   peak MiB: MXNet, ours")
    ratios, misses = [], []
    for name in names:
        found = compare(script, name, arguments.mxnet, arguments.rounds, onnx)
        ratios.append(found["MXNet"]["ms"] / found["ours"]["ms"])
        times = "".join(
            f"{found[side]['ms']:9.2f}" if side in found else " " * 9 for side in ("MXNet", "ONNX", "ours")
        )
        memory = "".join(f"{found[side]['MiB']:7.0f}" for side in ("MXNet", "ours"))
        print(f"{name:24}{times}{ratios[-1]:7.2f}x   {memory}", flush=True)
        misses += [f"{name} is under {WORST}x"] * (ratios[-1] < WORST)
        misses += [f"{name} takes more memory"] * (found["ours"]["MiB"] > found["MXNet"]["MiB"])
    print(f"\nMedian {statistics.median(ratios):.2f}x, worst {min(ratios):.2f}x")
    if misses := misses + [f"the median is under {MEDIAN}x"] * (statistics.median(ratios) < MEDIAN):
        sys.exit(f"Missed: {'; '.join(misses)}")


if __name__ == "__main__":
    main()
