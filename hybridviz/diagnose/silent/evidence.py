"""`Evidence`: a run's lineage, sorted into what was trained on and what was only evaluated."""

from __future__ import annotations

import ast
import functools
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ...flow import Ref, flow_of
from ...replay import Lineage, Log, Site
from ...schema import events
from ..editing import Editor
from ..finding import Finding, Fix, Mark, mark
from ..rules import notices
from .lineage_walks import upstream

N = TypeVar("N", bound=ast.AST)
Cause = tuple[Site | None, str]  # a place, and its label


class Evidence:
    """The facts about a run that all detectors of silent mistakes share.

    It stands for the log as it is now, and is made anew when that grows.
    """

    def __init__(self, log: Log) -> None:
        self._log, self.count = weakref.ref(log), log.count  # Weak, or `_known` would keep every log alive.
        self.sources, self.flow, self.edit = log.sources, flow_of(log), Editor(log.sources)
        self.program, self.place = self.flow.program, log.sources.place
        self.passes, self.steps = log.events_of(events.BackwardRan), log.events_of(events.Stepped)
        self.heads = [log.lineages[head] for each in self.passes for head in each.heads]
        # The weights that an optimizer has, or that the script writes to itself.
        self.updated = {log.lineages[each] for step in self.steps for each in step.weights}
        self.updated |= _written_between_passes(log)
        self.is_training = bool(self.steps or self.updated)

    @property
    def log(self) -> Log:
        log = self._log()
        assert log is not None
        return log

    @functools.cached_property
    def trained(self) -> dict[Lineage, None]:
        """All that a loss came from, in a run that trains."""
        return upstream(self.heads if self.is_training else [])

    @functools.cached_property
    def used(self) -> dict[Lineage, None]:
        """That, and all that a result which was read came from."""
        read = [each.lineage for each in self.log.events_of(events.ResultRead)]
        read += [each.prediction for each in self.log.events_of(events.MetricUpdated)]
        return self.trained | upstream(self.lineages(read))

    @functools.cached_property
    def tunes_an_input(self) -> bool:
        """No layer learns, as in an attack or a feature visualization, where a loss may go either way."""
        of_layers = {each for op in self.trained if op.layer for each in op.parents[1:] if each.param}
        return bool(of_layers) and of_layers.isdisjoint(self.updated)

    @functools.cached_property
    def text(self) -> str:
        """All of the user's source."""
        return "\n".join(line for file in self.sources.files for line in self.sources.lines(file))

    def lineages(self, ids: Iterable[int]) -> list[Lineage]:
        return [self.log.lineages[each] for each in ids]

    def site(self, id: int | None) -> Site | None:
        return self.log.site(id)

    def syntax(self, site: Site | None) -> ast.expr | ast.stmt | None:
        return self.sources.expression(site)

    def step_of(self, event: events.Stepped | events.WeightsSampled) -> int:
        """By the clock. A trace without one has only the count of one optimizer or one line."""
        return self.log.training_step_of(event) or event.count

    def call_at(self, site: Site | None) -> ast.Call | None:
        return node if isinstance(node := self.syntax(site), ast.Call) else None

    def block_of(self, node: ast.AST) -> ast.AST | None:
        """The loop, branch or function whose body holds the statement of `node`."""
        return self.sources.parent(self.program.statement_of(node))

    def nodes(self, *kinds: type[N]) -> Iterator[N]:
        """All syntax of these kinds in the user's source."""
        for tree in self.program.trees:
            yield from (node for node in ast.walk(tree) if isinstance(node, kinds))

    def loops_around(self, site: Site | None) -> list[Ref]:
        """Innermost first, through the callers too."""
        if (ref := self.flow.ref_at(site)) is None:
            return []
        loops = []
        for place in (ref, *(frame.call for frame in ref.frames() if frame.call)):
            around = place.node, *self.program.around(place.node)
            loops += [place.at(node) for node in around if isinstance(node, ast.For | ast.While)]
        return loops


def _written_between_passes(log: Log) -> set[Lineage]:
    first_writes: dict[int, int] = {}
    rows = (row for event in log.events_of(events.WeightsSampled) for row in event.weights)
    return {log.lineages[id] for id, writes, *_ in rows if first_writes.setdefault(id, writes) != writes}


_known: weakref.WeakKeyDictionary[Log, Evidence] = weakref.WeakKeyDictionary()
Detector = Callable[[Evidence], Iterable[Finding]]


def detector(rule: Detector) -> Detector:
    """Register a rule that judges the evidence of a run."""

    @functools.wraps(rule)
    def apply(log: Log) -> Iterable[Finding]:
        if log not in _known or _known[log].count != log.count:
            _known[log] = Evidence(log)
        return rule(_known[log])

    notices(apply)
    return rule


def warning(
    code: str,
    title: str,
    cause: Cause,
    *related: Cause,
    advice: str,
    fix: Fix | None = None,
    facts: Iterable[tuple[str, str]] = (),
) -> Finding:
    """`advice` stands in where there is no `fix`. Places on the line of the cause are left out."""
    site = cause[0]
    others = [
        Mark(at, label)
        for at, label in related
        if at and site and (at.file, at.line) != (site.file, site.line)
    ]
    return Finding(
        code, "warning", title, mark(*cause), others, list(facts), fixes=[fix or Fix(advice, site)]
    )
