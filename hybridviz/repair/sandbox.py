"""One run of the script in a mirror of its folder. See `_hybridviz_overlay` for what lies outside that."""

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

from runtime.core import events

from ..diagnose import Finding
from ..errors import InputError
from ..runs import Run
from ..session.launch import Script
from ..session.settings import Settings
from .files import Changes

MAX_COPIED_BYTES = 64 << 20
MAX_COPIED_FILE = 4 << 20
MAX_ENTRIES = 5000
_NEVER_MIRRORED = frozenset({".git", ".hg", "__pycache__", "node_modules"})


@dataclass
class Outcome:
    """`status` is None if the run was stopped. `progress` counts the calls of models and the steps."""

    status: int | None
    findings: list[Finding]
    progress: int
    seconds: float
    run: Run
    real: Callable[[str], Path]  # from a path that it saw to the user's file
    refusal: str = ""


def _mirror(source: Path, target: Path, changed: Sequence[Path]) -> None:
    """Small files are copied. The rest is linked, and copied only if the script writes to it."""
    room, entries, folders = MAX_COPIED_BYTES, 0, deque([source])
    while folders:
        folder = folders.popleft()
        (twin := target / folder.relative_to(source)).mkdir(parents=True, exist_ok=True)
        for entry in (each for each in os.scandir(folder) if each.name not in _NEVER_MIRRORED):
            path, entries = Path(entry.path), entries + 1
            is_needed = any(each.is_relative_to(path) for each in changed)
            is_own = entry.is_dir(follow_symlinks=False) and not (path / "pyvenv.cfg").exists()
            size = entry.stat().st_size if entry.is_file() else None
            if target.is_relative_to(path) or (twin / entry.name).exists():
                continue
            if is_own and (is_needed or entries < MAX_ENTRIES) and os.access(path, os.R_OK | os.X_OK):
                folders.append(path)
            elif (
                size is not None
                and os.access(path, os.R_OK)
                and (entry.name.endswith(".py") or size <= min(room, MAX_COPIED_FILE))
            ):
                room -= size
                shutil.copy2(path, twin / entry.name)
            else:
                (twin / entry.name).symlink_to(path)


class Sandbox:
    def __init__(self, command: Sequence[str], settings: Settings) -> None:
        self._command, self._settings, self._cwd = list(command), settings, Path.cwd()
        self._script = None if command[0] == "-m" else Path(command[0]).resolve()
        if self._script and not self._script.exists():
            raise InputError(f"cannot open {command[0]}: no such file")
        self._roots = [self._cwd]
        if self._script and not self._script.is_relative_to(self._cwd):
            self._roots.append(self._script.parent)

    def can_edit(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self._roots) and "site-packages" not in path.parts

    @contextlib.contextmanager
    def _scratch(self, changes: Changes) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="hybridviz-fix-", ignore_cleanup_errors=True) as name:
            scratch = Path(name).resolve()
            (scratch / "tmp").mkdir()
            for root in self._roots:
                _mirror(root, _shadow(scratch, root), [*changes.new, *filter(None, [self._script])])
            for path, content in changes.new.items():
                _shadow(scratch, path).unlink(missing_ok=True)
                _shadow(scratch, path).write_bytes(content)
            yield scratch

    def run(self, changes: Changes, should_stop: Callable[[Run, float], bool]) -> Outcome:
        """`should_stop` is asked from time to time, with the run so far and its seconds."""
        with self._scratch(changes) as scratch:
            command = [str(_shadow(scratch, self._script))] if self._script else self._command
            script = Script(command, dataclasses.replace(self._settings, trace=scratch / "trial.hvtrace"))
            variables = script.environment(overlay=str(scratch), roots=list(map(str, self._roots)))
            variables |= {"TMPDIR": str(scratch / "tmp"), "MPLBACKEND": "Agg", "PYTHONDONTWRITEBYTECODE": "1"}
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            child = script.start(
                env=variables, cwd=_shadow(scratch, self._cwd), start_new_session=True, **quiet
            )
            started = time.monotonic()
            try:
                status = _wait(child, lambda: should_stop(Run(script.trace), time.monotonic() - started))
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
            seconds, run = time.monotonic() - started, Run(script.finish(status or 0).trace)
            findings = [each for each in run.findings if each.severity != "note"]
            refusal = scratch / "refused"
            counted = run.log.events_of(events.RunFinished)
            progress = counted[-1].progress if counted else 0
            run.log.is_finished = True  # Its file is about to go.

            def real(file: str) -> Path:
                return Path(file.removeprefix(str(scratch / "files")))

            return Outcome(
                status,
                findings,
                progress,
                seconds,
                run,
                real,
                refusal.read_text() if refusal.exists() else "",
            )


def _shadow(scratch: Path, path: Path) -> Path:
    return scratch / "files" / path.relative_to(path.anchor)


def _wait(child: subprocess.Popen[bytes], should_stop: Callable[[], bool]) -> int | None:
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return child.wait(1.5)
        if should_stop():
            child.send_signal(signal.SIGUSR2)  # The shim closes the trace, and exits.
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(5)
            return None
