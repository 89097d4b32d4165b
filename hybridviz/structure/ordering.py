"""The order in which sibling parts are listed. A file's own order is only that of a depth-first search."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

from .flat_graph import Item
from .parts import Part, items_of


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


def backbone_first(parts: Sequence[Part]) -> list[Part]:
    """The way to the deepest layer, and then the heads that branch off it."""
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
    # A head that starts at a fork keeps its place among the others.
    is_head = any(found & sources[deepest] for index, found in enumerate(sources) if index not in way)
    first = way - {deepest} if is_head else way | tail
    return [parts[index] for index in sorted(range(len(parts)), key=lambda index: index not in first)]
