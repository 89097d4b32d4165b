"""Matching events, ops, lines and training steps against the debugger's breakpoints."""

from __future__ import annotations

import traceback
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from types import FrameType
from typing import NamedTuple

from .. import events
from ..record import Frame, Recorder, Site, call_stack, here
from ..record.subjects import Member
from ..trace.tracer import tracing
from .channel import Message
from .conditions import holds
from .frames import running_frames
from .line_hooks import is_file

Hit = dict[str, str]  # its `label`, and `trouble` if its condition raised


class Breakpoint(NamedTuple):
    """One breakpoint, as the debugger sends it.

    `names` are paths below the outermost block, classes, ops or a file. `line` is also a step or an epoch.

    It stops from the `count`th time that it is reached with its condition holding.
    """

    kind: str
    names: list[str]
    line: int
    label: str
    condition: str
    count: int  # type: ignore[assignment]

    def is_on(self, member: Member) -> bool:
        path = ".".join(member.path()[1])
        own = {path, member.name, getattr(member, "cls", "")} - {""}
        return any(name in own or (path and name.partition(".")[2] == path) for name in self.names)

    def is_at(self, site: Site | None) -> bool:
        return site is not None and site.line == self.line and is_file(site.file, self.names[0])


class Place(NamedTuple):
    """The run's current location, which breakpoints are matched against.

    `names` and `arrays` are those of the op, if it is at one.
    """

    frame: Frame | None
    site: Site | None
    names: tuple[str, ...] = ()
    arrays: Callable[[], Mapping[str, object]] = dict


def frames_around(frame: Frame | None) -> list[Frame]:
    """Innermost first."""
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.parent
    return frames


class Breakpoints:
    """The breakpoints that are set, with their hit counts.

    A block or a line is hit on arrival, and not again by each op inside it.

    Python reports its own lines. Those of a cached graph, which Python no longer runs, are hit by their ops.
    """

    def __init__(self, recorder: Recorder, helpers: Mapping[str, object]) -> None:
        self._recorder, self._helpers = recorder, helpers
        self._all: list[Breakpoint] = []
        self._inside: set[Hashable] = set()
        self._seen_on_line: set[Hashable] = set()
        self._arrivals: Counter[str] = Counter()
        self._epoch = 0
        self._line_numbers: set[int] = set()
        self._faulty_step: int | None = None
        self.are_in_ops = self.want_faults = self._are_on_parts = False

    def replace(self, specs: list[Message]) -> None:
        self._all = [Breakpoint(**each) for each in specs]
        kinds = {each.kind for each in self._all}
        self.are_in_ops, self.want_faults = bool(kinds - {"step", "epoch"}), "nan" in kinds
        self._are_on_parts = bool(kinds & {"block", "op"})
        self._line_numbers = {line for _, line in self.lines}
        self._inside |= {key for _, key, _ in self._around(Place(call_stack.frame, None))}
        self._arrivals = Counter({each.label: self._arrivals[each.label] for each in self._all})

    def may_be_at(self, site: Site | None, frame: Frame | None) -> bool:
        """False for most ops if the only breakpoints are on other lines, which saves asking `hit_at`."""
        if self._are_on_parts or self._inside or self._seen_on_line:
            return True
        sites = [site, *(each.site for each in frames_around(frame))] if self._line_numbers else ()
        return any(each and each.line in self._line_numbers for each in sites)

    @property
    def lines(self) -> list[tuple[str, int]]:
        return [(each.names[0], each.line) for each in self._of("line")]

    @property
    def missed(self) -> list[str]:
        """The places that have not stopped the script. A NaN or a retrace is not looked forward to."""
        places = (each for each in self._all if each.kind not in ("nan", "retrace"))
        return [each.label for each in places if self._arrivals[each.label] < each.count]

    def _of(self, kind: str) -> Iterator[Breakpoint]:
        return (each for each in self._all if each.kind == kind)

    def hit_by(self, event: events.Event) -> Hit | None:
        match event:
            case events.BlockEntered() if self.may_be_at(None, call_stack.frame):
                return self.hit_at(Place(call_stack.frame, None))
            case events.NodeAdded(role=None) if tracing.trace is not None or tracing.capture is None:
                return self.hit_at(Place(call_stack.frame, here(), (event.op, event.name)))
            case events.ParamLearned():
                param = self._recorder.subject_of(event.param)
                return self._first(x for x in self._of("shape") if x.names == [""] or x.is_on(param))
            case events.Retraced():
                return self._first(self._of("retrace"))
            case events.FaultMade() if self.want_faults and self._faulty_step != self._recorder.clock.step:
                self._faulty_step = self._recorder.clock.step  # The backward pass finds the same one again.
                return self._first(self._of("nan"))
        return None

    def hit_by_step(self) -> Hit | None:
        clock = self._recorder.clock
        is_new_epoch, self._epoch = clock.epoch != self._epoch, clock.epoch
        hits = [each for each in self._of("step") if each.line in (0, clock.step)]
        hits += [each for each in self._of("epoch") if is_new_epoch and each.line in (0, clock.epoch)]
        return self._first(hits)

    def hit_by_line(self, frame: FrameType) -> Hit | None:
        site = Site(frame.f_code.co_filename, frame.f_lineno, frame.f_lineno, None, None, "")
        return self._first(each for each in self._of("line") if each.is_at(site))

    def hit_at(self, place: Place) -> Hit | None:
        around = list(self._around(place))
        hits = [each for each, key, is_due in around if is_due and key not in self._inside]
        self._inside = {key for _, key, _ in around}
        if not place.names:
            return self._first(hits, place, needs_values=True)
        # The same op at the same spot again means that a loop has come round.
        entered = [each for each, _, _ in around]
        lines = [each for each in self._of("line") if each.is_at(place.site) and each not in entered]
        lines = [each for each in lines if not each.is_at(here())]
        spot = place.site, place.names[0]
        if not lines or spot in self._seen_on_line:
            self._seen_on_line.clear()
        if lines:
            hits += lines * (not self._seen_on_line)
            self._seen_on_line.add(spot)
        op, name = (each.lower() for each in place.names)
        titles = {op, name, op.lstrip("_"), op.lstrip("_").partition("_")[2] if op.startswith("_") else op}
        hits += [each for each in self._of("op") if each.names[0].lower() in titles]
        return self._first(hits, place, needs_values=True)

    def _first(
        self, reached: Iterable[Breakpoint], place: Place | None = None, needs_values: bool = False
    ) -> Hit | None:
        """Each is judged and counted, also once one has been hit."""
        # A trace is no run of its ops: they are reached again, with values.
        is_rehearsal = needs_values and tracing.trace is not None
        plain = [each for each in reached if not (is_rehearsal and (each.condition or each.count > 1))]
        return next(iter([hit for each in plain if (hit := self._judge(each, place))]), None)

    def _judge(self, breakpoint: Breakpoint, place: Place | None) -> Hit | None:
        hit, clock = {"label": breakpoint.label}, self._recorder.clock
        if breakpoint.condition:
            own, counts = place.arrays() if place else {}, {"step": clock.step, "epoch": clock.epoch}
            try:
                if not holds(breakpoint.condition, running_frames(), own, {**self._helpers, **counts}):
                    return None
            except Exception as error:
                trouble = traceback.format_exception_only(error)[-1].strip()
                return None if tracing.trace is not None else hit | {"trouble": trouble}
        if breakpoint.count > 1 and breakpoint.kind == "line" and tracing.trace is not None:
            return None
        self._arrivals[breakpoint.label] += 1
        return hit if self._arrivals[breakpoint.label] >= breakpoint.count else None

    def _around(self, place: Place) -> Iterator[tuple[Breakpoint, Hashable, bool]]:
        """The breakpoints on the calls around a place, each with what tells one such call from the next.

        A cached graph's ops keep the frames of their trace, so the call that runs the graph tells them apart.
        The line of a call that is running is not due, since Python has reported it.
        """
        running = frames_around(call_stack.frame)
        traced = [] if place.frame is None or place.frame.is_open else frames_around(place.frame)
        traced = traced[
            : next((n for n, f in enumerate(traced) if running and f.block is running[0].block), None)
        ]
        calls = [(frame, frame) for frame in reversed(running)]
        for each in self._all:
            for frame, key in [*calls, *((frame, (frame, call_stack.frame)) for frame in reversed(traced))]:
                if (
                    each.is_on(frame.block)
                    if each.kind == "block"
                    else each.kind == "line" and each.is_at(frame.site)
                ):
                    yield each, (each.label, key), each.kind == "block" or key is not frame
                    break
