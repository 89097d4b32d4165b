"""Finds repeated runs of parts, and folds them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from .flat_graph import Item
from .ordering import feeders
from .parts import Group, Part, items_of

MAX_PERIOD = 48
MIN_SIMILAR = 3


class Repeats:
    """Folds repeats. Parts fold together only if `distinction` gives the same for their corresponding ops."""

    def __init__(self, distinction: Callable[[Item], Hashable]) -> None:
        self._distinction = distinction
        self._numbers: dict[Hashable, int] = {}

    def fold(self, parts: list[Part], identical: bool) -> list[Part]:
        signatures = [self._signature(part, identical) for part in parts]
        sources = feeders(parts)
        folded: list[Part] = []
        start = 0
        while start < len(parts):
            period, count = _longest_run(signatures, sources, start, 2 if identical else MIN_SIMILAR)
            end = start + period * count
            is_chained = any(
                start <= each < end - period for at in sources[end - period : end] for each in at
            )
            if count == 2 and not is_chained:  # Two side by side are as clear as they are.
                count, end = 1, start + 1
            if count == 1:
                folded.append(parts[start])
            else:
                instances = [self._instance(parts[at : at + period]) for at in range(start, end, period)]
                folded.append(Group("repeat", "", "", instances, None, identical, not is_chained))
            start = end
        return folded

    def _instance(self, parts: list[Part]) -> Part:
        return parts[0] if len(parts) == 1 else Group("span", "", "", parts)

    def _signature(self, part: Part, identical: bool) -> int:
        items = items_of(part)
        place = {item: index for index, item in enumerate(items)}
        facts: list[Hashable] = [(part.form, part.kind) if isinstance(part, Group) else None]
        for item in items:
            wiring = [
                (place[p.item], p.output) if p.item in place else p.item.role == "parameter"
                for p in item.inputs
            ]
            facts += [item.op, item.attrs.get("act_type"), *wiring, self._distinction(item)]
            if identical:
                facts += [
                    *item.attrs.items(),
                    *item.shapes,
                    *item.dtypes,
                    *(port.shape for port in item.inputs),
                ]
        return self._numbers.setdefault(tuple(facts), len(self._numbers))


def _longest_run(
    signatures: Sequence[int], sources: Sequence[set[int]], start: int, least: int
) -> tuple[int, int]:
    """The period and count that cover most from `start` on, with each instance wired like the one before."""
    best = 1, 1
    for period in range(1, min(MAX_PERIOD, (len(signatures) - start) // least) + 1):
        is_covered = period % best[0] == 0 and period < best[0] * best[1]
        if is_covered or signatures[start + period] != signatures[start]:
            continue
        at = start + period
        if signatures[start:at] != signatures[at : at + period]:
            continue
        while at < len(signatures) and signatures[at] == signatures[at - period]:
            # The first instance has none before it, so only its inner wiring can be compared.
            first = at - (at - start) % period
            floor = first if first == start + period else first - period
            here = {at - each for each in sources[at] if each >= floor}
            before = {at - period - each for each in sources[at - period] if each >= floor - period}
            if here != before or any(start <= each < first - period for each in sources[at]):
                break
            at += 1
        count = (at - start) // period
        if count >= least and period * count > best[0] * best[1]:
            read = set().union(*sources[start : start + period])
            if read.issuperset(range(start, start + period - 1)):  # Else it is cut out of phase.
                best = period, count
    return best
