"""Printing each warning when it is found, so that a long run can be stopped."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from ..diagnose import Finding
from ..errors import InputError
from ..runs import Run

SHARE_OF_TIME = 0.02  # the most that looking may take, since it competes with the script for cores


def _key(finding: Finding) -> tuple[Any, ...]:
    site = finding.cause and finding.cause.site
    return finding.code, finding.test, (site.file, site.line) if site else finding.title


class EarlyWarnings:
    def __init__(self, trace: Path) -> None:
        self._trace, self._size, self._not_before = trace, 0, 0.0
        self._run: Run | None = None
        self._shown: set[tuple[Any, ...]] = set()

    def is_new(self, finding: Finding) -> bool:
        return _key(finding) not in self._shown

    def look(self) -> None:
        started = time.monotonic()
        try:
            if started < self._not_before or (size := self._trace.stat().st_size) == self._size:
                return
            # Until the script has begun its trace, the file may yet be started afresh.
            run = self._run = self._run if self._run and self._run.log.graphs else Run(self._trace)
            self._size, found = size, [x for x in run.findings if x.severity == "warning" and self.is_new(x)]
        except (OSError, InputError):
            return  # The end of the run reports it.
        self._not_before = started + (time.monotonic() - started) / SHARE_OF_TIME
        if found:
            from ..render.findings import print_findings
            from ..render.terminal import console

            print_findings(out := console(stderr=True), run.log, found)
            out.print()
            self._shown.update(map(_key, found))
