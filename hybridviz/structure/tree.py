"""The folded graph as a view walks it: each part's parent, children, name and kind."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator

from .flat_graph import Flow, Item
from .labels import contents_of, kind_of, name_of, stem_of
from .outline import Distinction, outline_of
from .parts import Group, Part, spans_of

MAX_INSTANCES = 40  # of a repeat, in one list
DOMINANT = 0.75  # of the ops; a group with more opens even if it does not fit


class Tree:
    """A folded graph.

    `pinned` ops stay out of chains and repeats, and ops that differ in `distinction` do not fold together.
    With `root`, it is that outline instead of the flow's own.
    """

    def __init__(
        self,
        flow: Flow,
        pinned: Collection[Item] = (),
        distinction: Distinction = lambda item: None,
        fold: bool = True,
        root: Group | None = None,
    ) -> None:
        self.flow = flow
        self.root = root or outline_of(flow, lambda item: (item in pinned and item, distinction(item)), fold)
        self.parent: dict[Part, Group] = {}
        self._children: dict[Group, list[Part]] = {}
        self._stems: dict[Group, tuple[str, ...]] = {}
        groups = [self.root]
        for group in groups:
            children = self._children[group] = _in_short_lists(group)
            self.parent.update(dict.fromkeys(children, group))
            groups += [each for each in children if isinstance(each, Group)]

    def children(self, group: Group) -> list[Part]:
        return self._children[group]

    def shown(self, group: Group) -> list[Part]:
        """Its children where one instance stands for all of an identical repeat, as on paper."""
        first = group.on_paper
        return self._children[first] if isinstance(first, Group) else [first]

    def walk(self) -> Iterator[Part]:
        """Every part, each before its children."""
        stack = self._children[self.root][::-1]
        while stack:
            yield (part := stack.pop())
            stack += self._children[part][::-1] if isinstance(part, Group) else ()

    def levels(self) -> Iterator[tuple[Group, Group, int]]:
        """Each shown group that can be opened, with its parent and its depth in blocks; outer ones first."""
        queue = [(self.root, 0)]
        for parent, depth in queue:
            for part in self.shown(parent):
                if isinstance(part, Group) and _can_open(part):
                    queue.append((part, depth + _is_a_level(part)))
                    yield part, parent, queue[-1][1]

    def fitting(self, group: Group, room: int, may_open: Callable[[Group], bool]) -> list[Group]:
        """What to open to fill `room` places: whole levels, or else a group with most of the ops."""
        opened: list[Group] = []
        level, count = [group], len(self._children[group])
        while level:
            inner = (part for each in level for part in self._children[each])
            level = [part for part in inner if isinstance(part, Group) and may_open(part)]
            if count + sum(len(self._children[each]) for each in level) > room:
                level = [each for each in level if len(each.items) > DOMINANT * len(group.items)]
            opened += level
            count += sum(len(self._children[each]) for each in level)
        return opened

    def stems(self, group: Group | None) -> tuple[str, ...]:
        """What the names within `group` start with, and need not repeat."""
        if group is not None and group not in self._stems:
            self._stems[group] = (*self.stems(self.parent.get(group)), stem_of(group))
        return self._stems[group] if group else ()

    def name(self, part: Part) -> str:
        """Among its siblings; empty if it has none of its own."""
        return name_of(part, self.stems(self.parent.get(part)))

    def kind(self, part: Part) -> str:
        if isinstance(part, Item):
            return part.role or kind_of(part)
        return (kind_of(part) or contents_of(part)) + ", similar" * (not part.is_identical)


def _in_short_lists(group: Group) -> list[Part]:
    parts = group.parts
    while group.form == "repeat" and len(parts) > MAX_INSTANCES:
        parts = spans_of(parts, min(math.ceil(math.sqrt(len(parts)) / 5) * 5, MAX_INSTANCES))
    return parts


def _can_open(group: Group) -> bool:
    first = group.on_paper
    return isinstance(first, Group) and first.form != "chain"


def _is_a_level(group: Group) -> bool:
    first = group.on_paper
    return isinstance(first, Group) and first.form != "span"
