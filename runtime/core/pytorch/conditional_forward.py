"""Merging several `forward` methods into one: the lines that only some have go under a condition."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TypeVar

from .lines import Line, block

Key = TypeVar("Key")


def aligned(
    bodies: Mapping[Key, Sequence[Line]], likeness: Callable[[Line], Hashable]
) -> list[dict[Key, Line]]:
    """Rows of like lines. Each body is found again, in order, in the rows that have its key."""
    rows: list[dict[Key, Line]] = []
    for key, lines in bodies.items():
        known = [likeness(next(iter(row.values()))) for row in rows]
        matcher = difflib.SequenceMatcher(None, known, [likeness(line) for line in lines], autojunk=False)
        merged = []
        for kind, start, end, own_start, own_end in matcher.get_opcodes():
            old, new = rows[start:end], [{key: line} for line in lines[own_start:own_end]]
            merged += [row | own for row, own in zip(old, new)] if kind == "equal" else [*old, *new]
        rows = merged
    return rows


def _returns(lines: Sequence[Line]) -> bool:
    return lines[-1].text().startswith("return ")


def branched(
    rows: Sequence[tuple[frozenset[Key], Line]],
    everyone: frozenset[Key],
    condition: Callable[[frozenset[Key]], str],
) -> Iterator[Line]:
    """`condition` gives a test that holds for just these keys."""
    runs = [(keys, [line for _, line in run]) for keys, run in itertools.groupby(rows, lambda row: row[0])]
    while runs:
        keys, lines = runs.pop(0)
        if keys == everyone:
            yield from lines
        elif _returns(lines):
            yield Line(block([f"if {condition(keys)}"], lines))
            everyone -= keys
        elif runs and runs[0][0] == everyone - keys and not _returns(runs[0][1]):
            test, other = condition(keys), runs.pop(0)[1]
            if test.startswith("not ") or test.endswith(" is None"):
                test, lines, other = condition(everyone - keys), other, lines
            yield Line((*block([f"if {test}"], lines), *block(["\nelse"], other)))
        else:
            yield Line(block([f"if {condition(keys)}"], lines))
