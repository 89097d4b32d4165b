"""A finding as terminal text: cause and symptom on the user's own source."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.text import Text

from ..diagnose import UNEXPLAINED, Finding, Mark
from ..replay import Log, Site
from .terminal import printable

COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_INDENT = "  "


@dataclass(frozen=True)
class FindingText:
    """A Rich renderable that fits itself to the width it is given."""

    log: Log
    finding: Finding

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        finding, width = self.finding, max(options.max_width, 30)
        head = Text(f"{finding.severity}[{finding.code}]", f"bold {COLOURS[finding.severity]}")
        yield Text.assemble(head, (f": {printable(finding.title)}", "bold"))
        if finding.test:
            yield Text(f"{_INDENT}in {printable(finding.test)}", "dim")
        label_width = max((cell_len(label) for label, _ in finding.facts), default=0) + 3
        sections = [
            list(self._excerpts(width)),
            [
                row
                for label, text in finding.facts
                for row in _hanging(console, label.ljust(label_width), Text(printable(text)), width)
            ],
            [row for text in finding.details for row in _hanging(console, "", Text(printable(text)), width)],
            list(self._fixes(console, width)),
        ]
        for section in filter(None, sections):
            yield Text()
            yield from section

    def _excerpts(self, width: int) -> Iterator[Text]:
        cause = self.finding.cause
        shown = [*self.finding.related[:1], *([cause] if cause else []), *self.finding.related[1:]]
        gutter = max((cell_len(where(each.site)) for each in shown), default=0) + 3
        lines: dict[tuple[str, int], list[Mark]] = {}
        for each in shown:
            lines.setdefault((each.site.file, each.site.line), []).append(each)
        for (file, number), group in lines.items():
            source = printable(self.log.sources.line(file, number)).replace("\t", " ")
            place = Text(_INDENT + where(group[0].site).ljust(gutter), "blue")
            margin = len(_INDENT) + gutter
            if not source.strip():
                yield place + Text("; ".join(printable(each.label) for each in group))
                continue
            if margin > width // 3:
                yield place
                margin, place = 2 * len(_INDENT), Text(2 * _INDENT)
            yield from self._excerpt(place, source, group, margin, width)

    def _excerpt(
        self, place: Text, source: str, group: Sequence[Mark], margin: int, width: int
    ) -> Iterator[Text]:
        room = width - margin
        spans = [self.log.sources.span(each.site) for each in group]
        first = len(source) - len(source.lstrip())
        if max(end for _, end in spans) - first > room:  # Slide a long line so that the marks show.
            first = max(first, min(start for start, _ in spans) - 8)
        visible = Text(source[first:].rstrip())
        visible.truncate(room, overflow="ellipsis")
        yield Text.assemble(place, visible)
        merged: dict[tuple[int, int], list[Mark]] = {}
        for each, span in zip(group, spans):
            merged.setdefault(span, []).append(each)
        for (start, end), same in merged.items():
            is_cause = any(each is self.finding.cause for each in same)
            style = "bold " + COLOURS[self.finding.severity] if is_cause else "dim"
            offset = min(cell_len(source[first:start]), room - 1)
            length = max(min(cell_len(source[max(start, first) : end]), room - offset), 1)
            underline = " " * (margin + offset) + "^-"[is_cause] * length
            label = printable("; ".join(dict.fromkeys(each.label for each in same)))
            if len(underline) + 1 + cell_len(label) <= width:
                yield Text(f"{underline} {label}", style)
            else:
                yield Text(underline, style)
                yield Text(" " * max(min(margin + offset, width - cell_len(label)), margin) + label, style)

    def _fixes(self, console: Console, width: int) -> Iterator[Text]:
        for index, fix in enumerate(self.finding.fixes):
            text = Text.assemble((f"{where(fix.site)}  " if fix.site else "", "blue"), printable(fix.text))
            yield from _hanging(console, "or    " if index else "fix   ", text, width, "bold green")
            if fix.evidence:
                verdict = "checked" if fix.checked else "resolves this op"
                shown = Text(f"{verdict}: {printable(fix.evidence)}", "green" if fix.checked else "dim")
                yield from _hanging(console, " " * 6, shown, width)


def _hanging(console: Console, label: str, text: Text, width: int, style: str = "dim") -> Iterator[Text]:
    label = printable(label)
    for index, line in enumerate(text.wrap(console, max(width - len(_INDENT) - cell_len(label), 20))):
        line.rstrip()
        yield Text.assemble(_INDENT, (" " * cell_len(label) if index else label, style), line)


def where(site: Site) -> str:
    """A package's file is named from the package down; the user's own, as a terminal can link it."""
    _, in_package, below = site.file.rpartition("-packages" + os.sep)
    is_near = os.path.normpath(site.file).startswith(os.getcwd() + os.sep)
    file = below if in_package else os.path.relpath(site.file) if is_near else site.file_name
    return printable(f"{file}:{site.line}")


def print_findings(
    console: Console, log: Log, findings: Sequence[Finding], raw_tracebacks: bool = False
) -> None:
    """With `raw_tracebacks`, an exception that no rule explains appears only as Python would show it."""
    for index, finding in enumerate(findings):
        if finding.code == UNEXPLAINED and raw_tracebacks:
            console.file.write(printable(finding.traceback or ""))
            if not finding.fixes:
                continue
        if index or finding.code == UNEXPLAINED:
            console.print()
        console.print(FindingText(log, finding), soft_wrap=not console.is_terminal)


def severity_counts(findings: Sequence[Finding]) -> str:
    """ "1 error, 2 notes"."""
    counts = {severity: sum(each.severity == severity for each in findings) for severity in COLOURS}
    return ", ".join(f"{count} {severity}{'s' * (count > 1)}" for severity, count in counts.items() if count)
