"""Whether an event or an op is at one of the debugger's breakpoints."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from .. import events
from ..state import state
from .recorder import Recorder
from .sites import Site, here
from .subjects import Frame, Member


class Breakpoint(NamedTuple):
    """`names` are paths below the outermost block, classes, ops or a file. They are compared, never run."""

    kind: str
    names: tuple[str, ...]
    line: int
    label: str

    def is_on(self, member: Member) -> bool:
        keys, inner = [], member
        while inner.parent is not None:
            keys.append(inner.key)
            inner = inner.parent
        path = ".".join(reversed(keys))
        own = {path, member.name, getattr(member, "cls", "")} - {""}
        return any(name in own or (path and name.partition(".")[2] == path) for name in self.names)

    def is_at(self, site: Site | None) -> bool:
        if site is None or site.line != self.line:
            return False
        return (os.sep + site.file).endswith(os.sep + self.names[0].lstrip(os.sep))


class Place(NamedTuple):
    """Where the run is. `names` are those of the op, if it is at one."""

    frame: Frame | None
    site: Site | None
    names: tuple[str, ...] = ()


def frames_around(frame: Frame | None) -> list[Frame]:
    """Innermost first."""
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.parent
    return frames


class Breakpoints:
    """A block or a line is hit on arrival, and not again by each op inside it."""

    def __init__(self) -> None:
        self._all: list[Breakpoint] = []
        self._inside: set[Hashable] = set()
        self._seen_on_line: set[Hashable] = set()
        self.are_set = self.want_faults = False

    def replace(self, specs: list[dict[str, Any]]) -> None:
        self._all = [
            Breakpoint(each["kind"], tuple(each["names"]), each["line"], each["label"]) for each in specs
        ]
        self.are_set, self.want_faults = bool(specs), any(each.kind == "nan" for each in self._all)
        self._inside |= {key for _, key in self._around(Place(state.frame, None))}

    def _of(self, kind: str) -> Iterator[Breakpoint]:
        return (each for each in self._all if each.kind == kind)

    def hit_by(self, event: events.Event, recorder: Recorder) -> str | None:
        """The label of the breakpoint, if there is one."""
        hits: Iterator[Breakpoint]
        match event:
            case events.BlockEntered():
                return self.hit_at(Place(state.frame, None))
            case events.NodeAdded(role=None) if state.trace is not None or state.capture is None:
                return self.hit_at(Place(state.frame, here(), (event.op, event.name)))
            case events.BlockDeclared():
                block = recorder.subject_of(event.id)
                hits = (each for each in self._of("line") if each.is_at(block.site))
            case events.ParamLearned():
                param = recorder.subject_of(event.param)
                hits = (each for each in self._of("shape") if each.names == ("",) or each.is_on(param))
            case events.Retraced():
                hits = self._of("retrace")
            case events.FaultMade():
                hits = self._of("nan")
            case _:
                return None
        return next((each.label for each in hits), None)

    def hit_at(self, place: Place) -> str | None:
        around = list(self._around(place))
        hits = [each for each, key in around if key not in self._inside]
        self._inside = {key for _, key in around}
        if not place.names:
            return next((each.label for each in hits), None)
        # The same op at the same spot again means that a loop has come round.
        entered = [each for each, _ in around]
        lines = [each for each in self._of("line") if each.is_at(place.site) and each not in entered]
        spot = place.site, place.names[0]
        if not lines or spot in self._seen_on_line:
            self._seen_on_line.clear()
        if lines:
            hits += lines * (not self._seen_on_line)
            self._seen_on_line.add(spot)
        op, name = (each.lower() for each in place.names)
        titles = {op, name, op.lstrip("_"), op.lstrip("_").partition("_")[2] if op.startswith("_") else op}
        hits += [each for each in self._of("op") if each.names[0].lower() in titles]
        return next((each.label for each in hits), None)

    def _around(self, place: Place) -> Iterator[tuple[Breakpoint, Hashable]]:
        """The breakpoints on the calls around a place, each with what tells one such call from the next.

        A cached graph's ops keep the frames of their trace, so the call that runs the graph tells them apart.
        """
        running = frames_around(state.frame)
        traced = [] if place.frame is None or place.frame.is_open else frames_around(place.frame)
        traced = traced[
            : next((n for n, f in enumerate(traced) if running and f.block is running[0].block), None)
        ]
        calls = [(frame, frame) for frame in reversed(running)]
        for each in self._all:
            for frame, key in [*calls, *((frame, (frame, state.frame)) for frame in reversed(traced))]:
                if (
                    each.is_on(frame.block)
                    if each.kind == "block"
                    else each.kind == "line" and each.is_at(frame.site)
                ):
                    yield each, (each, key)
                    break
