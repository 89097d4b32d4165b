"""The debugger's side of live debugging: the pipes to the script's gate, and the script's terminal."""

from __future__ import annotations

import codecs
import contextlib
import functools
import itertools
import json
import os
import re
import signal
import subprocess
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import psutil

from ..errors import InputError
from .launch import Script
from .settings import Settings

MAX_OUTPUT_LINES = 10_000
MAX_LINE_LENGTH = 10_000
_READS_PER_POLL = 64
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


@dataclass(frozen=True, eq=False)
class Pause:
    """Where and why the script is paused.

    `reason` is "step", "breakpoint", "interrupt", "error" or "end". With an `op`, that has just run.
    The numbers are ids in the log, but for the `depth` of blocks, the count of outermost `calls` and the
    training `step`. `stack` has the sites of Python's frames, innermost first. `trouble` is what the
    breakpoint's condition raised. At the end, the breakpoints that never stopped it are `missed`.
    """

    reason: str
    label: str = ""
    op: str = ""
    graph: int | None = None
    node: int | None = None
    site: int | None = None
    block: int | None = None
    depth: int = 0
    calls: int = 0
    step: int = 0
    stack: Sequence[int] = ()
    is_at_line: bool = False
    trouble: str = ""
    missed: Sequence[str] = ()

    @property
    def is_at_event(self) -> bool:
        return self.reason == "step" and not self.op and not self.is_at_line

    @property
    def is_in_python(self) -> bool:
        """Then a step goes by lines, since no op need ever come."""
        return self.is_at_line or self.reason == "interrupt"

    @property
    def is_at_nan(self) -> bool:
        return self.label.partition(" ")[0] == "nan"

    @property
    def can_go_on(self) -> bool:
        return self.reason not in ("error", "end")


class Output:
    """The latest lines, as a terminal would leave them: a progress bar is one line."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=MAX_OUTPUT_LINES)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._open, self._count, self.version = "", 0, 0

    def write(self, data: bytes) -> None:
        *whole, rest = (self._open + self._decoder.decode(data)).split("\n")
        self._lines.extend(map(_left_on_screen, whole))
        self._open = rest[rest.rstrip("\r").rfind("\r") + 1 :][-MAX_LINE_LENGTH:]
        self._count, self.version = self._count + len(whole), self.version + 1

    @property
    def lines(self) -> list[str]:
        dropped = self._count - len(self._lines)
        note = [f"({dropped:,} earlier lines are not kept)"] * bool(dropped)
        return [*note, *self._lines, *filter(None, [_left_on_screen(self._open)])]


def _left_on_screen(line: str) -> str:
    return _ESCAPES.sub("", line.rstrip("\r").rpartition("\r")[2][:MAX_LINE_LENGTH]).expandtabs()


class LiveScript:
    """A script that runs under the debugger. Nothing here blocks; `poll` takes in what has arrived.

    The script leads a session on a terminal of its own, so the system hangs it up even if we are killed.
    """

    def __init__(self, path: str, settings: Settings, breakpoints: list[dict[str, Any]]) -> None:
        if os.name != "posix":
            raise InputError(
                "debugging a script live needs Linux or macOS; run it first, and debug the trace"
            )
        self._script = Script([path], settings)
        self.trace, self.output = self._script.trace, Output()
        self.pause: Pause | None = None
        self.status: int | None = None  # negative for a signal
        self.is_interrupting = False
        self._unread, self._is_closed = b"", False
        self._numbers = itertools.count()
        self._waiting: dict[int, Callable[[dict[str, Any]], None]] = {}
        self._terminal, far_terminal = os.openpty()
        (far_commands, self._commands), (self._replies, far_replies) = os.pipe(), os.pipe()
        for end in (self._terminal, self._replies, self._commands):
            os.set_blocking(end, False)
        self._send(do="break", at=breakpoints)
        lines = [(each["names"][0], each["line"]) for each in breakpoints if each["kind"] == "line"]
        variables = self._script.environment(gate=[far_commands, far_replies], lines=lines)
        self._process = self._script.start(
            env=variables | {"TERM": "dumb"},
            stdin=far_terminal,
            pass_fds=(far_commands, far_replies),
            preexec_fn=functools.partial(os.login_tty, 0),
        )
        for end in (far_terminal, far_commands, far_replies):
            os.close(end)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_running(self) -> bool:
        return self.pause is None and self.status is None

    def poll(self) -> None:
        if self._is_closed:
            return
        status = self._process.poll()
        *lines, self._unread = (self._unread + _read(self._replies)).split(b"\n")
        if printed := _read(self._terminal):
            self.output.write(printed)
        for reply in map(json.loads, lines):
            if "paused" in reply:
                self.pause, self.is_interrupting = Pause(**reply["paused"]), False
            else:
                self._waiting.pop(reply["id"])(reply)
        if status is not None and self.status is None:
            self.pause, self.status = None, status
            self._script.finish(status)
            while self._waiting:
                self._waiting.popitem()[1]({"error": "the script has ended"})

    @property
    def is_asked(self) -> bool:
        return bool(self._waiting)

    def resume(self, until: str | None = None, depth: int = 0, step: int = 0) -> None:
        """`until` is the next "event", "phase" or "call", "over" or "out" of a block at `depth`, or a "step".

        In Python's terms it is the next "line", that or a line "into" a call, or the "return" to a caller.
        """
        self.pause = None
        self._send(do="resume", until=until, depth=depth, step=step)

    def run_to(self, number: int, unit: str = "step") -> None:
        """Pause where that training "step" or "epoch" begins, whether it is running or paused now."""
        if self.pause:
            self.resume(unit, step=number)
        else:
            self._send(do="aim", until=unit, step=number)
            self._signal(signal.SIGURG)

    def abandon_question(self) -> None:
        """Interrupt what the prompt is running. `SIGINT` would reach the script itself."""
        if self.pause and self._waiting:
            self._process.send_signal(signal.SIGURG)

    def set_breakpoints(self, breakpoints: list[dict[str, Any]]) -> None:
        self._send(do="break", at=breakpoints)
        self._signal(signal.SIGURG)

    def set_watches(self, watches: Mapping[str, str]) -> None:
        """By its label in History, the name of each block, node or parameter."""
        self._send(do="watch", names=list(watches.items()))
        self._signal(signal.SIGURG)

    def interrupt(self) -> None:
        """Pause it. If it has not answered the last such request, send it Ctrl-C."""
        if self.is_interrupting:
            self._signal(signal.SIGINT)
        else:
            self.is_interrupting = True
            self._send(do="interrupt")
            self._signal(signal.SIGURG)

    def ask(self, on_answer: Callable[[dict[str, Any]], None], **question: object) -> None:
        if self.pause is None:
            raise InputError("the script is not paused")
        number = next(self._numbers)
        self._waiting[number] = on_answer
        self._send(id=number, **question)

    def type(self, line: str) -> None:
        """Give a line to its standard input."""
        with contextlib.suppress(OSError):
            os.write(self._terminal, line.encode() + b"\n")

    def close(self) -> None:
        """End it, and whatever it started. One that has only its exit left gets to flush its files."""
        if self._is_closed:
            return
        descendants = self._descendants()  # First, while they still have it for a parent.
        if self.pause and not self.pause.can_go_on:
            self.resume()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(2)
        self._is_closed = True
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        for each in descendants:  # Some may have left its group.
            with contextlib.suppress(psutil.Error):
                each.kill()
        for end in (self._terminal, self._commands, self._replies):
            os.close(end)
        self._process.wait()

    def _descendants(self) -> list[psutil.Process]:
        try:
            return (
                [] if self._process.poll() is not None else psutil.Process(self.pid).children(recursive=True)
            )
        except psutil.Error:
            return []

    def _signal(self, number: int) -> None:
        if self.is_running:
            self._process.send_signal(number)

    def _send(self, **command: object) -> None:
        with contextlib.suppress(BrokenPipeError, BlockingIOError):  # It has died, which `poll` reports.
            os.write(self._commands, json.dumps(command).encode() + b"\n")


def _read(end: int) -> bytes:
    chunks: list[bytes] = []
    with contextlib.suppress(OSError):  # Nothing is waiting, or the far end has closed.
        while len(chunks) < _READS_PER_POLL and (chunk := os.read(end, 1 << 16)):
            chunks.append(chunk)
    return b"".join(chunks)
