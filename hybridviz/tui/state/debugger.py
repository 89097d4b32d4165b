"""The debugger without its screen: a cursor in a run, and the script that it may have to drive."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ...diagnose import Finding, diagnose
from ...errors import InputError
from ...replay import Log, Node, Param
from ...schema import events
from ...session import targets
from ...session.live import LiveScript, Pause
from ...session.settings import Settings
from ...structure.sizes import known_at, param_shape
from . import breakpoints as breaks
from .breakpoints import Breakpoint
from .console import Console
from .event_feed import Feed
from .fixing import Fixing, command_for
from .index import Index
from .moment import Moment, moment_at, moment_of_finding, moment_of_pause, moment_of_training_step
from .stepping import MOTIONS, settled
from .watches import Watches

FIRST_READ_SECONDS = 0.15
_BY_LINES = {"event": "into", "over": "line", "out": "return"}


class _Errand(NamedTuple):
    """A motion from `origin` that needs more of the run than there is yet."""

    motion: str
    origin: int
    depth: int


class Debugger:
    """The debugger's state, and every move that keys and commands can make."""

    def __init__(
        self,
        target: str | None,
        settings: Settings,
        breakpoints: Sequence[str] = (),
        watches: Sequence[str] = (),
    ) -> None:
        self.kind, self.path = targets.resolve(target)
        targets.check_options(self.kind, settings)
        if watches and self.kind != "script":
            raise InputError("--watch needs a live script")
        self.settings, self.watches = settings, Watches(watches)
        self._fixing: Fixing | None = None
        self.console, folder = Console(), self.path.parent if self.kind == "script" else None
        self.breakpoints = tuple(
            breaks.parse(each, Log(), str(self.path), False, folder) for each in breakpoints
        )
        self._check_conditions(self.breakpoints)
        self._start()

    def _start(self, step: int = 0) -> None:
        self.feed = Feed(self.kind, self.path, self.settings, self.breakpoints)
        if self.live and self.watches.names:
            self.live.set_watches(self.watches.names)
        if step and self.live:
            self.live.run_to(step)
        self.findings: tuple[Finding, ...] = ()
        self._all_findings: list[Finding] = []
        self._history: list[Moment] = []
        self._errand: _Errand | None = None
        self._pause: Pause | None = None
        self._diagnosed, self._level = -1, 0
        self._is_opening = self._is_following = True
        self._show(moment_at(self.index, 0))
        self.tick(FIRST_READ_SECONDS)

    def restart(self, step: int = 0) -> None:
        """Run the script again, as far as `step` if given, or read the file again. Breakpoints stay."""
        targets.resolve(str(self.path))
        self.close()
        self._start(step)

    def close(self) -> None:
        if self._fixing:
            self._fixing.cancel()
        self.feed.close()

    @property
    def index(self) -> Index:
        return self.feed.index

    @property
    def live(self) -> LiveScript | None:
        return self.feed.live

    @property
    def is_busy(self) -> bool:
        return not self.feed.is_caught_up or bool(self.live and self.live.is_running)

    @property
    def can_run_on(self) -> bool:
        live = self.live
        return bool(live and (live.is_running or (live.pause and live.pause.can_go_on)))

    @property
    def is_stepping(self) -> bool:
        return self._errand is not None

    # Keeping up

    def tick(self, seconds: float) -> bool:
        """Take in what has happened. True if the log grew."""
        has_grown = self.feed.pump(seconds)
        if self.feed.is_caught_up or not (self.live and self.live.pause):  # A pause cites sites in the log.
            self.console.follow(self.live)
        if self.is_busy:
            if has_grown and self.live and self._is_following and not self._errand:
                history, moment = self.index.log.history, moment_at(self.index, self.index.last)
                self._show(replace(moment, chosen_step=history.last_step * history.is_training))
            return has_grown
        pause = self.live.pause if self.live else None
        is_new_pause, self._pause = pause is not None and pause is not self._pause, pause
        if is_new_pause and pause and pause.is_at_event and self._errand and self._errand.motion in MOTIONS:
            self._run_errand(self._errand)
        elif is_new_pause or self._diagnosed != self.index.log.count or self._is_following:
            self._settle(pause, is_new_pause)
        return has_grown

    def _run_errand(self, errand: _Errand) -> None:
        found = MOTIONS[errand.motion](self.index, errand.origin, 1)
        if found is None:
            self._resume(errand)
        else:
            self._errand = None
            self._diagnose()
            self.seek(found)

    def _diagnose(self) -> None:
        if self._diagnosed != self.index.log.count:
            self._diagnosed, self._all_findings = self.index.log.count, diagnose(self.index.log)
        is_alive = self.live is not None and self.live.status is None  # Then the status line says as much.
        self.findings = tuple(
            e for e in self._all_findings if not (is_alive and e.code == "trace-incomplete")
        )

    def _settle(self, pause: Pause | None, is_new_pause: bool) -> None:
        """The script has paused or ended, or the file is read."""
        self._diagnose()
        first = self.findings[0] if self.findings else None
        has_died = bool(self.live and self.live.status and not self.index.log.events_of(events.RunFailed))
        if is_new_pause and pause and pause.can_go_on:
            self._show(moment_of_pause(self.index, pause))
        elif not self._is_following:
            current = self.moment.finding
            same = (each for each in self.findings if current and str(each) == str(current))
            self._show(replace(self.moment, finding=next(same, None)))
        elif first and not has_died and (self._is_opening or first.severity == "error"):
            self._show(moment_of_finding(self.index, first))
        else:
            history = self.index.log.history
            moment = moment_at(self.index, 0 if self._is_opening and not has_died else self.index.last)
            is_trained = history.is_training and self.live is not None and not has_died
            self._show(moment_of_training_step(self.index, history.last_step) if is_trained else moment)
        self._is_opening = self._is_following = False
        self._errand = None

    def _show(self, moment: Moment) -> None:
        self.moment = replace(moment, findings=self.findings, breakpoints=self.breakpoints)

    # Moving in time

    def go(self, moment: Moment, remember: bool = False) -> None:
        if remember:
            self._history.append(self.moment)
        self._is_following, self._level = False, 0
        self._show(moment)

    def seek(self, position: int, remember: bool = False) -> None:
        position = max(0, min(position, self.index.last))
        pause = self.live.pause if self.live else None
        if (
            pause
            and pause.can_go_on
            and (pause.reason != "step" or pause.is_at_line)
            and position == self.index.last
        ):
            self.go(moment_of_pause(self.index, pause), remember)
        elif finding := next((each for each in self.findings if each.position == position), None):
            self.go(moment_of_finding(self.index, finding), remember)
        else:
            self.go(moment_at(self.index, position), remember)

    def move(self, motion: str, direction: int) -> None:
        position, pause = self.moment.position, self.moment.pause
        found = MOTIONS[motion](self.index, position, direction)
        if direction > 0 and pause and pause.is_in_python and motion in _BY_LINES:
            self._resume(_Errand(_BY_LINES[motion], position, 0))
        elif found is not None:
            self.seek(found)
        elif direction > 0 and self.live and self.live.pause and self.live.pause.can_go_on:
            depth = pause.depth if pause and pause.op else self.index.spans[position].depth
            self._resume(_Errand(motion, position, depth))
        else:
            self._go_to_edge(direction)

    def next_line(self) -> None:
        if not ((pause := self.console.paused_script().pause) and pause.can_go_on):
            raise InputError("The script has no more lines to run. ^r runs it again.")
        self._resume(_Errand("line", self.index.last, 0))

    def go_to_step(self, step: int, remember: bool = True) -> None:
        """On the record if the run has got that far, and else by running the script there."""
        live, last = self.live, self.index.log.history.last_step
        pause = live.pause if live else None
        if step < 1:
            raise InputError("The first step is 1.")
        if step > last and self.can_run_on:
            self._run_to(step, "step")
        elif step > last:
            count = (
                f"{'has' if self.is_busy else 'ends with'} step {last}" if last else "has no training step"
            )
            raise InputError(f"The run {count}{' so far' * self.is_busy}.")
        elif pause and pause.can_go_on and step == pause.step:
            self.go(moment_of_pause(self.index, pause), remember)
        elif found := next((x for x in self.findings if x.step == step > 1 and x.severity != "note"), None):
            self.go(replace(moment_of_finding(self.index, found), chosen_step=step), remember)
        else:
            self.go(moment_of_training_step(self.index, step), remember)

    def go_to_epoch(self, epoch: int) -> None:
        history = self.index.log.history
        if step := history.first_step_of(epoch):
            self.go_to_step(step)
        elif epoch > history.epoch_of(history.last_step) and self.can_run_on:
            self._run_to(epoch, "epoch")
        else:
            raise InputError(f"Epoch {epoch} is not on the record." if epoch else "The first epoch is 1.")

    def _run_to(self, number: int, unit: str) -> None:
        assert self.live is not None
        self._errand, self._is_following = None, True
        self._show(replace(self.moment, pause=None))
        self.live.run_to(number, unit)

    def _go_to_edge(self, direction: int) -> None:
        edge = self.index.last if direction > 0 else 0
        if edge == self.moment.position:
            end = "The run has got no further yet." if self.is_busy else "This is the end of the run."
            raise InputError(end if direction > 0 else "This is the start of the run.")
        self.seek(edge)

    def _resume(self, errand: _Errand | None) -> None:
        assert self.live is not None
        self._errand, self._is_following = errand, True
        self._show(replace(self.moment, pause=None))
        self.live.resume(errand.motion if errand else None, errand.depth if errand else 0)

    def interrupt(self) -> None:
        assert self.live is not None
        self._errand = None
        self.live.interrupt()

    def proceed(self, direction: int) -> Breakpoint | None:
        """To the next breakpoint, which is returned, or else to an error or a warning, or the end."""
        log, position = self.index.log, self.moment.position
        problems = [each.position for each in self.findings if each.severity != "note"]
        ahead = [each for each in problems if (each - position) * direction > 0]
        limit = min(ahead, key=lambda each: each * direction, default=self.index.last if direction > 0 else 0)
        if hit := self._step_breakpoint(direction, log.history.step_at(limit) if ahead else None):
            self.go_to_step(hit[0])
            return hit[1]
        for at in range(position + direction, limit + direction, direction) if self.breakpoints else ():
            for breakpoint in self.breakpoints:
                if breakpoint.is_hit(log, log.items[at]) and settled(self.index, at) != position:
                    self.seek(settled(self.index, at), remember=True)
                    return breakpoint
        pause = self.live.pause if self.live else None
        if ahead:
            self.seek(limit, remember=True)
        elif direction > 0 and pause and (pause.can_go_on or position == limit):
            self._resume(None)
        else:
            self._go_to_edge(direction)
        return None

    def _step_breakpoint(self, direction: int, limit: int | None) -> tuple[int, Breakpoint] | None:
        """The nearest on the record, up to step `limit`."""
        history, now = self.index.log.history, self.moment.step
        limit = (history.last_step if direction > 0 else 1) if limit is None else limit
        steps = [(each.step_beside(history, now, direction), each) for each in self.breakpoints]
        hits = [
            (at, each) for at, each in steps if at and now * direction < at * direction <= limit * direction
        ]
        return min(hits, key=lambda hit: hit[0] * direction, default=None)

    def next_problem(self, direction: int) -> None:
        if not self.findings:
            raise InputError("No problems so far." if self.is_busy else "This run has no problems.")
        current = next((n for n, each in enumerate(self.findings) if each is self.moment.finding), None)
        chosen = (
            (0 if direction > 0 else -1) if current is None else (current + direction) % len(self.findings)
        )
        self.go(moment_of_finding(self.index, self.findings[chosen]), remember=True)

    @property
    def can_go_back(self) -> bool:
        return bool(self._history)

    def go_back(self) -> None:
        if not self._history:
            raise InputError("There is no earlier jump.")
        self.go(self._history.pop())

    # Looking around

    def reveal(self, subject: Node | Param, axis: int | None = None) -> None:
        """Look at `subject`, moving on in time if the cursor is before its shape is known."""
        moment, position = self.moment, settled(self.index, subject.position)
        if isinstance(subject, Param):
            position = max(position, known_at(moment.log, subject))
        if position > moment.position:
            moment = moment_at(self.index, position)
        self.go(moment.looking_at(subject, axis), remember=True)

    def turn_axis(self, turn: int) -> None:
        moment, subject = self.moment, self.moment.subject
        if subject is None:
            raise InputError("Select a value or a parameter first.")
        log, at = moment.log, moment.position
        shape = param_shape(log, subject, at) if isinstance(subject, Param) else log.shape(subject, at)
        if not shape:
            raise InputError("It has no axes yet." if shape is None else "A scalar has no axes.")
        self.go(replace(moment, axis=0 if moment.axis is None else (moment.axis + turn) % len(shape)))

    def climb(self, levels: int) -> str:
        """Show the line that called a block further out, or further in. Returns what is shown."""
        if (pause := self.moment.pause) and pause.is_at_line:
            return self.choose_frame(self.console.frame + levels)
        calls, level = self.moment.calls, self._level + levels
        if not 0 <= level <= len(calls):
            raise InputError("No block is further out." if levels > 0 else "No block is further in.")
        site = calls[level - 1].site if level else moment_at(self.index, self.moment.position).site
        self.go(replace(self.moment, site=site))
        self._level = level
        return f"{calls[level - 1].block.path} was called at {site}" if level else "Back at the cursor."

    def choose_frame(self, frame: int) -> str:
        """Show one of Python's frames, and make it the prompt's. Returns what is shown."""
        pause = self.console.paused_script().pause
        if not (pause and 0 <= frame < len(pause.stack)):
            raise InputError("No function is further out." if frame > 0 else "No function is further in.")
        self.console.choose_frame(frame)
        site = self.index.log.site(pause.stack[frame])
        self.go(replace(self.moment, site=site))
        return f"In {site.function} at {site}" if site else ""

    def show_paused_frame(self) -> None:
        """The prompt sees the script as it is now, so the cursor leaves the past."""
        pause = self.console.paused_script().pause
        if pause and pause.can_go_on and self.moment.pause is not pause:
            self.go(moment_of_pause(self.index, pause), remember=True)
        if pause and pause.stack:
            self.choose_frame(self.console.frame)

    # Repairing

    def check_fixable(self) -> None:
        if self.kind == "model":
            raise InputError("A model file has no script to repair.")
        if self.kind == "trace":
            raise InputError(
                "Fixing runs the script, and a trace lacks its arguments. With them, in its folder, run: "
                + command_for(self.index.log.started)
            )

    def start_fixing(self, seconds: float) -> Fixing:
        self._fixing = Fixing(self.path, self.settings, seconds)
        return self._fixing

    # Breakpoints

    def _check_conditions(self, breakpoints: Sequence[Breakpoint]) -> None:
        if self.kind != "script" and any(each.is_conditional for each in breakpoints):
            raise InputError("A condition or a count needs a live script: a trace holds no variables.")

    def set_breakpoints(self, breakpoints: Sequence[Breakpoint]) -> None:
        self._check_conditions(breakpoints)
        self.breakpoints = tuple(dict.fromkeys(breakpoints))
        self._show(self.moment)
        if self.live:
            self.live.set_breakpoints([each.for_gate() for each in self.breakpoints])

    def parse_breakpoint(self, text: str) -> Breakpoint:
        site, log = self.moment.site, self.index.log
        file = site.file if site else next(iter(log.sources.files), str(self.path))
        can_grow = self.is_busy or self.can_run_on
        return breaks.parse(text, log, file, not can_grow, self.path.parent if self.live else None)
