"""Pauses a recorded process for the debugger, after an event or an op.

Commands and replies are JSON Lines on two inherited pipes. While the process runs, `SIGURG` says that a
command is waiting: unlike the user signals it is ignored by default, and scripts leave it alone.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from .. import events
from ..eager.tensor import Tensor
from ..ir.graph import Node
from ..ir.op import Op
from ..state import state
from ..watch import arrays
from ..watch.values import ValueWatch, statistics
from .breakpoints import Breakpoints, Place, frames_around
from .recorder import Recorder, current
from .sites import Site, here
from .subjects import Frame

_BOOKKEEPING = (
    events.SourceRead,
    events.SiteCited,
    events.Attached,
    events.CallsCounted,
    events.OpMeasured,
    events.RunFailed,
    events.RunFinished,
)


@dataclass
class _Stop:
    """What the debugger is told of a pause, and the arrays that only the gate knows of."""

    facts: dict[str, Any]
    operands: list[tuple[str, Tensor]] = field(default_factory=list)
    stack: list[FrameType] | None = None


class Gate:
    def __init__(self, recorder: Recorder, commands: int, replies: int) -> None:
        self._recorder, self._commands, self._replies = recorder, commands, replies
        self._pid, self._unread = os.getpid(), b""
        self._breakpoints = Breakpoints()
        self._until: str | None = None
        self._depth = 0
        self._outermost: Frame | None = None
        self._due: str | None = None  # a breakpoint that was hit where the log is not yet whole
        self._has_run_ops = False
        self._turn = threading.Lock()  # A thread that cannot have it goes on, so pausing never deadlocks.
        recorder.listener, type(state).observer = self._after, self
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGURG, self._on_signal)
        self._on_signal()

    # What the runtime tells it

    def _after(self, event: events.Event) -> None:
        if isinstance(event, _BOOKKEEPING) or self._turn.locked():
            return
        if self._breakpoints.are_set:
            self._due = self._due or self._breakpoints.hit_by(event, self._recorder)
        if isinstance(event, events.NodeAdded | events.FaultMade):
            return  # The node's shapes, or the op's arrays, come next.
        frames = frames_around(state.frame)
        depth = len(frames) - isinstance(event, events.BlockLeft)
        is_new_phase = isinstance(event, events.PhaseEntered | events.GraphStarted | events.ParamLearned)
        if self._due or self._has_arrived(depth, frames, is_new_phase):
            self._pause(_Stop({"depth": depth, "site": getattr(event, "site", None)}))

    def ran(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        site: Site | None,
        frame: Frame | None,
        node: Node | None,
        graph: int | None,
        seconds: float,
    ) -> None:
        recorder, self._has_run_ops = self._recorder, True
        if current() is not recorder:
            return
        if recorder.watches_values or self._breakpoints.want_faults:
            recorder.companion(ValueWatch).ran(op, inputs, outputs, site, frame, node, graph, seconds)
        if self._breakpoints.are_set:
            place = Place(frame, site, (op.name, node.name if node else ""))
            self._due = self._breakpoints.hit_at(place) or self._due
        depth = len(frames_around(frame)) if self._until or self._due else 0
        if self._due or (self._until and self._has_arrived(depth, frames_around(state.frame))):
            logged = node.logged if node else None
            if logged is not None and not recorder.watches_values:
                found = list(map(statistics, outputs))
                recorder.emit(events.OpMeasured(graph, logged, seconds, found))
            facts = {"op": op.name, "graph": graph, "node": logged, "depth": depth}
            facts |= {"site": recorder.cite(site), "block": recorder.cite(frame and frame.block)}
            self._pause(_Stop(facts, _named(op, inputs, outputs, "output")))

    def differentiated(
        self, op: Op, inputs: Sequence[Tensor], grads: Sequence[Tensor], found: Sequence[Tensor], site: Any
    ) -> None:
        recorder = self._recorder
        if current() is recorder and (recorder.watches_values or self._breakpoints.want_faults):
            recorder.companion(ValueWatch).differentiated(op, inputs, grads, found, site)
            if self._due:
                operands = _named(op, inputs, found, "gradient") + _numbered("output_gradient", grads)
                self._pause(_Stop({"site": recorder.cite(site)}, operands))

    def hold_for_error(self, error: BaseException) -> None:
        stack = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        self._pause(_Stop({"reason": "error"}, stack=stack[::-1]))

    def hold_at_end(self) -> None:
        if self._has_run_ops:
            self._pause(_Stop({"reason": "end"}))

    def _has_arrived(self, depth: int, frames: Sequence[Frame], is_new_phase: bool = False) -> bool:
        is_new_call = bool(frames) and frames[-1] is not self._outermost
        match self._until:
            case "event":
                return True
            case "over":
                return depth <= self._depth or is_new_call
            case "out":
                return depth < max(self._depth, 1) or is_new_call
            case "phase":
                return is_new_phase or is_new_call
            case "call":
                return is_new_call
        return False

    # Talking

    def _on_signal(self, *_: object) -> None:
        if os.getpid() != self._pid or not self._turn.acquire(blocking=False):
            return
        is_interrupted = False
        try:
            while command := self._receive(wait=False):
                is_interrupted |= command["do"] == "interrupt"
                if command["do"] == "break":
                    self._breakpoints.replace(command["at"])
        finally:
            self._turn.release()
        if is_interrupted:
            facts = {"reason": "interrupt", "site": self._recorder.cite(here())}
            self._pause(_Stop(facts | {"depth": len(frames_around(state.frame))}))

    def _pause(self, stop: _Stop) -> None:
        if not self._turn.acquire(blocking=False):
            return
        try:
            for stream in (sys.stdout, sys.stderr):
                _flush(stream)
            reason = {"reason": "breakpoint", "label": self._due} if self._due else {"reason": "step"}
            self._due, self._outermost = None, next(reversed(frames_around(state.frame)), None)
            self._send({"paused": reason | stop.facts | {"calls": self._recorder.calls.total()}})
            self._serve(stop)
        finally:
            self._turn.release()
        self._on_signal()  # One may have come while it was the gate's turn.

    def _serve(self, stop: _Stop) -> None:
        found: list[arrays.Found] = []
        while (command := self._receive(wait=True) or {})["do"] != "resume":
            if command["do"] == "break":
                self._breakpoints.replace(command["at"])
            elif command["do"] in ("list", "look"):
                try:
                    found = found or arrays.find_all(self._recorder, stop.operands, stop.stack)
                    answer = arrays.answer(command, found)
                except Exception as error:  # A question must never fail the user's run.
                    answer = {"error": str(error) or type(error).__name__}
                self._send({"id": command["id"], **answer})
        self._until, self._depth = command["until"], command["depth"]

    def _receive(self, wait: bool) -> dict[str, Any] | None:
        poller = select.poll()
        poller.register(self._commands, select.POLLIN)
        while b"\n" not in self._unread:
            if not poller.poll(None if wait else 0):
                return None
            self._unread += os.read(self._commands, 1 << 16) or os._exit(1)  # The debugger is gone.
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)

    def _send(self, reply: dict[str, Any]) -> None:
        data = json.dumps(reply).encode() + b"\n"
        try:
            while data:
                data = data[os.write(self._replies, data) :]
        except BrokenPipeError:
            os._exit(1)


def _numbered(name: str, tensors: Sequence[Tensor]) -> list[tuple[str, Tensor]]:
    return [(name if len(tensors) == 1 else f"{name}{n}", each) for n, each in enumerate(tensors)]


def _named(
    op: Op, inputs: Sequence[Tensor], results: Sequence[Tensor], name: str
) -> list[tuple[str, Tensor]]:
    given = _numbered("input", inputs) if op.variadic else list(zip(op.input_names(), inputs))
    return _numbered(name, results) + given


def _flush(stream: Any) -> None:
    # An interrupt may have come in the middle of a write.
    with contextlib.suppress(RuntimeError, ValueError, OSError, AttributeError):
        stream.flush()
