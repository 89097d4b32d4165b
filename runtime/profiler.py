"""`mx.profiler`: the time of each op and gradient, as a table or as a trace for Chrome and Perfetto.

It sees the thread that started it. While it runs, graphs go op by op, without fused kernels.
"""

from __future__ import annotations

import atexit
import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from .core.errors import AssertedArgument, BadArgument, suggestion
from .core.execute.observers import OpObserver, observer, observing
from .core.formats.files import replacing
from .core.ir.op import Op

__all__ = [
    "Counter",
    "Domain",
    "Event",
    "Frame",
    "Marker",
    "Task",
    "dump",
    "dump_profile",
    "dumps",
    "pause",
    "profiler_set_config",
    "profiler_set_state",
    "resume",
    "scope",
    "set_config",
    "set_state",
]

MAX_EVENTS = 200_000  # in the trace; the table counts them all
_OP_SWITCHES = "profile_all", "profile_symbolic", "profile_imperative"
_DEFAULTS: dict[str, Any] = {
    "filename": "profile.json",
    "profile_all": False,
    "profile_symbolic": True,
    "profile_imperative": True,
    "continuous_dump": True,
}
# Totals are always kept, and there is no memory pool or C API to watch.
_WITHOUT_EFFECT = """aggregate_stats dump_period gpu_memory_profile_filename_prefix profile_api
profile_memory profile_process"""
_COLUMNS = "Count", "Total", "Min", "Max", "Avg"


class _Profile:
    def __init__(self) -> None:
        self.config = dict(_DEFAULTS)
        self.is_running = self.is_paused = self.is_unsaved = False
        self.events: list[dict[str, object]] = []
        self.dropped = 0
        self.totals: dict[str, dict[str, dict[str, float]]] = {}
        self.scope = ""
        self._watcher: OpObserver | None = None  # the debugger's, which must still be told
        self._replaced: OpObserver | None = None

    def switch(self, running: bool, paused: bool = False) -> None:
        self.is_running, self.is_paused = running, paused
        self._idle_since = time.perf_counter()  # A gradient is timed from the end of the op before it.
        if observing.observer is self:
            observing.observer = self._replaced
        if running and not paused and any(self.config[each] for each in _OP_SWITCHES):
            self._watcher, self._replaced, observing.observer = observer(), observing.observer, self

    def ran(self, op: Op, *details: Any) -> None:
        self.took("operator", self.scope + op.name, details[-1])
        if self._watcher:
            self._watcher.ran(op, *details)
        self._idle_since = time.perf_counter()

    def differentiated(self, op: Op, *details: Any) -> None:
        self.took("operator", f"{self.scope}_backward_{op.name}", time.perf_counter() - self._idle_since)
        if self._watcher:
            self._watcher.differentiated(op, *details)
        self._idle_since = time.perf_counter()

    def note(self, category: str, name: str, phase: str, ago: float = 0, **fields: object) -> bool:
        if not self.is_running or self.is_paused:
            return False
        self.is_unsaved = True
        if len(self.events) < MAX_EVENTS:
            place = {
                "ts": (time.perf_counter() - ago) * 1e6,
                "pid": os.getpid(),
                "tid": threading.get_native_id(),
            }
            self.events.append({"name": name, "cat": category, "ph": phase, **place, **fields})
        else:
            self.dropped += 1
        return True

    def took(self, category: str, name: str, seconds: float) -> None:
        if self.note(category, name, "X", seconds, dur=seconds * 1e6):
            ms, rows = seconds * 1e3, self.totals.setdefault(category, {})
            row = rows.get(name, {"Count": 0, "Total": 0, "Min": ms, "Max": ms})
            count, total = row["Count"] + 1, row["Total"] + ms
            rows[name] = dict(
                zip(_COLUMNS, (count, total, min(row["Min"], ms), max(row["Max"], ms), total / count))
            )


_profile = _Profile()


def _choose(argument: str, given: str, *choices: str) -> None:
    if given not in choices:
        raise AssertedArgument(f"{argument} must be one of {choices}, not {given!r}", argument=argument)


def set_config(**kwargs: object) -> None:
    """Set `filename`. Ops are timed unless `profile_all`, `_symbolic` and `_imperative` are all off."""
    known = [*_DEFAULTS, *_WITHOUT_EFFECT.split()]
    if stray := next((name for name in kwargs if name not in known), None):
        raise BadArgument(f"the profiler has no setting {stray!r}.{suggestion(stray, known)}", argument=stray)
    _profile.config = _DEFAULTS | kwargs


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    _choose("state", state, "run", "stop")
    _profile.switch(state == "run")


def pause(profile_process: str = "worker") -> None:
    _profile.switch(_profile.is_running, paused=True)


def resume(profile_process: str = "worker") -> None:
    _profile.switch(_profile.is_running)


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Write every event so far to the configured file. With `finished`, also stop."""
    trace = {"traceEvents": _profile.events, "otherData": {"droppedEvents": _profile.dropped}}
    with replacing(_profile.config["filename"]) as stream:
        stream.write(json.dumps(trace).encode())
    _profile.is_unsaved = False
    if finished:
        _profile.switch(False)


@atexit.register
def _dump_the_rest() -> None:
    if _profile.is_unsaved and _profile.config["continuous_dump"]:
        dump()


def dumps(reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False) -> str:
    """The count and the milliseconds of each op, task, frame and event."""
    _choose("format", format, "table", "json")
    _choose("sort_by", sort_by, *map(str.lower, _COLUMNS))
    totals = {
        category: dict(sorted(rows.items(), key=lambda row: row[1][sort_by.title()], reverse=not ascending))
        for category, rows in _profile.totals.items()
    }
    if reset:
        _profile.totals = {}
    if format == "json":
        return json.dumps({"Time": totals, "Memory": {}, "Unit": {"Time": "ms", "Memory": "kB"}}, indent=4)
    lines = ["Profile Statistics:"]
    for category, rows in totals.items():
        lines += [
            "",
            f"{category:<40}{'Count':>10}" + "".join(f"{each + ' (ms)':>14}" for each in _COLUMNS[1:]),
        ]
        for name, row in rows.items():
            lines.append(
                f"{name:<40}{row['Count']:>10}" + "".join(f"{row[each]:14.4f}" for each in _COLUMNS[1:])
            )
    return "\n".join(lines) + "\n"


def profiler_set_config(mode: str = "symbolic", filename: str = "profile.json") -> None:
    set_config(filename=filename)


profiler_set_state, dump_profile = set_state, dump


@contextmanager
def scope(name: str = "<unk>:", append_mode: bool = True) -> Iterator[None]:
    """Put `name` before the names of the ops that run inside."""
    outer = _profile.scope
    _profile.scope = (outer if append_mode else "") + name.removesuffix(":") + ":"
    try:
        yield
    finally:
        _profile.scope = outer


class Domain:
    """A heading for tasks, frames, counters and markers."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name

    def new_task(self, name: str) -> Task:
        return Task(self, name)

    def new_frame(self, name: str) -> Frame:
        return Frame(self, name)

    def new_counter(self, name: str, value: int | None = None) -> Counter:
        return Counter(self, name, value)

    def new_marker(self, name: str) -> Marker:
        return Marker(self, name)


class _Member:
    def __init__(self, domain: Domain, name: str) -> None:
        self.domain, self.name = domain, name

    def __str__(self) -> str:
        return self.name


class Task(_Member):
    """A named span of time under `domain`, from `start` to `stop`."""

    _started: float | None = None

    def start(self) -> None:
        self._started = time.perf_counter()

    def stop(self) -> None:
        if self._started is not None:
            _profile.took(self.domain.name, self.name, time.perf_counter() - self._started)
        self._started = None


class Frame(Task):
    """A task that recurs, such as a batch."""


class Event(Task):
    """A task of no domain."""

    def __init__(self, name: str) -> None:
        super().__init__(Domain("event"), name)


class Marker(_Member):
    """A named instant in the trace, under `domain`."""

    def mark(self, scope: str = "process") -> None:
        _profile.note(
            self.domain.name, self.name, "i", s=scope[:1] if scope in ("global", "process") else "t"
        )


class Counter(_Member):
    """A number whose changes are in the trace."""

    def __init__(self, domain: Domain, name: str, value: int | None = None) -> None:
        super().__init__(domain, name)
        self.set_value(value or 0)

    def set_value(self, value: int) -> None:
        self._value = int(value)
        _profile.note(self.domain.name, self.name, "C", args={self.name: self._value})

    def increment(self, delta: int = 1) -> None:
        self.set_value(self._value + delta)

    def decrement(self, delta: int = 1) -> None:
        self.increment(-delta)

    def __iadd__(self, delta: int) -> Self:
        self.increment(delta)
        return self

    def __isub__(self, delta: int) -> Self:
        self.decrement(delta)
        return self
