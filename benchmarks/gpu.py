"""Run the benchmarks and every device check on this machine's GPU, and print a report to paste.

It needs NumPy, SciPy, CuPy and pytest, and uses pytest-xdist and PyTorch where they are installed. The
benchmarks run first, alone on the card, in at most half of the budget. The exit status is 0 only if nothing
failed or was cut off. Compiled kernels are kept, so a second run gets further than the first.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.metadata
import importlib.util
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import runtime as mx  # noqa: E402
from benchmarks.gpu_workloads import WORKLOADS  # noqa: E402

CHECKS, WORKLOAD = (ROOT / "benchmarks" / name for name in ("gpu_checks.py", "gpu_workloads.py"))
BUDGET_SECONDS = 580
MAX_WORKERS, BYTES_PER_WORKER = 12, 2 << 30
MAX_FAILURES_SHOWN = 25
MAX_GAP = {False: 1e-3, True: 5e-2}  # from PyTorch's result, as a share of its largest, without and with TF32


def one_line(text: str, width: int = 200) -> str:
    return " ".join(text.replace(str(ROOT), ".").split())[:width]


def output_of(*command: str) -> str:
    try:
        found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return "unknown"
    return found.stdout.partition("\n")[0]


def version_of(package: str) -> str:
    try:
        return f"{package} {importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:
        return f"no {package}"


def describe_machine(cupy: Any) -> None:
    runtime = cupy.cuda.runtime
    card = runtime.getDeviceProperties(0)
    driver = output_of("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
    newest, used = (
        f"{n // 1000}.{n % 1000 // 10}" for n in (runtime.driverGetVersion(), runtime.runtimeGetVersion())
    )
    kind = f"{card['name'].decode()}, sm_{card['major']}{card['minor']}"
    print(f"Card      {kind}, {card['totalGlobalMem'] / 2**30:.0f} GiB, 1 of {mx.context.num_gpus()}")
    print(f"Driver    {driver}, for CUDA {newest}; runtime {used}; CuPy {cupy.__version__}")
    print(f"Host      {platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(f"Packages  {', '.join(map(version_of, ('numpy', 'scipy', 'torch', 'pytest', 'pytest-xdist')))}")
    print(f"Commit    {output_of('git', 'describe', '--always', '--dirty')}", flush=True)


def run_until(deadline: float, *arguments: Any) -> tuple[int | None, str]:
    """A Python script's exit status, or None if it was cut off, and the last line of its output."""
    if time.monotonic() >= deadline:
        return None, ""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=output, start_new_session=True)
        try:
            status = process.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            status = None
        finally:
            if hasattr(os, "killpg"):  # With its workers. Elsewhere they end when they miss it.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
        output.seek(0)
        return status, one_line(output.read().strip().rpartition("\n")[2])


def timing(name: str, found: dict[str, Any]) -> tuple[str, str]:
    """The outcome, and the figures of its row. A missed target is no failure, but a wrong result is."""
    work, row = WORKLOADS[name], f"{found['ours']:8.3f}"
    if "gap" not in found:
        return "passed", f"{row}  (no PyTorch with CUDA to compare with)"
    ratio = found["eager" if work.optimizer else "graph"] / found["ours"]
    row += f"{found['eager']:9.3f}{found['graph']:9.3f}{ratio:7.2f}{work.target:7.0f} "
    row += f"{'met' if ratio >= work.target else 'missed':7}{found['gap']:8.0e}"
    return ("passed", row) if found["gap"] <= MAX_GAP[work.tf32] else ("failed", f"{row}  failed: too far")


def benchmark(names: Sequence[str], deadline: float, folder: Path) -> set[str]:
    """Each has a process of its own, since an error in CUDA spoils all that follows it."""
    print(f"\n{'Median ms':20}{'ours':>8}    torch in graph  ratio target         differs")
    outcomes = set()
    for name in names:
        status, last = run_until(deadline, WORKLOAD, result := folder / f"{name}.json", name)
        if status is None:
            outcome, row = "cut off", "  cut off"
        elif status:
            outcome, row = "failed", f"  failed with status {status}: {last}"
        else:
            outcome, row = timing(name, found := json.loads(result.read_text("utf-8")))
            for what, why in found["fallbacks"].items():
                row += f"\n  plain launches stood in for {one_line(f'{what}: {why}')}"
        print(f"{name:20}{row}", flush=True)
        outcomes.add(outcome)
    return outcomes


def pytest_arguments(free_bytes: int) -> list[Any]:
    # The op tables are most of the tests, so they go last, where they cannot starve other files.
    files = sorted((ROOT / "tests/gpu").glob("test_*.py"), key=lambda path: (path.stem == "test_ops", path))
    workers = min(os.cpu_count() or 1, MAX_WORKERS, free_bytes // BYTES_PER_WORKER)
    is_parallel = workers > 1 and importlib.util.find_spec("xdist")
    return ["-m", "gpu", *files, *(["-n", workers, "--maxschedchunk=8"] if is_parallel else [])]


def check(arguments: Sequence[Any], deadline: float, folder: Path) -> set[str]:
    started, log = time.monotonic(), folder / "checks.jsonl"
    log.write_text("")
    status, last = run_until(deadline, CHECKS, log, "-q", "--tb=short", "-p", "no:cacheprovider", *arguments)
    tests: dict[str, tuple[str, str]] = {}
    for line in log.read_text("utf-8").split("\n")[:-1]:  # The last may be half written.
        test, outcome, reason = json.loads(line)
        if tests.get(test, ("cut off",))[0] == "cut off" or outcome == "failed":
            tests[test] = outcome, reason
    outcomes, columns = {outcome for outcome, _ in tests.values()}, ("passed", "failed", "skipped", "cut off")
    counts = Counter((test.partition("::")[0], outcome) for test, (outcome, _) in tests.items())
    print(f"\n{f'Checks, {time.monotonic() - started:.0f} s':32}" + "".join(f"{each:>9}" for each in columns))
    for file in sorted({file for file, _ in counts}):
        print(f"{file:32}" + "".join(f"{counts[file, each]:9}" for each in columns))
    failures = [(test, reason) for test, (outcome, reason) in tests.items() if outcome == "failed"]
    for test, reason in failures[:MAX_FAILURES_SHOWN]:
        print(f"failed {one_line(test)}\n  {one_line(reason)}")
    if len(failures) > MAX_FAILURES_SHOWN:
        print(f"and {len(failures) - MAX_FAILURES_SHOWN} more failures, which `pytest -m gpu` lists")
    if status is None:
        print("pytest was cut off by the budget")
        return outcomes | {"cut off"}
    if status != bool(failures) or "cut off" in outcomes or not (failures or "passed" in outcomes):
        print(f"pytest did not run its tests, and ended with status {status}: {last}")
        return outcomes | {"failed"}
    return outcomes


def main(words: Sequence[str] | None = None) -> int:
    started, parts = time.monotonic(), [*WORKLOADS, "checks"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"run only these of {', '.join(parts)}")
    parser.add_argument("--budget", type=float, default=BUDGET_SECONDS, help="seconds (default: %(default)s)")
    options = parser.parse_args(words)
    if unknown := set(options.names) - set(parts):
        parser.error(f"there is no workload {unknown.pop()!r}")
    if not 0 < options.budget < float("inf"):
        parser.error("the budget is a positive number of seconds")
    try:
        cupy = mx.gpu().xp
    except mx.MXNetError as error:
        sys.exit(f"Nothing was checked or timed. {error}")
    describe_machine(cupy)
    names, outcomes = options.names or parts, set[str]()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if workloads := [name for name in names if name != "checks"]:
            share = options.budget / (2 if "checks" in names else 1)
            outcomes |= benchmark(workloads, started + share, Path(folder))
        if "checks" in names:
            arguments = pytest_arguments(mx.context.gpu_memory_info(0)[0])
            outcomes |= check(arguments, started + options.budget, Path(folder))
    verdict = "FAILED" if "failed" in outcomes else "INCOMPLETE" if "cut off" in outcomes else "PASSED"
    print(f"\n{verdict} in {time.monotonic() - started:.0f} s of a budget of {options.budget:.0f} s")
    return int(verdict != "PASSED")


if __name__ == "__main__":
    sys.exit(main())
