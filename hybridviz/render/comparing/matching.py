"""Pairing the ops of two graphs. Names and the order in which code ran play no part."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from ...session.op_facts import defaults_of
from ...structure import Flow, Item
from ...structure.operators import sizes_in

MAX_CELLS = 150_000_000  # of the alignment's table, at a byte each
# What an empty tuple means for each axis of a window. Layers spell these out, and symbols often do not.
_WINDOW_DEFAULTS = {"stride": 1, "dilate": 1, "pad": 0, "adj": 0}
_BINARY = (
    "equal",
    "not_equal",
    "greater",
    "greater_equal",
    "lesser",
    "lesser_equal",
    "mod",
    "power",
    "maximum",
    "minimum",
)
_BROADCASTING = {f"_{name}": f"broadcast_{name}" for name in _BINARY}
_BROADCASTING |= {f"elemwise_{name}": f"broadcast_{name}" for name in ("add", "sub", "mul", "div")}
_LAYOUTS = ("NCW", "NCHW", "NCDHW")


def op_of(item: Item) -> str:
    """`a + b` is one op for arrays and another for Symbols, and hybridizing a model does not edit it."""
    return _BROADCASTING.get(item.op, item.op)


def settings_of(item: Item) -> dict[str, str]:
    """Its attributes, without those that only repeat a default."""
    defaults = defaults_of(item.op)
    settings = {key: value for key, value in item.attrs.items() if value != defaults.get(key)}
    settings.pop("broadcasts", None)  # How a trace spells `a + b`; see `op_of`.
    if "kernel" in item.attrs:
        idle = [key for key, size in _WINDOW_DEFAULTS.items() if set(sizes_in(item, key)) <= {size}]
        idle += ["layout"] * (item.attrs.get("layout") in _LAYOUTS)
        return {key: value for key, value in settings.items() if key not in idle}
    return settings


def canonical_order(flow: Flow) -> list[Item]:
    """What the outputs depend on, depth first. In an unfinished graph, that is everything."""
    ends = [port.item for port in flow.outputs] or [item for item in flow.ops if not item.users]
    order: list[Item] = []
    seen: set[Item] = set()
    stack: list[tuple[Item | None, Iterator[Item]]] = [(None, iter(ends))]
    while stack:
        item, rest = stack[-1]
        if (following := next((each for each in rest if each not in seen), None)) is not None:
            seen.add(following)
            stack.append((following, (port.item for port in following.inputs)))
            continue
        stack.pop()
        if item and not is_weight(item):
            order.append(item)
    return order


def is_weight(item: Item) -> bool:
    """A file does not tell a constant from a parameter."""
    return item.role in ("parameter", "constant")


def match(old: Sequence[Item], new: Sequence[Item]) -> dict[Item, Item]:
    """For each op of `new` that has one, its counterpart in `old`."""
    numbers: dict[Hashable, int] = {}

    def keys(items: Sequence[Item]) -> np.ndarray:
        ops = zip(map(op_of, items), items)
        facts = [(op, (op, *settings_of(each).items()), (op, *each.shapes)) for op, each in ops]
        found = [
            [numbers.setdefault((at, fact), len(numbers)) for at, fact in enumerate(row)] for row in facts
        ]
        return np.array(found, np.int32).reshape(-1, 3)

    before, after = keys(old), keys(new)
    pairs = {new[j]: old[i] for i, j in _aligned(before, after)}
    # A branch that only changed its place in the order is found again by its settings and its inputs.
    paired, spare = set(pairs.values()), defaultdict(list)
    for item, key in zip(old, before):
        if item not in paired:
            spare[key[1], *_sources(item)].append(item)
    for item, key in zip(new, after):
        if item not in pairs and (found := spare.get((key[1], *map(pairs.get, _sources(item))))):
            pairs[item] = found.pop(0)
    return pairs


def _sources(item: Item) -> list[Item]:
    return [port.item for port in item.inputs if not is_weight(port.item)]


def _aligned(old: np.ndarray, new: np.ndarray) -> list[tuple[int, int]]:
    """Pairs in order. Columns are the op, its settings and its shapes; only equal ops pair."""
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    middle = old[head : len(old) - tail], new[head : len(new) - tail]
    inner = _best(*middle) if len(middle[0]) * len(middle[1]) <= MAX_CELLS else _quick(*middle)
    ends = zip(range(len(old) - tail, len(old)), range(len(new) - tail, len(new)))
    return [*((i, i) for i in range(head)), *((head + i, head + j) for i, j in inner), *ends]


def _shared(old: np.ndarray, new: np.ndarray) -> int:
    length = min(len(old), len(new))
    differing = np.flatnonzero((old[:length, :2] != new[:length, :2]).any(axis=1))
    return int(differing[0]) if len(differing) else length


def _best(old: np.ndarray, new: np.ndarray) -> list[tuple[int, int]]:
    """The alignment with the highest score, by dynamic programming, a row at a time."""
    skip_new, skip_old, pair = 0, 1, 2
    moves = np.empty((len(old), len(new)), np.int8)
    scores, columns = np.zeros(len(new) + 1, np.int32), np.ascontiguousarray(new.T)
    for i, (op, settings, shapes) in enumerate(old):
        gain = (
            (columns[0] == op) * np.int32(4) + (columns[1] == settings) * np.int32(3) + (columns[2] == shapes)
        )
        paired = np.where(gain > 0, scores[:-1] + gain, -1)
        row = np.maximum.accumulate(np.maximum(paired, scores[1:]))
        moves[i] = np.where(row == paired, pair, np.where(row == scores[1:], skip_old, skip_new))
        scores[1:] = row
    pairs, i, j = [], len(old) - 1, len(new) - 1
    while i >= 0 and j >= 0:
        move = int(moves[i, j])
        pairs += [(i, j)] * (move == pair)
        i, j = i - (move != skip_new), j - (move != skip_old)
    return pairs[::-1]


def _quick(old: np.ndarray, new: np.ndarray) -> list[tuple[int, int]]:
    if np.array_equal(old[:, 0], new[:, 0]):
        return [(i, i) for i in range(len(old))]
    blocks = difflib.SequenceMatcher(None, old[:, 0].tolist(), new[:, 0].tolist()).get_matching_blocks()
    return [(i + step, j + step) for i, j, size in blocks for step in range(size)]
