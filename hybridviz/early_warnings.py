"""Finding each warning while the script is still going, so that a long run can be stopped."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError

if TYPE_CHECKING:  # The rules are imported while the script runs, not before it starts.
    from .diagnose import Finding
    from .runs import Run

SHARE_OF_TIME = 0.02  # the most that looking may take, since it competes with the script for cores
ALLOWANCE = 0.3  # seconds on top of that, as most warnings come from the first steps


class WarningWatch:
    """Diagnoses a growing trace from time to time, and reports each warning once."""

    def __init__(self, trace: Path) -> None:
        self._trace, self._size = trace, 0
        self._started, self._spent = time.monotonic(), 0.0
        self._given: set[Hashable] = set()
        self.run: Run | None = None

    def is_new(self, finding: Finding) -> bool:
        return finding.severity != "warning" or finding.identity not in self._given

    def new_warnings(self) -> list[Finding]:
        """Those that no earlier call gave. It does not look more often than its share of time allows."""
        from .runs import Run

        now = time.monotonic()
        if self._spent > ALLOWANCE + SHARE_OF_TIME * (now - self._started):
            return []
        try:
            if (size := self._trace.stat().st_size) == self._size:
                return []
            # Until the script has begun its trace, the file may yet be started afresh.
            self.run = self.run if self.run and self.run.log.graphs else Run(self._trace)
            found = [each for each in self.run.findings if each.severity == "warning" and self.is_new(each)]
        except (OSError, InputError):
            return []  # The end of the run reports it.
        self._size, self._spent = size, self._spent + time.monotonic() - now
        self._given.update(each.identity for each in found)
        return found

    def final_runs(self, others: list[Path]) -> list[Run]:
        """Once the script has ended: its run, of which only the rest is read, and those of its workers."""
        from .runs import Run

        with contextlib.suppress(InputError):
            if self.run and self.run.log.graphs:
                return [self.run, *Run.readable(others)]
        return Run.readable([self._trace, *others])
