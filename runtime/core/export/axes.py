"""Finding the dynamic axes of a model's inputs, by running shape inference at other sizes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..shapes.scope import Scope
from ..trace.plan import GuardFailed

Axis = tuple[str, int]  # the name of an input, and one of its axes
Shapes = Mapping[str, tuple[int, ...]]
LARGE = 128  # From this size on, half is tried first: it is cheaper to run.
MAX_TRIES = 16  # sets of peers, for each axis


@dataclass(frozen=True, eq=False)
class Group:
    """Axes that must change together. `scope` is the solution with all of them at `other` for `size`."""

    axes: tuple[Axis, ...]
    size: int
    other: int
    scope: Scope


def resized(shapes: Shapes, sizes: Mapping[Axis, int]) -> dict[str, tuple[int, ...]]:
    return {
        name: tuple(sizes.get((name, axis), size) for axis, size in enumerate(shape))
        for name, shape in shapes.items()
    }


def free_axes(
    shapes: Shapes, wanted: Sequence[Axis], solve: Callable[[Shapes], Scope]
) -> tuple[list[Group], dict[Axis, str]]:
    """The groups among `wanted`, and for each other axis why it is fixed."""
    groups: list[Group] = []
    fixed: dict[Axis, str] = {}
    left = list(wanted)
    while left:
        axis = left.pop(0)
        size = shapes[axis[0]][axis[1]]
        peers = [each for each in left if shapes[each[0]][each[1]] == size]
        # An axis of size 1 may have passed alone, by broadcasting, and yet be one that this must follow.
        earlier = [group for group in groups if group.size == size == 1]
        choices = [*((None, each) for each in _subsets(peers)), *((group, ()) for group in earlier)]
        for other, (joined, chosen) in itertools.product(_other_sizes(size), choices):
            axes = (*(joined.axes if joined else ()), axis, *chosen)
            try:
                scope = solve(resized(shapes, dict.fromkeys(axes, other)))
            except GuardFailed as failed:
                site = failed.guard.site
                fixed.setdefault(axis, f"Python looks at it{f' at {site}' if site else ''}")
            except Exception:  # A custom op's shape rule may raise anything.
                fixed.setdefault(axis, "")
            else:
                groups = [*(each for each in groups if each is not joined), Group(axes, size, other, scope)]
                left = [each for each in left if each not in chosen]
                fixed.pop(axis, None)
                break
    return groups, fixed


def growing_together(
    shapes: Shapes, groups: list[Group], fixed: dict[Axis, str], solve: Callable[[Shapes], Scope]
) -> list[Group]:
    """`groups`, after freeing an axis that can be doubled with one of another input and another size.

    The two leave `fixed`. Neither is then known to equal any other.
    """
    left = [axis for axis, why in fixed.items() if not why]
    partners = sorted([*left, *(axis for group in groups for axis in group.axes)], key=lambda axis: axis[1])
    pairs = (pair for pair in itertools.product(left, partners) if pair[0][0] != pair[1][0])
    for pair in itertools.islice(pairs, MAX_TRIES):
        sizes = {axis: shapes[axis[0]][axis[1]] for axis in pair}
        try:
            scope = solve(resized(shapes, {axis: 2 * size for axis, size in sizes.items()}))
        except Exception:  # A custom op's shape rule may raise anything.
            continue
        for axis in pair:
            fixed.pop(axis, None)
        rest = [replace(each, axes=tuple(axis for axis in each.axes if axis not in pair)) for each in groups]
        return [*(x for x in rest if x.axes), *(Group((axis,), n, 2 * n, scope) for axis, n in sizes.items())]
    return groups


def _other_sizes(size: int) -> list[int]:
    """One more would pass for a model that takes only a few neighbouring sizes, and 1 by broadcasting."""
    if size >= LARGE:
        return [size // 2, size * 2]
    return [max(size * 2, 2), *[size // 2] * (size > 3)]


def _subsets(peers: Sequence[Axis]) -> Iterator[tuple[Axis, ...]]:
    """The smallest first. Of many inputs, such as states, all may have to follow on one axis."""
    every = (each for count in range(len(peers) + 1) for each in itertools.combinations(peers, count))
    firsts = {name: (name, axis) for name, axis in reversed(peers)}
    by_axis = [tuple(each for each in peers if each[1] == axis) for axis in sorted({a for _, a in peers})]
    return iter(
        dict.fromkeys([*itertools.islice(every, MAX_TRIES), *by_axis, (*firsts.values(),), (*peers,)])
    )
