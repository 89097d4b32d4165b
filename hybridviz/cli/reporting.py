"""Reporting findings: as text, as the JSON of `--report`, and as the exit status of `--fail-on`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from ..output_files import save
from ..render.findings import print_findings
from ..render.terminal import printable
from ..runs import Run


def write_report(path: Path | None, runs: Sequence[Run]) -> None:
    """The first run is the script's own. The findings of its child processes join them."""
    if path is not None:
        report = runs[0].report() if runs else {"exception": None, "findings": []}
        report["findings"] += [finding.as_json() for run in runs[1:] for finding in run.findings]
        save(path, json.dumps(report, indent=2).encode() + b"\n")


def fails(runs: Sequence[Run], fail_on: str | None) -> int:
    severities = {"error", fail_on} if fail_on else set()
    return int(any(finding.severity in severities for run in runs for finding in run.findings))


def show_findings(out: Console, run: Run) -> None:
    print_findings(out, run.log, run.findings)
    if not run.findings:
        out.print(f"No findings in {printable(run.log.started.target)}.", soft_wrap=True)
