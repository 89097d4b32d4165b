"""The tree that is drawn and tabulated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ...replay import Block
from .flow import Item

# "block" is the user's or was recovered; "body" belongs to control flow; "chain" is conv·norm·activation;
# the parts of a "repeat" are its instances; a "span" only cuts a long list short.
Form = Literal["block", "body", "chain", "repeat", "span"]


@dataclass(eq=False, slots=True, repr=False)
class Group:
    form: Form
    name: str
    kind: str
    parts: list[Part]
    block: Block | None = None
    is_identical: bool = True  # for a repeat: in attributes and shapes too, not only in ops and wiring
    is_parallel: bool = False  # for a repeat: no instance feeds the next
    is_detail: bool = False  # a built-in layer's insides, which open only when asked
    stem: str = ""  # for a block recovered from names: what they start with
    items: list[Item] = field(init=False)

    def __post_init__(self) -> None:
        self.items = [item for part in self.parts for item in items_of(part)]

    def groups(self) -> Iterator[Group]:
        """Itself and those within it, outer ones first."""
        stack = [self]
        while stack:
            yield (group := stack.pop())
            stack += [part for part in reversed(group.parts) if isinstance(part, Group)]


Part = Item | Group


def items_of(part: Part) -> list[Item]:
    return part.items if isinstance(part, Group) else [part]


def feeders(parts: Sequence[Part]) -> list[set[int]]:
    """For each of `parts`, the places of the others that it reads from."""
    place = {item: index for index, part in enumerate(parts) for item in items_of(part)}
    return [
        {place[port.item] for item in items_of(part) for port in item.inputs if port.item in place} - {index}
        for index, part in enumerate(parts)
    ]


def in_order(parts: Sequence[Part]) -> list[Part]:
    return sorted(parts, key=lambda part: max(item.index for item in items_of(part)))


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
