"""Runs one whole job for `cpu.py`, and prints what it took as JSON."""

import json
import resource
import sys
import time
from collections.abc import Callable, Mapping


def peak_memory() -> float:
    """Of this process, in MiB."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def run_named_job(jobs: Mapping[str, Callable[[], float]]) -> None:
    """The command line names the job, which returns a number that depends on its outcome."""
    start = time.perf_counter()
    check = jobs[sys.argv[1]]()
    print(json.dumps({"ms": 1e3 * (time.perf_counter() - start), "check": check, "MiB": peak_memory()}))
