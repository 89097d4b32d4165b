"""Pauses a recorded process for the debugger: after an event or an op, or before a line or a training step.

While the process runs, `SIGURG` says that a command is waiting: unlike the user signals it is ignored by
default, and scripts leave it alone. At a pause it interrupts the prompt.
"""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, TextIO

from .. import events, record
from ..eager.tensor import Tensor
from ..execute import settrace_pause
from ..execute.observers import observing
from ..ir.graph import Node
from ..ir.op import Op
from ..record import Frame, Recorder, Site, call_stack, current, here
from ..watch import arrays
from ..watch.history import PER_DOUBLING_LIVE, History
from ..watch.values import ValueWatch, statistics
from .activation_names import activation_function, listed
from .activations import Activations
from .breakpoints import Breakpoints, Hit, Place, frames_around
from .channel import Channel, Message
from .console import Console
from .frames import frames_of, is_shown, running_frames
from .line_hooks import Lines, report_from_worker
from .watches import Watches

MAX_FRAMES = 200
_CORE = os.path.dirname(os.path.dirname(__file__))
_KERNELS = tuple(os.path.join(_CORE, each, "") for each in ("compile", "targets"))
_MOMENTS = (
    events.BlockDeclared,
    events.BlockEntered,
    events.BlockLeft,
    events.Compared,
    events.Diverged,
    events.ErrorRaised,
    events.FaultMade,
    events.GraphCompiled,
    events.GraphFinished,
    events.GraphInterpreted,
    events.GraphStarted,
    events.Inferred,
    events.NodeAdded,
    events.ParamChanged,
    events.ParamDeclared,
    events.ParamLearned,
    events.PartitionDecided,
    events.PhaseEntered,
    events.RegionFormed,
    events.Retraced,
    events.WentStale,
)


@dataclass
class _Stop:
    """What the debugger is told of a pause, and the arrays that only the gate knows of."""

    facts: Message
    operands: list[tuple[str, Tensor]] = field(default_factory=list)
    frames: list[FrameType] = field(default_factory=running_frames)


class Gate:
    """Blocks the script at each stop, and answers the debugger's commands until it is told to go on.

    `wrap` makes of a tensor the array that a condition sees.
    """

    def __init__(
        self, recorder: Recorder, commands: int, replies: int, wrap: Callable[[Tensor], object]
    ) -> None:
        self._recorder, self._channel, self._wrap = recorder, Channel(commands, replies), wrap
        self._pid = os.getpid()
        self._activations = type(observing).activations = Activations(recorder)
        self._watches, self.lines = Watches(recorder, self._activations), Lines(self._at_line)
        helpers = {"activation": activation_function(self._activations, recorder, wrap)}
        self._breakpoints, self._console = Breakpoints(recorder, helpers), Console(helpers)
        self._history = recorder.companion(History)
        self._history.per_doubling = PER_DOUBLING_LIVE
        self._until: str | None = None
        self._depth = self._step = 0
        self._outermost: Frame | None = None
        self._due: Hit | None = None  # a pause that fell where the log is not yet whole
        self._has_run_ops = False
        self._turn = threading.Lock()  # A thread that cannot have it goes on, so pausing never deadlocks.
        recorder.listener, type(observing).observer = self._after, self
        recorder.clock.on_begin.append(self._at_step)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGURG, self._on_signal)
        self._take_commands()

    # What the runtime tells it

    def _after(self, event: events.Event) -> None:
        if not isinstance(event, _MOMENTS) or self._turn.locked():
            return
        if self._breakpoints.are_in_ops:
            self._due = self._due or self._breakpoints.hit_by(event)
        if isinstance(event, events.FaultMade) and observing.observer is self:
            return  # The op's arrays come next.
        if isinstance(event, events.NodeAdded):
            return  # So do the node's shapes.
        frames = frames_around(call_stack.frame)
        depth = len(frames) - isinstance(event, events.BlockLeft)
        is_new_phase = isinstance(event, events.PhaseEntered | events.GraphStarted | events.ParamLearned)
        if self._due or self._has_arrived(depth, frames, is_new_phase):
            self._pause(_Stop({"depth": depth, "site": getattr(event, "site", None)}))

    def ran(self, *facts: Any) -> None:
        settrace_pause.call(self._ran, *facts)

    def _ran(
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
        self._activations.ran(op, outputs, site, frame, node)
        if recorder.watches_values or self._breakpoints.want_faults:
            recorder.companion(ValueWatch).ran(op, inputs, outputs, site, frame, node, graph, seconds)
        if self._breakpoints.may_be_at(site, frame):
            names = op.name, node.name if node else ""
            place = Place(frame, site, names, lambda: self._wrapped(_named(op, inputs, outputs, "output")))
            self._due = self._breakpoints.hit_at(place) or self._due
        depth = len(frames_around(frame)) if self._until or self._due else 0
        if self._due or (self._until and self._has_arrived(depth, frames_around(call_stack.frame))):
            logged = node.logged if node else None
            if logged is not None and not recorder.watches_values:
                found = list(map(statistics, outputs))
                recorder.emit(events.OpMeasured(graph, logged, seconds, found))
            facts = {"op": op.name, "graph": graph, "node": logged, "depth": depth}
            facts |= {"site": recorder.cite(site), "block": recorder.cite(frame and frame.block)}
            self._pause(_Stop(facts, _named(op, inputs, outputs, "output")))

    def differentiated(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        grads: Sequence[Tensor],
        found: Sequence[Tensor],
        site: Site | None,
    ) -> None:
        recorder = self._recorder
        if current() is not recorder:
            return
        if recorder.watches_values or self._breakpoints.want_faults:
            recorder.companion(ValueWatch).differentiated(op, inputs, grads, found, site)
        if self._due:
            operands = _named(op, inputs, found, "gradient") + _numbered("output_gradient", grads)
            self._pause(_Stop({"site": recorder.cite(site)}, operands))

    def _at_line(self, frame: FrameType, is_step: bool) -> None:
        if os.getpid() != self._pid:
            if not is_step:
                report_from_worker(frame.f_code.co_filename, frame.f_lineno)
        elif self._can_pause and ((hit := self._breakpoints.hit_by_line(frame)) or is_step):
            self._pause_in_python(hit)

    def _at_step(self) -> None:
        clock = self._recorder.clock
        has_arrived = self._until in ("step", "epoch") and getattr(clock, self._until) >= self._step
        if self._can_pause and ((hit := self._breakpoints.hit_by_step()) or has_arrived):
            self._pause_in_python(hit)

    def hold_for_call(self) -> None:
        """The script has called `breakpoint()`."""
        if self._can_pause:
            self._pause_in_python({"label": "breakpoint()"})

    def hold_for_error(self, error: BaseException) -> None:
        self._pause(_Stop({"reason": "error"}, frames=frames_of(error)))

    def hold_at_end(self) -> None:
        if self._has_run_ops:
            self._pause(_Stop({"reason": "end", "missed": self._breakpoints.missed}, frames=[]))

    @property
    def _can_pause(self) -> bool:
        return os.getpid() == self._pid and not record.is_paused() and not self._turn.locked()

    def _wrapped(self, operands: Sequence[tuple[str, Tensor]]) -> Message:
        return {name: self._wrap(tensor.detached()) for name, tensor in operands}

    def _has_arrived(self, depth: int, frames: Sequence[Frame], is_new_phase: bool = False) -> bool:
        is_new_call = bool(frames) and frames[-1] is not self._outermost
        match self._until:
            case "event" | "into":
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
        if os.getpid() == self._pid:
            self.lines.follow_in_this_thread()
            self._console.interrupt()
            self._take_commands()

    def _take_commands(self) -> None:
        # Taking the turn for nothing would let another thread pass its breakpoint.
        if not self._channel.has_command or not self._turn.acquire(blocking=False):
            return
        is_interrupted = False
        try:
            while command := self._channel.receive(wait=False):
                is_interrupted |= command["do"] == "interrupt"
                if command["do"] == "break":
                    self._set_breakpoints(command["at"])
                elif command["do"] == "watch":
                    self._watches.replace(command["names"])
                elif command["do"] == "aim":
                    self._until, self._step = command["until"], command["step"]
        finally:
            self._turn.release()
        if is_interrupted and _is_in_kernel():
            self._due = {"reason": "interrupt"}  # Kernels share buffers and locks with those of the prompt.
            self.lines.step(running_frames())
        elif is_interrupted:
            facts = {"reason": "interrupt", "site": self._recorder.cite(here())}
            self._pause(_Stop(facts | {"depth": len(frames_around(call_stack.frame))}))

    def _set_breakpoints(self, specs: list[Message]) -> None:
        self._breakpoints.replace(specs)
        self.lines.want(self._breakpoints.lines)

    def _pause_in_python(self, hit: Hit | None) -> None:
        self._due = hit or self._due
        stop = _Stop({"is_at_line": True, "depth": len(frames_around(call_stack.frame))})
        stop.facts["site"] = self._recorder.cite(_line_of(stop.frames[0])) if stop.frames else None
        self._pause(stop)

    def _pause(self, stop: _Stop) -> None:
        if not self._turn.acquire(blocking=False):
            return
        try:
            for stream in (sys.stdout, sys.stderr):
                _flush(stream)
            recorder, stop.frames = self._recorder, stop.frames[:MAX_FRAMES]
            reason = {"reason": "breakpoint"} | self._due if self._due else {"reason": "step"}
            self._due, self._outermost = None, next(reversed(frames_around(call_stack.frame)), None)
            recorder.tell_step()
            self._history.flush()
            self._watches.flush()
            stack = [recorder.cite(_line_of(frame)) for frame in stop.frames]
            counts = {"calls": recorder.calls.total(), "step": recorder.clock.step, "stack": stack}
            self._channel.send({"paused": reason | stop.facts | counts})
            self._serve(stop)
        finally:
            self._turn.release()
        if threading.current_thread() is not threading.main_thread():
            os.kill(self._pid, signal.SIGURG)  # The main thread may now have lines to stop at.
        self._take_commands()  # One may have come while it was the gate's turn.

    def _serve(self, stop: _Stop) -> None:
        found: list[arrays.Found] = []
        while (command := self._next_command())["do"] != "resume":
            if command["do"] == "break":
                self._set_breakpoints(command["at"])
            elif command["do"] == "watch":
                self._watches.replace(command["names"])
                self._watches.flush()
            elif "id" in command:
                try:
                    if command["do"] in ("list", "look", "fetch"):
                        if command["do"] == "list" or not found:
                            kept = listed(self._activations, self._recorder)
                            found = arrays.find_all(self._recorder, stop.operands, stop.frames, kept)
                        answer = arrays.answer(command, found)
                    else:
                        answer = self._console.answer(command, stop.frames, self._wrapped(stop.operands))
                except (Exception, KeyboardInterrupt) as error:  # A question must never fail the user's run.
                    answer = {"error": str(error) or type(error).__name__}
                self._channel.send({"id": command["id"], **answer})
        self._until, self._depth, self._step = command["until"], command["depth"], command["step"]
        stepped = stop.frames if self._until in ("line", "into", "return") else ()
        self.lines.step(stepped, into=self._until == "into", skipped=self._until == "return")

    def _next_command(self) -> Message:
        while True:
            with contextlib.suppress(KeyboardInterrupt):  # It was meant for the prompt, and came too late.
                return self._channel.receive(wait=True) or {}


def _is_in_kernel() -> bool:
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if is_shown(frame) or frame.f_code.co_filename.startswith(_KERNELS):
            return not is_shown(frame)
    return False


def _line_of(frame: FrameType) -> Site:
    return _whole_line(frame.f_code.co_filename, frame.f_lineno or 1, frame.f_code.co_qualname)


@functools.cache
def _whole_line(file: str, line: int, function: str) -> Site:
    return Site(file, line, line, None, None, function)


def _numbered(name: str, tensors: Sequence[Tensor]) -> list[tuple[str, Tensor]]:
    return [(name if len(tensors) == 1 else f"{name}{n}", each) for n, each in enumerate(tensors)]


def _named(
    op: Op, inputs: Sequence[Tensor], results: Sequence[Tensor], name: str
) -> list[tuple[str, Tensor]]:
    given = _numbered("input", inputs) if op.variadic else list(zip(op.input_names(), inputs))
    return _numbered(name, results) + given


def _flush(stream: TextIO) -> None:
    # An interrupt may have come in the middle of a write.
    with contextlib.suppress(RuntimeError, ValueError, OSError, AttributeError):
        stream.flush()
