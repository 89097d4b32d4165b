"""The inside of each block as a scene of its own, which a page shows one at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from ...structure import Group, Item, Part, Tree
from ...structure.emphasis import Emphasis
from ...structure.flat_graph import operands_of
from ...structure.formatting import counted
from ...structure.labels import full_name
from ..drawing.cards import MAX_NAME, Card, Cards
from ..drawing.scene import Box, Scene
from ..drawing.text import LINE, Span, clipped
from ..views import View
from ..views.shapes import Shapes
from .geometry import dot_of
from .schema import BoxRow, CardRow, EdgeRow, LevelRow, Table, Tables

ROOM = 18  # boxes and frames, up to which the blocks of a level are open in place
MAX_EXITS = 4
MAX_VALUES = 12  # that are listed for one edge
MIN_WIDTH = 180  # points, which leaves room for a weight's shape


class Levels:
    """Builds the levels of one graph. `widths` has the room that each part's overlays need."""

    def __init__(
        self,
        tree: Tree,
        emphasis: Emphasis,
        views: Sequence[View],
        numbers: Mapping[Part, int],
        widths: Sequence[float],
    ) -> None:
        self._tree, self._views, self._numbers, self._widths = tree, views, numbers, widths
        self._cards = Cards(tree.flow, Shapes(tree.flow), emphasis, with_params=False)
        self._shown = operands_of(tree.flow) | {item for item in emphasis.marks if item.role}

    def row(self, group: Group, tables: Tables, layouts: Table[str]) -> LevelRow:
        tree, numbers = self._tree, self._numbers
        scene = Scene(tree, set(tree.fitting(group, ROOM, lambda each: each.is_frame)), self._shown, group)
        exits = self._add_exits(scene)
        cards = {
            box: self._stub(box, group, box in exits) if box.is_stub else self._cards.of(box)
            for box in scene.boxes
        }
        places = {box: place for place, box in enumerate(scene.boxes)}
        boxes = [
            BoxRow(numbers[box.part], tables.cards.add(_card_row(card)), box.is_stub)
            for box, card in cards.items()
        ]
        edges = [
            EdgeRow(
                places[source],
                places[user],
                tuple(dict.fromkeys((numbers[port.item], port.output) for port, _ in uses))[:MAX_VALUES],
                tables.arrows.add(tuple(view.arrow_for(uses) for view in self._views)),
            )
            for (source, user), uses in scene.edges.items()
        ]
        layout = layouts.add(dot_of(scene, self._sizes(cards)))
        return LevelRow(numbers[group], layout, boxes, [numbers[each.group] for each in scene.frames], edges)

    def _add_exits(self, scene: Scene) -> list[Box]:
        """A stub for what reads the level's results."""
        group, row = scene.root.group, 1 + max((box.row for box in scene.boxes), default=0)
        inside, exits = set(group.items), dict[Part, Box]()
        for item in group.items:
            for user in (each for each in item.users if each not in inside):
                neighbour = self._neighbour(user, group)
                if neighbour not in exits and len(exits) < MAX_EXITS:
                    exits[neighbour] = Box(user, scene.root, [user], True, row)
                if neighbour in exits:
                    uses = [(port, user) for port in user.inputs if port.item is item]
                    scene.edges[scene.box_of[item], exits[neighbour]] += uses
        scene.boxes += exits.values()
        scene.root.members += exits.values()
        return list(exits.values())

    def _neighbour(self, part: Part, group: Group) -> Part:
        """The largest named part around `part` that does not hold `group`."""
        parent, around, found = self._tree.parent, {group}, part
        while group in parent:
            around.add(group := parent[group])
        while part in parent and parent[part] not in around:
            part = parent[part]
            found = part if full_name(part) or not full_name(found) else found
        return found

    def _stub(self, box: Box, group: Group, is_exit: bool) -> Card:
        part = self._neighbour(box.part, group)
        name = full_name(part) or self._tree.name(part) or self._tree.kind(part)
        if isinstance(box.part, Item) and len(box.items) > 1:
            name = counted(len(box.items), "value")
        return Card([[Span(f"{'↓' if is_exit else '↑'} {clipped(name, MAX_NAME)}", "muted")]], "plain")

    def _sizes(self, cards: Mapping[Box, Card]) -> dict[Box, tuple[float, float]]:
        """Each box has a line for the overlay. In a narrow level, ops are as wide as each other."""
        widths = {
            box: max(card.width, self._widths[self._numbers[box.part]] + 22) for box, card in cards.items()
        }
        ops = [box for box in cards if not box.is_stub and not box.is_variable]
        is_narrow = max(Counter(box.row for box in ops).values(), default=0) <= 2
        widest = max((widths[box] for box in ops), default=0)
        widths |= {box: max(widest if is_narrow else widths[box], MIN_WIDTH) for box in ops}
        return {
            box: (card.width, card.height) if box.is_stub else (widths[box], card.height + LINE + 2)
            for box, card in cards.items()
        }


def _card_row(card: Card) -> CardRow:
    return CardRow(tuple(map(tuple, card.lines)), card.border)
