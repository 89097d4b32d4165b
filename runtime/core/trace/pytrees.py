"""Nested arguments and results, split into their arrays and everything else."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from ..support.memo import Same


class _Slot:
    """Where an array was."""

    def __reduce__(self) -> str:
        return "SLOT"


SLOT = _Slot()


def map_tree(function: Callable[[Any], object], tree: Any) -> Any:
    kind = type(tree)
    if kind in (list, tuple):
        return kind([map_tree(function, item) for item in tree])
    if kind is dict:
        return {key: map_tree(function, item) for key, item in tree.items()}
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        return tree._make(map_tree(function, item) for item in tree)
    return function(tree)


def branches_of(tree: Any) -> Iterable[object] | None:
    """None for a leaf."""
    kind = type(tree)
    if kind is list or kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_make")):
        return tree  # type: ignore[no-any-return]
    return tree.values() if kind is dict else None


def leaves_of(tree: object) -> list[Any]:
    branches = branches_of(tree)
    return [tree] if branches is None else [leaf for branch in branches for leaf in leaves_of(branch)]


def flatten(tree: object, is_array: Callable[[object], bool]) -> tuple[list[Any], Any]:
    """The arrays in order, and a skeleton with SLOT in their places."""
    arrays: list[object] = []

    def take(leaf: object) -> object:
        if not is_array(leaf):
            return leaf
        arrays.append(leaf)
        return SLOT

    return arrays, map_tree(take, tree)


def unflatten(skeleton: object, arrays: Iterable[object]) -> Any:
    remaining = iter(arrays)
    return map_tree(lambda leaf: next(remaining) if leaf is SLOT else leaf, skeleton)


def key_of(skeleton: Any) -> Hashable:
    """Equal for skeletons that Python could not tell apart: 1, 1.0 and True all differ."""
    kind: Any = type(skeleton)
    if kind is _Slot:
        return kind, skeleton
    if isinstance(skeleton, list | tuple):
        return kind, *map(key_of, skeleton)
    if isinstance(skeleton, dict):
        return kind, *((key, key_of(item)) for key, item in skeleton.items())
    if isinstance(skeleton, np.ndarray):
        return kind, skeleton.shape, skeleton.dtype, skeleton.tobytes()
    if isinstance(skeleton, set):
        return kind, frozenset(skeleton)
    return (kind, skeleton) if isinstance(skeleton, Hashable) else Same(skeleton)
