"""What a backend took, and why it refused the rest."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from ...replay import Graph
from ..structure import Flow, Item
from ..structure.operators import is_region
from .base import Look, View, counted

_REASONS = {
    "no-pattern": "it has no pattern for this op",
    "producer-not-fused": "the op before it was not taken",
    "producer-has-other-consumers": "the op before it also feeds others",
    "producer-is-output": "the op before it is an output",
    "follows-activation": "an activation ends a region",
    "follows-batch-norm": "a region holds one batch norm",
    "statistics-are-outputs": "its statistics are outputs",
    "not-the-channel-axis": "it normalizes another axis than the channels",
}


def reason_text(reason: str) -> str:
    return _REASONS.get(reason, reason.replace("-", " "))


@dataclass
class Verdict:
    """`taken` gives the region of each op, once it is formed. `backend` is None for a file's regions."""

    backend: str | None = None
    taken: dict[Item, Hashable] = field(default_factory=dict)
    refused: dict[Item, str] = field(default_factory=dict)

    @classmethod
    def of(cls, flow: Flow) -> Verdict | None:
        verdict = cls()
        graphs = {item.node.graph for item in flow.ops if item.node}
        formed = [(graph, *pair) for graph in graphs for pair in graph.regions if flow.has_happened(pair[0])]
        regions = {(graph, id): position for graph, position, region in formed for id in region.nodes}
        for item in flow.ops:
            owner = item.scope.owner if item.scope else None
            if item.node and (decided := item.node.graph.decisions.get(item.node.id)):
                position, decision = decided
                if flow.has_happened(position):
                    verdict.backend = decision.backend
                    if decision.accepted:
                        verdict.taken[item] = regions.get((item.node.graph, item.node.id))
                    else:
                        verdict.refused[item] = decision.reason
            elif owner and owner is not item and is_region(owner):
                verdict.taken[item] = owner
        return verdict if verdict.taken or verdict.refused else None

    def region_count(self, items: Sequence[Item] | None = None) -> int:
        return len({self.taken.get(item) for item in (self.taken if items is None else items)} - {None})

    def refusals(self) -> dict[str, list[Item]]:
        """By reason, the commonest first."""
        groups = defaultdict(list)
        for item, reason in self.refused.items():
            groups[reason].append(item)
        return dict(sorted(groups.items(), key=lambda pair: -len(pair[1])))

    def __str__(self) -> str:
        regions = counted(self.region_count(), "region")
        if self.backend is None:
            return f"The graph came partitioned, with {counted(len(self.taken), 'op')} in {regions}."
        judged = counted(len(self.taken) + len(self.refused), "op")
        return f"Backend {self.backend!r} took {len(self.taken):,} of {judged}, in {regions}."


class Partitions(View):
    legend = {"blue": "✓ taken", "orange": "✗ refused", "purple": "partly taken", "plain": "not judged"}

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self._verdict = Verdict.of(flow)

    @staticmethod
    def suits(graph: Graph) -> bool:
        return bool(graph.decisions)

    def distinction(self, item: Item) -> Hashable:
        return self._verdict and (item in self._verdict.taken, self._verdict.refused.get(item))

    def look(self, items: Sequence[Item]) -> Look:
        verdict = self._verdict or Verdict()
        taken = sum(item in verdict.taken for item in items)
        reasons = Counter(verdict.refused[item] for item in items if item in verdict.refused)
        count = verdict.region_count(items)
        lines = [f"✓ {counted(taken, 'op')}" + f" in {counted(count, 'region')}" * bool(count)] * bool(taken)
        lines += [f"✗ {f'{n} ' * (len(items) > 1)}{reason}" for reason, n in reasons.most_common(3)]
        return Look(
            "purple" if taken and reasons else "blue" if taken else "orange" if reasons else "plain", lines
        )

    def summary(self) -> list[str]:
        if self._verdict is None:
            return ["No backend has partitioned this graph."]
        refusals = self._verdict.refusals().items()
        return [
            str(self._verdict),
            *(f"✗ {len(ops)} {reason}: {reason_text(reason)}" for reason, ops in refusals),
        ]
