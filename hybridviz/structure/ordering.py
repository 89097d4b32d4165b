"""The order in which sibling parts are listed. A file's own order is only that of a depth-first search."""

from __future__ import annotations

import heapq
from collections.abc import Container, Sequence

from .flow import Item
from .parts import Group, Part, items_of


def feeders(parts: Sequence[Part]) -> list[set[int]]:
    """For each of `parts`, the places of the others that it reads from."""
    place = {item: index for index, part in enumerate(parts) for item in items_of(part)}
    return [
        {place[port.item] for item in items_of(part) for port in item.inputs if port.item in place} - {index}
        for index, part in enumerate(parts)
    ]


def in_order(parts: Sequence[Part]) -> list[Part]:
    """Each after those that it reads, and else as they ended. In a circle, the first begun leads."""
    parts = sorted(parts, key=lambda part: max(item.index for item in items_of(part)))
    if all(isinstance(part, Item) for part in parts):
        return parts
    waiting = feeders(parts)
    readers: list[list[int]] = [[] for _ in parts]
    for index, sources in enumerate(waiting):
        for source in sources:
            readers[source].append(index)
    by_start = iter(sorted(range(len(parts)), key=lambda at: min(x.index for x in items_of(parts[at]))))
    ready = [index for index, sources in enumerate(waiting) if not sources]
    order: dict[int, None] = {}
    while len(order) < len(parts):
        if (index := heapq.heappop(ready) if ready else next(by_start)) not in order:
            order[index] = None
            for reader in readers[index]:
                waiting[reader].remove(index)
                if not waiting[reader]:
                    heapq.heappush(ready, reader)
    return [parts[index] for index in order]


def by_consumer(parts: Sequence[Part]) -> list[Part]:
    """The same parts, with those that serve only one other just before it, so that branches lie together."""
    sources, readers = feeders(parts), [0] * len(parts)
    for index, found in enumerate(sources):
        for source in found:
            readers[source] += 1 if source < index else 2
    order: list[int] = []
    stack = [index for index in range(len(parts)) if readers[index] != 1]
    while stack:
        order.append(index := stack.pop())
        stack += sorted(source for source in sources[index] if readers[source] == 1)
    return [parts[index] for index in reversed(order)]


def backbone_of(parts: Sequence[Part]) -> list[Part]:
    """The way to the deepest layer, and what only follows on that. Other parts are heads."""
    place = {item: index for index, part in enumerate(parts) for item in items_of(part)}
    depths: dict[Item, int] = {}
    for item in sorted(place, key=lambda item: item.index):
        depths[item] = bool(item.params) + max((depths.get(x.item, 0) for x in item.inputs), default=0)
    if not any(depths.values()):
        return list(parts)
    sources, deepest = feeders(parts), place[max(depths, key=depths.__getitem__)]
    way, tail = {deepest}, {deepest}
    for index in range(deepest, -1, -1):
        way |= sources[index] if index in way else set()
    for index in range(deepest + 1, len(parts)):
        if sources[index] and sources[index] <= tail:
            tail.add(index)
    return [parts[index] for index in sorted(way | tail)]


def backbone_first(parts: Sequence[Part]) -> list[Part]:
    return list(dict.fromkeys([*backbone_of(parts), *parts]))


def mixes_backbone_and_heads(repeat: Part, backbone: Container[Part]) -> bool:
    """Whether its first instance is a stage of the backbone together with a head."""
    first = repeat.parts[0] if isinstance(repeat, Group) and repeat.form == "repeat" else None
    members = first.parts if isinstance(first, Group) and first.form == "span" else []
    return {each in backbone for each in members if any(x.params for x in items_of(each))} == {True, False}
