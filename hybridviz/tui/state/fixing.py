"""A search for a repair, on a thread of its own. It reads only the traces of its own runs."""

from __future__ import annotations

import shlex
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import InputError
from ...schema import events
from ...session.settings import Settings

if TYPE_CHECKING:
    from ...repair import Repair


def command_for(started: events.RunStarted) -> str:
    """What repairs the script that a trace was recorded from."""
    options = ["--mxnet", started.mxnet] * (started.mxnet != "1.9") + ["--strict"] * started.strict
    target = started.target
    return shlex.join(["hybridviz", "fix", *options, *(target.split() if target[:3] == "-m " else [target])])


class Fixing:
    """A running search. `told` is its progress; it ends with a `repair`, or a `verdict` on why not."""

    def __init__(self, script: Path, settings: Settings, seconds: float) -> None:
        from ...repair import Search

        self.told: list[str] = []
        self.repair: Repair | None = None
        self.verdict, self.is_cancelled = "", False
        self._search, self._started = (
            Search([str(script)], settings, seconds, self.told.append),
            time.monotonic(),
        )
        # No daemon: on quitting, it must get to end its trial and remove the copy.
        self._thread = threading.Thread(target=self._work, name="fix")
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def cancel(self) -> None:
        self.is_cancelled = True
        self._search.cancel()

    def _work(self) -> None:
        try:
            self.verdict = self._find()
        except (InputError, OSError) as error:
            self.verdict = f"Cannot repair it: {error}"
        except Exception as error:  # A traceback from this thread would be written over the screen.
            self.verdict = f"This is a bug in hybridviz, not in your code: {error!r}"

    def _find(self) -> str:
        search = self._search
        self.told.append("the script as it is on disk")
        start = search.first_run()
        if not start.findings:
            if problem := start.refusal or (start.status and f"it exits with status {start.status}"):
                return f"Cannot repair it: {problem}, and there is no finding."
            when = f"in its first {start.seconds:.0f} s" if start.status is None else "before it ended"
            return f"Nothing to repair: no error or warning {when}."
        self.told += [f"    {each}" for each in start.findings]
        repair = search.repair(start)
        if repair and not self.is_cancelled:  # A trial that was cut short proves nothing.
            self.repair = repair
            return ""
        if search.is_out_of_time:
            return "No edit is proved: time ran out. `:fix SECONDS` gives it more."
        return (
            f"No edit is proved, of {search.trials} tried." if search.trials else "There is no edit to try."
        )
