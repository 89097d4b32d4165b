"""The steps of an unrolled recurrent network, found from the weights that they share.

A file lists the ops of its steps out of phase, and the first step reads an initial state where the others
read the step before, so a search for equal runs of parts misses one or two of them.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise

from .block_recovery import between
from .flat_graph import Item
from .parts import Part, items_of, ops_of

MIN_STEPS = 3
MAX_WEIGHTS = 64  # that are tried as the start of a recurrence
Column = tuple[Item, ...]  # one op of the cell, in each step


def recurrences(parts: Sequence[Part]) -> Iterator[list[list[Part]]]:
    """The steps of each. Parts at the same place correspond, and any that not every step has come last."""
    part_of = {item: part for part in parts for item in items_of(part)}
    free, uses = set(part_of), defaultdict(list)
    for item in sorted(free, key=lambda item: item.index):
        for weight in dict.fromkeys(each.param or each for each in item.params):
            uses[weight].append(item)
    shared = [tuple(x) for x in uses.values() if len(set(map(part_of.get, x))) == len(x) >= MIN_STEPS]
    for seed in sorted(shared, key=lambda each: -len(each))[:MAX_WEIGHTS]:
        is_chained = free.issuperset(seed) and all(a in _ancestors(b, a.index) for a, b in pairwise(seed))
        found = _steps_around(seed, free) if is_chained else []
        steps = [list(dict.fromkeys(part_of[item] for item in step)) for step in found]
        members = [part for step in steps for part in step]
        if steps and len(set(members)) == len(members):  # Or else a block would be in two steps.
            free.difference_update(ops_of(members))
            yield steps


def _steps_around(seed: Column, free: set[Item]) -> list[list[Item]]:
    """All layers at once; or, where some run the other way, only what leads from one step to the next."""
    cell = _ancestors(seed[2]) - _ancestors(seed[1]) | {seed[1]}
    own_inputs = _ancestors(seed[1]) - _ancestors(seed[0])
    for admitted in (free, free & (cell | own_inputs)):
        steps = [list(step) for step in zip(*_grown(seed, free, admitted.__contains__))]
        if steps and len(steps[0]) > 1 and _close_gaps(steps, free):
            return steps
    return []


def _grown(seed: Column, free: set[Item], admits: Callable[[Item], bool]) -> list[Column]:
    """Forwards first, so that a state belongs to the step that makes it, and not to the next."""
    columns, taken, candidates = [], set[Item](), deque([seed])
    while candidates:
        found = candidates.popleft()
        is_new = len(set(found)) == len(found) and taken.isdisjoint(found) and free.issuperset(found)
        if is_new and admits(found[1]) and len(set(map(_settings, found))) == 1:
            columns.append(found)
            taken.update(found)
            candidates.extendleft(_readers(found))
            candidates += zip(*([port.item for port in item.inputs] for item in found))
    return columns


def _readers(column: Column) -> Iterator[Column]:
    """The ops that read each of these in the same way."""
    readers: dict[Hashable, list[list[Item]]] = defaultdict(lambda: [[] for _ in column])
    for step, item in enumerate(column):
        for user in item.users:
            places = tuple((at, port.output) for at, port in enumerate(user.inputs) if port.item is item)
            readers[_settings(user), places][step].append(user)
    for found in readers.values():
        yield from zip(*found)


def _settings(item: Item) -> Hashable:
    return item.op, *item.attrs.items(), *(each.param or each for each in item.params)


def _close_gaps(steps: list[list[Item]], free: set[Item]) -> bool:
    """Add what only leads from one step to another. False if a step would then read a later one."""
    number = {item: index for index, step in enumerate(steps) for item in step}
    for item in sorted(between(set(number)), key=lambda item: item.index):
        if item not in free:
            return False
        number[item] = max(number.get(port.item, 0) for port in item.inputs)
        steps[number[item]].append(item)
    return all(number.get(port.item, 0) <= number[item] for item in number for port in item.inputs)


def _ancestors(item: Item, floor: int = 0) -> set[Item]:
    """Those from place `floor` on."""
    found, stack = set[Item](), [item]
    while stack:
        fresh = {port.item for port in stack.pop().inputs if port.item.index >= floor} - found
        found |= fresh
        stack += fresh
    return found


def are_alike(steps: Sequence[Sequence[Part]]) -> bool:
    """Whether they have the same ops and sizes. An initial state may leave those of the first open."""
    return len({tuple(len(items_of(part)) for part in step) for step in steps}) == 1 and all(
        len(set(map(_settings, column))) == 1 and len({tuple(item.shapes) for item in column[1:]}) == 1
        for column in zip(*map(ops_of, steps))
    )
