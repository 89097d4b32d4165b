"""Rules for MXNet versions: code that needs another version, or that another version would refuse."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby

from ..replay import Log
from ..replay.names import spellings
from ..schema import DIVERGENCES, VERSIONS, events
from .finding import Finding, Fix, mark
from .precedence import BY_VERSION
from .rules import Failure, explains, notices


def _conflict(log: Log, kind: str, syntax: ast.AST | None) -> str | None:
    """The point on which the failing expression takes 2.0's side."""
    statement = log.sources.enclosing(syntax, ast.stmt)
    value = getattr(statement, "value", None)
    is_export = isinstance(value, ast.Call) and getattr(value.func, "attr", None) == "export"
    if kind == "TypeError" and is_export and isinstance(syntax, ast.Tuple | ast.List):
        return "export gives its file names in 2.0, and nothing in 1.x"
    if kind == "KeyError" and isinstance(syntax, ast.Subscript) and isinstance(syntax.slice, ast.Constant):
        paths = {name for param in log.params.values() for name in spellings(param) - {param.name}}
        if syntax.slice.value in paths:
            return "collect_params() is keyed by attribute paths in 2.0, and by prefixed names in 1.x"
    if kind == "AttributeError" and getattr(syntax, "attr", None) == "rnn_param":
        return "a recurrent layer has one flat rnn_param in 2.0, and four arrays per layer in 1.x"
    return None


@explains(rank=BY_VERSION)
def needs_mxnet_2(failure: Failure) -> Finding | None:
    log, error = failure.log, failure.error
    syntax = log.sources.expression(failure.site)
    kind = next((name for name in error.classes if name in ("TypeError", "KeyError", "AttributeError")), "")
    conflict = _conflict(log, kind, syntax) if log.started.mxnet != "2.0" and syntax else None
    if conflict is None:
        return None
    return Finding(
        "needs-mxnet-2",
        "error",
        f"this line needs the rules of MXNet 2.0: {conflict}",
        mark(failure.site, f"{kind}: {error.message}"),
        fixes=[Fix("pass --mxnet 2.0")],
    )


def _refusals(log: Log) -> Iterator[tuple[events.Diverged | events.RefusedElsewhere, Collection[str]]]:
    """What a strict run got away with, and the versions that would refuse it."""
    if log.events_of(events.RunFailed):
        return
    for use in log.events_of(events.Diverged):
        if use.refused and use.code == "symbol-met-ndarray" and log.started.mxnet != "2.0-dev":
            yield use, ["2.0-dev"]  # The block made do with the Symbol, which those builds detach first.
    for event in log.events_of(events.RefusedElsewhere):
        call = log.call(event.frame)
        # A recurrent layer of that time read its input size from the data.
        is_excused = event.code == "reshape-backwards" and call and call.block.is_a("RNN", "LSTM", "GRU")
        if event.code in DIVERGENCES and event.details.get("set_np", True) and not is_excused:
            yield event, DIVERGENCES[event.code].versions


def _versions_text(versions: Collection[str]) -> str:
    spans = [list(span) for is_in, span in groupby(VERSIONS[:-2], versions.__contains__) if is_in]
    parts = [" to ".join(dict.fromkeys((span[0], span[-1]))) for span in spans]
    *rest, last = parts + [each for each in VERSIONS[-2:] if each in versions]
    return f"MXNet {', '.join(rest)}{' and ' * bool(rest)}{last}"


def refusing_versions(log: Log) -> str:
    """As "MXNet 1.0 to 1.2", or nothing if the run showed no reason why another version would refuse it."""
    versions = {version for _, each in _refusals(log) for version in each}
    return _versions_text(versions) if versions else ""


@notices
def refused_elsewhere(log: Log) -> Iterator[Finding]:
    for event, versions in _refusals(log):
        row, site, details = DIVERGENCES[event.code], log.site(event.site), defaultdict(str, event.details)
        yield Finding(
            "refused-elsewhere",
            "note",
            f"{_versions_text(versions)} would refuse this: {row.title.format_map(details)}",
            mark(site, f"works in {log.started.mxnet}"),
            details=[f"`--strict --mxnet {max(versions, key=VERSIONS.index)}` shows how it fails there."],
            fixes=[Fix(row.fix.format_map(details), site)],
            position=log.position_of(event),
        )
