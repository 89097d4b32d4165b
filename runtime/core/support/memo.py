"""Caches: one that is bounded, one for functions of a class, and a key for what has no hash."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])
Key = TypeVar("Key")
Value = TypeVar("Value")


class Bounded(dict[Key, Value]):
    """A dict that drops its oldest entries beyond `limit`.

    `get` is the dict's own, since every op looks into several of these, and a lookup in `cachetools` costs
    as much as a small kernel. `functools.lru_cache` serves where the key is all that a value is made from.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit

    def keep(self, key: Key, value: Value) -> Value:
        self[key] = value
        if len(self) > self.limit:  # An eighth at a time: a dict is slow to give up its first key alone.
            for old in list(itertools.islice(self, 1 + self.limit // 8)):
                self.pop(old, None)
        return value

    def used(self, key: Key) -> Value | None:
        """Like `get`, and the entry then counts as the newest."""
        if (found := self.pop(key, None)) is not None:
            self[key] = found
        return found


def per_class(function: Function) -> Function:
    """`functools.cache`, for an argument that mypy wrongly takes to be unhashable."""
    return cast(Function, functools.cache(function))


def by_class(table: dict[Any, Value]) -> Callable[[type], Value | None]:
    """A lookup of the entry for a class, or for its nearest base that has one."""
    return per_class(lambda cls: next((table[each] for each in cls.__mro__ if each in table), None))


class Same:
    """A hashable key that compares by identity, and keeps its object alive."""

    __slots__ = ("item",)

    def __init__(self, item: object) -> None:
        self.item = item

    def __hash__(self) -> int:
        return id(self.item)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.item is self.item
