"""A comparison as a picture: the new graph, with the removed ops put back where they were."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from ...replay.files import FileNames
from ...structure import Flow, Item, Port, Scope
from ...structure.emphasis import Emphasis
from ...structure.formatting import counted
from ..drawing.caption import paragraph
from ..drawing.picture import Sheet, Style
from ..views import Arrow, Look, View
from .changes import Comparison
from .matching import is_weight
from .report import totals, verdict

MAX_OPENED = 12  # edits; with more, blocks that hold them may stay folded
_TONES = {"added": "blue", "removed": "red", "changed": "purple", "follows": "yellow"}


class Differences(View):
    """The view that colours added, removed and changed ops. Its flow has `copies` of both sides' items."""

    legend = {
        "blue": "+ added",
        "red": "− removed",
        "purple": "~ changed",
        "yellow": "follows",
        "plain": "same",
    }
    arrows = {"red": "only before"}

    def __init__(self, comparison: Comparison) -> None:
        flow, self.copies, self._gone = _merged(comparison)
        super().__init__(flow)
        found = (*comparison.consequences, *comparison.edits)
        changes = self._changes = {self.copies[x.item]: x for x in found if x.item in self.copies}
        self._edited = [item for item, change in changes.items() if change.kind != "follows"]

    def distinction(self, item: Item) -> Hashable:
        change = self._changes.get(item)
        return None if change is None else (change.kind, *change.details)

    def highlights(self) -> list[Item]:
        return self._edited if len(self._edited) <= MAX_OPENED else []

    def look(self, items: Sequence[Item]) -> Look:
        changes = [self._changes[item] for item in items if item in self._changes]
        edits = [change for change in changes if change.kind != "follows"]
        if not edits:
            return Look("yellow", list(map(_earlier, changes[-1].effects[:1]))) if changes else Look("plain")
        if len(edits) < len(items) or len({self.distinction(item) for item in items}) > 1:
            return Look("purple", [f"~ {counted(len(edits), 'edit')}"])
        first = edits[0]
        signs = {"added": ["+ added"], "removed": ["− removed"]}.get(first.kind, [])
        return Look(_TONES[first.kind], signs + [f"~ {text}" for text in first.details[:4]])

    def arrow(self, source: Port, user: Item) -> Arrow | None:
        return Arrow("red", is_dashed=True) if (source, user) in self._gone else Arrow("plain")


def _earlier(effect: str) -> str:
    """The box already shows the new shape of its output."""
    return re.sub(r"^(\([^)]*\)) → \([^)]*\)", r"was \1", effect)


def heading_of(old: str, new: str) -> str:
    """Of each path, only as much as tells it from the other."""
    names = FileNames([old, new])
    return f"{names.name(old)} → {names.name(new)}"


def sheet_of(comparison: Comparison, old: str, new: str, style: Style, notes: Sequence[str] = ()) -> Sheet:
    view = Differences(comparison)
    caption = paragraph(heading_of(old, new), is_bold=True) + paragraph(verdict(comparison))
    caption += [line for text in totals(comparison) for line in paragraph(text)]
    return Sheet(view.flow, view, Emphasis(), style, caption, list(notes))


def _merged(comparison: Comparison) -> tuple[Flow, dict[Item, Item], set[tuple[Port, Item]]]:
    """One flow with copies of both sides' items, and the edges that only the old side has."""
    new, pairs = comparison.new, comparison.pairs
    successors = {old: item for item, old in pairs.items()}
    removed = sorted(
        (each.item for each in comparison.edits if each.kind == "removed"), key=lambda item: item.index
    )
    # A removed op goes just after the last of its inputs.
    after: dict[Item | None, list[Item]] = defaultdict(list)
    anchors: dict[Item, Item | None] = dict(successors)
    for item in removed:
        found = filter(None, (anchors.get(port.item) for port in item.inputs))
        anchors[item] = max(found, key=lambda each: each.index, default=None)
        after[anchors[item]].append(item)
    flow = Flow(new.log, new.graph, None, new.title)
    copies: dict[Item, Item] = {}
    gone: set[tuple[Port, Item]] = set()
    was_removed = set(removed)
    scopes = _successors_of_scopes(pairs)

    def add(item: Item) -> None:
        twin = pairs.get(item)
        kept = [] if item in was_removed else [Port(copies[port.item], port.output) for port in item.inputs]
        earlier = (
            item.inputs
            if item in was_removed
            else [p for p in twin.inputs if p.item in was_removed]
            if twin
            else []
        )
        sources = (
            (successors.get(port.item, port.item), port.output)
            for port in earlier
            if not is_weight(port.item)
        )
        lost = [Port(copies[source], output) for source, output in sources if source in copies]
        scope = _in_new(item.scope, scopes) if item in was_removed else item.scope
        copy = copies[item] = flow.add(dataclasses.replace(item, inputs=kept + lost, users=[], scope=scope))
        gone.update((port, copy) for port in lost)

    for item in after[None] + [each for kept in new.items for each in (kept, *after[kept])]:
        add(item)
    return flow, copies, gone


def _successors_of_scopes(pairs: dict[Item, Item]) -> dict[Scope, Scope]:
    """For each old block, the new one that holds most of its ops. Paths shift when a layer is inserted."""
    votes: dict[Scope, Counter[Scope]] = defaultdict(Counter)
    for new, old in pairs.items():
        if new.scope and old.scope:
            for before, after in zip(list(old.scope.outwards())[::-1], list(new.scope.outwards())[::-1]):
                votes[before][after] += 1
    return {before: found.most_common(1)[0][0] for before, found in votes.items()}


def _in_new(scope: Scope | None, scopes: dict[Scope, Scope]) -> Scope | None:
    """Its successor, or else a copy of it inside the nearest block that has one."""
    if scope is not None and scope not in scopes:
        scopes[scope] = dataclasses.replace(scope, parent=_in_new(scope.parent, scopes))
    return scopes[scope] if scope else None
