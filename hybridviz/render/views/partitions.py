"""What a backend took, and why it refused the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from ...replay import Graph
from ..structure import Flow, Item, Port, Verdict
from ..structure.costs import op_count
from .base import Arrow, Look, View, counted


class Partitions(View):
    legend = {"blue": "✓ taken", "orange": "✗ refused", "purple": "partly taken", "plain": "not judged"}
    arrows = {"red": "a transfer"}

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self._verdict = Verdict.of(flow)
        regions = self._verdict.taken if self._verdict else {}
        numbers: dict[Hashable, int] = {}
        self._numbers = {
            item: numbers.setdefault(region, len(numbers) + 1)
            for item, region in regions.items()
            if region is not None
        }

    @staticmethod
    def suits(graph: Graph) -> bool:
        return bool(graph.decisions)

    def distinction(self, item: Item) -> Hashable:
        verdict = self._verdict or Verdict()
        return item in verdict.taken, item in verdict.refused and verdict.refused[item].reason

    def look(self, items: Sequence[Item]) -> Look:
        verdict = self._verdict or Verdict()
        taken = sum(item in verdict.taken for item in items)
        reasons = Counter(verdict.refused[item].reason for item in items if item in verdict.refused)
        lines = [self._taken_text(items, taken)] if taken else []
        lines += [f"✗ {f'{n} ' * (len(items) > 1)}{reason}" for reason, n in reasons.most_common(3)]
        return Look(
            "purple" if taken and reasons else "blue" if taken else "orange" if reasons else "plain", lines
        )

    def _taken_text(self, items: Sequence[Item], taken: int) -> str:
        """An op in no region was rewritten away, or its region is not formed yet."""
        numbers = {self._numbers[item] for item in items if item in self._numbers}
        if len(numbers) > 1:
            return f"✓ {counted(taken, 'op')} in {len(numbers)} regions"
        share = "" if taken == op_count(items) else f"{counted(taken, 'op')} "
        return f"✓ {share}in region {numbers.pop()}" if numbers else f"✓ {share}taken"

    def arrow(self, source: Port, user: Item) -> Arrow | None:
        return Arrow("red") if self._verdict and self._verdict.is_transfer(source, user) else None

    def tip(self, item: Item) -> list[str]:
        refusal = self._verdict.refused.get(item) if self._verdict else None
        return [f"refused: {refusal.text}"] if refusal else []

    def summary(self) -> list[str]:
        if self._verdict is None:
            return ["No backend has partitioned this graph."]
        refusals = self._verdict.refusals().items()
        return [
            str(self._verdict),
            *(f"✗ {len(ops)} {reason}: {self._verdict.examples(ops)}" for reason, ops in refusals),
        ]
