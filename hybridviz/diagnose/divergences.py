"""Rules for code that relies on a difference between this runtime and MXNet.

They turn uses of the divergence table into notes and warnings, and explain failures under `--strict`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..replay import Call, Log, Node
from ..schema import DIVERGENCES, events
from .finding import Finding, Fix, Severity, mark, marks
from .precedence import UPSTREAM_CAUSE
from .rules import Failure, explains, notices

# These go on after they are refused, and fail only later or elsewhere.
_SLOW_TO_FAIL = {"partition-loses-flavour": "kind-mismatch", "reshape-backwards": "deferred-init-blocked"}
FORCE_EAGER = ("value-in-trace", "outer-write-in-body", "shared-write")
_ARRAY_NAMES = {
    "Symbol": "Symbols",
    "_Symbol": "Symbols",
    "NDArray": "NDArrays",
    "np.ndarray": "mx.np arrays",
}


def _describe(log: Log, event: events.Diverged, severity: Severity) -> Finding:
    row, call, site = DIVERGENCES[event.code], log.call(event.frame), log.site(event.site)
    details = defaultdict(lambda: "?", event.details)
    finding = Finding(event.code, severity, row.title.format_map(details), mark(site, "here"))
    ours = "Without --strict we" if event.refused else "We"
    finding.details = [f"MXNet {row.mxnet}. {ours} {row.ours}."]
    finding.fixes, finding.position = [Fix(row.fix.format_map(details), site)], log.position_of(event)
    if call and event.code == "symbol-met-ndarray":
        _show_handover(finding, call)
    elif call and event.code in FORCE_EAGER and not event.refused:
        names = ", ".join(each.block.path for each in call.outwards() if each.block.is_a("HybridBlock"))
        finding.facts = [("runs eagerly", names)]
    elif site and event.code == "storage-fallback":  # A line has one finding of each code.
        uses = [(log.site(x.site), x) for x in log.events_of(events.Diverged) if x.code == event.code]
        ops = [x.details["op"] for at, x in uses if at and (at.file, at.line) == (site.file, site.line)]
        finding.facts = [("dense on this line", ", ".join(dict.fromkeys(ops)))]
    return finding


def _show_handover(finding: Finding, call: Call) -> None:
    """Which block passed what to which."""
    child, parent = call.block, call.parent.block if call.parent else None
    if parent:
        finding.title = (
            f"{child.path} defines forward(), which expects arrays, but {parent.path} passed it Symbols"
        )
    finding.cause = mark(child.method, "expects arrays")
    for each in reversed(list(call.outwards())):
        giver = each.parent.block.path if each.parent else "your code"
        traces = each.parent is None and each.passed != "Symbol" and each is not call
        effect = (
            ", is hybridized, and so traces with Symbols"
            if traces and each.block.style == "hybrid_forward"
            else ""
        )
        passed = _ARRAY_NAMES.get(
            each.passed or "", "Symbols" if "Symbol" in (each.passed or "") else "no arrays"
        )
        finding.facts.append(
            (each.block.path, f"{each.block.cls}.{each.block.style} gets {passed} from {giver}{effect}")
        )
    finding.related = marks((child.site, f"{child.short_path} is made here"))
    if parent and parent.is_a("HybridSequential"):
        finding.fixes.append(Fix("use nn.Sequential, which hybridizes each child by itself", parent.site))


@notices
def divergences_met(log: Log) -> Iterator[Finding]:
    for event in log.events_of(events.Diverged):
        if not event.refused and event.code in DIVERGENCES:
            yield _describe(log, event, DIVERGENCES[event.code].severity)  # type: ignore[arg-type]


def _refusal_behind(failure: Failure) -> events.Diverged | None:
    log, calls = failure.log, list(failure.call.outwards()) if failure.call else []
    refused = [
        e for e in log.events_of(events.Diverged) if e.refused and log.position_of(e) < failure.position
    ]
    for event in reversed(refused):
        # Whatever fails inside a block that was handed Symbols fails because of that.
        if event.code == "symbol-met-ndarray" and log.call(event.frame) in calls:
            return event
    for event in reversed(refused):
        if failure.error.code and _SLOW_TO_FAIL.get(event.code) == failure.error.code:
            return event
    if not refused or refused[-1].code in ("symbol-met-ndarray", "custom-op-backwards", *_SLOW_TO_FAIL):
        return None
    # If the trace went on after the refusal, the script caught that one.
    between = log.items[log.position_of(refused[-1]) + 1 : failure.position]
    return None if any(isinstance(item, Node) for item in between) else refused[-1]


@explains(rank=UPSTREAM_CAUSE)
def refused_by_strict(failure: Failure) -> Finding | None:
    event = _refusal_behind(failure)
    if event is None:
        return None
    finding, error = _describe(failure.log, event, "error"), failure.error
    finding.facts.append(("raises", f"{_public_name(error.classes)}: {error.message.partition(chr(10))[0]}"))
    cause, site = finding.cause.site if finding.cause else None, failure.site
    if site and (cause is None or (cause.file, cause.line) != (site.file, site.line)):
        finding.related[:0] = marks((site, "fails here"))
    return finding


def _public_name(classes: list[str]) -> str:
    """The class that MXNet raises, rather than our subclass of it."""
    return next(
        (
            name
            for name in classes
            if name.endswith(("Error", "ForSymbol")) and name != "SymbolAttributeError"
        ),
        classes[0],
    )
