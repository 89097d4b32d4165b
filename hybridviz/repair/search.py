"""The search for a repair: tries candidate edits on one mistake, and then goes on to the next."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from ..diagnose import Edit, Finding, Fix
from ..early_warnings import WarningWatch
from ..session.settings import Settings
from . import task_changes
from .files import Changes
from .sandbox import Outcome, Sandbox

MAX_MISTAKES = 5
MAX_DETOURS = (
    2  # edits that lead to another finding, and are followed in the hope that it is the next mistake
)
GRACE = 8.0  # seconds that a run goes on past the mistake, or less if there is little time in all
# No edit of ours brings this about: it shows once a script gets as far as training.
_UNRELATED = frozenset({"identical-units"})

Verdict = tuple[Literal["past", "further", "no"], str]


class Step(NamedTuple):
    """One mistake, with the fix and the edits that mended it."""

    finding: Finding
    fix: Fix
    edits: list[tuple[Path, Edit]]


@dataclass
class Repair:
    """The result of a search.

    `steps` are the mistakes with the edit for each. With `left`, the program is not yet clean.
    """

    changes: Changes
    outcome: Outcome
    steps: list[Step] = field(default_factory=list)

    @property
    def left(self) -> list[Finding]:
        return self.outcome.findings

    def proof(self) -> list[str]:
        is_whole = self.outcome.status is not None
        how_far = (
            "runs to its end" if is_whole else f"runs for {self.outcome.seconds:.0f} s, past the mistake,"
        )
        lines = [f"mended {finding.code}: {fix.site}  {fix.text}" for finding, fix, _ in self.steps]
        lines.append(
            f"proved: with this the script {how_far} with no error{'' if self.left else ' or warning'}."
        )
        return lines + [f"left, with no edit that is proved: {each}" for each in self.left]


def _like(finding: Finding, outcome: Outcome) -> int:
    """Edits move lines and change sizes, so mistakes of one code can only be counted."""
    return sum(each.code == finding.code for each in outcome.findings)


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


class Search:
    """Runs trials of a script until it is repaired or the time is up."""

    def __init__(
        self, command: Sequence[str], settings: Settings, seconds: float, tell: Callable[[str], None]
    ) -> None:
        self._sandbox, self._tell = Sandbox(command, settings), tell
        self._deadline, self._grace = time.monotonic() + seconds, min(GRACE, seconds / 10)
        self.trials = 0

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def cancel(self) -> None:
        """From any thread. The run in progress is stopped, and no other starts."""
        self._deadline = 0.0

    def first_run(self) -> Outcome:
        """Until it ends, or a while after its first warning. Half of the time is kept for trials."""
        watch: WarningWatch | None = None
        end = (self._deadline - time.monotonic()) / 2

        def should_stop(trace: Path, seconds: float) -> bool:
            nonlocal watch, end
            watch = watch or WarningWatch(trace)
            end = min(end, seconds + self._grace) if watch.new_warnings() else end
            return seconds > end or self.is_out_of_time

        return self._sandbox.run(Changes(), should_stop)

    def repair(self, start: Outcome) -> Repair | None:
        if (found := self._mend(Repair(Changes(), start))) is None:
            return None
        for step in found.steps[:-1]:
            found = self._without(step, found) or found
        return found

    def _without(self, needless: Step, repair: Repair) -> Repair | None:
        """An edit that led on to another error may only have moved the one that a later edit mends."""
        steps, changes = [each for each in repair.steps if each is not needless], Changes()
        if self.is_out_of_time or any(
            x.text.count("\n") != x.end_line - x.line or not x.text for _, x in needless.edits
        ):
            return None  # The later edits count on its lines.
        for step in steps:
            changes = changes.then(step.edits) or changes
        after = self._try(changes, repair.outcome, f"without the edit at {needless.fix.site}")
        is_as_good = (
            (after.status, after.refusal) == (repair.outcome.status, "")
            and [x.code for x in after.findings] == [x.code for x in repair.left]
            and after.progress >= repair.outcome.progress // 2
            and not self.is_out_of_time
        )
        self._tell(f"    that edit is {'not ' * is_as_good}needed")
        return Repair(changes, after, steps) if is_as_good else None

    def _mend(self, so_far: Repair) -> Repair | None:
        """The best that can be proved from here: no error is left, and no warning that an edit brought."""
        if not so_far.left:
            return so_far
        has_error = so_far.left[0].severity == "error"
        for finding in so_far.left[: 1 if has_error else None] if len(so_far.steps) < MAX_MISTAKES else ():
            if found := self._mend_one(so_far, finding):
                return found
        return so_far if so_far.steps and not has_error else None

    def _mend_one(self, so_far: Repair, finding: Finding) -> Repair | None:
        before, detours = so_far.outcome, []
        for fix in {
            each.edits: each for each in (*finding.fixes, *finding.candidates) if each.edits
        }.values():
            if self.is_out_of_time:
                return None
            edits = [(before.real(each.file), each) for each in fix.edits]
            if any(_is_installed(path) for path, _ in edits) or not (changes := so_far.changes.then(edits)):
                continue
            after = self._try(changes, before, f"{fix.site}  {fix.text}")
            step = Repair(changes, after, [*so_far.steps, Step(finding, fix, edits)])
            verdict, reason = self._judge(finding, so_far, step)
            self._tell(f"    {reason}")
            if verdict == "past" and (found := self._mend(step)):
                return found
            detours += [step] * (verdict == "further")
        known = {each.code for each in before.findings} | _UNRELATED
        for step in sorted(detours, key=lambda each: -each.outcome.progress)[:MAX_DETOURS]:
            if (found := self._mend(step)) and all(each.code in known for each in found.left):
                return found
        return None

    def _time_for(self, before: Outcome) -> float:
        """A run that was stopped had its grace already."""
        return before.seconds + (self._grace / 2 if before.status is None else before.seconds + self._grace)

    def _try(self, changes: Changes, before: Outcome, what: str) -> Outcome:
        self.trials += 1
        self._tell(f"  trial {self.trials}: {what}")
        limit = self._time_for(before)
        return self._sandbox.run(changes, lambda trace, seconds: seconds > limit or self.is_out_of_time)

    def _judge(self, finding: Finding, so_far: Repair, step: Repair) -> Verdict:
        before, after, is_error = so_far.outcome, step.outcome, finding.severity == "error"
        error = next((each for each in after.findings if each.severity == "error"), None)
        if after.refusal:
            return "no", f"was stopped: {after.refusal}"
        if task_changes.drops_labels(so_far.changes, step.changes):
            return "no", "spoils the task: the labels are no longer used"
        if task_changes.adds_empty_classes(so_far.changes, step.changes, after.run.log):
            return "no", "spoils the task: it adds classes that no label has"
        if error and is_error and _gist(error) != _gist(finding) and _is_further(before, after):
            return "further", f"gets further, to {error.code}"
        if error or after.status:
            return "no", f"fails: {error.code if error else f'status {after.status}'}"
        if after.status is None and after.seconds < min(self._time_for(before), before.seconds + self._grace):
            return "no", "ran out of time before it could show anything"
        if not is_error and _like(finding, after) >= _like(finding, before):
            return "no", "does not help"
        # An edit that empties a loop or shrinks the data silences the mistake, and does less of the work.
        if after.progress < (before.progress + (after.status is None) if is_error else before.progress // 2):
            return "no", "spoils the task: it does less than the script did before"
        known = {each.code for each in before.findings} | _UNRELATED
        new = next((each for each in after.findings if each.code not in known), None)
        return ("further", f"gets further, to {new.code}") if new else ("past", "gets past it")


def _gist(error: Finding) -> tuple[str, str, list[tuple[str, int]]]:
    """The same error with other sizes is no next mistake."""
    failing = [(os.path.basename(x.site.file), x.site.line) for x in error.related[:1]]
    return error.code, re.sub(r"(?<![\w\[])\d+", "", error.title), failing


def _is_further(before: Outcome, after: Outcome) -> bool:
    """Between two calls of a model, or within one, only the ops that ran show it."""
    old, new = ((each.progress, len(each.run.log.lineages)) for each in (before, after))
    return new > old
