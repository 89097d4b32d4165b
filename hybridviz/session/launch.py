"""Running a script as a real child process, in which `import mxnet` is our runtime."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

from runtime.core import events

from ..errors import InputError
from . import trace_cache
from .settings import Settings

SHIM = Path(__file__).parent / "shim"
LOOK_EVERY = 2.0  # seconds
_PR_SET_PDEATHSIG = 1
_FORWARDED = ("SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2")


@dataclass(frozen=True)
class Outcome:
    """How a script ended. A negative `status` is the signal that ended it."""

    trace: Path
    status: int
    other_traces: list[Path]


class Script:
    """A script to launch and record.

    `command` is what would follow `python`: a script, or `-m` and a module.
    """

    def __init__(self, command: Sequence[str], settings: Settings) -> None:
        self.command, self.settings = [*command, *settings.arguments], settings
        self.target = " ".join(command)
        if command[0] != "-m" and not os.path.exists(command[0]):
            raise InputError(f"cannot open {command[0]}: no such file")
        self.trace = (settings.trace or trace_cache.new_trace(command[-1])).absolute()
        self._claim_trace()

    def _claim_trace(self) -> None:
        """Start the file, so that a script which records nothing still leaves a trace of its own."""
        started = events.RunStarted(
            events.FORMAT_VERSION,
            self.target,
            self.settings.mxnet,
            self.settings.strict,
            self.settings.values,
            list(self.settings.ignore),
        )
        self._header = events.encode(started)
        trace_cache.claim(self.trace, self._header)
        self._earlier = {path: path.stat().st_mtime_ns for path in trace_cache.children_of(self.trace)}

    def environment(self, **more: object) -> dict[str, str]:
        """`more` joins the settings that the shim reads."""
        passed = "mxnet", "strict", "values", "compare", "gpu_as_cpu", "tf32", "ignore"
        chosen = {key: getattr(self.settings, key) for key in passed}
        settings = {
            "launcher": os.getpid(),
            "trace": str(self.trace),
            "target": self.target,
            **chosen,
            **more,
        }
        variables = os.environ | {"HYBRIDVIZ_RUN": json.dumps(settings)}
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SHIM), os.environ.get("PYTHONPATH")]))
        # NumPy's idle threads would spin for 2²⁸ cycles after each product, on cores that our kernels need.
        variables.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
        if self.command[:2] == ["-m", "pytest"]:
            plugins = [os.environ.get("PYTEST_PLUGINS"), "_hybridviz_pytest"]
            variables["PYTEST_PLUGINS"] = ",".join(filter(None, plugins))
        return variables

    def start(self, **options: Any) -> subprocess.Popen[bytes]:
        """`options` are Popen's."""
        defaults: dict[str, Any] = {"env": self.environment(), "close_fds": "pass_fds" in options}
        return subprocess.Popen([sys.executable, *self.command], **defaults | options)

    def finish(self, status: int) -> Outcome:
        if status >= 0 and self.trace.is_file() and self.trace.stat().st_size == len(self._header):
            with contextlib.suppress(OSError), self.trace.open("ab") as stream:
                stream.write(events.encode(events.RunFinished()))
        others = [
            p for p in trace_cache.children_of(self.trace) if p.stat().st_mtime_ns != self._earlier.get(p)
        ]
        return Outcome(self.trace, status, others)

    def run(self, meanwhile: Callable[[], None] | None = None, **options: Any) -> Outcome:
        """Run to the end on our own standard streams, passing on the signals that we are sent.

        `meanwhile` is called at once, and then from time to time.
        """
        child = self.start(preexec_fn=dying_with_us(), **options)

        def forward(number: int, frame: FrameType | None) -> None:
            if not (number in (signal.SIGINT, getattr(signal, "SIGQUIT", None)) and _is_in_foreground()):
                child.send_signal(number)

        numbers = [getattr(signal, name) for name in _FORWARDED if hasattr(signal, name)]
        handlers = {number: signal.signal(number, forward) for number in numbers}
        try:
            while meanwhile:
                meanwhile()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return self.finish(child.wait(LOOK_EVERY))
            return self.finish(child.wait())
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)


def dying_with_us() -> Callable[[], object] | None:
    """SIGKILL cannot be passed on, so Linux is asked to send the script one when we are gone."""
    if sys.platform != "linux":
        return None
    import ctypes

    return functools.partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGKILL))


def _is_in_foreground() -> bool:
    """A terminal sends Ctrl-C to its whole foreground group, and the script must not get it twice."""
    try:
        with open("/dev/tty", "rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except (OSError, AttributeError):
        return os.name == "nt"
