"""Where the events come from: a trace, read a little at a time, and the script that may be writing it."""

from __future__ import annotations

import gc
import os
import time
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ...replay import Reader
from ...schema import events
from ...session import targets
from ...session.live import LiveScript
from ...session.settings import Settings
from .breakpoints import Breakpoint
from .index import Index

_BATCH = 200
_LARGE = 10_000


class Feed:
    """Reads a trace in slices. If reading stops early, `trouble` says why, and what was read stays."""

    def __init__(
        self, kind: targets.Kind, path: Path, settings: Settings, breakpoints: Sequence[Breakpoint] = ()
    ) -> None:
        self.live: LiveScript | None = None
        if kind == "script":
            self.live = LiveScript(str(path), settings, [each.for_gate() for each in breakpoints])
        self.trace = self.live.trace if self.live else targets.trace_of(str(path), settings)
        self._reader = Reader(self.trace)
        self.index = Index(self._reader.log)
        self.trouble, self.is_caught_up = "", False
        self._reader.poll(1)
        if not self._reader.log.items:  # It was cut within its first line.
            self._reader.log.add(events.RunStarted(events.FORMAT_VERSION, str(path), settings.mxnet, False))
        self.index.extend()

    @property
    def progress(self) -> float:
        try:
            return min(self._reader.offset / os.path.getsize(self.trace), 1.0)
        except (OSError, ZeroDivisionError):
            return 1.0

    def pump(self, seconds: float) -> bool:
        """Read for at most about that long. True if the log grew."""
        if self.live:
            self.live.poll()  # First, so that whatever led to a pause is in the file by now.
        before, deadline = self.index.log.count, time.perf_counter() + seconds
        self.is_caught_up = bool(self.trouble)
        while not self.is_caught_up and time.perf_counter() < deadline:
            try:
                self.is_caught_up = self._reader.poll(_BATCH) < _BATCH
            except InputError as error:
                self.trouble, self.is_caught_up = str(error), True
            self.index.extend()
        if self.index.log.count > before and self.index.last > _LARGE:
            gc.freeze()  # Or the collector would stall for seconds, walking a log that stays alive.
        return self.index.log.count > before

    def close(self) -> None:
        if self.index.last > _LARGE:
            gc.unfreeze()
        if self.live:
            self.live.close()
