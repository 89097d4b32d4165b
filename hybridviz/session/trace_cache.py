"""The cache folder: where traces go by default, and which run was the last."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import tempfile
import time
from pathlib import Path

from runtime.core.support import cache_folder

from ..errors import InputError

SUFFIX = ".hvtrace"
KEPT_TRACES = 20
KEPT_BYTES = 500 << 20
_START = b'{"e":"run.started"'
_WEEK = 7 * 24 * 3600


def folder() -> Path:
    wanted = cache_folder.folder()
    if wanted.is_dir() and os.access(wanted, os.W_OK):
        return wanted
    # A read-only home must not stop a run. Only this process will find what goes here.
    os.environ["HYBRIDVIZ_CACHE"] = tempfile.mkdtemp(prefix="hybridviz-")
    return folder()


def new_trace(target: str) -> Path:
    """An empty file that no other run has, and no other account can read. Old traces make room for it."""
    home = folder()
    _prune(home)
    stem = re.sub(r"[^\w-]", "_", Path(target).stem)[:40]
    trace = home / f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}{SUFFIX}"
    with contextlib.suppress(OSError):  # Whoever writes to it will report that.
        cache_folder.write(trace, b"")
    return trace


def _prune(home: Path) -> None:
    """A run's own trace and those of its workers stay or go together."""
    runs: dict[str, list[tuple[Path, os.stat_result]]] = {}
    for path in sorted(home.glob(f"*{SUFFIX}"), key=lambda each: len(each.name)):
        with contextlib.suppress(OSError):  # Another run may be pruning too.
            found = path, path.stat()
            runs.setdefault(path.name.partition(".")[0], []).append(found)
    total = 0
    for index, files in enumerate(sorted(runs.values(), key=lambda each: -each[0][1].st_mtime)):
        total += sum(status.st_size for _, status in files)
        if index and (index >= KEPT_TRACES or total > KEPT_BYTES) and not _may_be_in_use(*files[0]):
            for path, _ in files:
                with contextlib.suppress(OSError):
                    path.unlink()


def _may_be_in_use(path: Path, status: os.stat_result) -> bool:
    """A long run writes nothing for hours, so an unfinished trace is given a week."""
    with contextlib.suppress(OSError), path.open("rb") as stream:
        stream.seek(max(status.st_size - 32, 0))
        is_finished = b"run.finished" in stream.read()
        return time.time() - status.st_mtime < (60 if is_finished else _WEEK)
    return False


def claim(trace: Path, header: bytes = b"") -> None:
    """Start `trace` afresh as the last run's, unless it is a file of another kind."""
    try:
        if trace.is_file():
            with trace.open("rb") as stream:
                if not _START.startswith(stream.read(len(_START))):
                    raise InputError(f"{trace} is not a trace, so it will not be overwritten")
        trace.write_bytes(header)
    except OSError as error:
        # A wrong path is a wrong call. A full disk must not stop the run, and the recorder will report it.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise InputError(f"cannot record to {trace}: {error.strerror}") from None
    remember(trace)


def remember(trace: Path) -> None:
    with contextlib.suppress(OSError):
        pending = folder() / f"last.{os.getpid()}"
        cache_folder.write(pending, os.fsencode(trace.resolve()))
        pending.replace(folder() / "last")


def last_trace() -> Path:
    try:
        trace = Path(os.fsdecode((folder() / "last").read_bytes()))
    except OSError:
        raise InputError("there is no last run; name a script, a trace or a -symbol.json file") from None
    if not trace.exists():
        raise InputError(f"the trace of the last run, {trace}, is gone; run the script again")
    return trace


def children_of(trace: Path) -> list[Path]:
    """The traces that the script's own child processes wrote."""
    pattern = re.compile(re.escape(trace.stem) + r"\.\d+" + re.escape(trace.suffix))
    try:
        return sorted(path for path in trace.parent.iterdir() if pattern.fullmatch(path.name))
    except OSError:  # The script may have removed the folder.
        return []
