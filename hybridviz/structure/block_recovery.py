"""Recovers blocks in a flat graph, from its ops' names and from where it narrows to one tensor."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence

from .flat_graph import Item
from .operators import is_activation, is_addition, is_concatenation
from .ordering import feeders, in_order
from .parts import Group, Part, items_of, ops_of

MIN_MEMBERS = 3
MAX_NAME_DEPTH = 12
WIDELY_SHARED = 6
MAX_UNIT, LARGE = 150, 24  # ops
_SEPARATORS = re.compile(r"[_./]+")


def _words(item: Item) -> list[str]:
    return [word for word in _SEPARATORS.split(item.name) if word]


def by_names(parts: Sequence[Part]) -> list[Part]:
    """Ops whose names start alike form a block, if they also lie together in the graph."""
    return _split(list(parts), {part: _prefix(part) for part in parts}, 0, 0)


def _prefix(part: Part) -> list[str]:
    if isinstance(part, Group) and part.form == "repeat":
        return list(os.path.commonprefix([_words(item)[:-1] for item in part.items if item.params]))
    return _words(items_of(part)[-1])[:-1]


def _split(parts: list[Part], words: dict[Part, list[str]], depth: int, named: int) -> list[Part]:
    """Of each name, `depth` words are used up, and `named` of those already name an enclosing block."""
    if depth >= MAX_NAME_DEPTH:
        return parts
    families: dict[tuple[str, ...], list[Part]] = defaultdict(list)
    for part in parts:
        if len(words[part]) > depth:
            families[tuple(words[part][: depth + 1])].append(part)
    free = {item: part for part in parts for item in items_of(part)}
    made: list[Part] = []
    for prefix, family in families.items():
        family = [part for part in family if items_of(part)[0] in free]
        if len(family) == len(parts):
            return _split(parts, words, depth + 1, depth + 1)
        members = _closed(family, free) if len(family) >= MIN_MEMBERS else None
        if members and len(members) < len(parts):
            common = os.path.commonprefix([words[part] for part in family])
            inner = _split(members, words, len(common), len(common))
            stem = re.match(rf"([_./]*[^_./]+){{{len(common)}}}[_./]", items_of(family[0])[-1].name)
            made.append(Group("block", "_".join(common[named:]), "", inner, stem=stem[0] if stem else ""))
        elif len(family) > MIN_MEMBERS:  # Not a block, but longer prefixes may be.
            found = _split(family, words, depth + 1, named) if len(prefix) < MAX_NAME_DEPTH else []
            groups = [each for each in found if each not in words]
            made += groups
            members = list(groups)
        else:
            members = []
        for part in members:
            for item in items_of(part):
                del free[item]
    return in_order([*made, *dict.fromkeys(free.values())])


def _closed(family: list[Part], free: dict[Item, Part]) -> list[Part] | None:
    """`family` and the few strangers on paths between its members; None for many, or if it is in pieces."""
    inside = {item for part in family for item in items_of(part)}
    strangers = between(inside)
    if len(strangers) * 4 > len(inside) or not all(item in free for item in strangers):
        return None
    members = in_order(list(dict.fromkeys([*family, *(free[item] for item in strangers)])))
    return members if 2 * _largest_component(members) > len(members) else None


def between(inside: set[Item]) -> set[Item]:
    """The other ops on paths from one of these to another."""
    last = max(item.index for item in inside)
    after: set[Item] = set()
    stack = list(inside)
    while stack:
        for user in stack.pop().users:
            if user.index < last and user not in inside and user not in after:
                after.add(user)
                stack.append(user)
    found: set[Item] = set()
    for item in sorted(after, key=lambda item: -item.index):
        if any(user in inside or user in found for user in item.users):
            found.add(item)
    return found


def _largest_component(parts: list[Part]) -> int:
    neighbours: list[set[int]] = feeders(parts)
    for index, sources in enumerate([set(each) for each in neighbours]):
        for source in sources:
            neighbours[source].add(index)
    unseen, largest = set(range(len(parts))), 0
    while unseen:
        component = [unseen.pop()]
        for index in component:
            component += neighbours[index] & unseen
            unseen -= neighbours[index]
        largest = max(largest, len(component))
    return largest


def by_branches(parts: list[Part]) -> list[Part]:
    """What forks from one tensor and joins again in one forms a block: a residual unit, say."""
    reach = list(range(len(parts)))  # how far ahead each part is still read
    sources, readers = feeders(parts), [0] * len(parts)
    for index, found in enumerate(sources):
        for source in found:
            reach[source] = max(reach[source], index)
            readers[source] += 1
    segments: list[list[Part]] = [[]]
    horizon = 0
    for index, part in enumerate(parts):
        segments[-1].append(part)
        if horizon <= index:
            segments.append([])
        if readers[index] < WIDELY_SHARED or reach[index] - index < 3 * WIDELY_SHARED:
            horizon = max(horizon, reach[index])
    return _blocks([each for each in segments if each], len(parts))


def _blocks(segments: list[list[Part]], total: int) -> list[Part]:
    """A fork that starts outside the parts leaves its first branch as segments of one; they rejoin here."""
    made: list[list[Part]] = []
    for segment in segments:
        last = segment[-1]
        if (
            made
            and len(made[-1]) > 1
            and len(segment) == 1
            and isinstance(last, Item)
            and is_activation(last)
        ):
            made[-1] += segment
            continue
        if _is_join(last) and (start := _fork_start(made, segment)) is not None:
            segment = [part for each in made[start:] for part in each] + segment
            del made[start:]
        made.append(segment)
    parts: list[Part] = []
    for segment in made:
        join = next((part for part in segment[:-3:-1] if _is_join(part)), None)
        if join and MIN_MEMBERS <= len(segment) < total and _is_unit(segment):
            kind = "residual" if is_addition(items_of(join)[0]) else "branches"
            parts.append(Group("block", _shared_word(segment), kind, segment))
        else:
            parts += segment
    return parts


def _is_unit(segment: list[Part]) -> bool:
    """Whether one value enters besides any mask, one leaves, and no large named block would be hidden."""
    inside = {item for part in segment for item in items_of(part)}
    exits = sum(item.is_output or not inside.issuperset(item.users) for item in inside)
    entries = {port.item for item in inside for port in item.sources} - inside
    own = [
        each for each in entries if len(set(each.users) - inside) < WIDELY_SHARED and each.role != "constant"
    ]
    hides = any(isinstance(part, Group) and len(part.items) > LARGE for part in segment)
    return (
        exits <= 1
        and (len(entries) == 1 or len(own) == 1 == len(entries) - 1)
        and len(inside) <= MAX_UNIT
        and not hides
    )


def _is_join(part: Part) -> bool:
    first = items_of(part)[0]
    is_small = isinstance(part, Item) or part.form == "chain"
    return is_small and (is_addition(first) or is_concatenation(first)) and len(first.sources) > 1


def _fork_start(earlier: list[list[Part]], segment: list[Part]) -> int | None:
    """The recent segment of one that reads the same outside tensor as `segment` does."""
    wanted = {port for part in segment for item in items_of(part) for port in item.sources}
    for back in range(1, min(len(earlier), 8) + 1):
        if len(earlier[-back]) > 1:
            break
        if wanted.intersection(items_of(earlier[-back][0])[0].sources):
            return len(earlier) - back
    return None


def _shared_word(parts: list[Part]) -> str:
    """The word that all their names have, as "3a" in conv_3a_1x1 and ch_concat_3a, and that others lack."""
    items = [item for part in parts for item in items_of(part)]
    others = [port.item for port in items[0].sources] + items[-1].users
    shared = set.intersection(*(set(_words(item)) for item in items))
    shared -= {word for item in others for word in _words(item)}
    return "_".join(word for word in _words(items[0]) if word in shared)


def step_of(parts: list[Part]) -> Part:
    """One step of a recurrence, named by what its layers' names share: "lstm_t3"."""
    if len(parts) == 1:
        return parts[0]
    layers = [item for item in ops_of(parts) if item.params]
    is_flat = all(
        item.node and (not item.node.block or item.node.block.is_a("SymbolBlock")) for item in layers
    )
    words = [word for word in _words(layers[0])[:-1] if all(word in _words(each) for each in layers)]
    stem = re.sub(r"[^_./]*$", "", os.path.commonprefix([each.name for each in layers]))
    return Group("block", "_".join(words) * is_flat, "step", parts, stem=stem * is_flat)
