"""Runs a trial of the script in a copy-on-write file system, which `_hybridviz_overlay` describes."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..diagnose import UNEXPLAINED, Finding
from ..errors import InputError
from ..runs import Run
from ..schema import events
from ..session.launch import Script, dying_with_us
from ..session.settings import Settings
from ..session.shim._hybridviz_overlay import Twin
from .files import Changes

MAX_COPIED_BYTES = 64 << 20
MAX_COPIED_FILE = 4 << 20
MAX_ENTRIES = 5000
ASK_EVERY = 0.2  # seconds
TIME_TO_CLOSE = 3.0  # seconds that a stopped script gets to finish its trace


@dataclass
class Outcome:
    """The result of one trial.

    `status` is None if the run was stopped. `progress` counts calls of models, batches and steps.
    """

    status: int | None
    findings: list[Finding]
    progress: int
    seconds: float
    run: Run
    twin: Twin
    refusal: str = ""

    def real(self, file: str) -> Path:
        """The user's file, for a path that the run saw."""
        return Path(self.twin.name_of(file)).resolve()


def _copy_small_files(twin: Twin, root: Path) -> None:
    """Native code does not ask for a copy before it writes, so the nearest files get theirs beforehand."""
    room, entries, folders = MAX_COPIED_BYTES, 0, deque([str(root)])
    while folders and entries < MAX_ENTRIES:
        place = twin.locate(folder := folders.popleft(), "change")
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(folder))[: MAX_ENTRIES - entries]:
                entries += 1
                if entry.name == "__pycache__":
                    os.unlink(os.path.join(place, entry.name))
                elif entry.is_dir(follow_symlinks=False):
                    is_tools = entry.name[0] == "." or Path(entry, "pyvenv.cfg").exists()
                    folders += [] if is_tools or twin.is_exempt(entry.path) else [entry.path]
                elif entry.is_file(follow_symlinks=False) and os.access(entry, os.R_OK):
                    size = entry.stat().st_size
                    if size <= min(room, MAX_COPIED_FILE):
                        room -= size
                        twin.locate(entry.path, "change")


class Sandbox:
    """Runs a script with edits, leaving the user's files as they are."""

    def __init__(self, command: Sequence[str], settings: Settings) -> None:
        self._command, self._settings = list(command), settings
        self._script = None if command[0] == "-m" else Path(command[0]).resolve()
        if self._script and not self._script.exists():
            raise InputError(f"cannot open {command[0]}: no such file")
        self._roots = {Path.cwd(), self._script.parent if self._script else Path.cwd()}

    @contextlib.contextmanager
    def _twin(self, changes: Changes) -> Iterator[Twin]:
        twin = Twin(os.path.realpath(tempfile.mkdtemp(prefix="hybridviz-fix-")))
        try:
            twin.start()
            for root in self._roots:
                _copy_small_files(twin, root)
            for path, content in changes.new.items():
                (copy := Path(twin.locate(str(path), "name"))).unlink()
                copy.write_bytes(content)
            yield twin
        finally:
            shutil.rmtree(twin.scratch, ignore_errors=True)

    def run(self, changes: Changes, should_stop: Callable[[Path, float], bool]) -> Outcome:
        """`should_stop` is asked from time to time, with the trace and the seconds so far."""
        with self._twin(changes) as twin:
            command = [twin.locate(str(self._script), "change")] if self._script else self._command
            script = Script(
                command, dataclasses.replace(self._settings, trace=Path(twin.scratch, "trial.hvtrace"))
            )
            variables = script.environment(overlay=twin.scratch)
            variables |= {
                "TMPDIR": f"{twin.scratch}/tmp",
                "MPLBACKEND": "Agg",
                "PYTHONDONTWRITEBYTECODE": "1",
            }
            started = time.monotonic()
            child = script.start(
                env=variables,
                cwd=twin.locate(os.getcwd(), "change"),
                start_new_session=True,
                preexec_fn=dying_with_us(),
                **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL),
            )
            try:
                status = _wait(child, lambda: should_stop(script.trace, time.monotonic() - started))
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
            seconds, ended = time.monotonic() - started, script.finish(status or 0)
            return _outcome(status, seconds, [Run(ended.trace), *Run.readable(ended.other_traces)], twin)


def _outcome(status: int | None, seconds: float, runs: list[Run], twin: Twin) -> Outcome:
    """The findings are those of the first process with a diagnosis: the script may only start another."""
    loud = {run: [each for each in run.findings if each.severity != "note"] for run in runs}
    run = next((run for run in runs if any(each.code != UNEXPLAINED for each in loud[run])), runs[0])
    own, *others = (sum(x.progress for x in each.log.events_of(events.RunFinished)) for each in runs)
    progress = own or max(others, default=0)  # A loader's workers run ahead, and may be ended at any point.
    run.log.is_finished = True  # Its file is about to go.
    refusal = Path(twin.refusal).read_text() if os.path.exists(twin.refusal) else ""
    return Outcome(status, loud[run], progress, seconds, run, twin, refusal)


def _wait(child: subprocess.Popen[bytes], should_stop: Callable[[], bool]) -> int | None:
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return child.wait(ASK_EVERY)
        if should_stop():
            child.send_signal(signal.SIGUSR2)  # The shim closes the trace, and exits.
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(TIME_TO_CLOSE)
            return None
