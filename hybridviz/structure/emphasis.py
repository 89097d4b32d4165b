"""Highlights, which a view must not fold away: a failure, the moment asked for, or what the user named."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..diagnose import Finding
from ..origins import input_origins
from ..replay import Node, Site, Step
from ..schema import events
from .flat_graph import Flow, Item, Port

FAILS, CAUSE, NOW, FOCUS = "✗ fails here", "! cause", "▶ now", "▶ focus"
MAX_INPUTS = 8


class Flag(NamedTuple):
    """A mark on an op. `tone` names a colour, and `text` says the same in words."""

    tone: str
    text: str


@dataclass
class Emphasis:
    """What a picture highlights.

    `marks` and `pinned` get boxes of their own. `path` leads from a cause to its symptom.
    """

    marks: dict[Item, list[Flag]] = field(default_factory=dict)
    pinned: set[Item] = field(default_factory=set)
    path: set[Item] = field(default_factory=set)
    opened: list[set[Item]] = field(default_factory=list)

    def mark(self, item: Item, tone: str, text: str) -> None:
        self.marks.setdefault(item, []).append(Flag(tone, text))
        self.pinned.update([item] if not item.role else [] if item.role == "input" else item.users[:3])

    @classmethod
    def of(cls, flow: Flow, finding: Finding | None) -> Emphasis:
        emphasis = cls()
        if finding:
            emphasis.add_finding(flow, finding)
        return emphasis

    def add_finding(self, flow: Flow, finding: Finding) -> None:
        symptom, culprit = _twin(flow, finding.symptom), _twin(flow, finding.culprit)
        if finding.severity == "error":
            symptom = symptom or _failing(flow, finding)
        elif not finding.symptom and not culprit:
            symptom = _written_at(flow, finding)
        if symptom and (symptom is not culprit or finding.severity == "error"):
            self.mark(symptom, "red", FAILS if finding.severity == "error" else _shown(finding, symptom))
        if culprit:
            label = finding.cause.label if finding.cause else ""
            self.mark(culprit, "orange", f"! {label}" if "cause" in label else CAUSE)
        elif finding.cause:
            self._mark_setting(flow, finding.cause.site)
        if symptom and culprit:
            self.path = _between(flow, culprit, symptom) or _between(flow, symptom, culprit)

    def _mark_setting(self, flow: Flow, cause: Site) -> None:
        """A cause outside the model is shown on the input whose size it sets."""
        for item in [each for each in flow.items if each.role == "input"][:MAX_INPUTS]:
            stops = input_origins(flow.log, item.node).values() if item.node else ()
            named = [
                x.title for each in stops for x in each if x.place == (cause.file, cause.line, cause.column)
            ]
            if named:
                self.mark(item, "orange", f"{CAUSE}: {named[-1]}")

    def add_moment(self, flow: Flow, at: int) -> None:
        event = flow.log.items[at]
        node: Node | None
        if isinstance(event, Step | Node):
            node = event.node if isinstance(event, Step) else event
        else:
            node = flow.log.node(getattr(event, "graph", None), getattr(event, "node", None))
        if node in flow.by_node:
            self.mark(flow.by_node[node], "purple", NOW)

    def add_focus(self, items: list[Item]) -> None:
        if len(items) > 3:
            self.opened.append(set(items))
            return
        self.mark(items[0], "purple", FOCUS)
        around = [*(port.item for port in items[0].sources), *items[-1].users]
        self.pinned.update(item for item in around[:8] if not item.role)


def _twin(flow: Flow, node: Node | None) -> Item | None:
    """The item for `node`, which may be from another graph of the same model."""
    if node is None or node in flow.by_node:
        return flow.by_node.get(node) if node else None
    if node.param:
        return next((item for item in flow.items if item.param is node.param), None)
    alike = (item for item in flow.ops if item.node and (item.op, item.node.block) == (node.op, node.block))
    return next((item for item in alike if node.block and item.site is node.site), None)


def _shown(finding: Finding, item: Item) -> str:
    """What a warning says of the line or the layer of `item`."""
    sites = [item.site, item.made_at]
    lines = [(each.file, each.line) for each in sites if each]
    labels = (each.label for each in finding.related if (each.site.file, each.site.line) in lines)
    return f"! {next(labels, 'shows here')}"


def _written_at(flow: Flow, finding: Finding) -> Item | None:
    """The last op on the line where a warning shows, or else one of a layer that a cited line makes."""
    mark = finding.related[0] if finding.related else finding.cause
    line = (mark.site.file, mark.site.line) if mark else None
    ran = (op for op in reversed(flow.ops) if op.site and (op.site.file, op.site.line) == line)
    cited = {(each.site.file, each.site.line) for each in (finding.cause, *finding.related) if each}
    made = (op for op in flow.ops if op.made_at and (op.made_at.file, op.made_at.line) in cited)
    return next(ran, None) or next(made, None)


def _failing(flow: Flow, finding: Finding) -> Item | None:
    """Where an error shows whose finding names no node: what it cites, or else a new item in its call."""
    log, error = flow.log, flow.log.items[finding.position]
    if not isinstance(error, events.ErrorRaised):
        return None
    call, site, fields = log.call(error.frame), log.site(error.site), error.fields
    params = [log.params.get(id) for id in (fields.get("param", 0), *fields.get("params", ()))]
    cited = [item for item in flow.items if item.param and item.param in params]
    cited += [
        item for item in flow.ops if "op_type" in fields and item.attrs.get("op_type") == fields["op_type"]
    ]
    if cited or call is None:
        return next(iter(cited), None)
    if flow.graph is None:
        return next((item for item in flow.ops if item.scope and item.scope.block is call.block), None)
    last = next(reversed(flow.ops), None)
    if last and last.node is None and last.call is call:
        return last  # It was added for this finding before.
    if flow.graph.outputs is not None or flow.graph.call not in list(call.outwards()):
        return next((item for item in flow.ops if site and item.site is site and item.call is call), None)
    if flow.graph.purpose == "eager" and last and last.site is site and last.op == fields.get("op"):
        return last  # An eager op is recorded before it runs.
    is_layer = call.block.method is None
    text = call.block.cls if is_layer or site is None else " ".join(log.sources.text(site).split())
    # What it was given is not on record. If only one value is waiting for a use, that is drawn, dashed.
    waiting = [Port(item) for item in flow.items if item.role in (None, "input") and not item.users]
    stand_in = Item(text or call.block.cls, "", flow.scope_of(call), site=site, call=call)
    stand_in.inputs = waiting if len(waiting) == 1 else []
    return flow.add(stand_in)


def _between(flow: Flow, first: Item, last: Item) -> set[Item]:
    after = _reached(flow.items[first.index : last.index + 1], first)
    before = {last} & after
    for item in sorted(after, key=lambda item: -item.index):
        if before.intersection(item.users):
            before.add(item)
    return before


def _reached(items: Iterable[Item], first: Item) -> set[Item]:
    reached = {first}
    for item in items:
        if any(port.item in reached for port in item.inputs):
            reached.add(item)
    return reached


def leading_finding(flow: Flow, findings: Sequence[Finding]) -> Finding | None:
    """The first error so far, or else the first warning."""
    return next(
        (each for each in findings if each.severity != "note" and flow.has_happened(each.position)), None
    )
