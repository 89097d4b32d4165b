"""The caption under a picture."""

from __future__ import annotations

import os

from rich.cells import cell_len

from ...diagnose import Finding, Mark
from ...replay import Log, Site
from .text import Line, Span, clipped, wrapped

CELLS = 84
MAX_LINES = 6  # of one paragraph


def paragraph(text: str, tone: str = "ink", is_bold: bool = False, label: str = "") -> list[Line]:
    lines = wrapped(text, CELLS - cell_len(label))
    if len(lines) > MAX_LINES:
        lines[MAX_LINES - 1 :] = ["…"]
    starts = [label] + [" " * cell_len(label)] * len(lines)
    return [
        [Span(start, "muted")] * bool(label) + [Span(line, tone, is_bold)]
        for start, line in zip(starts, lines)
    ]


def diagnosis(log: Log, finding: Finding) -> list[Line]:
    tone = "red" if finding.severity == "error" else "orange"
    lines = paragraph(f"{finding.severity}[{finding.code}]: {finding.title}", tone, True)
    marks = [mark for mark in (*finding.related[:1], finding.cause) if mark]
    rows = [
        (f"line {mark.site.line}" if _is_main(log, mark.site) else str(mark.site), _excerpt(log, mark))
        for mark in marks
    ]
    rows += finding.facts[:6]
    for fix in finding.fixes[:2]:
        place = (
            ""
            if fix.site is None
            else f"line {fix.site.line}:"
            if _is_main(log, fix.site)
            else f"{fix.site}:"
        )
        rows.append(
            ("fix" if fix is finding.fixes[0] else "or", f"{place} {fix.text}" + " (checked)" * fix.checked)
        )
    labels = [clipped(label, 28) for label, _ in rows]
    width = max(map(cell_len, labels), default=0) + 2
    for label, (_, text) in zip(labels, rows):
        lines += paragraph(text, label=label + " " * (width - cell_len(label)))
    return lines


def _is_main(log: Log, site: Site) -> bool:
    """Whether it is in the script that the heading names."""
    return site.file_name == os.path.basename(log.started.target)


def _excerpt(log: Log, mark: Mark) -> str:
    source = log.sources.text(mark.site) or log.sources.line(mark.site.file, mark.site.line)
    return f"{clipped(' '.join(source.split()), 120)} ← {mark.label}"
