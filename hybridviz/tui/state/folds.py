"""Trees that fold: the outline of a run, and the blocks of a graph."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar, cast

Row_co = TypeVar("Row_co", covariant=True)


@dataclass(eq=False, slots=True)
class Group:
    """A row that folds. `key` names it for as long as its log lives, even if the tree is built again."""

    key: Hashable
    subject: object
    parent: Self | None
    children: Sequence[object] = ()

    def outwards(self) -> Iterator[Self]:
        group: Self | None = self
        while group is not None:
            yield group
            group = group.parent


class Folds:
    """Which groups are open: those on the way to the cursor, and those that the user opened."""

    def __init__(self) -> None:
        self.everything: bool | None = None  # None until the user chooses
        self._chosen: dict[Hashable, bool] = {}
        self._followed: frozenset[Hashable] = frozenset()
        self._by_default = self._followed

    @property
    def state(self) -> Hashable:
        followed = None if self.everything else self._followed
        return self.everything, followed, frozenset(self._chosen.items())

    def is_open(self, group: Group) -> bool:
        return self._chosen.get(group.key, bool(self.everything) or group.key in self._followed)

    def set(self, group: Group, is_open: bool) -> None:
        self._chosen[group.key] = is_open

    def set_all(self, is_open: bool) -> None:
        self.everything, self._chosen = is_open, {}
        self._followed = self._by_default = frozenset()

    def follow(self, way: Iterable[Group], by_default: Iterable[Group] | None = None) -> None:
        """The `way` opens even if the user has closed it. `by_default` holds until it is given again."""
        keys = frozenset(group.key for group in way)
        if by_default is not None:
            self._by_default = frozenset(group.key for group in by_default)
        self._followed = keys | self._by_default
        self._chosen = {key: on for key, on in self._chosen.items() if on or key not in keys}


class _Tree(Protocol[Row_co]):
    @property
    def children(self) -> Sequence[Row_co]: ...


def flatten(root: _Tree[Row_co], folds: Folds | None = None) -> list[Row_co]:
    """The groups and leaves that show, in order. Without `folds`, all do."""
    rows, stack = [], [iter(root.children)]
    while stack:
        for child in stack[-1]:
            rows.append(child)
            if isinstance(child, Group) and (folds is None or folds.is_open(child)):
                stack.append(iter(cast("Sequence[Row_co]", child.children)))
                break
        else:
            stack.pop()
    return rows
