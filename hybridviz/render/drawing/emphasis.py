"""What a picture must not fold away: a failure, the moment asked for, or what the user named."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from runtime.core.events import ErrorRaised

from ...diagnose import Finding
from ...errors import InputError
from ...replay import Block, Node, Param, Step, find
from ..structure import Flow, Item, Port
from ..views import Look

FAILS, CAUSE, NOW, FOCUS = "✗ fails here", "! cause", "▶ now", "▶ focus"


@dataclass
class Emphasis:
    """`marks` and `pinned` get boxes of their own. `path` leads from a cause to its symptom."""

    marks: dict[Item, list[Look]] = field(default_factory=dict)
    pinned: set[Item] = field(default_factory=set)
    path: set[Item] = field(default_factory=set)
    opened: list[set[Item]] = field(default_factory=list)

    def mark(self, item: Item, tone: str, text: str) -> None:
        self.marks.setdefault(item, []).append(Look(tone, [text]))
        self.pinned.update(item.users[:3] if item.role else [item])

    def distinction(self, item: Item) -> Hashable:
        return (
            item.index if item in self.pinned else None,
            item in self.path,
            *(item in each for each in self.opened),
        )

    def add_finding(self, flow: Flow, finding: Finding) -> None:
        symptom, culprit = _twin(flow, finding.symptom), _twin(flow, finding.culprit)
        if finding.severity == "error":
            symptom = symptom or _stand_in(flow, finding)
        if symptom and (symptom is not culprit or finding.severity == "error"):
            self.mark(symptom, "red", FAILS if finding.severity == "error" else "! shows here")
        if culprit:
            label = finding.cause.label if finding.cause else ""
            self.mark(culprit, "orange", f"! {label}" if "cause" in label else CAUSE)
        if symptom and culprit:
            self.path = _between(flow, culprit, symptom) or _between(flow, symptom, culprit)

    def add_moment(self, flow: Flow, at: int) -> None:
        event = flow.log.items[at]
        node = event.node if isinstance(event, Step) else event
        if not isinstance(node, Node):
            node = flow.log.node(getattr(event, "graph", None), getattr(event, "node", None))
        if node in flow.by_node:
            self.mark(flow.by_node[node], "purple", NOW)

    def add_focus(self, flow: Flow, name: str) -> None:
        items = named(flow, name)
        if len(items) > 3:
            self.opened.append(set(items))
            return
        self.mark(items[0], "purple", FOCUS)
        around = [*(port.item for port in items[0].sources), *items[-1].users]
        self.pinned.update(item for item in around[:8] if not item.role)


def named(flow: Flow, name: str) -> list[Item]:
    """The ops of a block, or one op or variable. Without blocks, a run of words in ops' names is a block."""
    exact = [item for item in flow.items if name in (item.name, item.name.removesuffix("_fwd"))]
    try:
        subject = find(flow.log, name)
    except InputError:
        words = re.compile(rf"(^|[_./]){re.escape(name)}($|[_./])")
        if found := exact[:1] or [item for item in flow.ops if name and words.search(item.name)]:
            return found
        raise
    if isinstance(subject, Block):
        is_whole = flow.graph and flow.graph.call and flow.graph.call.block is subject
        inside = (
            item for item in flow.ops if item.scope and any(s.block is subject for s in item.scope.outwards())
        )
        found = flow.ops if is_whole else list(inside)
    else:
        found = [
            item
            for item in flow.items
            if subject is (item.param if isinstance(subject, Param) else item.node)
        ]
    if not found and not exact:
        raise InputError(f"{name} is not in the graph that is shown")
    return found or exact[:1]


def _twin(flow: Flow, node: Node | None) -> Item | None:
    """The item for `node`, which may be from another graph of the same model."""
    if node is None or node in flow.by_node:
        return flow.by_node.get(node) if node else None
    if node.param:
        return next((item for item in flow.items if item.param is node.param), None)
    alike = (item for item in flow.ops if item.node and (item.op, item.node.block) == (node.op, node.block))
    return next((item for item in alike if node.block and item.site is node.site), None)


def _stand_in(flow: Flow, finding: Finding) -> Item | None:
    """An item for a failure that left no op, in the call that raised it."""
    error = flow.log.items[finding.position]
    call = flow.log.call(error.frame) if isinstance(error, ErrorRaised) else None
    if call is None or flow.graph is None or flow.graph.call not in list(call.outwards()):
        return None
    site, earlier = flow.log.site(error.site), [item for item in flow.items if item.role in (None, "input")]
    is_layer = call.block.method is None
    text = call.block.cls if is_layer or site is None else " ".join(flow.log.sources.text(site).split())
    # Which values it was given is not on record; the last one made is the best guess, and is drawn dashed.
    inputs = [Port(item) for item in earlier[-1:]]
    return flow.add(
        Item(text or call.block.cls, "", flow.scope_of(call), inputs=inputs, site=site, call=call)
    )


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
