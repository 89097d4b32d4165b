"""The run's findings. The one at the cursor is written out, with its fixes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rich.style import Style
from textual.binding import Binding

from ...diagnose import UNEXPLAINED, Finding
from ...render.findings import FindingText, severity_counts
from ...render.terminal import plain_text
from ...replay import Site
from ...schema import events
from ..messages import Visit
from ..state.moment import Moment, moment_at, moment_of_finding
from ..state.stepping import settled
from ..styled_text import SEVERITY_GLYPHS, Line, fit, plain, wrap
from .base import Pane

_ROLES = {"red": "error", "yellow": "warning", "cyan": "note", "blue": "site", "green": "ok"}


class Entry(NamedTuple):
    """One screen line of a finding."""

    finding: Finding
    number: int
    line: Line


def _role(style: Style | None) -> str:
    """A terminal colour as the theme's own, so that it reads on a light ground too."""
    if style is None:
        return ""
    return (
        _ROLES.get(style.color.name, "")
        if style.color
        else "dim"
        if style.dim
        else "strong" * bool(style.bold)
    )


class ProblemsPane(Pane[Entry]):
    """The run's errors, warnings and notes."""

    TITLE = "Problems"
    SHORTEST_TITLE = "Probs"
    KEY = "5"
    SLOT = "lower-right"
    BINDINGS = [Binding("enter", "activate", "to the cause")]
    filters = False
    is_beside_source = False
    _open: Finding | None = None
    _written: tuple[Finding, object, list[Line]] | None = None

    def badge(self, moment: Moment) -> str:
        return f"({len(moment.findings)})" if moment.findings else ""

    def build(self, follow: bool) -> tuple[Sequence[Entry], int | None]:
        findings, before = self.moment.findings, self._open
        still = next((each for each in findings if before and str(each) == str(before)), None)
        self._open = self.moment.finding or still or next(iter(findings), None)
        self.heading = severity_counts(findings)
        rows: list[Entry] = []
        current = None
        for finding in findings:
            glyph = f"{SEVERITY_GLYPHS[finding.severity]} {finding.code}: ", finding.severity
            lines: list[Line] = (
                self._write(finding) if finding is self._open else [[glyph, (finding.title, "")]]
            )
            if finding is self._open and finding is not before:
                current = len(rows)
            rows += [Entry(finding, number, line) for number, line in enumerate(lines)]
        return rows, current

    def _write(self, finding: Finding) -> list[Line]:
        """The pane is short, so the fixes come first, and the excerpts last if Source shows them too."""
        key = self.text_width, self.is_beside_source
        if not self._written or self._written[0] is not finding or self._written[1] != key:
            bare = replace(
                finding, title="", test=None, cause=None, related=[], facts=[], details=[], fixes=[]
            )
            fixes, excerpts, reasoning = (
                self._render_finding(replace(bare, **{name: getattr(finding, name) for name in names}))[1:]
                for names in (["fixes"], ["cause", "related"], ["facts", "details"])
            )
            title: Line = [(f"{finding.severity}[{finding.code}]", f"{finding.severity} strong")]
            title += [(f": {finding.title}", "strong"), (f" in {finding.test}" * bool(finding.test), "dim")]
            lines = [*wrap(title, self.text_width), *fixes]
            lines += [*reasoning, *excerpts] if self.is_beside_source else [*excerpts, *reasoning]
            for failed in self.moment.log.events_of(events.RunFailed) if finding.code == UNEXPLAINED else ():
                for text in failed.traceback.splitlines():
                    lines += wrap([(text, "dim")], self.text_width, 4)
            self._written = finding, key, lines
        return self._written[2]

    def _render_finding(self, finding: Finding) -> list[Line]:
        console = self.app.console
        options = console.options.update(width=self.text_width, height=None, no_wrap=True)
        rendered = console.render_lines(FindingText(self.moment.log, finding), options, pad=False)
        lines: list[Line] = [[(each.text, _role(each.style)) for each in line] for line in rendered]
        return [line for line in lines if plain(line).strip()]

    def scroll_to_selection(self, also: int | None = None) -> None:
        if self.row and self.row.number == 0 and self.row.finding is self._open:
            self.move_top(self.selected)
        else:
            super().scroll_to_selection(also)

    def placeholder(self) -> list[Line]:
        is_over = self.moment.log.is_finished
        return [[("✓ No problems." if is_over else "No problems so far.", "ok" if is_over else "dim")]]

    def line(self, row: Entry, width: int) -> Line:
        return fit(row.line, width)

    def copied(self) -> str:
        return plain_text(FindingText(self.moment.log, self.rows[self.selected].finding))

    def target(self, row: Entry) -> Site | None:
        return row.finding.cause.site if row.finding.cause else None

    def choose(self, row: Entry) -> None:
        if row.finding is not self._open:
            self.post_message(Visit(moment_of_finding(self.moment.index, row.finding), jump=True))

    def activate(self, row: Entry) -> None:
        """To the cause, and from there back to the symptom."""
        finding, index = row.finding, self.moment.index
        moment = moment_of_finding(index, finding)
        if finding.cause and self.moment.site is not finding.cause.site:
            if finding.culprit:
                moment = moment_at(index, settled(index, finding.culprit.position)).looking_at(
                    finding.culprit
                )
            moment = replace(moment, finding=finding, site=finding.cause.site)
        self.post_message(Visit(moment, jump=True))
