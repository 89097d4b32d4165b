"""The checks of `gpu.py`: pytest, logging each outcome at once, so that a run that is cut off keeps them.

    python benchmarks/gpu_checks.py LOG.jsonl [PYTEST-ARGUMENT...]

A line of the log is `[test, outcome, reason]`. Every test starts as "cut off".
"""

from __future__ import annotations

import json
import sys
from typing import Any, TextIO

import pytest


class Tally:
    def __init__(self, log: TextIO) -> None:
        self._log = log

    def _note(self, test: str, outcome: str, reason: str = "") -> None:
        print(json.dumps([test, outcome, reason]), file=self._log, flush=True)

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items:
            self._note(item.nodeid, "cut off")

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        for test in ids:
            self._note(test, "cut off")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self._note(report.nodeid, "failed", crash.message if crash else report.longreprtext[-150:])
        elif report.skipped:
            self._note(report.nodeid, "skipped")
        elif report.when == "teardown":  # That is where a test fails if a tuned kernel gave way.
            self._note(report.nodeid, "passed")

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.pytest_runtest_logreport(report)


if __name__ == "__main__":
    with open(sys.argv[1], "w", encoding="utf-8") as stream:
        sys.exit(pytest.main(sys.argv[2:], [Tally(stream)]))
