"""Rules for the trace cache: stale graphs that ignore a change, and needless retracing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..replay import Call, Graph, Log, recording_limits
from ..schema import events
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


def _was_given_up(log: Log, event: events.Retraced) -> bool:
    """The event comes before the attempt, which may fail, or read a value and so run eagerly."""
    for position in range(log.position_of(event) + 1, len(log.items)):
        item = log.items[position]
        if isinstance(item, Graph):
            is_its_trace = item.purpose == "trace" and item.call and item.call.block.id == event.block
            return bool(is_its_trace and item.outputs is None)
        if not isinstance(item, Call | events.WentStale):
            break
    return False


@notices
def retraced(log: Log) -> Iterator[Finding]:
    groups: dict[tuple[int, int | None], list[events.Retraced]] = defaultdict(list)
    for event in log.events_of(events.Retraced):
        if not _was_given_up(log, event):
            groups[event.block, event.site].append(event)
    for (block, site), group in groups.items():
        first, path, keeps_on = group[0], log.blocks[block].path, len(group) >= MANY_RETRACES
        often = "again" if len(group) == 1 else f"{len(group)} more times"
        advice = "leave the number to operators (reshape codes, *_like), or pad inputs to a few sizes"
        if first.looked_at == "the plain arguments":
            advice = "pass it as an array"
        why = f"Python looks at {first.looked_at}"
        changes = [each for each in group if each.now != each.before]
        if not changes:  # A block that is called in a few ways has a trace for each, and no more.
            if not keeps_on:
                continue
            why = "it is given another number of arrays, or another object"
            advice = "stack a list of arrays into one, and pass the same object each time"
        yield Finding(
            "retraced",
            "warning" if keeps_on else "note",
            f"{path} is traced {often}, as {why}",
            mark(log.site(site), "looks at it" if changes else "called here"),
            facts=[
                (f"retrace {n}", f"now {each.now}, before {each.before}")
                for n, each in enumerate(changes[:3], 1)
            ],
            fixes=[Fix(advice, log.site(site))],
            position=log.position_of(first),
        )


@notices
def incomplete(log: Log) -> Iterator[Finding]:
    """What the log leaves out, so that nobody takes it for the whole run."""
    if not log.is_finished:
        title = "the trace is incomplete: the run is still going, or was cut off"
        yield Finding("trace-incomplete", "note", title, position=max(len(log.items) - 1, 0))


@notices
def capped(log: Log) -> Iterator[Finding]:
    """Every long run meets limits. They are news only where a diagnosis has to do without what they hide."""
    reached = recording_limits.cap(
        log, recording_limits.GRAPHS, recording_limits.NODES, recording_limits.EAGER_OPS
    )
    errors = [log.errors[each.error] for each in log.events_of(events.RunFailed)]
    if reached and (call := next(filter(None, (_unrecorded_call(log, each) for each in errors)), None)):
        title = f"the failed call of {call.block.path} is not recorded in full, which limits its diagnosis"
        yield Finding(
            "trace-capped",
            "note",
            title,
            details=[f"The trace holds only the first {reached.limit:,} {reached.what}."],
            fixes=[Fix(f"hybridize {call.block.path}, or give it the failing input first")],
            position=log.position_of(reached),
        )
    reached = recording_limits.cap(log, recording_limits.COMPARED_CALLS)
    if reached and all(each.outcome != "parted" for each in log.events_of(events.Compared)):
        title = f"--compare looks at the first {reached.limit} calls of a block, and then at powers of two"
        fix = Fix("to compare a certain input, give it to the block first")
        yield Finding("trace-capped", "note", title, fixes=[fix], position=log.position_of(reached))
    reached = recording_limits.cap(log, recording_limits.SOURCE)
    lost = (x for x in log.sites if 0 < len(log.sources.lines(x.file)) <= x.line) if reached else ()
    if reached and (site := next(iter(lost), None)):
        title = (
            f"{site} cannot be shown: the trace holds only the first {reached.limit:,} characters of a file"
        )
        yield Finding("trace-capped", "note", title, position=log.position_of(reached))


def _unrecorded_call(log: Log, error: events.ErrorRaised) -> Call | None:
    """The outermost call in which `error` arose, unless a graph has all that it did until then."""
    if (call := log.call(error.frame)) is None:
        return None
    around = set(call.outwards())
    graphs = (each for each in log.graphs.values() if each.call in around and each.purpose != "op")
    return None if any(not recording_limits.cut_short(log, each) for each in graphs) else call.outermost
