"""Line breakpoints and stepping, through `sys.monitoring` or `sys.settrace`.

From Python 3.12 each other line is reported once and then costs nothing. Before, `sys.settrace` looks at each
call, but only while a line is wanted.
"""

from __future__ import annotations

import dis
import functools
import linecache
import os
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Sequence
from types import CodeType, FrameType
from typing import Any

from ..execute import settrace_pause
from ..record.sites import is_users_code
from .frames import is_shown

_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_monitoring: Any = getattr(sys, "monitoring", None)


def is_file(path: str, name: str) -> bool:
    """Whether `name`, a whole path or its end, is that of `path`."""
    return (os.sep + path).endswith(os.sep + name.lstrip(os.sep))


@functools.cache
def report_from_worker(file: str, line: int) -> None:
    print(
        f"hybridviz: a worker process passed the breakpoint at {os.path.basename(file)}:{line}. "
        "Only the main process pauses: for a DataLoader, set num_workers=0.",
        file=sys.stderr,
    )


class Lines:
    """Calls back before chosen lines of Python run.

    `arrived(frame, is_step)` is called before a line that is wanted, or that a step leads to.
    """

    def __init__(self, arrived: Callable[[FrameType, bool], None]) -> None:
        self._arrived = arrived
        self._places: Collection[tuple[str, int]] = ()
        self._frames: Collection[FrameType] = ()
        self._afterwards: Collection[FrameType] = ()
        self._origin: tuple[int, FrameType | None] = 0, None
        self._steps_in = self._is_on = False
        self._by_file: dict[str, frozenset[int]] = {}
        self._tracer = self._on_call  # One object, so that it can be recognized.

    def want(self, places: Collection[tuple[str, int]]) -> None:
        self._places, self._by_file = places, {}
        self._switch()

    def step(self, frames: Sequence[FrameType], into: bool = False, skipped: int = 0) -> None:
        """Also stop at the next line of one of `frames`, or with `into`, of any of the user's code.

        The innermost may be `skipped`. Once another thread has left them all, the main thread's stand in.
        """
        if frames or into or self._frames or self._steps_in:
            main = threading.main_thread()
            is_main = threading.current_thread() is main
            self._afterwards = [] if is_main or not frames else _stack_of(main.ident)
            self._frames, self._steps_in = [*frames[skipped:], *self._afterwards], into
            self._origin = threading.get_ident(), frames[-1] if frames else None
            self._switch()

    def follow_in_this_thread(self) -> None:
        """Before Python 3.12, a thread can only be traced at its own request."""
        if self._is_on and not _monitoring:
            sys.settrace(self._tracer)

    def _lines_in(self, file: str) -> frozenset[int]:
        if (found := self._by_file.get(file)) is None:
            paths = file, os.path.abspath(file), os.path.realpath(file)
            lines = (line for name, line in self._places if any(is_file(path, name) for path in paths))
            found = self._by_file[file] = frozenset(lines)
        return found

    def _is_stepped(self, frame: FrameType) -> bool:
        return frame in self._frames or (self._steps_in and is_users_code(frame.f_code))

    def reach(self, frame: FrameType) -> None:
        is_step, code, line = self._is_stepped(frame), frame.f_code, frame.f_lineno
        if frame in self._afterwards:
            thread, outermost = self._origin
            is_step = outermost not in _stack_of(thread)
        if (is_step or line in self._lines_in(code.co_filename)) and _is_start(code, line, frame.f_lasti):
            self._arrived(frame, is_step)

    def _switch(self) -> None:
        was_on, self._is_on = self._is_on, bool(self._places or self._frames or self._steps_in)
        if was_on or self._is_on:
            (self._switch_monitoring if _monitoring else self._switch_tracing)()

    def _switch_monitoring(self) -> None:
        tool, event = _monitoring.DEBUGGER_ID, _monitoring.events.LINE
        if _monitoring.get_tool(tool) is None:
            _monitoring.use_tool_id(tool, "hybridviz")
        _monitoring.register_callback(tool, event, self._on_line)
        _monitoring.set_events(tool, event if self._is_on else 0)
        _monitoring.restart_events()

    def _on_line(self, code: CodeType, line: int) -> object:
        may_step = (self._steps_in and is_users_code(code)) or any(x.f_code is code for x in self._frames)
        if not (may_step or line in self._lines_in(code.co_filename)):
            return _monitoring.DISABLE
        self.reach(sys._getframe(1))
        return None

    def _switch_tracing(self) -> None:
        for thread in sys._current_frames():
            for frame in _stack_of(thread):
                frame.f_trace = self._on_call(frame, "call", None)
        settrace_pause.tracer = self._tracer if self._is_on else None
        sys.settrace(settrace_pause.tracer)
        threading.settrace(settrace_pause.tracer)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        lines = self._by_file.get(file := frame.f_code.co_filename)
        is_wanted = self._lines_in(file) if lines is None else lines
        if is_wanted or ((self._frames or self._steps_in) and self._is_stepped(frame)):
            return self._on_event
        return None

    def _on_event(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            self.reach(frame)
        return self._on_event


def _stack_of(thread: int | None) -> list[FrameType]:
    top = sys._current_frames().get(thread or 0)
    return [frame for frame, _ in traceback.walk_stack(top) if is_shown(frame)] if top else []


@functools.lru_cache(maxsize=1024)
def _is_start(code: CodeType, line: int, offset: int) -> bool:
    """Python also reports a line on leaving its `with`, on finishing a long call, and in comprehensions."""
    if code.co_name in _COMPREHENSIONS and line == code.co_firstlineno:
        return False
    if linecache.getline(code.co_filename, line).lstrip().startswith(("for ", "while ", "async for ")):
        return True
    own = [each for each in dis.get_instructions(code) if each.positions and each.positions.lineno == line]
    own = [each for each in own if each.opname != "RESUME"]
    # A `finally` is compiled several times over.
    twins = (each for each in own if (each.opname, each.positions) == (own[0].opname, own[0].positions))
    return not own or offset in (each.offset for each in twins)
