"""Which groups to open: those asked for, and then as many more as fit on a page."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable

from ...structure import Group, Tree
from ...structure.emphasis import Emphasis
from .cards import Cards
from .scene import Box, Frame, Scene
from .text import LINE

ROW_GAP, COLUMN_GAP, FRAME_MARGIN = 16, 16, 7  # points
PAGE = 1040  # what the graph may take of a picture's side, which leaves room for the caption
LARGE_PAGE, LARGE_MODEL = 1700, 300
SMALL_MODEL = 12  # ops
MAX_TRIALS = 40
MAX_ABREAST = 10  # edges
MAX_FITTING = 250  # boxes; more are not worth measuring


def required(tree: Tree, emphasis: Emphasis, depth: int | None) -> set[Group]:
    opened = set()
    for group, parent, level in tree.levels():
        # A named block is opened, with those around it but not those within it.
        is_named = any(
            not each.isdisjoint(group.items) and not each.issuperset(parent.items) for each in emphasis.opened
        )
        if is_named or not emphasis.pinned.isdisjoint(group.items) or (depth is not None and level < depth):
            opened.add(group)
    return opened


def filling_page(
    tree: Tree, opened: set[Group], scene_of: Callable[[set[Group]], Scene], cards: Cards
) -> set[Group]:
    """Groups of one sort open together or not at all, so that like things look alike."""
    root, emphasis = tree.root, cards.emphasis
    is_large = len(root.items) > LARGE_MODEL
    page = LARGE_PAGE if is_large or emphasis.path or emphasis.opened else PAGE
    width, height = size_of(scene := scene_of(opened), cards)
    most_edges = max(_edges_abreast(scene), MAX_ABREAST)
    # With something to point out, the rest stays folded, unless the whole model is small.
    wanted = emphasis.path.union(*emphasis.opened)
    is_pointed = bool(wanted or emphasis.pinned) and len(root.items) > SMALL_MODEL
    has_layers = not is_pointed and _has_parameters(root)
    sorts: dict[tuple[int, str], list[tuple[Group, Group]]] = defaultdict(list)
    for group, parent, level in tree.levels():
        is_wanted = not is_pointed or not wanted.isdisjoint(group.items)
        # In a large model, the room goes to layers rather than to arithmetic such as a spelled-out gelu.
        is_minor = is_large and 2 * len(group.items) < len(root.items) and not _has_parameters(group)
        if group not in opened and is_wanted and not is_detail(group) and not (is_minor and has_layers):
            sorts[level, _sort_of(group)].append((group, parent))
    order = sorted(sorts, key=lambda sort: (sort[0], -sum(len(group.items) for group, _ in sorts[sort])))
    for sort in order[:MAX_TRIALS]:
        trial = set(opened)
        for group, parent in sorts[sort]:
            if parent is root or parent in trial:
                trial.add(group)
        if len(trial) == len(opened):
            continue
        # A picture with most of the model in one box says too little, so that box may take more room.
        is_most = any(2 * len(group.items) > len(root.items) for group in trial - opened)
        room = 1.5 if is_most else 1
        if len((scene := scene_of(trial)).boxes) > MAX_FITTING or _edges_abreast(scene) > most_edges * room:
            continue
        wide, high = size_of(scene, cards)
        if wide <= max(width, 0.85 * PAGE * room) and high <= max(height, page * room):
            opened, width, height = trial, wide, high
    return opened


def _edges_abreast(scene: Scene) -> int:
    """The most edges between one row and the next."""
    rows = Counter(row for source, user in scene.edges for row in range(source.row, user.row))
    return max(rows.values(), default=0)


def _has_parameters(group: Group) -> bool:
    return any(item.params for item in group.items)


def is_detail(group: Group) -> bool:
    """Whether its box says enough, so that it opens only when asked."""
    first = group.parts[0] if group.form == "repeat" else group
    return not group.is_identical or (isinstance(first, Group) and first.is_detail)


def _sort_of(group: Group) -> str:
    first = group.parts[0] if group.form == "repeat" else group
    return (first.kind or re.sub(r"\d+", "", first.name)) if isinstance(first, Group) else ""


def size_of(scene: Scene, cards: Cards) -> tuple[float, float]:
    """An estimate, in points, of what Graphviz will make of it."""
    rows: dict[int, list[Box]] = defaultdict(list)
    for box in scene.boxes:
        rows[box.row].append(box)
    height = sum(max(cards.of(box).height for box in row) + ROW_GAP for row in rows.values())
    tops: dict[int, float] = defaultdict(float)
    _add_frames(scene.root, cards, tops)
    return _extent(scene.root, cards)[0] + 20, height + sum(tops.values(), 0.0)


def _extent(member: Frame | Box, cards: Cards) -> tuple[float, range]:
    """Its width, and the rows in which nothing else can take that room."""
    if isinstance(member, Box):
        return cards.of(member).width + COLUMN_GAP, range(member.row, member.row + 1)
    taken: dict[int, float] = defaultdict(float)
    for each in member.members:
        width, rows = _extent(each, cards)
        for row in rows:
            taken[row] += width
    return max(taken.values(), default=0) + 2 * FRAME_MARGIN, range(
        min(taken, default=0), max(taken, default=0) + 1
    )


def _add_frames(frame: Frame, cards: Cards, tops: dict[int, float]) -> tuple[int, float]:
    """Its first row, and the height of the titles stacked above that. `tops` keeps each row's highest."""
    inner = [
        _add_frames(each, cards, tops) if isinstance(each, Frame) else (each.row, 0.0)
        for each in frame.members
    ]
    row, stacked = min(inner, key=lambda pair: (pair[0], -pair[1]), default=(0, 0.0))
    if frame.parent:
        stacked += LINE * len(cards.title_of(frame)) + 2 * FRAME_MARGIN + 4
        tops[row] = max(tops[row], stacked)
    return row, stacked
