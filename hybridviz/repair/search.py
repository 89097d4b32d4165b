"""Which candidate edit really repairs the program, and then the next mistake."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..diagnose import Finding, Fix
from ..runs import Run
from ..session.settings import Settings
from .files import Changes
from .sandbox import Outcome, Sandbox

MAX_MISTAKES = 5
MAX_DETOURS = 2  # edits that lead to another error, and are followed in the hope that it is the next mistake
GRACE = 8.0  # seconds that a trial runs on, past twice the time at which the mistake showed


@dataclass
class Repair:
    """`steps` are the mistakes with the edit for each. With `left`, the program is not yet clean."""

    changes: Changes
    outcome: Outcome
    steps: list[tuple[Finding, Fix]] = field(default_factory=list)

    @property
    def left(self) -> list[Finding]:
        return self.outcome.findings

    def proof(self) -> list[str]:
        is_whole = self.outcome.status is not None
        how_far = (
            "runs to its end" if is_whole else f"runs for {self.outcome.seconds:.0f} s, past the mistake,"
        )
        lines = [f"mended {finding.code}: {fix.site}  {fix.text}" for finding, fix in self.steps]
        lines.append(
            f"proved: with this the script {how_far} with no error{'' if self.left else ' or warning'}."
        )
        return lines + [f"left, with no edit that is proved: {each}" for each in self.left]


def _is_same(one: Finding, other: Finding) -> bool:
    """Edits move lines and change sizes, so a mistake is known by its code and the function it shows in."""
    places = [[x.site.function for x in (*each.related[:1], each.cause) if x][:1] for each in (one, other)]
    return one.code == other.code and places[0] == places[1]


class Search:
    def __init__(
        self, command: Sequence[str], settings: Settings, seconds: float, tell: Callable[[str], None]
    ) -> None:
        self._sandbox, self._tell = Sandbox(command, settings), tell
        self._deadline = time.monotonic() + seconds
        self.trials = 0

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def cancel(self) -> None:
        """From any thread. The run in progress is stopped, and no other starts."""
        self._deadline = 0.0

    def first_run(self) -> Outcome:
        """Until it ends, or a while after its first warning."""
        warned: list[float] = []

        def should_stop(run: Run, seconds: float) -> bool:
            if not warned and any(each.severity == "warning" for each in run.findings):
                warned.append(seconds)
            # Half of the time is kept for trials.
            return time.monotonic() + seconds > self._deadline or bool(warned and seconds > warned[0] + GRACE)

        return self._sandbox.run(Changes(), should_stop)

    def repair(self, start: Outcome) -> Repair | None:
        return self._mend(Repair(Changes(), start))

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
        fixes = {each.edits: each for each in (*finding.fixes, *finding.candidates) if each.edits}
        for fix in fixes.values():
            edits = [(before.real(each.file), each) for each in fix.edits]
            if self.is_out_of_time:
                break
            if not all(self._sandbox.can_edit(path) for path, _ in edits) or not (
                changes := so_far.changes.then(edits)
            ):
                continue
            after = self._try(changes, before, fix)
            step = Repair(changes, after, [*so_far.steps, (finding, fix)])
            verdict = self._judge(finding, before, after)
            self._tell(f"    {verdict}")
            if verdict == "gets past it" and (found := self._mend(step)):
                return found
            detours += [step] * verdict.startswith("gets further")
        for step in sorted(detours, key=lambda each: -each.outcome.progress)[:MAX_DETOURS]:
            if (found := self._mend(step)) and all(
                x.code in {y.code for y in before.findings} | _UNRELATED for x in found.left
            ):
                return found
        return None

    def _try(self, changes: Changes, before: Outcome, fix: Fix) -> Outcome:
        self.trials += 1
        self._tell(f"  trial {self.trials}: {fix.site}  {fix.text}")
        limit = 2 * before.seconds + GRACE if before.status is not None else before.seconds + GRACE / 2
        return self._sandbox.run(changes, lambda run, seconds: seconds > limit or self.is_out_of_time)

    def _judge(self, finding: Finding, before: Outcome, after: Outcome) -> str:
        known = {each.code for each in before.findings if each is not finding} | _UNRELATED - {finding.code}
        new = [each for each in after.findings if each.code not in known]
        errors = [each for each in after.findings if each.severity == "error"]
        if after.refusal:
            return f"was stopped: {after.refusal}"
        if errors or after.status:
            is_further = errors and finding.severity == "error" and after.progress > before.progress
            return f"{'gets further, to' if is_further else 'fails:'} {errors[0].code if errors else f'status {after.status}'}"
        if finding.severity != "error" and any(_is_same(finding, each) for each in after.findings):
            return "does not help"
        # An edit that empties a loop or shrinks the data silences the mistake, and does less of the work.
        needed = (
            before.progress + (after.status is None) if finding.severity == "error" else before.progress // 2
        )
        if after.progress < needed:
            return "does less than the script did before"
        return f"gets further, to {new[0].code}" if new else "gets past it"


# No edit of ours brings this about: it shows once a script gets as far as training.
_UNRELATED = frozenset({"identical-units"})
