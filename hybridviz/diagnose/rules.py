"""The registry of rules, and the driver that applies them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..replay import Call, Lineage, Log, Node, Param, Site
from ..schema import events
from .finding import Finding, Fix, Mark, mark
from .finding_location import place

UNEXPLAINED = "python-exception"
_IGNORE = re.compile(r"#\s*hybridviz:\s*ignore\[([^\]]*)\]")
_ORDER = ("error", "warning", "note")


@dataclass(frozen=True)
class Failure:
    """An exception that ended the run, or a test."""

    log: Log
    error: events.ErrorRaised
    ending: events.RunFailed

    @property
    def stack(self) -> Site | None:
        """The user's innermost line, with its callers."""
        return self.log.site(self.ending.stack)

    @property
    def arrays(self) -> list[Lineage]:
        """Those that this line passed to the runtime."""
        return [self.log.lineages[each] for each in self.ending.arrays]

    @property
    def site(self) -> Site | None:
        return self.log.site(self.error.site)

    @property
    def call(self) -> Call | None:
        return self.log.call(self.error.frame)

    @property
    def position(self) -> int:
        return self.log.position_of(self.error)

    @property
    def node(self) -> Node | None:
        return self.log.node(self.error.fields.get("graph"), self.error.fields.get("node"))

    @property
    def param(self) -> Param | None:
        return self.log.params.get(self.error.fields.get("param") or 0)

    def site_in(self, field: str) -> Site | None:
        return self.log.site(self.error.fields.get(field))


ErrorRule = Callable[[Failure], Finding | None]
RunRule = Callable[[Log], Iterable[Finding]]
_error_rules: list[tuple[int, tuple[str, ...], ErrorRule]] = []
_run_rules: list[RunRule] = []


def explains(*codes: str, rank: int = 0) -> Callable[[ErrorRule], ErrorRule]:
    """Register a rule for errors with these codes, or for any. `precedence` has the ranks."""

    def register(rule: ErrorRule) -> ErrorRule:
        _error_rules.append((rank, codes, rule))
        _error_rules.sort(key=lambda each: each[0])
        return rule

    return register


def notices(rule: RunRule) -> RunRule:
    """Register a rule that looks through a whole run for warnings and notes."""
    _run_rules.append(rule)
    return rule


def diagnose(log: Log) -> list[Finding]:
    """Errors, then warnings, then notes; each in the order of the run."""
    crashes: list[Finding] = []
    findings = [_explain(log, failed, crashes) for failed in log.events_of(events.RunFailed)]
    findings = [each for each in findings if each.code != UNEXPLAINED or each.test is None]
    for rule in _run_rules:
        try:
            findings += list(rule(log))
        except Exception as error:  # A fault of ours must not hide what the other rules found.
            crashes.append(_crash(rule, error))
    findings = [each for each in findings if not _is_ignored(log, each)]
    for finding in findings:
        _lead_to_user(finding)
        if finding.severity == "warning" and not finding.position:
            place(log, finding)
        _date(log, finding)
    return sorted(
        _distinct(findings) + crashes, key=lambda each: (_ORDER.index(each.severity), each.position)
    )


def _explain(log: Log, failed: events.RunFailed, crashes: list[Finding]) -> Finding:
    outer = log.errors[failed.error]
    error: events.ErrorRaised | None = outer
    while error is not None:
        for _, codes, rule in _error_rules:
            try:
                finding = rule(Failure(log, error, failed)) if not codes or error.code in codes else None
            except Exception as crash:
                crashes.append(_crash(rule, crash))
                continue
            if finding is not None:
                finding.position, finding.test = log.position_of(error), failed.test
                is_hidden = finding.code == UNEXPLAINED and not failed.shown
                finding.traceback = failed.traceback if is_hidden else None
                return finding
        error = log.errors.get(error.cause or 0) if error.cause != error.id else None
    return Finding(
        UNEXPLAINED,
        "error",
        f"{outer.classes[0]}: {outer.message}" if outer.message else outer.classes[0],
        mark(log.site(outer.site), "raised here"),
        position=log.position_of(outer),
        test=failed.test,
        traceback=None if failed.shown else failed.traceback,
    )


def _date(log: Log, finding: Finding) -> None:
    if log.history.is_training and not finding.step:
        finding.step = log.history.step_at(finding.position)
        if finding.severity == "error" and finding.step > 1:
            finding.facts.append(("when", f"at training {log.history.when(finding.step)}"))


def _crash(rule: Callable[..., object], error: Exception) -> Finding:
    title = f"the rule {rule.__name__} failed with {type(error).__name__}: {error}"
    return Finding("rule-crashed", "note", title, details=["This is a bug in hybridviz, not in your code."])


def _is_ignored(log: Log, finding: Finding) -> bool:
    """By `--ignore`, or by a comment on any line that it shows. An error has ended the run, and stays."""
    codes = list(log.started.ignore)
    for each in filter(None, (finding.cause, *finding.related)):
        for number in range(each.site.line, min(each.site.end_line, each.site.line + 20) + 1):
            found = _IGNORE.search(log.sources.line(each.site.file, number))
            codes += re.split(r"[,\s]+", found[1]) if found else []
    return finding.severity != "error" and finding.code in codes


def _lead_to_user(finding: Finding) -> None:
    """For a fault inside a third-party package, add the user's line that led there."""
    raised = finding.cause if finding.code == UNEXPLAINED else None
    if raised and raised.site.users is not raised.site:  # Nothing shows that the package is at fault.
        finding.cause, finding.related = Mark(raised.site.users, "fails here"), [raised, *finding.related]
    shown = [each for each in (finding.cause, *finding.related) if each]
    if shown and all(each.site.in_library for each in shown):
        users = next((each.site.users for each in shown if not each.site.users.in_library), None)
        finding.related += [Mark(users, "your line that led there")] if users else []
    # An installed package is not the user's to edit.
    theirs = [each for each in finding.fixes if each.site and each.site.in_library]
    if theirs and (site := theirs[0].site) and not site.users.in_library:
        advice = Fix(
            f"change what this line gives the package, whose {site} would need: {theirs[0].text}", site.users
        )
        finding.fixes = [each for each in finding.fixes if each not in theirs] + [advice]


def _distinct(findings: list[Finding]) -> list[Finding]:
    """One line that is met by many blocks is one finding. A note adds nothing to an error of its code."""
    kept: dict[object, Finding] = {}
    for finding in findings:
        kept.setdefault(finding.identity, finding)
    return list(kept.values())
