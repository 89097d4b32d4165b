"""The writer of one process's log."""

from __future__ import annotations

import atexit
import itertools
import linecache
import os
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

from .. import events
from ..compat.dialect import dialect
from ..errors import Coded
from ..support.scopes import ThreadModes
from .sites import Site, here, site_of_error
from .step_clock import Clock

MAX_SOURCE_CHARACTERS = 2_000_000
T = TypeVar("T")


class Subject(Protocol):
    """Something that events cite by an id, such as a block, a parameter or a call."""

    def describe(self, id: int, recorder: Recorder) -> None: ...


class Call(Subject, Protocol):
    """A call of a block."""

    @property
    def layer_site(self) -> Site | None: ...


class Recorder:
    """Writes one process's trace file.

    Appends each event with one unbuffered write, so a killed process loses nothing.

    A worker's recorder leaves no file until it has something to say.
    """

    _numbers = itertools.count(1)

    def __init__(
        self,
        path: str | os.PathLike[str],
        target: str,
        values: bool = False,
        compare: bool = False,
        is_worker: bool = False,
        ignore: Sequence[str] = (),
    ) -> None:
        self.main_path = main = Path(path).absolute()
        self.path = main.with_name(f"{main.stem}.{os.getpid()}{main.suffix}") if is_worker else main
        self.target, self.number = target, next(self._numbers)
        self.watches_values, self.compares, self.ignore = values, compare, list(ignore)
        self.clock, self._told_step = Clock(self.tell_step), 0
        self.updates = self.batches = self.snapshots = self.modules = 0
        self.verdicts: list[Callable[[], None]] = []
        self.listener: Callable[[events.Event], None] | None = None  # told of each event, once written
        self.compared: Counter[int] = Counter()
        self._companions: dict[object, object] = {}
        self.calls: Counter[int] = Counter()
        self._file: int | None = None
        self._is_waiting = is_worker
        self._ids: weakref.WeakKeyDictionary[Site | Subject, int] = weakref.WeakKeyDictionary()
        self._counter = itertools.count(1)
        self._seen: set[Hashable] = set()
        self._lock = threading.RLock()
        if not is_worker:
            self._open()

    def _open(self) -> None:
        try:
            # A worker's trace is as private as that of its run.
            mode = self.main_path.stat().st_mode & 0o666 if self.main_path.exists() else 0o666
            self._file = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, mode)
        except OSError as error:
            self._give_up(error)
        rules = dialect.version, dialect.strict
        self._write(
            events.RunStarted(events.FORMAT_VERSION, self.target, *rules, self.watches_values, self.ignore)
        )

    def _open_as_worker(self) -> None:
        with self._lock:
            if self._is_waiting:
                self._open()
                self._is_waiting = False
                atexit.register(stop, self)
                if workers := sys.modules.get("multiprocessing.util"):  # Its forks skip `atexit`.
                    workers.Finalize(None, stop, (self,), exitpriority=0)

    def _give_up(self, error: OSError) -> None:
        """Failing to record must not fail the user's run."""
        self.abandon()
        with suppress(OSError, ValueError):
            print(f"hybridviz: recording to {self.path} stopped: {error.strerror}", file=sys.stderr)

    def abandon(self) -> None:
        """Write no more."""
        file, self._file, self._is_waiting = self._file, None, False
        if file is not None:
            with suppress(OSError):
                os.close(file)

    @property
    def is_writing(self) -> bool:
        return self._file is not None

    def emit(self, event: events.Event) -> None:
        if self._is_waiting:
            self._open_as_worker()
        if self._file is not None:
            self.tell_step()
            self._write(event)
            if self.listener is not None:
                self.listener(event)

    def tell_step(self) -> None:
        """Steps are too many to write, so one is named only when something is to be said of it."""
        if (clock := self.clock).step != self._told_step and self._file is not None:
            self._told_step = clock.step
            self._write(events.StepBegan(clock.step, clock.epoch, self.cite(clock.site)))

    def _write(self, event: events.Event) -> None:
        line = events.encode(event)
        try:
            while line and (file := self._file) is not None:
                line = line[os.write(file, line) :]
        except OSError as error:
            self._give_up(error)

    def new_id(self) -> int:
        return next(self._counter)

    def companion(self, kind: Callable[[Recorder], T]) -> T:
        """The one `kind(self)` that lives as long as this recorder."""
        try:
            return self._companions[kind]  # type: ignore[return-value]
        except KeyError:
            return self._companions.setdefault(kind, kind(self))  # type: ignore[return-value]

    def has_seen(self, key: Hashable) -> bool:
        return key in self._seen

    def is_first(self, key: Hashable) -> bool:
        first = key not in self._seen
        self._seen.add(key)
        return first

    def report_cap(self, what: str, limit: int) -> None:
        if self.is_first(("capped", what)):
            self.emit(events.Capped(what, limit))

    def knows(self, subject: Site | Subject) -> bool:
        return subject in self._ids

    def id_of(self, subject: Site | Subject) -> int:
        """The id of a site, block, parameter or frame, which is described to the log on first use."""
        with self._lock:
            known = self._ids.get(subject)
            if known is None:
                known = self._ids[subject] = self.new_id()
                try:
                    if isinstance(subject, Site):
                        self._describe_site(known, subject)
                    else:
                        subject.describe(known, self)
                except BaseException:  # A full stack, or an interrupt. No event may cite this id.
                    del self._ids[subject]
                    raise
            return known

    def subject_of(self, id: int) -> Any:
        with self._lock:
            return next(subject for subject, known in list(self._ids.items()) if known == id)

    def cite(self, subject: Site | Subject | None) -> int | None:
        return None if subject is None else self.id_of(subject)

    def _describe_site(self, id: int, site: Site) -> None:
        if not self.has_seen(("source", site.file)):
            text = "".join(linecache.getlines(site.file))
            if len(text) > MAX_SOURCE_CHARACTERS:
                self.report_cap("characters of an embedded source file", MAX_SOURCE_CHARACTERS)
            self.emit(events.SourceRead(site.file, text[:MAX_SOURCE_CHARACTERS] or None))
            self._seen.add(("source", site.file))
        span = site.line, site.end_line, site.column, site.end_column
        self.emit(
            events.SiteCited(id, site.file, *span, site.function, self.cite(site.caller), site.in_library)
        )

    def knows_error(self, error: BaseException) -> bool:
        """Whether the runtime raised `error`, it passed through a block, or it is a full stack."""
        return isinstance(error, Coded | RecursionError) or "_noted" in vars(error)

    def note_error(self, error: BaseException, call: Call | None = None) -> int:
        """Describe an exception once, at the first chance, while the `call` that raised it is open."""
        noted: tuple[int, int] | None = vars(error).get("_noted")
        if noted and noted[0] == self.number:
            return noted[1]
        code, fields = (error.code, error.fields) if isinstance(error, Coded) else (None, {})
        classes = [cls.__name__ for cls in type(error).__mro__ if issubclass(cls, BaseException)]
        site, frame = self.cite(site_of_error(error) or here()), self.cite(call)
        # A loader's worker sends its errors on, and the parent does not know the worker's blocks.
        layer = vars(error).setdefault("_layer", call and call.layer_site)
        fields = {key: self._plain(value) for key, value in fields.items()}
        number = self.new_id()
        vars(error)["_noted"] = self.number, number
        try:
            earlier, text = error.__cause__, _text_of(error)
            cause = (
                self.note_error(earlier, call) if earlier is not None and self.knows_error(earlier) else None
            )
            told = number, classes[:-1], text, code, fields, site, frame, cause
            self.emit(events.ErrorRaised(*told, self.cite(layer)))
        except BaseException:
            del vars(error)["_noted"]
            raise
        return number

    def _plain(self, value: Any) -> object:
        if isinstance(value, list | tuple):
            return [self._plain(item) for item in value]
        return self.id_of(value) if isinstance(value, Site) or hasattr(value, "describe") else value

    def take_stock(self) -> None:
        """Give the verdicts that wait for the end of a run, or of a notebook's cell."""
        for verdict in self.verdicts:
            verdict()

    def close(self) -> None:
        self.take_stock()
        if self.is_writing:
            self.emit(events.CallsCounted([list(pair) for pair in self.calls.items()]))
            self.emit(events.RunFinished(self.calls.total() + self.updates + self.batches))
        self.abandon()


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<the exception's __str__ failed>"


class _Pausing(ThreadModes):
    is_paused = False


_pausing = _Pausing()
_recorders: list[Recorder] = []
on_fork: list[Callable[[], None]] = []  # Each forgets what belongs to the parent's log.


def current() -> Recorder | None:
    return _recorders[-1] if _recorders and not _pausing.is_paused else None


def is_paused() -> bool:
    return _pausing.is_paused


def paused() -> AbstractContextManager[None]:
    """A scope in which this thread records nothing."""
    return _pausing.using(is_paused=True)


def start(
    path: str | os.PathLike[str],
    target: str,
    values: bool = False,
    compare: bool = False,
    is_worker: bool = False,
    ignore: Sequence[str] = (),
) -> Recorder:
    _recorders.append(Recorder(path, target, values, compare, is_worker, ignore))
    return _recorders[-1]


def stop(recorder: Recorder) -> None:
    if recorder in _recorders:
        _recorders.remove(recorder)
        recorder.close()


def _leave_parents_file() -> None:
    inherited = _recorders.copy()
    _recorders.clear()
    for recorder in inherited:
        recorder.abandon()
    if inherited:
        last = inherited[-1]
        for forget in on_fork:
            forget()
        start(last.main_path, last.target, last.watches_values, last.compares, True, last.ignore)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_parents_file)
