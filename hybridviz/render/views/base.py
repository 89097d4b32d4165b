"""`View`: the base class of the overlays that colour and label a picture."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import ClassVar, NamedTuple

from ...replay import Graph
from ...structure import Flow, Item, Port


class Look(NamedTuple):
    """How a view shows a box. `tone` names a colour of the theme. The lines say the same in words."""

    tone: str
    lines: Sequence[str] = ()


class Arrow(NamedTuple):
    """How a view draws an edge."""

    tone: str
    label: str = ""
    is_reversed: bool = False
    is_dashed: bool = False


class View:
    """An overlay on a graph. `legend` and `arrows` say what each tone means on a box and on an edge."""

    legend: dict[str, str] = {}
    arrows: ClassVar[dict[str, str]] = {}
    repeats: ClassVar[str] = "N repeats, added up"
    needs_values: ClassVar[bool] = False

    def __init__(self, flow: Flow) -> None:
        self.flow = flow

    @staticmethod
    def suits(graph: Graph) -> bool:
        """Whether a graph has anything for this view to show."""
        return True

    def look(self, items: Sequence[Item]) -> Look:
        """For the box that holds these ops, or this one variable."""
        raise NotImplementedError

    def arrow(self, source: Port, user: Item) -> Arrow | None:
        return None

    def arrow_for(self, uses: Sequence[tuple[Port, Item]]) -> Arrow | None:
        """For one edge that stands for these uses of values. One into an op that never was is dashed."""
        if found := [arrow for port, user in uses if (arrow := self.arrow(port, user))]:
            return max(found, key=lambda arrow: (arrow.is_reversed, not arrow.is_dashed))
        return Arrow("plain", is_dashed=True) if any(user.node is None for _, user in uses) else None

    def distinction(self, item: Item) -> Hashable:
        """Ops that differ in this are not folded together."""
        return None

    def shows(self, parameter: Item) -> bool:
        """Whether it gets a box of its own."""
        return False

    def highlights(self) -> list[Item]:
        """The ops that must not be hidden in a folded block."""
        return []

    def tip(self, item: Item) -> list[str]:
        """More lines for an op's tooltip."""
        return []

    def summary(self) -> list[str]:
        return []
