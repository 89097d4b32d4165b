"""Which code saw Symbols and which saw arrays, and where a value crossed from one to the other."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from ...structure import Flow, Item, Port
from ...structure.formatting import counted
from .base import Arrow, Look, View

_TONES = {"Symbol": "blue", "np Symbol": "purple", "NDArray": "orange", "np.ndarray": "green"}


class Kinds(View):
    """The view of whether each op's code saw Symbols or arrays."""

    legend = {tone: f"sees {kind}" for kind, tone in _TONES.items()} | {"plain": "several kinds"}
    arrows = {"red": "changes kind"}
    repeats = "repeated N times"

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self._kinds = {item: self._kind(item) for item in flow.items if item.role in (None, "input")}

    def _kind(self, item: Item) -> str | None:
        """What the user's nearest code received. A built-in layer takes whatever it is given."""
        graph = self.flow.graph
        call = item.call if item.role is None else graph.call if graph else None
        if item.role and call:
            return call.passed
        if call is None:
            return "Symbol" if graph and graph.purpose == "symbol" else None
        return next((each.received for each in call.outwards() if each.received), None)

    def distinction(self, item: Item) -> Hashable:
        return self._kinds.get(item)

    def look(self, items: Sequence[Item]) -> Look:
        kinds = sorted({kind for item in items if (kind := self._kinds.get(item))})
        tone = _TONES.get(kinds[0], "plain") if len(kinds) == 1 else "plain" if kinds else "grey"
        return Look(tone, [" and ".join(kinds)] if kinds else [])

    def arrow(self, source: Port, user: Item) -> Arrow | None:
        before, after = self._kinds.get(source.item), self._kinds.get(user)
        return Arrow("red", f"{before} → {after}") if before and after and before != after else None

    def _crossings(self) -> list[tuple[Item, Item]]:
        return [
            (port.item, item) for item in self.flow.ops for port in item.sources if self.arrow(port, item)
        ]

    def highlights(self) -> list[Item]:
        """Not for the graph's inputs, whose edges show wherever they lead."""
        inner = [pair for pair in self._crossings() if not pair[0].role]
        return [item for pair in inner[:4] for item in pair]

    def summary(self) -> list[str]:
        count = len(self._crossings())
        return [f"Values change kind on {counted(count, 'edge')}." if count else "No value changes kind."]
