"""Gives a log position and a graph node to findings that were drawn from a whole run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..replay import Log, Node, Site, Step
from ..schema import events
from .finding import Finding, Mark
from .layer_arguments import KEYWORDS

_MISHAPS = (events.EpochEmpty, events.GradientsMishandled, events.LossDiverged, events.MetricAccumulated)
_LAYERS_OWN = {*KEYWORDS, "RNN"}  # as opposed to the ops that prepare for them, and activations


def place(log: Log, finding: Finding) -> None:
    """When the last of the lines that it cites has first been at work; failing that, the end so far."""
    marks = [each for each in (finding.cause, *finding.related) if each]
    nodes = [_node_at(log, each) for each in marks]
    finding.culprit = finding.culprit or (nodes[0] if finding.cause else None)
    finding.symptom = finding.symptom or max(filter(None, nodes), key=lambda x: x.position, default=None)
    firsts = [node.position if node else _first_event(log, each) for each, node in zip(marks, nodes)]
    position = max((each for each in firsts if each is not None), default=len(log.items) - 1)
    while position + 1 < len(log.items) and isinstance(log.items[position + 1], Step):
        position += 1  # Its sizes are known by then.
    finding.position = max(position, 0)


def _node_at(log: Log, mark: Mark) -> Node | None:
    """The last op of the expression or the layer that is marked, in the first graph that has it."""
    for graph in log.graphs.values():
        found = [x for x in graph.ops if _is_among(mark.site, [x.site, x.layer.site if x.layer else None])]
        if found and graph.purpose != "deferred":
            return next((x for x in found if x.layer and x.op in _LAYERS_OWN), found[-1])
    return None


def _is_among(site: Site, others: Iterable[Site | None]) -> bool:
    span = site.file, site.line, site.column, site.end_column
    return any(x and (x.file, x.line, x.column, x.end_column) == span for x in others)


def _first_event(log: Log, mark: Mark) -> int | None:
    """Of the events on its line, one that tells of a mishap says most."""
    line = mark.site.file, mark.site.line
    cited = [(at, item) for at, item, site in _cited(log) if site and (site.file, site.line) == line]
    mishaps = [at for at, item in cited if isinstance(item, _MISHAPS)]
    return min(mishaps or [at for at, _ in cited], default=None)


def _cited(log: Log) -> Iterator[tuple[int, object, Site | None]]:
    for call in log.calls.values():
        yield call.end or call.position, call, call.site
    for kind in events.EVENT_TYPES.values():
        for event in log.events_of(kind) if "site" in getattr(kind, "__dataclass_fields__", ()) else ():
            yield log.position_of(event), event, log.site(event.site)  # type: ignore[attr-defined]
