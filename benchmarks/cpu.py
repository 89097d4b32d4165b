"""Our CPU path beside MXNet and ONNX Runtime: `python benchmarks/cpu.py --mxnet PYTHON [PATTERN...]`.

PYTHON is a command that runs a script with real MXNet. Each workload runs in a process of its own, the
sides take turns, and their outputs must agree. It exits 1 if a target is missed.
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
import time
from pathlib import Path
from typing import Any

SCRIPT = Path(__file__).with_name("cpu_workloads.py")
NAMES = re.findall(r'^    "(\w+)": ', SCRIPT.read_text(), re.MULTILINE)
MAIN = NAMES[:10]  # The targets are set on these; the others guard against tuning for them alone.
OURS = [sys.executable, "-P", "-m", "hybridviz", "run"]
MEAN, WORST, RESNET, START = 1.5, 0.9, 1.2, 2.0
MEMORY = "resnet50", "resnet18_training"


def run(runner: list[str], *words: str, **variables: str) -> Any:
    environment = os.environ | variables | ({"PYTHONPATH": str(SCRIPT.parents[1])} if runner is OURS else {})
    start = time.perf_counter()
    done = subprocess.run([*runner, str(SCRIPT), *words], env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed under {shlex.join(runner)}:\n{done.stderr[-2000:]}")
    result = json.loads(done.stdout.splitlines()[-1])
    return result and {"ms": 1e3 * (time.perf_counter() - start)} | result


def best_of(name: str, rounds: list[dict[str, Any]]) -> dict[str, dict[str, float]]:
    """For each side that has the workload: its least time and its greatest memory."""
    sides = {side: [each[side] for each in rounds] for side, result in rounds[0].items() if result}
    for side, results in sides.items():
        if not all(math.isclose(each["check"], sides["MXNet"][0]["check"], rel_tol=5e-3) for each in results):
            sys.exit(f"{name}: the output of {side} differs from MXNet's")
    return {
        side: {"ms": min(each["ms"] for each in results), "MiB": max(each.get("MiB", 0) for each in results)}
        for side, results in sides.items()
    }


def compare(name: str, mxnet: list[str], rounds: int) -> dict[str, dict[str, float]]:
    has_onnx = importlib.util.find_spec("onnxruntime") is not None

    def once() -> dict[str, Any]:
        if name != "small_script":
            return {
                "MXNet": run(mxnet, name),
                "ours": run(OURS, name),
                "ONNX": has_onnx and run(OURS, name, "--onnx"),
            }
        with tempfile.TemporaryDirectory() as empty:
            return {"MXNet": run(mxnet, name), "ours": run(OURS, name, HYBRIDVIZ_CACHE=empty)}

    return best_of(name, [once() for _ in range(rounds * (3 if name == "small_script" else 1))])


def missed(results: dict[str, Any], ratios: dict[str, float]) -> list[str]:
    floors = dict.fromkeys(MAIN, WORST) | {"resnet18": RESNET, "resnet50": RESNET, "small_script": START}
    found = [f"{name} is under {floor}x" for name, floor in floors.items() if ratios.get(name, floor) < floor]
    for name in results.keys() & MEMORY:
        if results[name]["ours"]["MiB"] > results[name]["MXNet"]["MiB"]:
            found.append(f"{name} takes more memory")
    if ratios.keys() >= set(MAIN):
        mean = statistics.geometric_mean(ratios[name] for name in MAIN)
        print(f"\nThe first ten: geometric mean {mean:.2f}x, worst {min(ratios[name] for name in MAIN):.2f}x")
        found += [f"the mean is under {MEAN}x"] * (mean < MEAN)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--mxnet", required=True, type=shlex.split, metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    os.environ.setdefault("OMP_NUM_THREADS", str(os.cpu_count()))
    names = [
        name
        for name in (*NAMES, "small_script")
        if any(fnmatch.fnmatch(name, each) for each in arguments.patterns)
    ]
    if not names:
        parser.error(f"no workload matches; there are: {', '.join(NAMES)}, small_script")
    print(f"{'ms':24}{'MXNet':>9}{'ONNX RT':>9}{'ours':>9}{'speed':>8}   peak MiB: MXNet, ours")
    results, ratios = {}, {}
    for name in names:
        found = results[name] = compare(name, arguments.mxnet, arguments.rounds)
        ratios[name] = found["MXNet"]["ms"] / found["ours"]["ms"]
        times = "".join(
            f"{found[side]['ms']:9.2f}" if side in found else " " * 9 for side in ("MXNet", "ONNX", "ours")
        )
        memory = "".join(f"{found[side]['MiB']:7.0f}" for side in ("MXNet", "ours") if found[side]["MiB"])
        print(f"{name:24}{times}{ratios[name]:7.2f}x   {memory}", flush=True)
    if misses := missed(results, ratios):
        sys.exit(f"Missed: {'; '.join(misses)}")


if __name__ == "__main__":
    main()
