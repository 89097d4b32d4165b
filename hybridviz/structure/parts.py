"""The parts of a folded graph: ops, and groups of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..replay import Block
from .flat_graph import Item

# "block" is the user's or was recovered; "body" belongs to control flow; "chain" is conv·norm·activation;
# the parts of a "repeat" are its instances; a "span" only cuts a long list short; a "region" is fused.
Form = Literal["block", "body", "chain", "repeat", "span", "region"]


@dataclass(eq=False, slots=True, repr=False)
class Group:
    """Parts that fold into one box, such as a block, a chain or a repeat."""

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
        self.items = ops_of(self.parts)

    @property
    def is_shared(self) -> bool:
        """Whether it is a repeat of which any one instance can stand for all."""
        return self.form == "repeat" and self.is_identical

    @property
    def on_paper(self) -> Part:
        """What a static view draws for it: the first instance of an identical repeat, or else itself."""
        return self.parts[0] if self.is_shared else self

    @property
    def is_frame(self) -> bool:
        """Whether a view with room opens it unasked. The box of any other group says enough."""
        return self.form in ("block", "body") and not self.is_detail


Part = Item | Group


def items_of(part: Part) -> list[Item]:
    return part.items if isinstance(part, Group) else [part]


def ops_of(parts: Sequence[Part]) -> list[Item]:
    return [item for part in parts for item in items_of(part)]


def spans_of(parts: Sequence[Part], size: int) -> list[Part]:
    runs = (list(parts[start : start + size]) for start in range(0, len(parts), size))
    return [Group("span", "", "", each) if len(each) > 1 else each[0] for each in runs]
