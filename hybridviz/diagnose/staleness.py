"""Why a block was not traced again when it should have been, and why it was when it need not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from runtime.core import events

from ..replay import Log
from .finding import Finding, Fix, mark, marks
from .rules import notices

MANY_RETRACES = 8


@notices
def went_stale(log: Log) -> Iterator[Finding]:
    for event in log.events_of(events.WentStale):
        finding = _silent_hook(log, event) if event.what == "hook" else _stale_read(log, event)
        finding.position = log.position_of(event)
        yield finding


def _silent_hook(log: Log, event: events.WentStale) -> Finding:
    root, owner, site = (
        log.blocks[event.block],
        log.blocks[event.owner or event.block],
        log.site(event.changed_at),
    )
    return Finding(
        "hook-not-fired",
        "warning",
        f"the {event.name} on {owner.path} does not fire while {root.path} runs its cached graph",
        mark(site, "fires only while tracing, and then with Symbols"),
        marks((log.site(event.site), "this call skips it")),
        fixes=[
            Fix(f"call {root.path}.hybridize(False) while you need the hook"),
            Fix(f"return the output of {owner.short_path} from {root.path}", root.method),
        ],
    )


def _stale_read(log: Log, event: events.WentStale) -> Finding:
    root, owner = log.blocks[event.block], log.blocks.get(event.owner or 0)
    read_at, changed_at = log.site(event.read_at), log.site(event.changed_at)
    name = event.name
    if owner:
        name = f"the children of {owner.path}" if name == "_children" else f"{owner.path}.{name}"
    change = f"is now {event.now}" if event.now != event.before else "has changed"
    title = f"{name} {change}, but the cached graph of {root.path} keeps {event.before}"
    if event.name == "_children":
        title = f"{name} have changed, but the cached graph of {root.path} keeps the old ones"
    again = Fix(f"call {root.path}.hybridize() again after the change", changed_at)
    fixes = [
        again,
        Fix("pass it to the block as an array, or hold it in a parameter with grad_req='null'", read_at),
    ]
    if event.name == "_children" or any(each.key == event.name for each in getattr(owner, "members", ())):
        fixes = [again]
    elif event.what == "counter":
        title = f"{name} stopped counting at {event.now}: Python runs only while {root.path} is traced"
        fixes = [Fix("count outside the block, and pass the count in as an array", read_at)]
    elif event.what == "mode":
        title = f"{name} is now {event.now}, but the graph of {root.path} was traced for {event.before}"
        fixes = [
            Fix("use an op that follows the mode, such as Dropout, or pass the mode as an argument", read_at),
            Fix(f"call {root.path}.hybridize() again whenever the mode changes"),
        ]
    elif event.what == "random":
        title = f"a random number is drawn in Python once, and the cached graph of {root.path} keeps it"
        fixes = [Fix("draw it in the graph, with F.random", read_at)]
    elif event.retraced:
        title = f"a new trace of {root.path} sees {name} as {event.now}, but the older keeps {event.before}"
    cause = mark(changed_at, "changed after tracing") if changed_at and event.what != "counter" else None
    cause = (
        cause or mark(read_at, "read only while tracing") or mark(log.site(event.site), "ignores the change")
    )
    related = marks((read_at, "read only while tracing")) if cause and cause.site is not read_at else []
    related += marks((log.site(event.site), "this call ignores it")) if not event.retraced else []
    return Finding("stale-trace", "warning", title, cause, related, fixes=fixes)


@notices
def retraced(log: Log) -> Iterator[Finding]:
    groups: dict[tuple[int, int | None], list[events.Retraced]] = defaultdict(list)
    for event in log.events_of(events.Retraced):
        groups[event.block, event.site].append(event)
    for (block, site), group in groups.items():
        first, path, keeps_on = group[0], log.blocks[block].path, len(group) >= MANY_RETRACES
        often = "again" if len(group) == 1 else f"{len(group)} more times"
        advice = "leave the number to operators (reshape codes, *_like), or pad inputs to a few sizes"
        if first.looked_at == "the plain arguments":
            advice = "pass it as an array"
        yield Finding(
            "retraced",
            "warning" if keeps_on else "note",
            f"{path} is traced {often}, as Python looks at {first.looked_at}",
            mark(log.site(site), "looks at it"),
            facts=[
                (f"retrace {n}", f"now {each.now}, before {each.before}")
                for n, each in enumerate(group[:3], 1)
            ],
            fixes=[Fix(advice, log.site(site))],
            position=log.position_of(first),
        )


@notices
def incomplete(log: Log) -> Iterator[Finding]:
    """What the log leaves out, so that nobody takes it for the whole run."""
    for event in log.events_of(events.Capped):
        title = f"the trace holds only the first {event.limit} {event.what}"
        yield Finding("trace-capped", "note", title, position=log.position_of(event))
    if not log.is_finished:
        title = "the trace is incomplete: the run is still going, or was cut off"
        yield Finding("trace-incomplete", "note", title, position=max(len(log.items) - 1, 0))
