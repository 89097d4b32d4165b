"""`permits`: decides whether a divergence from MXNet is allowed under `--strict`, and records each use."""

from __future__ import annotations

from .. import record
from ..compat.dialect import dialect
from ..compat.divergences import DIVERGENCES
from ..events import Diverged, RefusedElsewhere
from ..support.scopes import ThreadModes
from . import Frame, Site, here
from .subjects import call_stack


class DryRun(ThreadModes):
    """Whether this thread's trace is made only for deferred initialization."""

    is_on = False  # the trace that is being built only sizes parameters, and will never run


dry_run = DryRun()
dry_run.reset_aside("is_on")


def refuses(code: str) -> bool:
    """Whether strict rules switch this mechanism off. Records nothing."""
    row = DIVERGENCES[code]
    return dialect.strict and row.refusable and dialect.version in row.versions


def permits(code: str, *, site: Site | None = None, frame: Frame | None = None, **details: object) -> bool:
    """Record one use of a divergence, and say whether its mechanism may run."""
    refused = refuses(code)
    recorder = record.current()
    row = DIVERGENCES[code]
    # A trace made only to size parameters is never run, so nothing in it can give a wrong answer.
    harmless = row.severity == "warning" and not refused and dry_run.is_on
    if recorder and dialect.version in row.versions and not harmless:
        site, frame = site or here(), frame or call_stack.frame
        if recorder.is_first((code, site, frame and frame.block.cls)) or refused:
            recorder.emit(Diverged(code, refused, recorder.cite(site), recorder.cite(frame), details))
    elif recorder and dialect.strict and row.refusable and not (dialect.gluon2 or harmless):
        # 2.0 traces other blocks than 1.x does, so what it meets says nothing of them.
        site, frame = site or here(), frame or call_stack.frame
        if recorder.is_first((code, site, frame and frame.block.cls)):
            recorder.emit(RefusedElsewhere(code, recorder.cite(site), recorder.cite(frame), details))
    return not refused
