"""Matches the arrays of two files, whose names may differ by `arg:`, `aux:` or counters."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from .files import Weight

# The 3 of `dense3_weight`. That of `features.3.weight` is a place in the model, and must agree.
_COUNTER = re.compile(r"(?<=[A-Za-z])[0-9]{1,18}(?=_|$)")

Pairs = list[tuple[Weight, Weight]]


def match(old: Sequence[Weight], new: Sequence[Weight]) -> Pairs:
    families = _grouped(old, _stem)
    return [
        pair
        for stem, family in _grouped(new, _stem).items()
        for pair in _match_family(sorted(families[stem], key=_counters), sorted(family, key=_counters))
    ]


def _stem(weight: Weight) -> str:
    return _COUNTER.sub("\0", weight.key)


def _counters(weight: Weight) -> tuple[list[int], str]:
    return list(map(int, _COUNTER.findall(weight.key))), weight.name


def _grouped(weights: Sequence[Weight], key: Callable[[Weight], str]) -> dict[str, list[Weight]]:
    groups = defaultdict(list)
    for each in weights:
        groups[key(each)].append(each)
    return groups


def _match_family(old: list[Weight], new: list[Weight]) -> Pairs:
    """Their names differ only in counters, which give the order in which the layers were made."""
    if not old or not new:
        return []
    shared = {each.key for each in old} & {each.key for each in new}
    is_shifted = old[0].key != new[0].key and _shapes(old) == _shapes(new)
    if is_shifted or (len(old) == len(new) and not shared):
        return list(zip(old, new))
    if shared:
        rest = ([each for each in side if each.key not in shared] for side in (old, new))
        return _same(old, new, lambda each: each.key) + _match_family(*rest)
    is_nested = len(_counters(new[0])[0]) > 1  # Then only the whole model's counter may have moved on.
    if is_nested and (pairs := _same(old, new, lambda each: _COUNTER.sub("", each.key, 1))):
        return pairs
    runs = difflib.SequenceMatcher(None, _shapes(old), _shapes(new), autojunk=False).get_matching_blocks()
    return [(old[a + step], new[b + step]) for a, b, size in runs for step in range(size)]


def _shapes(weights: list[Weight]) -> list[tuple[int, ...]]:
    return [each.data.shape for each in weights]


def _same(old: list[Weight], new: list[Weight], key: Callable[[Weight], str]) -> Pairs:
    known = _grouped(old, key)
    return [pair for name, group in _grouped(new, key).items() for pair in zip(known[name], group)]
