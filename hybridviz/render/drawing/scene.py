"""`Scene`: the boxes, frames and edges to draw, given which groups of an outline are open."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from ...structure import Group, Item, Part, Port, Tree, items_of

LONG_EDGE = 3  # rows
MANY_INPUTS = 8
WIDELY_SHARED = 4  # long edges


@dataclass(eq=False, repr=False)
class Frame:
    """An open group."""

    group: Group
    parent: Frame | None
    stems: tuple[str, ...]
    members: list[Frame | Box] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Box:
    """One box of a picture.

    `items` are those of `part` and, inside a repeat, those of its other instances; or many inputs.
    """

    part: Part
    frame: Frame
    items: list[Item]
    is_stub: bool = False
    row: int = 0

    @property
    def is_variable(self) -> bool:
        return isinstance(self.part, Item) and self.part.role is not None

    @property
    def is_folded(self) -> bool:
        return isinstance(self.part, Group) and self.part.form != "chain"


class Scene:
    """The boxes, frames and edges of a picture.

    `shown` holds the parameters that get a box. `edges` gives the uses of values behind each edge.
    With `inside`, it is of that group alone, and a stub stands for each value that comes from outside.
    """

    def __init__(
        self, tree: Tree, opened: Container[Group], shown: Container[Item], inside: Group | None = None
    ) -> None:
        self.tree, group = tree, inside or tree.root
        self.boxes: list[Box] = []
        self.frames: list[Frame] = []
        self.edges: dict[tuple[Box, Box], list[tuple[Port, Item]]] = defaultdict(list)
        self.box_of: dict[Item, Box] = {}
        self._instances: dict[Item, list[tuple[Group, int]]] = defaultdict(list)
        self.root = Frame(group, None, tree.stems(group))
        self._fill(self.root, tree.children(group), opened)
        self._add_inputs()
        self._connect(shown)
        self._assign_rows()
        self._add_stubs()

    def _add(self, box: Box) -> Box:
        self.boxes.append(box)
        box.frame.members.append(box)
        return box

    def _fill(self, frame: Frame, parts: list[Part], opened: Container[Group]) -> None:
        for part in parts:
            if isinstance(part, Item) or part not in opened:
                box = self._add(Box(part, frame, list(items_of(part))))
                self.box_of.update(dict.fromkeys(box.items, box))
                continue
            model = part.on_paper
            inner = Frame(part, frame, self.tree.stems(model if isinstance(model, Group) else part))
            self.frames.append(inner)
            frame.members.append(inner)
            self._fill(inner, self.tree.shown(part), opened)
            for number, instance in enumerate(part.parts if part.is_shared else ()):
                for twin, item in zip(items_of(part.parts[0]), items_of(instance)):
                    self._instances[item].append((part, number))
                    if number:
                        self.box_of[item] = self.box_of[twin]
                        self.box_of[item].items.append(item)

    def _add_inputs(self) -> None:
        """Many that go to the same boxes share one."""
        group = self.root.group
        if group is self.tree.root:
            given = [x for x in self.tree.flow.items if x.role == "input" or (x.role and x.is_output)]
        else:
            read = {port.item: None for item in group.items for port in item.inputs}
            given = [item for item in read if item not in self.box_of and item.role in (None, "input")]
        alike: dict[frozenset[Box], list[Item]] = defaultdict(list)
        for item in given:
            users = item.users if group is self.tree.root else filter(self.box_of.__contains__, item.users)
            alike[frozenset(self.box_of[user] for user in users)].append(item)
        for items in alike.values():
            for each in [items] if len(items) > MANY_INPUTS else [[item] for item in items]:
                box = self._add(Box(each[0], self.root, each, is_stub=not each[0].role))
                self.box_of.update(dict.fromkeys(each, box))

    def _connect(self, shown: Container[Item]) -> None:
        for user in sorted(self.root.group.items, key=lambda item: item.index):
            box, instances = self.box_of[user], self._instances.get(user, ())
            is_model = not any(number for _, number in instances)
            for port in user.inputs:
                source = port.item
                if source not in self.box_of:
                    is_wanted = (
                        source.role == "constant" or source in shown or (source.node and not user.sources)
                    )
                    if (
                        box.is_folded
                        or not is_model
                        or not is_wanted
                        or (len(user.inputs) > 6 and source.param)
                    ):
                        continue
                    self.box_of[source] = self._add(Box(source, box.frame, [source]))
                theirs = dict(self._instances.get(source, ()))
                is_handover = any(theirs.get(repeat, number) != number for repeat, number in instances)
                is_hidden_use = source.role == "parameter" and box.is_folded
                if self.box_of[source] is not box and not is_handover and not is_hidden_use:
                    self.edges[self.box_of[source], box].append((port, user))

    def _assign_rows(self) -> None:
        """As Graphviz will, roughly: below all inputs, and then as close to the first user as may be."""
        above: dict[Box, list[Box]] = defaultdict(list)
        below: dict[Box, list[Box]] = defaultdict(list)
        for source, user in self.edges:
            above[user].append(source)
            below[source].append(user)
        order = sorted(self.boxes, key=lambda box: max(item.index for item in items_of(box.part)))
        for _ in range(2):  # A block may be read from before its last op.
            for box in order:
                box.row = max((source.row + 1 for source in above[box]), default=0)
        for box in reversed(order):
            if len(below[box]) > len(above[box]):
                box.row = max(box.row, min(user.row for user in below[box]) - 1)

    def _add_stubs(self) -> None:
        long = [(source, user) for source, user in self.edges if user.row - source.row >= LONG_EDGE]
        counts = Counter(source for source, _ in long)
        for source, user in long:
            if counts[source] >= WIDELY_SHARED:
                stub = self._add(Box(source.part, user.frame, source.items, True, user.row - 1))
                self.edges[stub, user] = self.edges.pop((source, user))
