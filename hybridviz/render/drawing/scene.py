"""The boxes, frames and edges that an outline comes to when some of its groups are open."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from ..structure import Flow, Group, Item, Part, Port, items_of
from ..structure.labels import stem_of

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
    """`items` are those of `part` and, inside a repeat, those of its other instances; or many inputs."""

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


def can_open(group: Group) -> bool:
    if group.form == "repeat" and group.is_identical:
        first = group.parts[0]
        return isinstance(first, Group) and first.form != "chain"
    return group.form != "chain"


def shown_parts(group: Group) -> list[Part]:
    """Of identical repeats, one instance."""
    first = group.parts[0] if group.form == "repeat" and group.is_identical else group
    return first.parts if isinstance(first, Group) else [first]


class Scene:
    """`shown` holds the parameters that get a box. `edges` gives the uses of values behind each edge."""

    def __init__(self, flow: Flow, root: Group, opened: Container[Group], shown: Container[Item]) -> None:
        self.boxes: list[Box] = []
        self.frames: list[Frame] = []
        self.edges: dict[tuple[Box, Box], list[tuple[Port, Item]]] = defaultdict(list)
        self._box_of: dict[Item, Box] = {}
        self._instances: dict[Item, list[tuple[Group, int]]] = defaultdict(list)
        self.root = Frame(root, None, (stem_of(root),))
        self._fill(self.root, opened)
        self._connect(flow, shown)
        self._assign_rows()
        self._add_stubs()

    def _add(self, box: Box) -> Box:
        self.boxes.append(box)
        box.frame.members.append(box)
        return box

    def _fill(self, frame: Frame, opened: Container[Group]) -> None:
        for part in shown_parts(frame.group):
            if isinstance(part, Item) or part not in opened:
                box = self._add(Box(part, frame, list(items_of(part))))
                self._box_of.update(dict.fromkeys(box.items, box))
                continue
            is_shared = part.form == "repeat" and part.is_identical
            named = part.parts[0] if is_shared else part
            stems = (*frame.stems, stem_of(named)) if isinstance(named, Group) else frame.stems
            inner = Frame(part, frame, stems)
            self.frames.append(inner)
            frame.members.append(inner)
            self._fill(inner, opened)
            for number, instance in enumerate(part.parts if is_shared else ()):
                for model, item in zip(items_of(part.parts[0]), items_of(instance)):
                    self._instances[item].append((part, number))
                    if number:
                        self._box_of[item] = self._box_of[model]
                        self._box_of[item].items.append(item)

    def _add_inputs(self, flow: Flow) -> None:
        """Many that go to the same boxes share one."""
        alike: dict[frozenset[Box], list[Item]] = defaultdict(list)
        for item in flow.items:
            if item.role == "input" or (item.role and item.is_output):
                alike[frozenset(self._box_of[user] for user in item.users)].append(item)
        for items in alike.values():
            for each in [items] if len(items) > MANY_INPUTS else [[item] for item in items]:
                self._box_of.update(dict.fromkeys(each, self._add(Box(each[0], self.root, each))))

    def _connect(self, flow: Flow, shown: Container[Item]) -> None:
        self._add_inputs(flow)
        for user in flow.ops:
            box, instances = self._box_of[user], self._instances.get(user, ())
            is_model = not any(number for _, number in instances)
            for port in user.inputs:
                source = port.item
                if source not in self._box_of:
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
                    self._box_of[source] = self._add(Box(source, box.frame, [source]))
                theirs = dict(self._instances.get(source, ()))
                is_handover = any(theirs.get(repeat, number) != number for repeat, number in instances)
                is_hidden_use = source.role == "parameter" and box.is_folded
                if self._box_of[source] is not box and not is_handover and not is_hidden_use:
                    self.edges[self._box_of[source], box].append((port, user))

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
