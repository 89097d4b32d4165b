"""The result of a diagnosis: a `Finding`, with its marked lines and its fixes."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import asdict, dataclass, field
from typing import Literal

from ..replay import Node, Site

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Mark:
    """A line of source, and what happens there."""

    site: Site
    label: str

    def as_json(self) -> dict[str, object]:
        return {"file": self.site.file, "line": self.site.line, "label": self.label}


@dataclass(frozen=True)
class Edit:
    """A change to a source file.

    `text` replaces the lines from `line` to `end_line`. With `end_line` one less, it is inserted.
    """

    file: str
    line: int
    end_line: int
    text: str


@dataclass(frozen=True)
class Fix:
    """A suggested correction.

    `evidence` is what solving the recorded graph again with this edit showed, if that was done.
    `checked` promises that with `edits` the mistake is gone and no other is made.
    """

    text: str
    site: Site | None = None
    evidence: str = ""
    edits: tuple[Edit, ...] = ()
    checked: bool = False

    def as_json(self) -> dict[str, object]:
        where = {"file": self.site.file, "line": self.site.line} if self.site else {}
        shown = {"text": self.text, "checked": self.checked, "check": self.evidence or None}
        return {**shown, "edits": list(map(asdict, self.edits)), **where}


@dataclass
class Finding:
    """An error, a warning or a note about a run.

    `cause` is the line to change. `facts` are labelled rows, and `details` are paragraphs.
    `position` is its moment in the log. In a graph, it shows at `symptom`, and comes from `culprit`.
    """

    code: str
    severity: Severity
    title: str
    cause: Mark | None = None
    related: list[Mark] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    fixes: list[Fix] = field(default_factory=list)
    position: int = 0
    symptom: Node | None = None
    culprit: Node | None = None
    test: str | None = None
    traceback: str | None = None  # if no rule explains the exception, and the script has not shown it
    candidates: list[Fix] = field(default_factory=list)  # further edits, for `hybridviz fix` to try
    step: int = 0  # of training, in a run that has several

    @property
    def identity(self) -> Hashable:
        """Equal for findings that say the same: one code, on one line, in one test."""
        site = self.cause.site if self.cause else None
        return self.code, self.test, (site.file, site.line) if site else self.title

    @property
    def message(self) -> str:
        """All the prose, without source excerpts."""
        return "\n".join([self.title, *(f"{label}: {text}" for label, text in self.facts), *self.details])

    def as_json(self) -> dict[str, object]:
        return {
            "code": self.code,
            "severity": self.severity,
            "message": self.message,
            "cause": self.cause and self.cause.as_json(),
            "related": [mark.as_json() for mark in self.related],
            "fixes": [fix.as_json() for fix in self.fixes],
            **({"step": self.step} if self.step else {}),
            **({"test": self.test} if self.test else {}),
        }

    def __str__(self) -> str:
        where = f" ({self.cause.site})" if self.cause else ""
        return f"{self.severity}[{self.code}]: {self.title}{where}"


def mark(site: Site | None, label: str) -> Mark | None:
    return None if site is None else Mark(site, label)


def marks(*pairs: tuple[Site | None, str]) -> list[Mark]:
    return [Mark(site, label) for site, label in pairs if site is not None]
