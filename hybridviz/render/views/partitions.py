"""The kernel that each op ended in, what a backend took, and why the rest was left."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from ...replay import Graph, Node
from ...replay.kernels import Kernels
from ...structure import Flow, Item, Port, Verdict, launches
from ...structure.costs import op_count
from ...structure.formatting import counted
from .base import Arrow, Look, View

_TAKEN = {"blue": "✓ taken", "orange": "✗ refused", "purple": "partly taken", "plain": "not judged"}
_FUSED = {
    "blue": "✓ in a kernel; one # is one kernel",
    "orange": "✗ on the reference, or op by op",
    "purple": "some of each",
    "plain": "no kernel",
}
MAX_CASES = 3


class Partitions(View):
    """The view of kernels and regions. A backend's verdict chooses the colours, if there is one."""

    arrows = {"red": "a transfer"}

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self._verdict = Verdict.of(flow)
        self.modes = {each: launches.kernel_numbers(each) for each in launches.kernels_in(flow)}
        if self.modes and self._verdict and self._verdict.backend is None:
            self._verdict = None  # The compiler looks through the regions of a file.
        self.is_judged = self._verdict is not None
        self.legend = _TAKEN if self.is_judged else _FUSED
        regions = self._verdict.taken if self._verdict else {}
        numbers: dict[Hashable, int] = {}
        self._numbers = {
            item: numbers.setdefault(region, len(numbers) + 1)
            for item, region in regions.items()
            if region is not None
        }

    @staticmethod
    def suits(graph: Graph) -> bool:
        return bool(graph.decisions or graph.schedule)

    def look(self, items: Sequence[Item]) -> Look:
        marks = {each.mode: self.marks(each, items) for each in self.modes}
        lines = [mark for each in marks.values() for mark in each]
        signs = {mark[0] for mark in lines}
        if len(set(map(tuple, marks.values()))) > 1:
            lines = [f"{mode}: {mark}" for mode, each in marks.items() for mark in each]
        if self._verdict:
            tone, judged = self.judged(items)
        else:
            tone, judged = _tone("✓" in signs, "✗" in signs), []
        return Look(tone, [*judged, *dict.fromkeys(lines)])

    def marks(self, kernels: Kernels, items: Sequence[Item]) -> list[str]:
        return launches.marks_of(kernels, self.modes[kernels], _nodes(items))

    def judged(self, items: Sequence[Item]) -> Look:
        verdict = self._verdict or Verdict()
        taken = sum(item in verdict.taken for item in items)
        reasons = Counter(verdict.refused[item].reason for item in items if item in verdict.refused)
        lines = [self._taken_text(items, taken)] if taken else []
        lines += [f"✗ {f'{n} ' * (len(items) > 1)}{reason}" for reason, n in reasons.most_common(3)]
        return Look(_tone(bool(taken), bool(reasons)), lines)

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
        lines = [f"refused: {refusal.text}"] if refusal else []
        for kernels, numbers in self.modes.items():
            if item.node and (told := kernels.placements.get(item.node)):
                lines.append(f"{kernels.mode}: {launches.mark_of(told, numbers.get(item.node))}: {told.text}")
                lines += [f"→ {told.advice}"] * bool(told.advice)
        return lines

    def summary(self) -> list[str]:
        lines = [str(self._verdict), *self._verdict.refusal_lines()] if self._verdict else []
        advised = {""}
        for kernels in self.modes:
            lines.append(launches.headline(kernels))
            for reason in launches.reasons_of(kernels, kernels.placements):
                if reason.is_slow:
                    lines += map(_case_line, reason.cases[:MAX_CASES])
                    lines += ["✗ …"] * (len(reason.cases) > MAX_CASES)
                    lines += [f"→ {reason.advice}"] * (reason.advice not in advised)
                    advised.add(reason.advice)
        if self.modes:
            return lines + launches.eager_note(self.flow)
        return lines or [launches.why_none(self.flow.graph)]


def _case_line(case: launches.Case) -> str:
    told, nodes = case
    site = launches.written_at(told.cause or nodes[0])
    return f"✗ {counted(len(nodes), 'op')}{f', from {site}' if site else ''}: {told.text}"


def _nodes(items: Sequence[Item]) -> list[Node]:
    return [item.node for item in items if item.node and not item.role]


def _tone(is_taken: bool, is_left: bool) -> str:
    return "purple" if is_taken and is_left else "blue" if is_taken else "orange" if is_left else "plain"
