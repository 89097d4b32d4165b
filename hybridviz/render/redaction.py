"""A run without its source, for `--no-source`."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace

from ..diagnose import Finding, Mark, diagnose
from ..replay import Log
from ..replay.sources import Sources


def without_source(log: Log, findings: Sequence[Finding]) -> tuple[Log, list[Finding]]:
    """The same findings, at the same files and lines.

    Their prose quotes code, so it comes from diagnosing a log that has none: what was never read cannot leak.
    """
    blind = copy.copy(log)
    blind.sources = Sources()
    blind.sources.names = log.sources.names
    twins = {(each.code, each.position): each for each in diagnose(blind)}
    return blind, [_reworded(each, twins.get((each.code, each.position))) for each in findings]


def _reworded(finding: Finding, twin: Finding | None) -> Finding:
    shows = "fails here" if finding.severity == "error" else "shows here"
    return replace(
        finding,
        title=twin.title if twin else finding.code.replace("-", " "),
        facts=twin.facts if twin else [],
        details=[],
        cause=finding.cause and Mark(finding.cause.site, "cause"),
        related=[Mark(each.site, "related" if at else shows) for at, each in enumerate(finding.related)],
        fixes=[],
        candidates=[],
        traceback=None,
    )
