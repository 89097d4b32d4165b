"""What a partition backend made of a graph. The table, the picture and the debugger all quote this."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .flat_graph import Flow, Item, Port
from .formatting import counted
from .labels import op_label
from .launches import kernels_in
from .operators import is_region

MAX_EXAMPLES = 3


class Refusal(NamedTuple):
    """Why a backend refused an op.

    `reason` is a code that like refusals share. `text` is the condition that failed for this op.
    """

    reason: str
    text: str


@dataclass
class Verdict:
    """The ops that a backend took and refused.

    `taken` gives the region of each op, once it is formed. `backend` is None for a file's regions.
    """

    backend: str | None = None
    taken: dict[Item, Hashable] = field(default_factory=dict)
    refused: dict[Item, Refusal] = field(default_factory=dict)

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
                        text = decision.details.get("text") or decision.reason.replace("-", " ")
                        verdict.refused[item] = Refusal(decision.reason, str(text))
            elif owner and owner is not item and is_region(owner):
                verdict.taken[item] = owner
        return verdict if verdict.taken or verdict.refused else None

    def region_count(self) -> int:
        return len(set(self.taken.values()) - {None})

    def is_transfer(self, source: Port, user: Item) -> bool:
        """Whether this edge joins an op in a region to one that was refused."""
        pairs = (source.item, user), (user, source.item)
        return any(self.taken.get(one) is not None and other in self.refused for one, other in pairs)

    def transfer_count(self) -> int:
        """Each value counts once, however many ops read it on the other side."""
        users = (*self.taken, *self.refused)
        return len({port for user in users for port in user.inputs if self.is_transfer(port, user)})

    def refusals(self) -> dict[str, list[Item]]:
        """By reason, the commonest first."""
        groups = defaultdict(list)
        for item, refusal in self.refused.items():
            groups[refusal.reason].append(item)
        return dict(sorted(groups.items(), key=lambda pair: -len(pair[1])))

    def examples(self, items: Sequence[Item]) -> str:
        """The commonest conditions that these refused ops failed, or else what ops they are."""
        found = Counter(
            op_label(item) if text == reason.replace("-", " ") else text
            for item in items
            for reason, text in [self.refused[item]]
        )
        listed = [text + f" ×{count}" * (count > 1) for text, count in found.most_common(MAX_EXAMPLES)]
        return "; ".join(listed + ["…"] * (len(found) > MAX_EXAMPLES))

    def refusal_lines(self) -> list[str]:
        return [f"✗ {len(ops)} {reason}: {self.examples(ops)}" for reason, ops in self.refusals().items()]

    def __str__(self) -> str:
        regions = counted(self.region_count(), "region")
        if self.backend is None:
            return f"The graph came partitioned, with {counted(len(self.taken), 'op')} in {regions}."
        judged = counted(len(self.taken) + len(self.refused), "op")
        transfers = counted(self.transfer_count(), "transfer")
        return (
            f"Backend {self.backend!r} took {len(self.taken):,} of {judged}, in {regions}, with {transfers}."
        )


def placement_of(flow: Flow) -> Callable[[Item], Hashable]:
    """Whether a backend took an op, why not, and why it has no kernel."""
    verdict, modes = Verdict.of(flow) or Verdict(), kernels_in(flow)

    def placement(item: Item) -> Hashable:
        told = (each.placements.get(item.node) for each in modes) if item.node else ()
        slow = [each.reason for each in told if each and each.is_slow]
        return item in verdict.taken, item in verdict.refused and verdict.refused[item].reason, *slow

    return placement
